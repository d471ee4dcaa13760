// Runs clusters of blocks one after another. A thread runs alone until it needs its warp, its block or a barrier.
#include "tests/gpu/simulator/simulator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Copy {
    uint64_t to, batch;
    unsigned char bytes[16];
} Copy;

typedef struct Thread {
    const Instruction *next;
    uint64_t *registers;
    TN_VECTOR(Copy) copies; // that have not landed
    uint64_t batches;
} Thread;

// A box of a tensor map, on its way to shared memory.
typedef struct BulkCopy {
    const Instruction *in;
    const TensorMap *map;
    uint64_t to, barrier;
    int32_t at[4], taps[2];
} BulkCopy;

// What an mbarrier's 8 bytes hold here.
typedef struct Barrier {
    int32_t bytes; // that the phase still expects
    uint16_t pending;
    uint8_t arrivals, parity;
} Barrier;

enum { RANK_SHIFT = 24 }; // an address in a cluster's shared memory has the block's rank plus 1 from this bit on

typedef struct Block {
    const Launch *launch;
    struct Block *cluster;
    TN_VECTOR(BulkCopy) bulk_copies;
    bool has_moved;
    Thread *threads;
    unsigned char *shared;
    const char *fault;
    int fault_line;
} Block;

static void fail(Block *block, const Instruction *in, const char *fault) {
    block->fault_line = block->fault ? block->fault_line : in->line;
    block->fault = block->fault ? block->fault : fault;
}

static uint64_t get(const Thread *thread, int number) {
    Operand operand = thread->next->operands[number];
    return (operand.slot < 0 ? 0 : thread->registers[operand.slot]) + operand.constant;
}

static void set(Thread *thread, int number, uint64_t value) {
    thread->registers[thread->next->operands[number].slot] = value;
}

// After a fault it gives the start of the shared memory, which always has room.
static unsigned char *locate(Block *block, const Instruction *in, bool is_shared, uint64_t address, uint64_t bytes) {
    address = is_shared ? (uint32_t)address : address;
    if (address % bytes)
        fail(block, in, "an access is misaligned");
    else if (is_shared ? address + bytes > block->launch->shared_bytes : !is_allocated(address, bytes))
        fail(block, in, "an access is out of bounds");
    return block->fault ? block->shared : is_shared ? block->shared + address : (unsigned char *)(uintptr_t)address;
}

static void load_or_store(Block *block, Thread *thread) {
    const Instruction *in = thread->next;
    bool is_load = in->opcode == OP_ld;
    size_t bytes = (size_t)tn_dtype_bytes(in->type), count = (size_t)in->count - 1;
    uint64_t address = get(thread, is_load ? (int)count : 0);
    unsigned char *memory = HAS(in, param) ? (unsigned char *)block->launch->parameters + address
                                           : locate(block, in, HAS(in, shared), address, bytes * count);
    for (size_t i = 0; i < count; i++) {
        uint64_t value = is_load ? 0 : get(thread, (int)i + 1);
        memcpy(is_load ? (void *)&value : memory + i * bytes, is_load ? memory + i * bytes : (void *)&value, bytes);
        if (is_load)
            set(thread, (int)i, fitted(in->type, value));
    }
}

static void update_atomically(Block *block, Thread *thread) {
    const Instruction *in = thread->next;
    size_t bytes = (size_t)tn_dtype_bytes(in->type);
    unsigned char *memory = locate(block, in, false, get(thread, 1), bytes);
    uint64_t values[4] = {0, fitted(in->type, get(thread, 2))};
    memcpy(values, memory, bytes);
    uint64_t result = !HAS(in, cas) ? compute(&(Instruction){HAS(in, max) ? OP_max : OP_add, .type = in->type}, values)
                      : values[0] == values[1] ? get(thread, 3)
                                               : values[0];
    memcpy(memory, &result, bytes);
    set(thread, 0, values[0]);
}

static void copy_later(Block *block, Thread *thread) {
    const Instruction *in = thread->next;
    if (HAS(in, commit_group)) {
        thread->batches++;
    } else if (HAS(in, wait_group)) {
        int kept = 0;
        TN_EACH (copy, thread->copies) {
            if (copy->batch + get(thread, 0) < thread->batches)
                memcpy(block->shared + copy->to, copy->bytes, sizeof copy->bytes);
            else
                thread->copies.items[kept++] = *copy;
        }
        thread->copies.count = kept;
    } else {
        Copy copy = {(uint64_t)(locate(block, in, true, get(thread, 0), sizeof copy.bytes) - block->shared),
                     thread->batches};
        if (in->count < 4 || (uint32_t)get(thread, 3))
            memcpy(copy.bytes, locate(block, in, false, get(thread, 1), sizeof copy.bytes), sizeof copy.bytes);
        // Until it lands, its place may hold anything.
        memset(block->shared + copy.to, 0xff, sizeof copy.bytes);
        TN_PUSH(NULL, thread->copies, copy);
    }
}

static Barrier *find_barrier(Block *block, const Instruction *in, uint64_t address) {
    uint32_t rank = (uint32_t)address >> RANK_SHIFT;
    return (Barrier *)locate(rank ? &block->cluster[rank - 1] : block, in, true, address % (1 << RANK_SHIFT),
                             sizeof(Barrier));
}

static void count_at_barrier(Barrier *barrier, int arrivals, int bytes) {
    barrier->pending -= arrivals;
    barrier->bytes += bytes;
    if (!barrier->pending && !barrier->bytes)
        *barrier = (Barrier){0, barrier->arrivals, barrier->arrivals, !barrier->parity};
}

// False if the thread must wait.
static bool use_barrier(Block *block, Thread *thread) {
    const Instruction *in = thread->next;
    Barrier *barrier = find_barrier(block, in, get(thread, !HAS(in, init)));
    if (HAS(in, init))
        *barrier = (Barrier){0, (uint16_t)get(thread, 1), (uint8_t)get(thread, 1)};
    else if (HAS(in, try_wait))
        set(thread, 0, 1);
    else if (!barrier->pending)
        fail(block, in, "a barrier has too many arrivals");
    else
        count_at_barrier(barrier, 1, HAS(in, expect_tx) ? (int)get(thread, 2) : 0);
    return !HAS(in, try_wait) || barrier->parity != (uint32_t)get(thread, 2);
}

static void copy_bulk_later(Block *block, const Thread *thread) {
    const Instruction *in = thread->next;
    BulkCopy copy = {in, (const TensorMap *)(uintptr_t)get(thread, 1), (uint32_t)get(thread, 0),
                     get(thread, 5 + HAS(in, im2col))};
    for (int i = 0; i < 3 + HAS(in, im2col); i++)
        copy.at[i] = (int32_t)get(thread, 2 + i);
    for (int i = 0; i < 2 && HAS(in, im2col); i++)
        copy.taps[i] = (uint16_t)get(thread, 7 + i);
    for (unsigned rank = 0; rank < block->launch->cluster_blocks; rank++) {
        Block *to = &block->cluster[rank];
        if (in->count == 7 ? !(get(thread, 6) >> rank & 1) : to != block)
            continue;
        for (uint64_t at = 0; at < 128UL * copy.map->lines; at += 16)
            memset(locate(to, in, true, copy.to + at, 16), 0xff, 16);
        TN_PUSH(NULL, to->bulk_copies, copy);
    }
}

// Moves to the next line of a matrix, or to the next window of some images.
static void step_line(BulkCopy *copy) {
    const TensorMap *map = copy->map;
    int dim = 1;
    for (; map->steps[0] && dim < 3; dim++) {
        if ((copy->at[dim] += map->steps[dim - 1]) < (int)map->sizes[dim] + map->upper[dim - 1])
            return;
        copy->at[dim] = map->lower[dim - 1];
    }
    copy->at[dim]++;
}

static void land_oldest_bulk_copy(Block *block) {
    BulkCopy copy = block->bulk_copies.items[0];
    const TensorMap *map = copy.map;
    memmove(block->bulk_copies.items, block->bulk_copies.items + 1, (size_t)--block->bulk_copies.count * sizeof copy);
    for (uint64_t line = 0; line < map->lines; line++, step_line(&copy)) {
        uint64_t from = map->address;
        bool has_line = true;
        for (int dim = 1; dim < 3 + HAS(copy.in, im2col); dim++) {
            uint64_t at = (uint32_t)(copy.at[dim] + (dim < 3 ? copy.taps[dim - 1] : 0));
            has_line &= at < map->sizes[dim];
            from += at * map->strides[dim - 1];
        }
        for (uint64_t i = 0; i < 64; i++) {
            uint64_t along = (uint32_t)copy.at[0] + i, to = copy.to + 128 * line + 2 * i;
            memcpy(locate(block, copy.in, true, to ^ (to >> 7 & 7) << 4, 2),
                   has_line && along < map->sizes[0] ? locate(block, copy.in, false, from + 2 * along, 2)
                                                     : (const unsigned char[2]){0},
                   2);
        }
    }
    count_at_barrier(find_barrier(block, copy.in, copy.barrier), 0, -128 * (int)map->lines);
}

// Packs or unpacks the parts of a register.
static void move_parts(Thread *thread) {
    const Instruction *in = thread->next;
    int count = in->first_group, width = 8 * tn_dtype_bytes(in->type) / count;
    uint64_t whole = in->starts_with_group ? get(thread, count) : 0, mask = (1ULL << width) - 1;
    for (int i = 0; i < count; i++) {
        if (in->starts_with_group)
            set(thread, i, whole >> i * width & mask);
        else
            whole |= (get(thread, i + 1) & mask) << i * width;
    }
    if (!in->starts_with_group)
        set(thread, 0, whole);
}

static void do_arithmetic(Thread *thread) {
    uint64_t operands[4] = {0};
    for (int i = 1; i < thread->next->count; i++)
        operands[i - 1] = get(thread, i);
    set(thread, 0, compute(thread->next, operands));
}

// Stops before an instruction that other threads take part in, or at the end.
static void run_alone(Block *block, Thread *thread) {
    for (; !block->fault; thread->next++, block->has_moved = true) {
        const Instruction *in = thread->next;
        if (in->guard >= 0 && (thread->registers[in->guard] != 0) == in->is_negated)
            continue;
        switch (in->opcode) {
        case OP_ret:
        case OP_bar:
        case OP_barrier:
        case OP_shfl:
        case OP_ldmatrix:
        case OP_mma:
        case OP_wgmma: return;
        case OP_mbarrier:
            if (!use_barrier(block, thread))
                return;
            break;
        case OP_mapa: set(thread, 0, (uint32_t)get(thread, 1) | (get(thread, 2) + 1) << RANK_SHIFT); break;
        case OP_cvta: set(thread, 0, block->launch->parameters[get(thread, 1) / 8]); break;
        case OP_prefetch:
            if (!HAS(in, tensormap))
                locate(block, in, false, get(thread, 0), 1);
            break;
        case OP_setmaxnreg:
        case OP_fence:
        case OP_griddepcontrol: break;
        case OP_bra: thread->next = block->launch->kernel->code.items + in->operands->constant - 1; break;
        case OP_ld:
        case OP_st: load_or_store(block, thread); break;
        case OP_atom: update_atomically(block, thread); break;
        case OP_cp:
            if (HAS(in, prefetch))
                for (uint32_t at = 0; at < (uint32_t)get(thread, 1); at += 16)
                    locate(block, in, false, get(thread, 0) + at, 16);
            else if (HAS(in, bulk))
                copy_bulk_later(block, thread);
            else
                copy_later(block, thread);
            break;
        default: (in->first_group ? move_parts : do_arithmetic)(thread);
        }
    }
}

static void shuffle(Thread *warp) {
    const Instruction *in = warp->next;
    uint64_t values[WARP];
    for (int lane = 0; lane < WARP; lane++)
        values[lane] = get(&warp[lane], 1);
    for (int lane = 0; lane < WARP; lane++) {
        int operand = (int)get(&warp[lane], 2), control = (int)get(&warp[lane], 3), segment = control >> 8;
        int first = lane & segment, limit = first | (control & (WARP - 1) & ~segment);
        int source = HAS(in, up) ? lane - operand : HAS(in, bfly) ? lane ^ operand : first | (operand & ~segment);
        set(&warp[lane], 0, values[(HAS(in, up) ? source >= limit : source <= limit) ? source : lane]);
    }
}

static uint64_t shared_half(Block *block, const Instruction *in, uint64_t address) {
    uint16_t bits = 0;
    memcpy(&bits, locate(block, in, true, address, 2), 2);
    return bits;
}

static void load_matrices(Block *block, Thread *warp) {
    const Instruction *in = warp->next;
    uint64_t rows[WARP];
    for (int lane = 0; lane < WARP; lane++)
        locate(block, in, true, rows[lane] = get(&warp[lane], 4), 16);
    for (int lane = 0; lane < WARP; lane++) {
        for (int matrix = 0; matrix < 4; matrix++) {
            uint64_t pair = 0;
            for (int i = 0; i < 2; i++) {
                int row = lane / 4, column = lane % 4 * 2 + i;
                uint64_t address =
                    HAS(in, trans) ? rows[8 * matrix + column] + 2UL * row : rows[8 * matrix + row] + 2UL * column;
                pair |= shared_half(block, in, address) << 16 * i;
            }
            set(&warp[lane], matrix, pair);
        }
    }
}

// An element of a factor that is spread over a warp's registers, from operand `first`.
static uint64_t fragment_half(const Thread *warp, int first, int row, int k, bool is_left) {
    int number = first + (is_left ? row / 8 + k / 8 * 2 : k / 8);
    return get(&warp[row % 8 * 4 + k % 8 / 2], number) >> 16 * (k % 2) & 0xffff;
}

// An element of a factor in shared memory, with the 128-byte swizzle.
static uint64_t described_half(Block *block, const Instruction *in, uint64_t descriptor, int row, int k,
                               bool is_transposed) {
    uint64_t leading = (descriptor >> 16 & 0x3fff) << 4, stride = (descriptor >> 32 & 0x3fff) << 4;
    uint64_t address = ((descriptor & 0x3fff) << 4) +
                       (is_transposed ? row / 64 * leading + k / 8 * stride + k % 8 * 128UL + row % 64 * 2UL
                                      : row / 8 * stride + row % 8 * 128UL + k * 2UL);
    if (descriptor >> 62 != 1)
        fail(block, in, "the simulator lacks that swizzle");
    return shared_half(block, in, address ^ (address >> 7 & 7) << 4);
}

// The warp's 16 rows of an mma or a wgmma.
static void multiply_matrices(Block *block, Thread *warp) {
    enum { SIDE = 16, WIDEST = 256 };
    const Instruction *in = warp->next;
    bool is_group = in->opcode == OP_wgmma;
    int sums = in->first_group, first_row = (int)(warp - block->threads) / WARP % 4 * SIDE;
    bool is_left_described = is_group && in->count == sums + 7;
    int right_operand = sums + (is_left_described ? 1 : 4);
    double left[SIDE][SIDE], right[WIDEST][SIDE];
    for (int k = 0; k < SIDE; k++) {
        for (int row = 0; row < SIDE; row++)
            left[row][k] =
                real_of(in->source_type, is_left_described ? described_half(block, in, get(warp, sums), first_row + row,
                                                                            k, get(warp, in->count - 2))
                                                           : fragment_half(warp, sums, row, k, true));
        for (int column = 0; column < 2 * sums; column++)
            right[column][k] =
                real_of(in->source_type, is_group ? described_half(block, in, get(warp, right_operand), column, k,
                                                                   get(warp, in->count - 1))
                                                  : fragment_half(warp, right_operand, column, k, false));
    }
    for (int lane = 0; lane < WARP; lane++) {
        for (int i = 0; i < sums; i++) {
            bool adds = !is_group || get(warp, right_operand + 1);
            double sum = adds ? real_of(TN_DTYPE_F32, get(&warp[lane], is_group ? i : right_operand + 2 + i)) : 0;
            for (int k = 0; k < SIDE; k++)
                sum += left[lane / 4 + i % 4 / 2 * 8][k] * right[i / 4 * 8 + lane % 4 * 2 + i % 2][k];
            set(&warp[lane], i, bits_of(TN_DTYPE_F32, sum));
        }
    }
}

static bool waits_for_other_warps(const Instruction *in) {
    return (in->opcode == OP_bar && !HAS(in, warp)) || in->opcode == OP_barrier || in->opcode == OP_mbarrier;
}

// Runs until the warp is at a barrier or has ended.
static void run_warp(Block *block, Thread *warp) {
    while (!block->fault) {
        bool is_waiting = false;
        for (int lane = 0; lane < WARP; lane++) {
            run_alone(block, &warp[lane]);
            is_waiting |= warp[lane].next->opcode == OP_mbarrier;
        }
        for (int lane = 0; lane < WARP && !is_waiting; lane++)
            if (warp[lane].next != warp->next && (warp[lane].next->opcode != OP_ret || warp->next->opcode != OP_ret))
                fail(block, warp->next, "a warp's threads have parted");
        const Instruction *in = warp->next;
        if (block->fault || is_waiting || waits_for_other_warps(in) || in->opcode == OP_ret)
            return;
        if (in->opcode == OP_shfl)
            shuffle(warp);
        else if (in->opcode == OP_ldmatrix)
            load_matrices(block, warp);
        else if (in->opcode == OP_mma || HAS(in, mma_async))
            multiply_matrices(block, warp);
        for (int lane = 0; lane < WARP; lane++)
            warp[lane].next++;
        block->has_moved = true;
    }
}

// Lets the blocks' threads go on if all are at one barrier. A cluster's does not wait for those that have ended.
static bool pass_barrier(Block *blocks, unsigned count, Opcode opcode) {
    const Instruction *in = NULL;
    for (int passes = 0; passes < 2; passes++) {
        for (unsigned i = 0; i < count * blocks->launch->threads; i++) {
            Thread *thread = &blocks[i % count].threads[i / count];
            if (opcode == OP_barrier && thread->next->opcode == OP_ret)
                continue;
            in = in ? in : thread->next;
            if (thread->next != in || in->opcode != opcode)
                return false;
            thread->next += passes;
        }
    }
    return in != NULL;
}

// False once no thread can go on. A bulk copy only lands when nothing else moves.
static bool advance_cluster(Block *blocks, unsigned count) {
    bool has_moved = false;
    for (Block *block = blocks; block < blocks + count; block++) {
        block->has_moved = false;
        for (unsigned i = 0; i < block->launch->threads; i += WARP)
            run_warp(block, &block->threads[i]);
        if (block->fault)
            return false;
        has_moved |= pass_barrier(block, 1, OP_bar) || block->has_moved;
    }
    if (pass_barrier(blocks, count, OP_barrier) || has_moved)
        return true;
    for (Block *block = blocks; block < blocks + count; block++) {
        if (block->bulk_copies.count) {
            land_oldest_bulk_copy(block);
            return true;
        }
    }
    return false;
}

static void start_block(Block *block, unsigned number) {
    const Launch *launch = block->launch;
    memset(block->shared, 0xff, launch->shared_bytes);
    for (unsigned i = 0; i < launch->threads; i++) {
        Thread *thread = &block->threads[i];
        thread->next = launch->kernel->code.items;
        thread->registers[REGISTER_THREAD] = i;
        thread->registers[REGISTER_BLOCK] = number % launch->blocks;
        thread->registers[REGISTER_GRID_ROW] = number / launch->blocks;
        thread->registers[REGISTER_BLOCK_COUNT] = launch->blocks;
        thread->copies.count = 0;
    }
}

// Gives a block that has failed, or NULL.
static const Block *run_cluster(Block *blocks, unsigned first) {
    const Launch *launch = blocks->launch;
    for (unsigned i = 0; i < launch->cluster_blocks; i++)
        start_block(&blocks[i], first + i);
    while (advance_cluster(blocks, launch->cluster_blocks))
        continue;
    for (Block *block = blocks; block < blocks + launch->cluster_blocks; block++)
        if (block->fault)
            return block;
    for (Block *block = blocks; block < blocks + launch->cluster_blocks; block++) {
        for (unsigned i = 0; i < launch->threads; i++)
            if (block->threads[i].next->opcode != OP_ret)
                fail(block, block->threads[i].next, "a thread has missed a barrier");
        if (block->fault)
            return block;
    }
    return NULL;
}

// The blocks run last to first, since no order may matter.
bool run_launch(const Launch *launch) {
    enum { WIDEST_ACCESS = 32 };
    size_t count = (size_t)launch->kernel->register_count, size = launch->cluster_blocks;
    uint64_t *registers = tn_alloc(size * launch->threads * count, sizeof *registers);
    Thread *threads = tn_alloc(size * launch->threads, sizeof *threads);
    Block blocks[MOST_IN_CLUSTER] = {0};
    for (size_t i = 0; i < size; i++)
        blocks[i] = (Block){launch, blocks, .threads = threads + i * launch->threads,
                            .shared = tn_alloc(launch->shared_bytes + WIDEST_ACCESS, 1)};
    for (size_t i = 0; i < size * launch->threads; i++)
        threads[i].registers = registers + i * count;
    const Block *failed = NULL;
    for (unsigned end = launch->blocks * launch->grid_rows; end > 0 && !failed; end -= size)
        failed = run_cluster(blocks, end - size);
    if (failed)
        fprintf(stderr, "simulator: in %s at line %d, %s\n", launch->kernel->name, failed->fault_line, failed->fault);
    for (size_t i = 0; i < size * launch->threads; i++)
        free(threads[i].copies.items);
    for (size_t i = 0; i < size; i++) {
        free(blocks[i].bulk_copies.items);
        free(blocks[i].shared);
    }
    free(threads);
    free(registers);
    return !failed;
}

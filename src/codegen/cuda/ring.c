// Emits the roles of a specialised block, and the barriers in shared memory through which they hand each other tiles.
//
// A barrier's phase ends once all its arrivals and bytes have come. A wait names the parity of the phase that must have
// ended, and on a new barrier that for parity 1 passes at once.
#include "codegen/cuda/hopper.h"

#include <assert.h>

enum { BARRIER = 8, WARPS = TN_WARPGROUP / TN_WARP }; // bytes; of a warpgroup, each of which arrives once

static LLVMValueRef barrier_at(TnGpu *gpu, LLVMValueRef barriers, LLVMValueRef number) {
    return tn_gpu_shared_address(gpu, barriers, ir_times(gpu, number, BARRIER));
}

static void initialise(TnGpu *gpu, LLVMValueRef barriers, int first, int count, int arrivals) {
    for (int i = first; i < first + count; i++)
        tn_ptx(gpu, "mbarrier.init.shared::cta.b64 [$0], $1;", "r,r,~{memory}", NULL, 2,
               (LLVMValueRef[]){barrier_at(gpu, barriers, tn_i64(&gpu->emitter, i)),
                                ir_word(gpu, tn_i64(&gpu->emitter, arrivals))});
}

static void wait_for(TnGpu *gpu, LLVMValueRef barrier, LLVMValueRef phase) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef arguments[] = {barrier, ir_with(gpu, LLVMAnd, ir_word(gpu, phase), 1)};
    LLVMBasicBlockRef again = tn_new_block(emitter), done = tn_new_block(emitter);
    LLVMBuildBr(emitter->builder, again);
    LLVMPositionBuilderAtEnd(emitter->builder, again);
    LLVMValueRef has_ended = tn_ptx(gpu, "mbarrier.try_wait.parity.shared::cta.b64 $0, [$1], $2;", "=b,r,r,~{memory}",
                                    emitter->i1, 2, arguments);
    LLVMBuildCondBr(emitter->builder, has_ended, done, again);
    LLVMPositionBuilderAtEnd(emitter->builder, done);
}

// Each warp arrives once at the barrier of each of that many blocks.
static void arrive(TnGpu *gpu, LLVMValueRef barrier, int blocks, LLVMValueRef condition) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef lane = ir_word(gpu, ir_modulo(gpu, gpu->thread, TN_WARP));
    condition = ir_both(emitter, ir_lt(emitter, lane, ir_integer(emitter, lane, blocks)), condition);
    if (blocks > 1)
        barrier = tn_ptx(gpu, "mapa.shared::cluster.u32 $0, $1, $2;", "=r,r,r", emitter->i32, 2,
                         (LLVMValueRef[]){barrier, ir_with(gpu, LLVMURem, lane, blocks)});
    tn_ptx(gpu,
           blocks > 1 ? "@$0 mbarrier.arrive.shared::cluster.b64 _, [$1];"
                      : "@$0 mbarrier.arrive.shared::cta.b64 _, [$1];",
           "b,r,~{memory}", NULL, 2, (LLVMValueRef[]){condition, barrier});
}

static int stage_bytes(const TnRing *ring) {
    return tn_tile_bytes(*ring->tiles[0]) + (ring->tiles[1] ? tn_tile_bytes(*ring->tiles[1]) : 0);
}

static void wait_for_cluster(TnGpu *gpu) { tn_ptx_fence(gpu, "barrier.cluster.arrive;\n\tbarrier.cluster.wait;"); }

static TnTurns open_rings(TnGpu *gpu, int count, TnRing *rings, int cluster_blocks) {
    TnEmitter *emitter = &gpu->emitter;
    for (TnRing *ring = rings; ring < rings + count; ring++)
        ring->memory = tn_gpu_shared(gpu, ring->stages * stage_bytes(ring));
    for (TnRing *ring = rings; ring < rings + count; ring++) {
        ring->barriers = tn_gpu_shared(gpu, 2 * ring->stages * BARRIER);
        ring->taken = ir_variable(emitter, LLVMConstNull(emitter->i32));
        ring->released = ir_variable(emitter, LLVMConstNull(emitter->i32));
    }
    TnTurns turns = {tn_gpu_shared(gpu, TN_CONSUMERS * BARRIER),
                     ir_variable(emitter, ir_word(gpu, ir_plus(gpu, gpu->warpgroup, 1)))};
    tn_begin_if(emitter, ir_eq(emitter, gpu->thread, tn_i64(emitter, 0)));
    for (TnRing *ring = rings; ring < rings + count; ring++) {
        initialise(gpu, ring->barriers, 0, ring->stages, 1);
        initialise(gpu, ring->barriers, ring->stages, ring->stages, ring->readers * WARPS * cluster_blocks);
    }
    tn_gpu_prefetch_maps(gpu);
    initialise(gpu, turns.barriers, 0, TN_CONSUMERS, WARPS);
    tn_ptx_fence(gpu, "fence.mbarrier_init.release.cluster;");
    tn_end(emitter);
    (cluster_blocks > 1 ? wait_for_cluster : tn_gpu_barrier)(gpu);
    return turns;
}

// Whether the producer keeps as few registers as it can, since the consumers have two sets of sums.
static bool is_frugal(const TnGpu *gpu) { return gpu->kernel->partner != NULL; }

TnTurns tn_gpu_begin_producer(TnGpu *gpu, int count, TnRing *rings, int cluster_blocks) {
    TnEmitter *emitter = &gpu->emitter;
    for (TnRing *ring = rings; ring < rings + count; ring++) {
        for (int i = 0; i < 2 && ring->tiles[i]; i++) {
            bool is_planned = tn_gpu_plan_bulk(&gpu->assumptions, gpu->kernel, *ring->tiles[i], &ring->bulks[i]);
            assert(is_planned);
            (void)is_planned;
            tn_gpu_add_bulk(gpu, &ring->bulks[i], i ? cluster_blocks : 1);
        }
    }
    gpu->next.cluster_blocks = cluster_blocks;
    gpu->waits_by_itself = true;
    tn_gpu_begin(gpu, TN_SPECIALISED_THREADS);
    // After a shuffle the assembler knows that a warp agrees on it.
    gpu->warpgroup =
        ir_cast(emitter, LLVMZExt, tn_gpu_shuffle(gpu, "idx", ir_word(gpu, gpu->warpgroup), 0, TN_WARP), emitter->i64);
    TnTurns turns = open_rings(gpu, count, rings, cluster_blocks);
    tn_gpu_wait_for_earlier(gpu);
    tn_begin_if(emitter, ir_eq(emitter, gpu->warpgroup, tn_i64(emitter, TN_CONSUMERS)));
    tn_ptx_fence(gpu, is_frugal(gpu) ? "setmaxnreg.dec.sync.aligned.u32 24;" : "setmaxnreg.dec.sync.aligned.u32 40;");
    tn_begin_if(emitter, ir_eq(emitter, gpu->thread, tn_i64(emitter, (int64_t)TN_CONSUMERS * TN_WARPGROUP)));
    return turns;
}

void tn_gpu_begin_consumers(TnGpu *gpu) {
    tn_end(&gpu->emitter);
    tn_else(&gpu->emitter);
    tn_ptx_fence(gpu, is_frugal(gpu) ? "setmaxnreg.inc.sync.aligned.u32 240;" : "setmaxnreg.inc.sync.aligned.u32 232;");
}

// A block's barriers must last for as long as another may arrive at them.
void tn_gpu_end_consumers(TnGpu *gpu, TnSym tasks) {
    if (tn_gpu_launch(gpu)->cluster_blocks > 1)
        wait_for_cluster(gpu);
    tn_gpu_end(gpu, tasks);
}

LLVMValueRef tn_gpu_block_count(TnGpu *gpu) { return tn_gpu_register(gpu, "llvm.nvvm.read.ptx.sreg.nctaid.x"); }

// Gives the counter's value, and adds to it.
static LLVMValueRef advance(TnGpu *gpu, LLVMValueRef counter, LLVMValueRef amount) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef count = ir_get(emitter, counter);
    ir_set(emitter, counter,
           ir_add(emitter, count, LLVMBuildIntCast2(emitter->builder, amount, emitter->i32, false, "")));
    return ir_cast(emitter, LLVMZExt, count, emitter->i64);
}

// Points the tiles at the next place. Gives its number, and how often it has been used.
static LLVMValueRef take_place(TnGpu *gpu, TnRing *ring, LLVMValueRef *uses) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef count = advance(gpu, ring->taken, tn_i64(emitter, 1)), place = ir_modulo(gpu, count, ring->stages);
    LLVMValueRef offset = ir_times(gpu, place, stage_bytes(ring));
    for (int i = 0; i < 2 && ring->tiles[i]; i++) {
        ring->tiles[i]->memory = tn_address(emitter, ring->memory, TN_DTYPE_U8, offset);
        offset = ir_plus(gpu, offset, tn_tile_bytes(*ring->tiles[i]));
    }
    *uses = ir_over(gpu, count, ring->stages);
    return place;
}

void tn_gpu_fill(TnGpu *gpu, TnRing *ring, const LLVMValueRef *rows, LLVMValueRef k) {
    LLVMValueRef uses = NULL, place = take_place(gpu, ring, &uses), full = barrier_at(gpu, ring->barriers, place);
    wait_for(gpu, barrier_at(gpu, ring->barriers, ir_plus(gpu, place, ring->stages)), ir_plus(gpu, uses, 1));
    int bytes = 0;
    for (int i = 0; i < 2 && ring->tiles[i]; i++)
        bytes += tn_bulk_bytes(&ring->bulks[i], *ring->tiles[i]);
    tn_ptx(gpu, "mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;", "r,r,~{memory}", NULL, 2,
           (LLVMValueRef[]){full, ir_integer(&gpu->emitter, full, bytes)});
    for (int i = 0; i < 2 && ring->tiles[i]; i++)
        tn_gpu_copy_bulk(gpu, &ring->bulks[i], *ring->tiles[i], rows[i], k, full);
}

void tn_gpu_acquire(TnGpu *gpu, TnRing *ring) {
    LLVMValueRef uses = NULL, place = take_place(gpu, ring, &uses);
    wait_for(gpu, barrier_at(gpu, ring->barriers, place), uses);
}

void tn_gpu_release(TnGpu *gpu, TnRing *ring, LLVMValueRef condition) {
    LLVMValueRef count = advance(gpu, ring->released, condition ? condition : tn_i64(&gpu->emitter, 1));
    arrive(gpu, barrier_at(gpu, ring->barriers, ir_plus(gpu, ir_modulo(gpu, count, ring->stages), ring->stages)),
           tn_gpu_launch(gpu)->cluster_blocks, condition);
}

void tn_gpu_skip(TnGpu *gpu, TnRing *ring, LLVMValueRef count) {
    advance(gpu, ring->taken, count);
    advance(gpu, ring->released, count);
}

void tn_gpu_take_turn(TnGpu *gpu, TnTurns turns) {
    wait_for(gpu, barrier_at(gpu, turns.barriers, gpu->warpgroup), advance(gpu, turns.count, tn_i64(&gpu->emitter, 1)));
}

void tn_gpu_pass_turn(TnGpu *gpu, TnTurns turns) {
    arrive(gpu, barrier_at(gpu, turns.barriers, ir_with(gpu, LLVMXor, gpu->warpgroup, 1)), 1, NULL);
}

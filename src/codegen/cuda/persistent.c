// Schedules and emits Hopper's matmul, for operands that the TMA can copy.
//
// The consumers either share each tile, which can then be large, or take tiles in turn (ping-pong), so that one's
// epilogue runs while the other multiplies. The two blocks of a cluster have neighbouring rows, and read the right
// operand once between them.
#include "codegen/cuda/hopper.h"

#include <math.h>

enum {
    MOST_STAGES = 12,
    BAND_ROWS = 2048, // whose tiles run together, so that they and the columns that they meet stay in the cache
    MOST_SLABS = 2,   // of TN_WARPGROUP_ROWS, that a consumer holds
};

// The cost model of a processor, in cycles, with the rates of an H100.
static const double RESULTS_PER_CYCLE = 31;     // each advanced by a step of TN_PANEL
static const double CACHE_BYTES_PER_CYCLE = 48; // its share of the second level
static const double LINES_PER_CYCLE = 1.02;     // of shared memory
static const double EPILOGUE_RATE = 56;         // instructions on one element, of each warpgroup that runs it
static const double WRITE_COST = 7;             // instructions, to move a result from the sums to memory
static const double START_CYCLES = 2000, CLUSTER_CYCLES = 1800, STEP_CYCLES = 16;

typedef struct Persistent {
    TnGpu *gpu;
    TnGpuGemm gemm;
    TnTile left, right;
    TnRing ring;
    int cluster_blocks;
    TnSym row_tasks, column_tasks, tasks; // a task is a cluster's tiles, for one part of the sum
    LLVMValueRef steps;                   // of each
} Persistent;

// Opens a loop over the block's tasks, every `stride`th from the `first`, and binds the batch.
static TnBlockTile begin_tasks(const Persistent *matmul, LLVMValueRef first, int stride) {
    TnGpu *gpu = matmul->gpu;
    TnEmitter *emitter = &gpu->emitter;
    int blocks = matmul->cluster_blocks, parts = gpu->schedule->parts;
    LLVMValueRef clusters = ir_over(gpu, tn_gpu_block_count(gpu), blocks);
    LLVMValueRef task = ir_word(
        gpu, tn_begin_loop(emitter, ir_add(emitter, ir_over(gpu, gpu->block, blocks), ir_mul(emitter, first, clusters)),
                           tn_emit_size(emitter, matmul->tasks), ir_times(gpu, clusters, stride)));
    LLVMValueRef rows = ir_word(gpu, tn_emit_size(emitter, matmul->row_tasks));
    LLVMValueRef columns = ir_word(gpu, tn_emit_size(emitter, matmul->column_tasks));
    LLVMValueRef height = ir_integer(emitter, task, BAND_ROWS / blocks / matmul->left.rows);
    LLVMValueRef matrix = ir_divide(gpu, &task, ir_mul(emitter, rows, columns));
    LLVMValueRef top = ir_mul(emitter, ir_divide(gpu, &task, ir_mul(emitter, height, columns)), height);
    LLVMValueRef column = ir_divide(gpu, &task, ir_min(emitter, height, ir_sub(emitter, rows, top)));
    LLVMValueRef row =
        ir_scaled(gpu, ir_long(gpu, ir_add(emitter, top, task)), blocks, ir_modulo(gpu, gpu->block, blocks));
    tn_gpu_bind(gpu, matmul->gemm.batch, ir_over(gpu, ir_long(gpu, matrix), parts), 1);
    return (TnBlockTile){ir_times(gpu, row, matmul->left.rows), ir_times(gpu, ir_long(gpu, column), matmul->right.rows),
                         matmul->left.rows, matmul->right.rows, ir_modulo(gpu, ir_long(gpu, matrix), parts)};
}

static void produce(Persistent *matmul) {
    TnGpu *gpu = matmul->gpu;
    TnEmitter *emitter = &gpu->emitter;
    const TnScopeFrame *outer = emitter->scope;
    TnBlockTile tile = begin_tasks(matmul, tn_i64(emitter, 0), 1);
    LLVMValueRef first = ir_mul(emitter, tile.part, matmul->steps);
    LLVMValueRef step = ir_add(emitter, first, tn_gpu_begin_rolled(gpu, matmul->steps, 1));
    tn_gpu_fill(gpu, &matmul->ring, (LLVMValueRef[]){tile.row, tile.column}, ir_times(gpu, step, TN_PANEL));
    tn_end_to(emitter, outer);
}

// A place is released a step late, so that the tensor cores always have the next matmul queued.
static void multiply(Persistent *matmul, LLVMValueRef first_row, int slabs, const TnAccumulators *sums) {
    TnGpu *gpu = matmul->gpu;
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef step = tn_gpu_begin_rolled(gpu, matmul->steps, 1);
    tn_gpu_acquire(gpu, &matmul->ring);
    for (int64_t i = 0; i < slabs; i++) {
        matmul->left.own_row = ir_plus(gpu, first_row, i * TN_WARPGROUP_ROWS);
        tn_gpu_mma(gpu, &sums[i], matmul->left, NULL, matmul->right);
    }
    tn_gpu_await_mma(gpu, NULL, slabs);
    tn_gpu_release(gpu, &matmul->ring, ir_lt(emitter, tn_i64(emitter, 0), step));
    tn_end(emitter);
}

static void consume(Persistent *matmul, TnTurns turns) {
    TnGpu *gpu = matmul->gpu;
    TnEmitter *emitter = &gpu->emitter;
    bool takes_turns = matmul->ring.readers == 1;
    int own_rows = matmul->left.rows / matmul->ring.readers, slabs = own_rows / TN_WARPGROUP_ROWS;
    LLVMValueRef staging = tn_gpu_shared(gpu, TN_STAGING_BYTES), zero = tn_i64(emitter, 0);
    LLVMValueRef first_row = takes_turns ? zero : ir_times(gpu, gpu->warpgroup, own_rows);
    if (takes_turns)
        tn_gpu_skip(gpu, &matmul->ring, ir_mul(emitter, gpu->warpgroup, matmul->steps));
    const TnScopeFrame *outer = emitter->scope;
    TnBlockTile tile = begin_tasks(matmul, takes_turns ? gpu->warpgroup : zero, takes_turns ? TN_CONSUMERS : 1);
    tile.row = ir_add(emitter, tile.row, first_row);
    tile.rows = own_rows;
    if (gpu->schedule->parts == 1)
        tn_gpu_prefetch_epilogue(gpu, &matmul->gemm, tile);
    TnAccumulators sums[MOST_SLABS];
    for (int i = 0; i < slabs; i++)
        sums[i] = tn_gpu_zero_accumulators(gpu, tile.columns);
    if (takes_turns)
        tn_gpu_take_turn(gpu, turns);
    multiply(matmul, first_row, slabs, sums);
    if (takes_turns)
        tn_gpu_pass_turn(gpu, turns);
    for (int i = 0; i < slabs; i++)
        tn_gpu_await_mma(gpu, &sums[i], 0);
    tn_gpu_release(gpu, &matmul->ring, NULL);
    if (takes_turns)
        tn_gpu_skip(gpu, &matmul->ring, matmul->steps);
    if (gpu->schedule->parts == 1)
        tn_gpu_write_by_warps(gpu, &matmul->gemm, tile, sums, staging);
    for (int64_t i = 0; gpu->schedule->parts > 1 && i < slabs; i++)
        tn_gpu_write_part(gpu, &matmul->gemm,
                          ir_add(emitter, tile.row, ir_plus(gpu, tn_gpu_row_in_warpgroup(gpu), i * TN_WARPGROUP_ROWS)),
                          tile.column, tile.part, &sums[i]);
    tn_end_to(emitter, outer);
}

static void emit_persistent(TnGpu *gpu) {
    const TnSchedule *schedule = gpu->schedule;
    Persistent matmul = {gpu, tn_gpu_gemm(&gpu->kernel->matmul, schedule->swaps_operands),
                         .cluster_blocks = schedule->cluster_blocks};
    TnGpuGemm *gemm = &matmul.gemm;
    TnDtype dtype = tn_half_dtype(gemm->left.value);
    matmul.left = (TnTile){&gemm->left, dtype, schedule->tile.m, TN_PANEL, .is_left = true};
    matmul.right = (TnTile){&gemm->right, dtype, schedule->tile.n, TN_PANEL};
    matmul.ring = (TnRing){{&matmul.left, &matmul.right}, schedule->stages, schedule->group_threads / TN_WARPGROUP};
    matmul.row_tasks = sym_ceildiv(tn_gpu_count(gemm->left.rows), schedule->tile.m * schedule->cluster_blocks);
    matmul.column_tasks = sym_ceildiv(tn_gpu_count(gemm->right.rows), schedule->tile.n);
    matmul.tasks =
        sym_mul(sym_mul(matmul.row_tasks, matmul.column_tasks), sym_mul(tn_gpu_count(gemm->batch), schedule->parts));
    TnTurns turns = tn_gpu_begin_producer(gpu, 1, &matmul.ring, schedule->cluster_blocks);
    matmul.steps = tn_emit_size(&gpu->emitter, sym_ceildiv(tn_gpu_count(gemm->left.k), TN_PANEL * schedule->parts));
    produce(&matmul);
    tn_gpu_begin_consumers(gpu);
    consume(&matmul, turns);
    tn_gpu_end_consumers(gpu, sym_mul(matmul.tasks, schedule->cluster_blocks));
    if (schedule->parts > 1)
        tn_gpu_add_parts(gpu, gemm, false);
}

static double estimate_cycles(const TnGpuScheduler *scheduler, TnGemmSizes sizes, const TnSchedule *schedule) {
    double rows = schedule->tile.m, columns = schedule->tile.n, blocks = schedule->cluster_blocks;
    double tiles =
        sizes.batch * schedule->parts * ceil(sizes.rows / rows / blocks) * blocks * ceil(sizes.columns / columns);
    double reading = sizes.batch * schedule->parts * ceil(sizes.rows / rows) * ceil(sizes.columns / columns);
    double each = ceil(tiles / scheduler->model->processors), groups = (double)schedule->group_threads / TN_WARPGROUP;
    double reads = (fmin(rows, sizes.rows) + columns / blocks) * 2 * TN_PANEL / CACHE_BYTES_PER_CYCLE;
    // All but the widest tiles wait for shared memory, whose lines are written once and read for each slab.
    double lines = rows + columns + rows / TN_WARPGROUP_ROWS * (columns + TN_WARPGROUP_ROWS);
    double arithmetic = fmax(rows * columns / RESULTS_PER_CYCLE, lines / LINES_PER_CYCLE);
    double loop = ceil(sizes.depth / TN_PANEL / schedule->parts) * (fmax(arithmetic, reads) + STEP_CYCLES);
    double cost = WRITE_COST + (schedule->parts > 1 ? 0 : tn_gpu_epilogue_cost(scheduler->kernel));
    double epilogue = rows * columns * cost / EPILOGUE_RATE / groups;
    double busy = groups > 1 ? each * (loop + epilogue)
                             : loop + epilogue + (each - 1) * fmax(loop, (loop + epilogue) / TN_CONSUMERS);
    return tn_gpu_bound_by_memory(scheduler->kernel, sizes, reading, busy + START_CYCLES) +
           (blocks - 1) * CLUSTER_CYCLES + tn_gpu_parts_cycles(sizes, schedule->parts);
}

static bool can_copy(TnAssumptions *assumptions, const TnKernel *kernel, const TnGpuGemm *gemm, TnTileSizes tile) {
    TnDtype dtype = tn_half_dtype(gemm->left.value);
    TnBulk bulk;
    return tn_gpu_plan_bulk(assumptions, kernel, (TnTile){&gemm->left, dtype, tile.m, tile.k}, &bulk) &&
           tn_gpu_plan_bulk(assumptions, kernel, (TnTile){&gemm->right, dtype, tile.n, tile.k}, &bulk);
}

void tn_gpu_consider_persistent(TnGpuScheduler *scheduler, const TnGpuGemm *gemm, TnGemmSizes sizes,
                                TnSchedule *schedule, double cycles) {
    static const TnGpuAlgorithm algorithm = {{"persistent gemm"}, emit_persistent};
    // Rows, columns, and the warpgroups that share a tile.
    static const int shapes[][3] = {{128, 256, 2}, {128, 192, 2}, {128, 128, 2}, {256, 128, 2},
                                    {128, 64, 2},  {256, 64, 2},  {128, 128, 1}, {128, 64, 1},
                                    {64, 256, 1},  {64, 128, 1},  {64, 64, 1}};
    TnAssumptions before = scheduler->assumptions;
    int room = scheduler->model->shared_bytes - TN_STAGING_BYTES - TN_BARRIER_BYTES;
    for (size_t i = 0; i < TN_COUNT_OF(shapes); i++) {
        TnTileSizes tile = {shapes[i][0], shapes[i][1], TN_PANEL};
        TnAssumptions assumptions = before;
        if (!can_copy(&assumptions, scheduler->kernel, gemm, tile))
            continue;
        int stages = room / (2 * (tile.m + tile.n) * tile.k);
        // A cluster's second tile may lie beyond the rows, where only a single loop gives zeros. Nor are images shared.
        bool may_pair =
            !scheduler->kernel->convolution &&
            (gemm->left.rows.rank == 1 || sym_proves(sym_divisible(tn_gpu_count(gemm->left.rows), 2 * tile.m)));
        for (int blocks = 1; blocks <= 1 + may_pair; blocks++) {
            for (int parts = 1; parts; parts = tn_gpu_next_parts(gemm, parts)) {
                TnSchedule other = {&algorithm.base,
                                    schedule->parallel,
                                    .tile = tile,
                                    .swaps_operands = schedule->swaps_operands,
                                    .stages = stages < MOST_STAGES ? stages : MOST_STAGES,
                                    .parts = parts,
                                    .cluster_blocks = blocks,
                                    .group_threads = shapes[i][2] * TN_WARPGROUP};
                double own = estimate_cycles(scheduler, sizes, &other);
                if (own < cycles) {
                    cycles = own;
                    *schedule = other;
                    scheduler->assumptions = assumptions;
                }
            }
        }
    }
}

// Schedules and emits matmul kernels. A block makes a tile of the result, from tiles of the operands that it brings
// into shared memory some steps ahead. 16-bit floats go through tensor cores. Wider types keep their precision, in
// ordinary arithmetic.
#include "codegen/cuda/hopper.h"

#include <math.h>

enum {
    FEW_ROWS = 4,        // with no more, each result is better made as a reduction
    LARGE_MATRIX = 1024, // rows and columns
    SHORT_SUM = 8,       // half of the least depth that a tile has
    SMALL_LIMIT = 512, // rows, up to which small tiles are needed to fill the GPU; unknown ones get a variant each side
    SMALL_SIDE = 128,  // the rows that the first is tuned for
    LARGE_SIDE = 4096, // and the second
    MOST_STAGES = 8,   // cover the latency of memory even for the smallest tile
    SMALL_STAGE_BYTES = 32 << 10, // with less, half of Hopper's shared memory still holds enough stages
    RESERVED_BYTES = 1024,        // of shared memory, which the driver takes for each block
    WIDEST_WARP_TILE = 128,       // columns: mma.sync needs registers for its operands too
    PLAIN_THREADS = 256,          // 16 by 16, each with squares of PLAIN_RUN by PLAIN_RUN
    PLAIN_RUN = 4,                // float32s in one access
    PLAIN_SIDE = 64,              // those threads' squares side by side
    PLAIN_DEPTH = 16,             // so that each thread fetches one run of each square
};

// The cost model of a processor's tensor cores, in cycles, with the rates of an H100.
static const double RESULTS_PER_CYCLE = 28;     // each advanced by a step of TN_PANEL
static const double CACHE_BYTES_PER_CYCLE = 40; // its share of the second level
static const double WRITES_PER_CYCLE = 8;       // results that pass through the epilogue
static const double EPILOGUE_RATE = 100;        // instructions on one element
static const double WINDOW_CYCLES = 500;        // a step of a convolution, whose threads work out where to read
static const double STEP_CYCLES = 100, TILE_CYCLES = 1000; // a step's barrier, and filling the pipeline

static double count_tiles(TnGemmSizes sizes, int rows, int columns) {
    return sizes.batch * ceil(sizes.rows / rows) * ceil(sizes.columns / columns);
}

// In cycles. A step takes as long as its arithmetic or its reads from the second cache level, whichever is slower.
static double tensor_cycles(const TnGpuScheduler *scheduler, TnGemmSizes sizes, int rows, int columns, int parts) {
    double lines =
        rows + columns + (double)rows / TN_WARPGROUP_ROWS * (columns + TN_WARPGROUP_ROWS); // of shared memory
    double arithmetic = fmax(rows * columns / RESULTS_PER_CYCLE, lines),
           reads = (rows + columns) * 2.0 * TN_PANEL / CACHE_BYTES_PER_CYCLE;
    double cost = parts > 1 ? 0 : tn_gpu_epilogue_cost(scheduler->kernel);
    double tile = ceil(sizes.depth / TN_PANEL / parts) *
                      (fmax(arithmetic, reads) + (scheduler->kernel->convolution ? WINDOW_CYCLES : STEP_CYCLES)) +
                  rows * columns * (1 / WRITES_PER_CYCLE + cost / EPILOGUE_RATE) + TILE_CYCLES;
    double busy = ceil(count_tiles(sizes, rows, columns) * parts / scheduler->model->processors) * tile;
    return tn_gpu_bound_by_memory(scheduler->kernel, sizes, count_tiles(sizes, rows, columns) * parts, busy) +
           tn_gpu_parts_cycles(sizes, parts);
}

// Sets the schedule's tile and parts, and gives their cycles.
static double choose_tensor_tile(const TnGpuScheduler *scheduler, const TnGpuGemm *gemm, TnGemmSizes sizes,
                                 TnSchedule *schedule) {
    static const int shapes[][2] = {{64, 16},  {64, 32},   {64, 64},   {64, 128},
                                    {128, 64}, {128, 128}, {128, 192}, {128, 256}};
    double best = INFINITY;
    for (size_t i = 0; i < TN_COUNT_OF(shapes); i++) {
        int rows = shapes[i][0], columns = shapes[i][1];
        if ((columns % TN_PANEL && !gemm->right.is_along_k) ||
            (columns > WIDEST_WARP_TILE && !scheduler->model->has_warpgroups))
            continue;
        for (int parts = 1; parts; parts = tn_gpu_next_parts(gemm, parts)) {
            double cycles = tensor_cycles(scheduler, sizes, rows, columns, parts);
            if (cycles < best) {
                best = cycles;
                schedule->tile = (TnTileSizes){rows, columns, TN_PANEL};
                schedule->parts = parts;
            }
        }
    }
    return best;
}

// The operands' tiles for a step take turns in that many places.
typedef struct Pipeline {
    TnTile left, right;
    TnBlockTile block_tile;
    LLVMValueRef memory, steps;
    int stages;
} Pipeline;

static void place_tiles(TnGpu *gpu, Pipeline *pipeline, LLVMValueRef step) {
    int first = tn_tile_bytes(pipeline->left), both = first + tn_tile_bytes(pipeline->right);
    LLVMValueRef offset = ir_times(gpu, ir_modulo(gpu, step, pipeline->stages), both);
    pipeline->left.memory = tn_address(&gpu->emitter, pipeline->memory, TN_DTYPE_U8, offset);
    pipeline->right.memory = tn_address(&gpu->emitter, pipeline->memory, TN_DTYPE_U8, ir_plus(gpu, offset, first));
}

static void stage_step(TnGpu *gpu, Pipeline *pipeline, LLVMValueRef step) {
    TnEmitter *emitter = &gpu->emitter;
    tn_begin_if(emitter, ir_lt(emitter, step, pipeline->steps));
    place_tiles(gpu, pipeline, step);
    LLVMValueRef k =
        ir_times(gpu, ir_add(emitter, ir_mul(emitter, pipeline->block_tile.part, pipeline->steps), step), TN_PANEL);
    tn_gpu_stage(gpu, pipeline->left, pipeline->block_tile.row, k);
    tn_gpu_stage(gpu, pipeline->right, pipeline->block_tile.column, k);
    tn_end(emitter);
    tn_gpu_commit(gpu);
}

// Small tiles leave room for a second block.
static int count_stages(const TnGpuModel *model, int bytes, TnSym steps) {
    int room = model->has_warpgroups && bytes < SMALL_STAGE_BYTES ? model->shared_bytes / 2 - RESERVED_BYTES
                                                                  : model->shared_bytes;
    int64_t stages = room / bytes < MOST_STAGES ? room / bytes : MOST_STAGES, useful = sym_range(steps).high;
    return (int)(useful < stages - 1 ? (useful > 1 ? useful : 1) + 1 : stages);
}

static void emit_on_tensor_cores(TnGpu *gpu) {
    TnEmitter *emitter = &gpu->emitter;
    const TnGpuModel *model = gpu->code->model;
    const TnSchedule *schedule = gpu->schedule;
    TnGpuGemm sides = tn_gpu_gemm(&gpu->kernel->matmul, schedule->swaps_operands), *gemm = &sides;
    TnDtype dtype = tn_half_dtype(gemm->left.value);
    TnBlockTile block_tile = {.rows = schedule->tile.m, .columns = schedule->tile.n};
    TnSym blocks = tn_gpu_begin_tiles(gpu, gemm, schedule->group_threads, &block_tile);
    TnSym steps = sym_ceildiv(tn_gpu_count(gemm->left.k), TN_PANEL * schedule->parts);
    Pipeline pipeline = {{&gemm->left, dtype, block_tile.rows, TN_PANEL},
                         {&gemm->right, dtype, block_tile.columns, TN_PANEL},
                         block_tile,
                         .steps = tn_emit_size(emitter, steps)};
    int bytes = tn_tile_bytes(pipeline.left) + tn_tile_bytes(pipeline.right);
    pipeline.stages = schedule->stages;
    pipeline.memory = tn_gpu_shared(gpu, pipeline.stages * bytes);
    // A matmul that is still running keeps its place, but lets the next one follow it without a gap.
    int running = model->has_warpgroups && pipeline.stages > 3, ahead = pipeline.stages - 1 - running;
    stage_step(gpu, &pipeline, tn_gpu_begin_rolled(gpu, tn_i64(emitter, ahead), 1));
    tn_end(emitter);

    TnAccumulators sums = tn_gpu_zero_accumulators(gpu, block_tile.columns);
    LLVMValueRef step = tn_gpu_begin_rolled(gpu, pipeline.steps, 1);
    tn_gpu_await_tiles(gpu, ahead - 1);
    place_tiles(gpu, &pipeline, step);
    tn_gpu_mma(gpu, &sums, pipeline.left, NULL, pipeline.right);
    stage_step(gpu, &pipeline, ir_plus(gpu, step, ahead));
    tn_gpu_await_mma(gpu, &sums, running);
    tn_end(emitter);
    tn_gpu_await_mma(gpu, &sums, 0);
    tn_gpu_write_accumulators(gpu, gemm, block_tile, &sums, pipeline.memory);
    tn_gpu_end(gpu, blocks);
    if (schedule->parts > 1)
        tn_gpu_add_parts(gpu, gemm, false);
}

// An operand's tile for ordinary arithmetic: a padded line of rows for each k.
typedef struct PlainTile {
    const TnGemmOperand *operand;
    LLVMValueRef first_row, memory;
    int rows;
    LLVMValueRef fetched[2]; // locals with the next step's elements
} PlainTile;

static int pitch_of(const PlainTile *tile) { return tile->rows + PLAIN_RUN; }

// The row and the k of the run that the thread brings for one of the tile's squares.
static void find_run(TnGpu *gpu, const PlainTile *tile, int square, LLVMValueRef *row, LLVMValueRef *k) {
    bool is_along_k = tile->operand->is_along_k;
    int runs = (is_along_k ? PLAIN_DEPTH : PLAIN_SIDE) / PLAIN_RUN;
    LLVMValueRef across = ir_over(gpu, gpu->thread, runs);
    LLVMValueRef along = ir_times(gpu, ir_modulo(gpu, gpu->thread, runs), PLAIN_RUN);
    *row = ir_plus(gpu, is_along_k ? across : along, (int64_t)square * PLAIN_SIDE);
    *k = is_along_k ? along : across;
}

static void fetch_plain(TnGpu *gpu, const PlainTile *tile, LLVMValueRef first_k) {
    TnEmitter *emitter = &gpu->emitter;
    for (int square = 0; square < tile->rows / PLAIN_SIDE; square++) {
        LLVMValueRef row = NULL, k = NULL;
        find_run(gpu, tile, square, &row, &k);
        ir_set(emitter, tile->fetched[square],
               tn_gpu_fetch(gpu, tile->operand, ir_add(emitter, tile->first_row, row), ir_add(emitter, first_k, k),
                            PLAIN_RUN, tile->rows, PLAIN_DEPTH));
    }
}

static void share_plain(TnGpu *gpu, const PlainTile *tile) {
    for (int square = 0; square < tile->rows / PLAIN_SIDE; square++) {
        LLVMValueRef row = NULL, k = NULL, run = ir_get(&gpu->emitter, tile->fetched[square]);
        find_run(gpu, tile, square, &row, &k);
        int each = tile->operand->is_along_k ? 1 : PLAIN_RUN;
        for (int i = 0; i < PLAIN_RUN; i += each)
            tn_gpu_put(gpu, tile->memory, ir_scaled(gpu, ir_plus(gpu, k, i), pitch_of(tile), row),
                       ir_lanes(&gpu->emitter, run, i, each));
    }
}

// The thread's elements of one k: a run from each square.
static LLVMValueRef read_plain(TnGpu *gpu, const PlainTile *tile, LLVMValueRef k, LLVMValueRef own) {
    LLVMValueRef runs[2];
    for (int square = 0; square < tile->rows / PLAIN_SIDE; square++)
        runs[square] = tn_gpu_get(gpu, tile->memory,
                                  ir_scaled(gpu, k, pitch_of(tile), ir_plus(gpu, own, (int64_t)square * PLAIN_SIDE)),
                                  LLVMGetAllocatedType(tile->fetched[square]));
    return tn_gpu_join_lanes(gpu, tile->rows / PLAIN_SIDE, runs);
}

static void accumulate_plain(TnGpu *gpu, const PlainTile *tiles, const LLVMValueRef *own, const LLVMValueRef *sums) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef k = tn_begin_loop(emitter, tn_i64(emitter, 0), tn_i64(emitter, PLAIN_DEPTH), tn_i64(emitter, 1));
    LLVMValueRef left = read_plain(gpu, &tiles[0], k, own[0]), right = read_plain(gpu, &tiles[1], k, own[1]);
    for (int i = 0; i < tn_lanes_of(left); i++) {
        LLVMValueRef factor = ir_lanes(emitter, left, i, 1), sum = ir_get(emitter, sums[i]);
        ir_set(emitter, sums[i],
               ir_is_float(sum) ? ir_fma(emitter, factor, right, sum)
                                : ir_add(emitter, sum, ir_mul(emitter, factor, right)));
    }
    tn_end(emitter);
}

static void emit_plain(TnGpu *gpu) {
    TnGpuGemm sides = tn_gpu_gemm(&gpu->kernel->matmul, gpu->schedule->swaps_operands), *gemm = &sides;
    TnEmitter *emitter = &gpu->emitter;
    TnDtype dtype = gpu->kernel->matmul.dot->dtype;
    int bytes = tn_dtype_bytes(dtype);
    int side = gpu->schedule->tile.m, each = side / PLAIN_SIDE * PLAIN_RUN;
    TnBlockTile block_tile = {.rows = side, .columns = side};
    TnSym blocks = tn_gpu_begin_tiles(gpu, gemm, PLAIN_THREADS, &block_tile);
    LLVMValueRef results = tn_gpu_shared(gpu, side * (side + TN_RESULT_PADDING) * bytes), sums[2 * PLAIN_RUN];
    PlainTile tiles[] = {{&gemm->left, block_tile.row, results, side}, {&gemm->right, block_tile.column, NULL, side}};
    tiles[1].memory = tn_address(emitter, results, dtype, tn_i64(emitter, (int64_t)PLAIN_DEPTH * pitch_of(tiles)));
    for (int i = 0; i < 4; i++)
        tiles[i / 2].fetched[i % 2] = ir_variable(emitter, LLVMConstNull(tn_value_type(emitter, dtype, PLAIN_RUN)));
    for (int i = 0; i < each; i++)
        sums[i] = ir_variable(emitter, LLVMConstNull(tn_value_type(emitter, dtype, each)));
    LLVMValueRef own[] = {ir_times(gpu, ir_over(gpu, gpu->thread, PLAIN_SIDE / PLAIN_RUN), PLAIN_RUN),
                          ir_times(gpu, ir_modulo(gpu, gpu->thread, PLAIN_SIDE / PLAIN_RUN), PLAIN_RUN)};

    // Each turn fetches a step while it multiplies the one before.
    LLVMValueRef depth = tn_emit_size(emitter, tn_gpu_count(gemm->left.k)), zero = tn_i64(emitter, 0);
    LLVMValueRef k = tn_gpu_begin_rolled(gpu, ir_plus(gpu, depth, PLAIN_DEPTH), PLAIN_DEPTH);
    tn_begin_if(emitter, ir_lt(emitter, k, depth));
    for (int i = 0; i < 2; i++)
        fetch_plain(gpu, &tiles[i], k);
    tn_end(emitter);
    tn_begin_if(emitter, ir_lt(emitter, zero, k));
    accumulate_plain(gpu, tiles, own, sums);
    tn_end(emitter);
    tn_gpu_barrier(gpu);
    for (int i = 0; i < 2; i++)
        share_plain(gpu, &tiles[i]);
    tn_gpu_barrier(gpu);
    tn_end(emitter);

    for (int i = 0; i < each; i++) {
        LLVMValueRef row = ir_plus(gpu, own[0], i / PLAIN_RUN * PLAIN_SIDE + i % PLAIN_RUN);
        LLVMValueRef first = ir_scaled(gpu, row, side + TN_RESULT_PADDING, own[1]);
        for (int j = 0; j < each; j += PLAIN_RUN)
            tn_gpu_put(gpu, results, ir_plus(gpu, first, (int64_t)j / PLAIN_RUN * PLAIN_SIDE),
                       ir_lanes(emitter, ir_get(emitter, sums[i]), j, PLAIN_RUN));
    }
    tn_gpu_barrier(gpu);
    tn_gpu_write_tile(gpu, gemm, block_tile, results);
    tn_gpu_end(gpu, blocks);
}

static bool is_few(TnIndex loops, int limit) { return sym_range(tn_gpu_count(loops)).high <= limit; }

// Down the columns of a large matrix, tiles keep more of it on its way than reductions do.
static bool streams_columns(const TnMatmul *matmul) {
    TnGpuGemm gemm = tn_gpu_gemm(matmul, !is_few(matmul->m, FEW_ROWS));
    TnDtype half = tn_half_dtype(matmul->lhs);
    TnSym columns = tn_gpu_count(gemm.right.rows), depth = tn_gpu_count(gemm.right.k);
    return half != TN_DTYPE_NONE && half == tn_half_dtype(matmul->rhs) && gemm.right.value->op == TN_S_LOAD &&
           !gemm.right.is_along_k && sym_range(columns).low >= LARGE_MATRIX && sym_range(depth).low >= LARGE_MATRIX &&
           sym_proves(sym_divisible(columns, TN_ACCESS_BYTES / 2));
}

bool tn_gpu_is_reduction(const TnMatmul *matmul) {
    return ((is_few(matmul->m, FEW_ROWS) || is_few(matmul->n, FEW_ROWS)) && !streams_columns(matmul)) ||
           is_few(matmul->k, SHORT_SUM) || tn_dtype_bytes(matmul->dot->dtype) < 4;
}

static TnGemmSizes typical_sizes(TnGpuScheduler *scheduler, const TnGpuGemm *gemm) {
    TnGraph *graph = gemm->batch.graph;
    TnSym rows = tn_gpu_count(gemm->left.rows), columns = tn_gpu_count(gemm->right.rows),
          depth = tn_gpu_count(gemm->left.k);
    TnGemmSizes sizes = {tn_estimate(graph, tn_gpu_count(gemm->batch)), tn_estimate(graph, rows),
                         tn_estimate(graph, columns), sym_is_constant(depth) ? (double)depth->value : SMALL_LIMIT};
    if (gemm->batch.rank == 0) {
        sizes.rows = (double)tn_gpu_typical(scheduler, rows, SMALL_LIMIT, SMALL_SIDE, LARGE_SIDE);
        sizes.columns = sym_is_constant(columns) ? sizes.columns : sizes.rows;
    }
    return sizes;
}

TnSchedule tn_gpu_schedule_matmul(TnGpuScheduler *scheduler) {
    static const TnGpuAlgorithm plain = {{"gemm"}, emit_plain}, tensor = {{"tensor core gemm"}, emit_on_tensor_cores};
    const TnKernel *kernel = scheduler->kernel;
    const TnMatmul *matmul = &kernel->matmul;
    int bytes = tn_dtype_bytes(matmul->dot->dtype);
    if (tn_gpu_is_depthwise(kernel))
        return tn_gpu_schedule_depthwise(scheduler);
    TnSchedule gemv;
    if (tn_gpu_schedule_gemv(scheduler, &gemv))
        return gemv;
    if (tn_gpu_is_reduction(matmul))
        return tn_gpu_schedule_map(scheduler);
    bool swaps =
        tn_stride(kernel->offset, index_at(matmul->m, -1)) < tn_stride(kernel->offset, index_at(matmul->n, -1));
    TnGpuGemm gemm = tn_gpu_gemm(matmul, swaps);
    TnGemmSizes sizes = typical_sizes(scheduler, &gemm);
    TnIndex loops = index_concat(index_concat(gemm.batch, gemm.left.rows), gemm.right.rows);
    TnDtype half = tn_half_dtype(matmul->lhs);
    if (half != TN_DTYPE_NONE && half == tn_half_dtype(matmul->rhs)) {
        TnSchedule schedule = {&tensor.base, loops, .swaps_operands = swaps};
        double cycles = choose_tensor_tile(scheduler, &gemm, sizes, &schedule);
        TnTileSizes tile = schedule.tile;
        schedule.stages = count_stages(scheduler->model, (tile.m + tile.n) * tile.k * tn_dtype_bytes(half),
                                       sym_ceildiv(tn_gpu_count(gemm.left.k), tile.k * schedule.parts));
        schedule.group_threads = tile.m / TN_WARPGROUP_ROWS * TN_WARPGROUP;
        if (scheduler->model->has_warpgroups)
            tn_gpu_consider_persistent(scheduler, &gemm, sizes, &schedule, cycles);
        return schedule;
    }
    bool is_large = bytes == 4 && sizes.rows > PLAIN_SIDE && sizes.columns > PLAIN_SIDE &&
                    count_tiles(sizes, 2 * PLAIN_SIDE, 2 * PLAIN_SIDE) >= scheduler->model->processors;
    int side = is_large ? 2 * PLAIN_SIDE : PLAIN_SIDE;
    return (TnSchedule){&plain.base, loops, .tile = {side, side, PLAIN_DEPTH}, .swaps_operands = swaps,
                        .group_threads = PLAIN_THREADS};
}

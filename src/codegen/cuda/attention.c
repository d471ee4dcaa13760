// Schedules the kernels of sweep.h, and emits their two pipelines: one warpgroup that fetches its own tiles, for any
// GPU and any operands, and Hopper's, in which two consumers take turns so that one weighs while the other multiplies.
#include "codegen/cuda/sweep.h"

#include <math.h>

enum {
    WIDE_STEP = 2 * TN_PANEL,
    NARROW_STEP = TN_PANEL / 2,
    MOST_STAGES = 4,
    MOST_REGISTERS = 196,      // of a consumer, for its matmuls' results and what it loads ahead
    MOST_PARTS = 32,           // of the keys
    LEAST_KEYS = 128,          // in a part
    FEW_KEYS = 512,            // up to which they are not split, if their number is not known
    PLAIN_BLOCKS = 2,          // that a processor holds, with heads of 128
    STREAMED_BYTES = 64 << 10, // that each of those has on their way
};

// Which columns the mask hides from a block of rows.
typedef struct Causality {
    bool hides_later, hides_earlier;
    TnSym queries, shift; // a query sees the keys up to its own position plus the shift
} Causality;

// With grouped heads the rows are those of several heads. A block that reaches into the next has its own head's last.
static Causality find_causality(const TnSweep *sweep) {
    const TnKernel *kernel = sweep->kernel;
    TnArray weights = kernel->attention ? kernel->producers.items[0]->target : kernel->recomputed;
    TnSym rows = index_count(sweep->mixes->gemm.left.rows), queries = s_size(weights, -2);
    bool is_causal = weights->attention->is_causal;
    bool has_whole_heads = rows == queries || tn_exact_quotient(rows, queries);
    return (Causality){is_causal && has_whole_heads && (kernel->attention || kernel->sweeps == TN_SWEEPS_KEYS),
                       is_causal && kernel->sweeps == TN_SWEEPS_QUERIES, queries,
                       weights->attention->aligns_ends ? sym_sub(s_size(weights, -1), queries) : sym_int(rows, 0)};
}

// The bounds that its mask has been given, or NULL.
static const TnScalar *visible_columns(const TnSweep *sweep) {
    const TnKernel *masked = tn_sweep_masked(sweep);
    return masked->visible[0] ? masked->visible : NULL;
}

// Binds the products' batch, and finds the columns for the sweep's tile.
static void enter_tile(TnSweep *sweep) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    if (sweep->kernel->attention)
        tn_gpu_bind(gpu, sweep->products->gemm.batch, tn_emit_size(emitter, index_number(sweep->mixes->gemm.batch)), 1);
    Causality causality = find_causality(sweep);
    TnSym columns = tn_gpu_count(sweep->mixes->gemm.right.k);
    int64_t step = sweep->step, parts = gpu->schedule->parts;
    LLVMValueRef row = sweep->tile.row, zero = sweep->begin = tn_i64(emitter, 0);
    sweep->end = tn_emit_size(emitter, columns);
    const TnScalar *visible = visible_columns(sweep);
    if (visible) {
        const TnScopeFrame *outer = emitter->scope;
        tn_gpu_bind(gpu, sweep->products->gemm.left.rows, row, 1);
        sweep->begin = ir_with(gpu, LLVMAnd, tn_emit(emitter, visible[0]), -step);
        sweep->end = ir_max(emitter, sweep->begin, tn_emit(emitter, visible[1]));
        tn_end_to(emitter, outer);
    }
    if (parts > 1) {
        LLVMValueRef count = ir_plus(gpu, ir_sub(emitter, sweep->end, sweep->begin), step * parts - 1);
        LLVMValueRef length = ir_times(gpu, ir_with(gpu, LLVMUDiv, count, step * parts), step);
        sweep->begin = ir_add(emitter, sweep->begin, ir_mul(emitter, sweep->tile.part, length));
        sweep->end = ir_min(emitter, sweep->end, ir_add(emitter, sweep->begin, length));
    }
    if (causality.hides_later) {
        if (index_count(sweep->mixes->gemm.left.rows) != causality.queries)
            row = ir_binary(emitter, LLVMURem, row, tn_emit_size(emitter, sym_max(causality.queries, 1)));
        sweep->end = ir_min(emitter, sweep->end,
                            ir_add(emitter, row, tn_emit_size(emitter, sym_add(causality.shift, sweep->tile.rows))));
    } else if (causality.hides_earlier) {
        row = ir_max(emitter, zero, ir_sub(emitter, row, tn_emit_size(emitter, causality.shift)));
        sweep->begin = ir_with(gpu, LLVMAnd, row, -step);
    }
}

// Gives the first column of each tile.
static LLVMValueRef begin_columns(const TnSweep *sweep) {
    TnEmitter *emitter = &sweep->gpu->emitter;
    return ir_add(emitter, sweep->begin,
                  tn_gpu_begin_rolled(sweep->gpu, ir_sub(emitter, sweep->end, sweep->begin), sweep->step));
}

static void start_products(TnSweep *sweep) {
    for (TnScoreProduct *product = sweep->products; product < sweep->products + sweep->product_count; product++) {
        product->dots = tn_gpu_unset_accumulators(sweep->gpu, sweep->step);
        tn_gpu_mma(sweep->gpu, &product->dots, product->kept, NULL, product->swept);
    }
}

static void await_products(const TnSweep *sweep) {
    for (int i = 0; i < sweep->product_count; i++)
        tn_gpu_await_mma(sweep->gpu, &sweep->products[i].dots, 0);
}

static void start_mixes(TnSweep *sweep) {
    TN_EACH_MIX (mix, sweep) {
        mix->values.memory = mix->twin ? mix->twin->memory : mix->values.memory;
        tn_gpu_mma(sweep->gpu, &mix->sums, (TnTile){0}, mix->words, mix->values);
    }
}

static void await_mixes(const TnSweep *sweep) {
    TN_EACH_MIX (mix, sweep)
        tn_gpu_await_mma(sweep->gpu, &mix->sums, 0);
}

// Of a thread, for the sums, the products and the preloads.
static int count_registers(const TnSweep *sweep) {
    return (sweep->mix_count * sweep->mixes->values.rows + sweep->product_count * sweep->step) / 2 +
           tn_sweep_preload_registers(sweep);
}

static int kept_bytes(const TnSweep *sweep) {
    return tn_tile_bytes(sweep->products[0].kept) + tn_tile_bytes(sweep->products[1].kept);
}

static int stage_bytes(const TnSweep *sweep) {
    return tn_tile_bytes(sweep->products[0].swept) + tn_tile_bytes(sweep->products[1].swept) +
           (sweep->mixes->twin ? 0 : tn_tile_bytes(sweep->mixes->values));
}

// The pipeline for any GPU.

static int plain_bytes(const TnSweep *sweep, int stages) {
    return kept_bytes(sweep) + stages * stage_bytes(sweep) + tn_sweep_exchange_bytes(sweep);
}

// The swept tiles take turns in the schedule's stages.
static void place_tiles(TnSweep *sweep, LLVMValueRef memory, LLVMValueRef column) {
    TnGpu *gpu = sweep->gpu;
    LLVMValueRef offset =
        ir_times(gpu, ir_modulo(gpu, ir_over(gpu, column, sweep->step), gpu->schedule->stages), stage_bytes(sweep));
    for (int i = 0; i <= sweep->product_count; i++) {
        TnTile *tile = i < sweep->product_count ? &sweep->products[i].swept : &sweep->mixes->values;
        tile->memory = tn_address(&gpu->emitter, memory, TN_DTYPE_U8, offset);
        offset = ir_plus(gpu, offset, tn_tile_bytes(*tile));
    }
}

static void stage_columns(TnSweep *sweep, LLVMValueRef memory, LLVMValueRef column) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    tn_begin_if(emitter, ir_lt(emitter, column, sweep->end));
    place_tiles(sweep, memory, column);
    for (int i = 0; i < sweep->product_count; i++)
        tn_gpu_stage(gpu, sweep->products[i].swept, column, tn_i64(emitter, 0));
    if (!sweep->mixes->twin)
        tn_gpu_stage(gpu, sweep->mixes->values, tn_i64(emitter, 0), column);
    tn_end(emitter);
    tn_gpu_commit(gpu);
}

// Whether a block has few rows and many tiles, and so mostly waits for memory.
static bool is_streaming(const TnSweep *sweep, int parts) {
    return sym_range(tn_gpu_count(sweep->mixes->gemm.left.rows)).high <= TN_WARPGROUP_ROWS &&
           sym_range(tn_gpu_count(tn_sweep_columns(sweep))).high / parts > LEAST_KEYS;
}

// Such a block keeps all its stages on their way, at the cost of a barrier.
static int count_tiles_ahead(const TnSweep *sweep) {
    const TnSchedule *schedule = sweep->gpu->schedule;
    return is_streaming(sweep, schedule->parts) ? schedule->stages : 1;
}

static void sweep_alone(TnSweep *sweep, LLVMValueRef memory) {
    TnGpu *gpu = sweep->gpu;
    LLVMValueRef column = begin_columns(sweep), next = ir_plus(gpu, column, sweep->step);
    int ahead = count_tiles_ahead(sweep);
    tn_gpu_await_tiles(gpu, ahead - 1);
    if (ahead < gpu->schedule->stages)
        stage_columns(sweep, memory, next);
    place_tiles(sweep, memory, column);
    start_products(sweep);
    tn_sweep_preload(sweep, column);
    tn_sweep_share_preloads(sweep);
    await_products(sweep);
    tn_sweep_weigh(sweep, column);
    start_mixes(sweep);
    await_mixes(sweep);
    if (ahead == gpu->schedule->stages) {
        tn_gpu_barrier(gpu);
        stage_columns(sweep, memory, ir_plus(gpu, column, (int64_t)ahead * sweep->step));
    }
    tn_end(&gpu->emitter);
}

static void open_scheduled(TnSweep *sweep, TnGpu *gpu) {
    tn_sweep_open(sweep, gpu->kernel, gpu->schedule->tile.m, gpu->schedule->tile.k);
    sweep->gpu = gpu;
    sweep->tile = (TnBlockTile){.rows = gpu->schedule->tile.m, .columns = sweep->mixes->values.rows};
}

static void emit_plain(TnGpu *gpu) {
    TnSweep sweep;
    open_scheduled(&sweep, gpu);
    TnSym blocks = tn_gpu_begin_tiles(gpu, &sweep.mixes->gemm, TN_WARPGROUP, &sweep.tile);
    enter_tile(&sweep);
    for (TnScoreProduct *product = sweep.products; product < sweep.products + sweep.product_count; product++) {
        product->kept.memory = tn_gpu_shared(gpu, tn_tile_bytes(product->kept));
        tn_gpu_stage(gpu, product->kept, sweep.tile.row, tn_i64(&gpu->emitter, 0));
    }
    LLVMValueRef memory = tn_gpu_shared(gpu, gpu->schedule->stages * stage_bytes(&sweep));
    tn_sweep_reserve_exchange(&sweep);
    for (int64_t i = 0; i < count_tiles_ahead(&sweep); i++)
        stage_columns(&sweep, memory, ir_plus(gpu, sweep.begin, i * sweep.step));
    tn_sweep_start(&sweep);
    sweep_alone(&sweep, memory);
    tn_ptx_fence(gpu, "cp.async.wait_group 0;");
    tn_sweep_finish(&sweep);
    TN_EACH_MIX (mix, &sweep) {
        gpu->kernel = mix->kernel;
        tn_gpu_write_accumulators(gpu, &mix->gemm, sweep.tile, &mix->sums, sweep.products->kept.memory);
    }
    gpu->kernel = sweep.kernel;
    tn_gpu_end(gpu, blocks);
    if (gpu->schedule->parts > 1)
        tn_gpu_add_parts(gpu, &sweep.mixes->gemm, true);
}

// Hopper's pipeline.

enum { KEPT, SWEPT, VALUES }; // its rings

static TnSym count_row_tiles(const TnSweep *sweep) {
    return sym_ceildiv(tn_gpu_count(sweep->mixes->gemm.left.rows), sweep->products->kept.rows);
}

static TnSym count_tiles(const TnSweep *sweep) {
    return sym_mul(count_row_tiles(sweep), tn_gpu_count(sweep->mixes->gemm.batch));
}

// Opens loops over the block's tiles. It takes a few that follow each other, and those come alternately from the two
// ends of the rows: under a causal mask, each two then make the same work.
static void begin_tiles(TnSweep *sweep) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    int run = gpu->schedule->grain;
    LLVMValueRef count = tn_emit_size(emitter, count_tiles(sweep)),
                 rows = ir_word(gpu, tn_emit_size(emitter, count_row_tiles(sweep)));
    LLVMValueRef first =
        tn_begin_loop(emitter, ir_times(gpu, gpu->block, run), count, ir_times(gpu, tn_gpu_block_count(gpu), run));
    LLVMValueRef length =
        run > 1 ? ir_min(emitter, tn_i64(emitter, run), ir_sub(emitter, count, first)) : tn_i64(emitter, 1);
    LLVMValueRef place = ir_word(gpu, ir_add(emitter, first, tn_gpu_begin_rolled(gpu, length, 1)));
    tn_gpu_bind(gpu, sweep->mixes->gemm.batch, ir_long(gpu, ir_divide(gpu, &place, rows)), 1);
    LLVMValueRef half = ir_with(gpu, LLVMLShr, place, 1), is_odd = ir_cast(emitter, LLVMTrunc, place, emitter->i1);
    LLVMValueRef row = ir_select(emitter, is_odd, half, ir_sub(emitter, ir_plus(gpu, rows, -1), half));
    sweep->tile.row = ir_times(gpu, ir_long(gpu, row), sweep->tile.rows);
    sweep->tile.column = tn_i64(emitter, 0);
    enter_tile(sweep);
}

static void produce(TnSweep *sweep, TnRing *rings) {
    TnGpu *gpu = sweep->gpu;
    const TnScopeFrame *outer = gpu->emitter.scope;
    LLVMValueRef zero = tn_i64(&gpu->emitter, 0);
    begin_tiles(sweep);
    tn_gpu_fill(gpu, &rings[KEPT], (LLVMValueRef[]){sweep->tile.row, sweep->tile.row}, zero);
    LLVMValueRef column = begin_columns(sweep);
    tn_gpu_fill(gpu, &rings[SWEPT], (LLVMValueRef[]){column, column}, zero);
    if (!sweep->mixes->twin)
        tn_gpu_fill(gpu, &rings[VALUES], &zero, column);
    tn_end_to(&gpu->emitter, outer);
}

// A consumer's turn lasts from one tile's mix to the next one's products. If registers do not hold the weights beside
// the products, the mix ends before those start.
static void sweep_in_turns(TnSweep *sweep, TnRing *rings, TnTurns turns) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    TnRing *mixed = &rings[sweep->mixes->twin ? SWEPT : VALUES];
    bool is_crowded = sweep->mix_count > 1 && count_registers(sweep) + sweep->step / 2 > MOST_REGISTERS;
    tn_gpu_take_turn(gpu, turns);
    LLVMValueRef column = begin_columns(sweep);
    tn_gpu_acquire(gpu, &rings[SWEPT]);
    if (is_crowded)
        await_mixes(sweep);
    start_products(sweep);
    tn_gpu_pass_turn(gpu, turns);
    tn_sweep_preload(sweep, column);
    // The mix before ends first. With a softmax, the assembler would serialise the matmuls to see that.
    tn_gpu_await_mma(gpu, NULL, sweep->kernel->attention ? 0 : sweep->product_count);
    tn_gpu_release(gpu, mixed, ir_lt(emitter, sweep->begin, column));
    tn_sweep_share_preloads(sweep);
    await_products(sweep);
    await_mixes(sweep);
    if (!sweep->mixes->twin)
        tn_gpu_release(gpu, &rings[SWEPT], NULL);
    tn_gpu_release(gpu, &rings[KEPT], ir_le(emitter, sweep->end, ir_plus(gpu, column, sweep->step)));
    tn_sweep_weigh(sweep, column);
    if (!sweep->mixes->twin)
        tn_gpu_acquire(gpu, mixed);
    tn_gpu_take_turn(gpu, turns);
    start_mixes(sweep);
    tn_end(emitter);
    tn_gpu_pass_turn(gpu, turns);
    await_mixes(sweep);
    tn_gpu_release(gpu, mixed, ir_lt(emitter, sweep->begin, sweep->end));
    tn_gpu_release(gpu, &rings[KEPT], ir_le(emitter, sweep->end, sweep->begin));
}

// With narrow tiles, shared memory is too full for it.
static int staging_bytes(const TnSweep *sweep) { return sweep->step > NARROW_STEP ? TN_STAGING_BYTES : 0; }

// Of shared memory, with one stage of kept tiles and none of the others.
static int spare_bytes(const TnGpuModel *model, const TnSweep *sweep) {
    return model->shared_bytes - kept_bytes(sweep) - staging_bytes(sweep) - tn_sweep_exchange_bytes(sweep) -
           TN_BARRIER_BYTES;
}

static int count_kept_stages(const TnGpuModel *model, const TnSweep *sweep, int stages) {
    return 1 + (kept_bytes(sweep) + stages * stage_bytes(sweep) <= spare_bytes(model, sweep));
}

static void emit_specialised(TnGpu *gpu) {
    TnSweep sweep;
    open_scheduled(&sweep, gpu);
    TnScoreProduct *first = sweep.products, *second = sweep.product_count > 1 ? first + 1 : NULL;
    int stages = gpu->schedule->stages;
    TnRing rings[] = {[KEPT] = {{&first->kept, second ? &second->kept : NULL},
                                count_kept_stages(gpu->code->model, &sweep, stages),
                                TN_CONSUMERS},
                      [SWEPT] = {{&first->swept, second ? &second->swept : NULL}, stages, TN_CONSUMERS},
                      [VALUES] = {{&sweep.mixes->values}, stages, TN_CONSUMERS}};
    TnTurns turns = tn_gpu_begin_producer(gpu, sweep.mixes->twin ? VALUES : VALUES + 1, rings, 1);
    produce(&sweep, rings);
    tn_gpu_begin_consumers(gpu);
    LLVMValueRef staging = tn_gpu_shared(gpu, staging_bytes(&sweep));
    tn_sweep_reserve_exchange(&sweep);
    begin_tiles(&sweep);
    tn_sweep_start(&sweep);
    tn_gpu_acquire(gpu, &rings[KEPT]);
    sweep_in_turns(&sweep, rings, turns);
    tn_sweep_finish(&sweep);
    TnBlockTile own = {ir_scaled(gpu, gpu->warpgroup, TN_WARPGROUP_ROWS, sweep.tile.row), sweep.tile.column,
                       TN_WARPGROUP_ROWS, sweep.tile.columns};
    TN_EACH_MIX (mix, &sweep) {
        gpu->kernel = mix->kernel;
        if (staging_bytes(&sweep))
            tn_gpu_write_by_warps(gpu, &mix->gemm, own, &mix->sums, staging);
        else
            tn_gpu_write_from_registers(gpu, &mix->gemm, own, &mix->sums);
    }
    gpu->kernel = sweep.kernel;
    tn_gpu_end_consumers(gpu, sym_ceildiv(count_tiles(&sweep), gpu->schedule->grain));
}

// The weights are rounded to the values' 16 bits. That is only right where they, or the results, are rounded anyway, or
// in PyTorch's own attention.
bool tn_gpu_fuses_attention(const void *hardware, const TnKernel *kernel) {
    const TnGpuModel *model = hardware;
    TnSweep sweep;
    if ((!kernel->attention && !kernel->recomputed) || !tn_sweep_open(&sweep, kernel, TN_WARPGROUP_ROWS, TN_PANEL) ||
        plain_bytes(&sweep, 1) > model->shared_bytes)
        return false;
    return tn_half_dtype(kernel->matmul.lhs) == sweep.mixes->values.dtype || kernel->attention->zeroes_masked_rows ||
           kernel->target->dtype == sweep.mixes->values.dtype;
}

static bool can_copy(TnAssumptions *assumptions, const TnSweep *sweep) {
    TnBulk bulk;
    for (const TnScoreProduct *product = sweep->products; product < sweep->products + sweep->product_count; product++)
        if (!tn_gpu_plan_bulk(assumptions, sweep->kernel, product->kept, &bulk) ||
            !tn_gpu_plan_bulk(assumptions, sweep->kernel, product->swept, &bulk))
            return false;
    return sweep->mixes->twin || tn_gpu_plan_bulk(assumptions, sweep->kernel, sweep->mixes->values, &bulk);
}

// Whether wide tiles leave little more unused than narrow ones.
static bool suits_wide_tiles(TnSym count) {
    return !sym_is_constant(count) || count->value % WIDE_STEP == 0 || count->value % WIDE_STEP > TN_PANEL ||
           count->value > 4 * WIDE_STEP;
}

static bool specialise(TnGpuScheduler *scheduler, int step, TnSchedule *schedule) {
    static const TnGpuAlgorithm algorithm = {{"persistent flash attention"}, emit_specialised};
    const TnGpuModel *model = scheduler->model;
    TnSweep sweep;
    tn_sweep_open(&sweep, scheduler->kernel, TN_CONSUMERS * TN_WARPGROUP_ROWS, step);
    TnSym rows = tn_gpu_count(sweep.mixes->gemm.left.rows);
    int stages = spare_bytes(model, &sweep) / stage_bytes(&sweep);
    double tiles = tn_estimate(sweep.mixes->gemm.batch.graph, count_tiles(&sweep));
    TnAssumptions assumptions = scheduler->assumptions;
    if (stages < (sweep.mixes->twin ? 3 : 2) || count_registers(&sweep) > MOST_REGISTERS ||
        sym_range(rows).high <= TN_WARPGROUP_ROWS || !suits_wide_tiles(rows) ||
        (step > TN_PANEL && !suits_wide_tiles(tn_gpu_count(sweep.mixes->gemm.right.k))) ||
        !can_copy(&assumptions, &sweep))
        return false;
    Causality causality = find_causality(&sweep);
    bool is_uneven = causality.hides_later || causality.hides_earlier || visible_columns(&sweep);
    scheduler->assumptions = assumptions;
    *schedule = (TnSchedule){&algorithm.base,
                             schedule->parallel,
                             .grain = 1 + (is_uneven && tiles > model->processors),
                             .tile = {sweep.products->kept.rows, sweep.mixes->values.rows, step},
                             .stages = stages < MOST_STAGES ? stages : MOST_STAGES,
                             .group_threads = TN_CONSUMERS * TN_WARPGROUP};
    return true;
}

// A few queries, as in decoding, need more blocks than their heads make, or memory is left idle.
static int count_parts(TnGpuScheduler *scheduler, const TnSweep *sweep) {
    const TnKernel *kernel = scheduler->kernel;
    TnSym keys = tn_gpu_count(sweep->mixes->gemm.right.k);
    if (!kernel->attention || !kernel->attention->subtracts_max || tn_logsumexp_of(kernel) ||
        !sym_is_constant(count_row_tiles(sweep)))
        return 1;
    double blocks = sym_is_constant(count_tiles(sweep)) ? (double)count_tiles(sweep)->value : MOST_PARTS;
    double parts = fmin(MOST_PARTS, PLAIN_BLOCKS * scheduler->model->processors / fmax(blocks, 1));
    if (parts < 4 || tn_gpu_branch(scheduler, sym_le(keys, FEW_KEYS)))
        return 1;
    return (int)(sym_is_constant(keys) ? fmin(parts, (double)keys->value / LEAST_KEYS) : parts);
}

TnSchedule tn_gpu_schedule_attention(TnGpuScheduler *scheduler) {
    static const TnGpuAlgorithm algorithm = {{"flash attention"}, emit_plain};
    const TnGpuModel *model = scheduler->model;
    const TnMatmul *mix = &scheduler->kernel->matmul;
    TnSweep sweep;
    tn_sweep_open(&sweep, scheduler->kernel, TN_WARPGROUP_ROWS, TN_PANEL);
    TnSchedule schedule = {&algorithm.base,
                           index_concat(index_concat(mix->batch, mix->m), mix->n),
                           .tile = {TN_WARPGROUP_ROWS, sweep.mixes->values.rows, TN_PANEL},
                           .stages = 1 + (plain_bytes(&sweep, 2) <= model->shared_bytes),
                           .parts = count_parts(scheduler, &sweep),
                           .group_threads = TN_WARPGROUP};
    while (is_streaming(&sweep, schedule.parts) && schedule.stages < MOST_STAGES &&
           (schedule.stages + 1) * stage_bytes(&sweep) <= STREAMED_BYTES)
        schedule.stages++;
    // Larger blocks must not leave processors idle.
    bool is_large = !sym_is_constant(count_tiles(&sweep)) || count_tiles(&sweep)->value > model->processors;
    int step = WIDE_STEP, least = scheduler->kernel->recomputed ? NARROW_STEP : TN_PANEL;
    while (model->has_warpgroups && schedule.parts == 1 && is_large && step >= least &&
           !specialise(scheduler, step, &schedule))
        step /= 2;
    return schedule;
}

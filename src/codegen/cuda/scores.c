// Emits what lies between an attention kernel's matmuls. The softmax is online: it keeps each row's largest score so
// far, and rescales the sums when that grows.
#include "codegen/cuda/sweep.h"

#include <math.h>

void tn_sweep_start(TnSweep *sweep) {
    TnEmitter *emitter = &sweep->gpu->emitter;
    TN_EACH_MIX (mix, sweep)
        mix->sums = tn_gpu_zero_accumulators(sweep->gpu, mix->values.rows);
    for (int row = 0; row < 2 && sweep->kernel->attention; row++) {
        sweep->largest[row] = ir_variable(emitter, LLVMConstReal(emitter->f32, -INFINITY));
        sweep->total[row] = ir_variable(emitter, LLVMConstNull(emitter->f32));
    }
}

// The place in the sums of one of the columns of one of a thread's rows.
static int sum_number(int row, int column) { return column / 2 * 4 + 2 * row + column % 2; }

// A comparison of positions that changes at most once along a row, as a causal mask does; or NULL.
static TnScalar find_diagonal(const TnSweep *sweep) {
    TnScalars nodes = tn_nodes(1, &sweep->mixes->value);
    TnSym column = index_at(tn_sweep_columns(sweep), 0);
    TN_EACH (item, nodes) {
        TnScalar node = *item;
        if (node->op == TN_S_LE && node->operands[0]->op == TN_S_INDEX && node->operands[1]->op == TN_S_INDEX &&
            node->operands[0]->dtype == TN_DTYPE_I64 && tn_depends_on(node, column) &&
            !tn_sweep_serves_products(sweep, node) && tn_slope(node->operands[0], column) &&
            tn_slope(node->operands[1], column))
            return node;
    }
    return NULL;
}

// Whether all of the tile's columns exist, and the diagonal holds for the thread's rows. NULL if nothing is in doubt.
static LLVMValueRef is_tile_clear(const TnSweep *sweep, LLVMValueRef first_column, TnScalar diagonal) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    const TnScopeFrame *outer = emitter->scope;
    int64_t step = sweep->step;
    LLVMValueRef is_clear = NULL;
    for (int corner = 0; corner < 4; corner++) {
        tn_sweep_bind_row(sweep, corner / 2);
        LLVMValueRef column = ir_plus(gpu, first_column, corner % 2 * (step - 1));
        is_clear = ir_both(emitter, is_clear, tn_gpu_bind_clamped(gpu, tn_sweep_columns(sweep), column, 1, step));
        is_clear = ir_both(emitter, is_clear, diagonal ? tn_emit(emitter, diagonal) : NULL);
        tn_end_to(emitter, outer);
    }
    return is_clear;
}

typedef struct Scoring {
    LLVMValueRef first_column;
    TnScalar diagonal;
    bool is_clear;
    LLVMValueRef locals[2][2]; // by mix and row
} Scoring;

// Sets a row's values for each mix, as a vector. Columns that do not exist get no weight.
static void score_row(const TnSweep *sweep, const Scoring *scoring, int row) {
    TnEmitter *emitter = &sweep->gpu->emitter;
    const TnScopeFrame *outer = emitter->scope;
    int lanes = tn_sweep_lanes(sweep), count = sweep->step / 4;
    LLVMValueRef parts[2][count];
    tn_sweep_bind_row(sweep, row);
    for (int column = 0; column < count; column += lanes) {
        LLVMValueRef exists = tn_sweep_bind_column(sweep, scoring->first_column, column, scoring->is_clear);
        for (const TnScoreProduct *product = sweep->products; product < sweep->products + sweep->product_count;
             product++)
            tn_provide(emitter, sweep->scaled ? sweep->scaled : product->dot,
                       ir_lanes(emitter, tn_gpu_pair(sweep->gpu, &product->dots, sum_number(row, column / 2 * 2)),
                                column % 2, lanes));
        tn_sweep_provide_preloads(sweep, row, column);
        if (scoring->is_clear && scoring->diagonal)
            tn_provide(emitter, scoring->diagonal, LLVMConstAllOnes(ir_vector_type(emitter->i1, lanes)));
        for (int i = 0; i < sweep->mix_count; i++) {
            LLVMValueRef value = tn_emit(emitter, sweep->mixes[i].value);
            LLVMValueRef none = ir_real(emitter, value, sweep->kernel->attention ? -INFINITY : 0);
            parts[i][column / lanes] = exists ? ir_select(emitter, exists, value, none) : value;
        }
        tn_end(emitter);
    }
    tn_end_to(emitter, outer);
    for (int i = 0; i < sweep->mix_count; i++)
        ir_set(emitter, scoring->locals[i][row], tn_gpu_join_lanes(sweep->gpu, count / lanes, parts[i]));
}

// Most tiles lie clear of the diagonal and of the last column, and are spared the comparisons.
static void score_rows(const TnSweep *sweep, Scoring *scoring) {
    TnEmitter *emitter = &sweep->gpu->emitter;
    LLVMValueRef is_clear = is_tile_clear(sweep, scoring->first_column, scoring->diagonal);
    for (int i = 0; i < 2 * sweep->mix_count; i++)
        scoring->locals[i / 2][i % 2] = tn_local(emitter, ir_vector_type(emitter->f32, sweep->step / 4));
    if (is_clear) {
        tn_begin_if(emitter, LLVMBuildNot(emitter->builder, is_clear, ""));
        for (int row = 0; row < 2; row++)
            score_row(sweep, scoring, row);
        tn_else(emitter);
    }
    scoring->is_clear = true;
    for (int row = 0; row < 2; row++)
        score_row(sweep, scoring, row);
    if (is_clear)
        tn_end(emitter);
}

// Four neighbouring threads share a row.
static LLVMValueRef across_row(TnGpu *gpu, TnCombine combine, LLVMValueRef value) {
    for (int distance = 1; distance < 4; distance *= 2)
        value = tn_emit_combine(&gpu->emitter, combine, TN_DTYPE_F32, value,
                                tn_gpu_shuffle(gpu, "bfly", value, distance, TN_WARP));
    return value;
}

static void scale_row(const TnSweep *sweep, int row, LLVMValueRef factor) {
    TnEmitter *emitter = &sweep->gpu->emitter;
    for (int column = 0; column < sweep->mixes->sums.count / 2; column++) {
        LLVMValueRef local = sweep->mixes->sums.locals[sum_number(row, column)];
        ir_set(emitter, local, ir_mul(emitter, ir_get(emitter, local), factor));
    }
}

// A score times the factor that was put off, and another.
static LLVMValueRef scaled_by(const TnSweep *sweep, LLVMValueRef score, double factor) {
    TnEmitter *emitter = &sweep->gpu->emitter;
    return ir_mul(emitter, score,
                  ir_real(emitter, score, factor * (sweep->scaled ? sweep->scaled->operands[1]->real : 1)));
}

static LLVMValueRef softmax_row(const TnSweep *sweep, int row, LLVMValueRef scores) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef before = ir_get(emitter, sweep->largest[row]);
    LLVMValueRef largest = across_row(gpu, TN_MAX, tn_emit_horizontal(emitter, TN_MAX, TN_DTYPE_F32, scores));
    largest = tn_emit_combine(emitter, TN_MAX, TN_DTYPE_F32, before, largest);
    ir_set(emitter, sweep->largest[row], largest);
    LLVMValueRef is_masked = ir_eq(emitter, largest, ir_real(emitter, largest, -INFINITY));
    LLVMValueRef base = ir_select(emitter, is_masked, ir_real(emitter, largest, 0), largest);
    LLVMValueRef weights = tn_gpu_fast_exp2(emitter, scaled_by(sweep, ir_sub(emitter, scores, base), M_LOG2E));
    LLVMValueRef shrinks = tn_gpu_fast_exp2(emitter, scaled_by(sweep, ir_sub(emitter, before, base), M_LOG2E));
    ir_set(emitter, sweep->total[row],
           ir_fma(emitter, ir_get(emitter, sweep->total[row]), shrinks,
                  tn_emit_horizontal(emitter, TN_SUM, TN_DTYPE_F32, weights)));
    scale_row(sweep, row, shrinks);
    return weights;
}

void tn_sweep_weigh(TnSweep *sweep, LLVMValueRef first_column) {
    TnEmitter *emitter = &sweep->gpu->emitter;
    Scoring scoring = {first_column, find_diagonal(sweep)};
    sweep->gpu->is_rough = !sweep->kernel->attention;
    score_rows(sweep, &scoring);
    sweep->gpu->is_rough = false;
    TN_EACH_MIX (mix, sweep) {
        for (int row = 0; row < 2; row++) {
            LLVMValueRef weights = ir_get(emitter, scoring.locals[mix - sweep->mixes][row]);
            weights = sweep->kernel->attention ? softmax_row(sweep, row, weights) : weights;
            for (int column = 0; column < tn_lanes_of(weights); column += 2)
                mix->words[sum_number(row, column) / 2] = LLVMBuildBitCast(
                    emitter->builder, tn_to_stored(emitter, ir_lanes(emitter, weights, column, 2), mix->values.dtype),
                    emitter->i32, "");
        }
    }
}

// 1 / total. A softmax that does not subtract the largest score overflows and underflows where it did as it was
// written.
static LLVMValueRef inverse_total(const TnSweep *sweep, LLVMValueRef largest, LLVMValueRef total) {
    TnEmitter *emitter = &sweep->gpu->emitter;
    if (sweep->kernel->attention->subtracts_max)
        return tn_gpu_rough_quotient(emitter, ir_real(emitter, total, 1), total);
    TnDtype dtype = sweep->kernel->producers.items[0]->target->dtype;
    LLVMValueRef top = tn_from_stored(emitter, tn_to_stored(emitter, tn_gpu_exp(emitter, largest), dtype), dtype);
    total = tn_from_stored(emitter, tn_to_stored(emitter, ir_mul(emitter, total, top), dtype), dtype);
    return tn_gpu_rough_quotient(emitter, top, total);
}

static void write_logsumexp(const TnSweep *sweep, TnArray array, int row, LLVMValueRef value) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    TnSym rows = tn_gpu_count(sweep->mixes->gemm.left.rows);
    LLVMValueRef own = tn_sweep_own_row(sweep, row),
                 first = tn_emit_size(emitter, sym_mul(index_number(sweep->mixes->gemm.batch), rows));
    tn_begin_if(emitter, ir_both(emitter, ir_lt(emitter, own, tn_emit_size(emitter, rows)),
                                 ir_eq(emitter, tn_gpu_own_column(gpu), tn_i64(emitter, 0))));
    tn_gpu_put(gpu, tn_array_base(emitter, array), ir_add(emitter, first, own), value);
    tn_end(emitter);
}

void tn_sweep_finish(const TnSweep *sweep) {
    TnGpu *gpu = sweep->gpu;
    TnEmitter *emitter = &gpu->emitter;
    const TnKernel *kernel = sweep->kernel;
    for (int row = 0; row < 2 && kernel->attention; row++) {
        LLVMValueRef total = across_row(gpu, TN_SUM, ir_get(emitter, sweep->total[row]));
        LLVMValueRef largest = scaled_by(sweep, ir_get(emitter, sweep->largest[row]), 1);
        if (gpu->schedule->parts > 1) {
            tn_gpu_write_part_weight(gpu, &sweep->mixes->gemm, tn_sweep_own_row(sweep, row), sweep->tile.part, largest,
                                     total);
            continue;
        }
        LLVMValueRef zero = ir_real(emitter, total, 0), is_zero = ir_eq(emitter, total, zero);
        if (!kernel->attention->zeroes_masked_rows)
            is_zero =
                ir_eq(emitter, tn_emit_size(emitter, tn_gpu_count(sweep->mixes->gemm.right.k)), tn_i64(emitter, 0));
        scale_row(sweep, row, ir_select(emitter, is_zero, zero, inverse_total(sweep, largest, total)));
        if (tn_logsumexp_of(kernel))
            write_logsumexp(
                sweep, tn_logsumexp_of(kernel), row,
                ir_select(emitter, is_zero, zero, ir_add(emitter, largest, tn_gpu_fast_log(emitter, total))));
    }
}

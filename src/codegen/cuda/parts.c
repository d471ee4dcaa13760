// Splits a long sum with few results among blocks (split-K, and attention's split keys). Each writes its part to the
// scratch memory, and a second pass adds those in a fixed order and runs the epilogue.
//
// The scratch holds a row of float32s for each row of the result and each part. After its columns, a row of attention
// has the part's largest score and its total weight.
#include "codegen/cuda/tile.h"

#include <math.h>

enum { BLOCK = 128, MOST_PARTS = 32, LEAST_STEPS = 4, EXTRA = 4 };

static const double PASS_CYCLES = 4500, CACHE_BYTES_PER_CYCLE = 1500;

int tn_gpu_next_parts(const TnGpuGemm *gemm, int parts) {
    TnSym steps = sym_ceildiv(tn_gpu_count(gemm->left.k), TN_PANEL);
    while (sym_is_constant(steps) && ++parts <= MOST_PARTS && steps->value / parts >= LEAST_STEPS)
        if (steps->value % parts == 0)
            return parts;
    return 0;
}

double tn_gpu_parts_cycles(TnGemmSizes sizes, int parts) {
    return parts == 1 ? 0
                      : PASS_CYCLES + 2.0 * sizeof(float) * parts * sizes.batch * sizes.rows * sizes.columns /
                                          CACHE_BYTES_PER_CYCLE;
}

static TnSym padded_columns(const TnGpu *gpu, const TnGpuGemm *gemm) {
    return sym_mul(sym_ceildiv(tn_gpu_count(gemm->right.rows), gpu->schedule->tile.n), gpu->schedule->tile.n);
}

// Of a row of the current batch.
static LLVMValueRef row_address(TnGpu *gpu, const TnGpuGemm *gemm, LLVMValueRef row, LLVMValueRef part) {
    TnEmitter *emitter = &gpu->emitter;
    TnSym rows = tn_gpu_count(gemm->left.rows), pitch = sym_add(padded_columns(gpu, gemm), EXTRA);
    TnSym floats = sym_mul(sym_mul(sym_mul(tn_gpu_count(gemm->batch), rows), pitch), gpu->schedule->parts);
    if (!gpu->parts) {
        gpu->parts = emitter->scratch_bytes;
        tn_scratch(emitter, sym_mul(floats, 4));
    }
    LLVMValueRef start = tn_address(emitter, emitter->scratch, TN_DTYPE_U8, tn_emit_size(emitter, gpu->parts));
    row = ir_add(emitter, tn_emit_size(emitter, sym_mul(index_number(gemm->batch), rows)), row);
    return tn_address(emitter, start, TN_DTYPE_F32,
                      ir_mul(emitter, ir_scaled(gpu, row, gpu->schedule->parts, part), tn_emit_size(emitter, pitch)));
}

static LLVMValueRef begin_row(TnGpu *gpu, const TnGpuGemm *gemm, LLVMValueRef row, LLVMValueRef part) {
    LLVMValueRef address = row_address(gpu, gemm, row, part);
    tn_begin_if(&gpu->emitter, ir_lt(&gpu->emitter, row, tn_emit_size(&gpu->emitter, tn_gpu_count(gemm->left.rows))));
    return address;
}

void tn_gpu_write_part(TnGpu *gpu, const TnGpuGemm *gemm, LLVMValueRef row, LLVMValueRef column, LLVMValueRef part,
                       const TnAccumulators *sums) {
    TnEmitter *emitter = &gpu->emitter;
    column = ir_add(emitter, column, tn_gpu_own_column(gpu));
    for (int half = 0; half < 2; half++) {
        LLVMValueRef address = begin_row(gpu, gemm, ir_plus(gpu, row, 8L * half), part);
        for (int i = 2 * half; i < sums->count; i += 4)
            tn_gpu_put(gpu, address, ir_plus(gpu, column, i / 4 * 8L), tn_gpu_pair(gpu, sums, i));
        tn_end(emitter);
    }
}

void tn_gpu_write_part_weight(TnGpu *gpu, const TnGpuGemm *gemm, LLVMValueRef row, LLVMValueRef part,
                              LLVMValueRef largest, LLVMValueRef total) {
    LLVMValueRef address = begin_row(gpu, gemm, row, part);
    tn_gpu_put(gpu, address, tn_emit_size(&gpu->emitter, padded_columns(gpu, gemm)),
               tn_gpu_join_lanes(gpu, 2, (LLVMValueRef[]){largest, total}));
    tn_end(&gpu->emitter);
}

static LLVMValueRef weighted_mean(TnGpu *gpu, const LLVMValueRef *values, const LLVMValueRef *weights) {
    TnEmitter *emitter = &gpu->emitter;
    LLVMValueRef largest = ir_lanes(emitter, weights[0], 0, 1), zero = ir_real(emitter, largest, 0), total = zero;
    LLVMValueRef sum = LLVMConstNull(LLVMTypeOf(values[0]));
    for (int i = 1; i < gpu->schedule->parts; i++)
        largest = tn_emit_combine(emitter, TN_MAX, TN_DTYPE_F32, largest, ir_lanes(emitter, weights[i], 0, 1));
    LLVMValueRef is_masked = ir_eq(emitter, largest, ir_real(emitter, largest, -INFINITY));
    largest = ir_select(emitter, is_masked, zero, largest);
    for (int i = 0; i < gpu->schedule->parts; i++) {
        LLVMValueRef weight = tn_gpu_fast_exp(emitter, ir_sub(emitter, ir_lanes(emitter, weights[i], 0, 1), largest));
        total = ir_fma(emitter, weight, ir_lanes(emitter, weights[i], 1, 1), total);
        sum = ir_fma(emitter, weight, values[i], sum);
    }
    if (gpu->kernel->attention->zeroes_masked_rows)
        total = ir_select(emitter, is_masked, ir_real(emitter, total, 1), total);
    return ir_binary(emitter, LLVMFDiv, sum, total);
}

void tn_gpu_add_parts(TnGpu *gpu, const TnGpuGemm *gemm, bool is_weighted) {
    TnEmitter *emitter = &gpu->emitter;
    TnIndex loops = index_concat(index_concat(gemm->batch, gemm->left.rows), gemm->right.rows);
    int parts = gpu->schedule->parts;
    int lanes = gemm->right.rows.rank ? tn_gpu_divisor(&gpu->assumptions, tn_extent(loops.graph, index_at(loops, -1)),
                                                       is_weighted ? 1 : 4)
                                      : 1;
    tn_gpu_begin(gpu, BLOCK);
    LLVMValueRef position = ir_times(gpu, ir_scaled(gpu, gpu->block, BLOCK, gpu->thread), lanes);
    tn_begin_if(emitter, ir_lt(emitter, position, tn_emit_size(emitter, tn_gpu_count(loops))));
    tn_gpu_bind(gpu, loops, position, lanes);
    LLVMValueRef column = ir_binary(emitter, LLVMURem, position, tn_emit_size(emitter, tn_gpu_count(gemm->right.rows)));
    LLVMValueRef row = tn_emit_size(emitter, index_number(gemm->left.rows)), values[parts], weights[parts];
    for (int i = 0; i < parts; i++) {
        LLVMValueRef address = row_address(gpu, gemm, row, tn_i64(emitter, i));
        values[i] = tn_gpu_get(gpu, address, column, tn_value_type(emitter, TN_DTYPE_F32, lanes));
        weights[i] = is_weighted ? tn_gpu_get(gpu, address, tn_emit_size(emitter, padded_columns(gpu, gemm)),
                                              ir_vector_type(emitter->f32, 2))
                                 : NULL;
    }
    LLVMValueRef sum = is_weighted ? weighted_mean(gpu, values, weights) : values[0];
    for (int i = 1; !is_weighted && i < parts; i++)
        sum = ir_add(emitter, sum, values[i]);
    tn_provide(emitter, gpu->kernel->matmul.dot, sum);
    tn_gpu_write(gpu, tn_gpu_value(gpu), NULL);
    tn_gpu_flush(gpu);
    tn_gpu_end(gpu, sym_ceildiv(tn_gpu_count(loops), BLOCK * lanes));
}

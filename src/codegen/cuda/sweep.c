// Finds the parts of an attention kernel, and places a thread among its rows and columns.
#include "codegen/cuda/sweep.h"

#include <math.h>

enum { WIDEST_HEAD = 256 }; // of all the mixes together: beyond it, registers run out

// In whole panels, or 0 if that is not a constant or is too wide.
static int padded_width(TnIndex loops) {
    TnSym width = index_count(loops);
    bool fits = sym_is_constant(width) && width->value > 1 && width->value <= WIDEST_HEAD;
    return fits ? (int)(width->value + TN_PANEL - 1) / TN_PANEL * TN_PANEL : 0;
}

static bool depends_on_any(TnScalar value, TnIndex loops) { return tn_loops_used_by(value, loops).rank > 0; }

static bool add_product(TnSweep *sweep, const TnMatmul *matmul, int rows, int step) {
    TnDtype dtype = tn_half_dtype(matmul->lhs);
    int depth = padded_width(matmul->k);
    if (sweep->product_count == TN_COUNT_OF(sweep->products) || !depth || dtype == TN_DTYPE_NONE ||
        tn_half_dtype(matmul->rhs) != dtype || depends_on_any(matmul->lhs, matmul->n) ||
        depends_on_any(matmul->rhs, matmul->m))
        return false;
    TnScoreProduct *product = &sweep->products[sweep->product_count++];
    *product = (TnScoreProduct){matmul->dot,
                                tn_gpu_gemm(matmul, false),
                                {&product->gemm.left, dtype, rows, depth},
                                {&product->gemm.right, dtype, step, depth}};
    const TnGemmOperand *right = &product->gemm.right;
    TN_EACH_MIX (mix, sweep) {
        const TnGemmOperand *values = &mix->gemm.right;
        if (right->is_along_k && !values->is_along_k && right->k.rank == 1 && values->rows.rank == 1 &&
            index_count(right->k) == index_count(values->rows) &&
            tn_substitute(right->value, right->k, values->rows) == values->value)
            mix->twin = &product->swept;
    }
    return true;
}

// A gradient's products are inside the left operand of its mix.
static bool add_nested_products(TnSweep *sweep, int rows, int step) {
    const TnMatmul *mix = &sweep->kernel->matmul;
    TN_EACH_MIX (each, sweep) {
        TnScalar weights = each->kernel->matmul.lhs;
        if (weights->op != TN_S_NARROW || weights->narrow != each->values.dtype || weights->depth != 1 ||
            mix->k.rank != 1)
            return false;
        each->value = weights->operands[0];
    }
    TnScalars nodes = tn_nodes(1, &sweep->mixes->value);
    TN_EACH (node, nodes) {
        TnScalar dot = *node;
        if (!dot->variable_count)
            continue;
        if (dot->op != TN_S_REDUCE || dot->combine != TN_DOT || !depends_on_any(dot, mix->k))
            return false;
        const TnScalar *sides = dot->operands[0]->operands;
        bool is_swapped = depends_on_any(sides[0], mix->k);
        TnMatmul product = {dot,
                            sides[is_swapped],
                            sides[!is_swapped],
                            mix->batch,
                            mix->m,
                            mix->k,
                            {dot->graph, dot->variable_count, dot->variables}};
        if (!add_product(sweep, &product, rows, step))
            return false;
    }
    return sweep->mix_count == 1 || (sweep->mixes[0].twin && sweep->mixes[1].twin);
}

// A positive factor can wait until the exponential, which has one anyway.
static TnScalar find_scaled(TnScalar value, TnScalar dot) {
    if (value->op == TN_S_SELECT && value->operands[0]->depth == 0 && tn_is_real(value->operands[2], -INFINITY))
        return find_scaled(value->operands[1], dot);
    bool is_scaled = value->op == TN_S_MUL && value->operands[0] == dot && value->operands[1]->op == TN_S_CONSTANT &&
                     value->operands[1]->real > 0 && value->operands[1]->real <= 1;
    return is_scaled ? value : NULL;
}

static bool add_mix(TnSweep *sweep, const TnKernel *kernel) {
    TnMix *mix = &sweep->mixes[sweep->mix_count++];
    mix->kernel = kernel;
    mix->gemm = tn_gpu_gemm(&kernel->matmul, false);
    mix->values =
        (TnTile){&mix->gemm.right, tn_half_dtype(kernel->matmul.rhs), padded_width(kernel->matmul.n), sweep->step};
    return mix->values.dtype != TN_DTYPE_NONE && mix->values.rows && sweep->mix_count * mix->values.rows <= WIDEST_HEAD;
}

static bool add_scoring(TnSweep *sweep, int rows, int step) {
    const TnKernel *kernel = sweep->kernel, *scoring = kernel->producers.items[0];
    sweep->mixes->value = scoring->value;
    sweep->scaled = kernel->attention->subtracts_max ? find_scaled(scoring->value, scoring->matmul.dot) : NULL;
    return scoring->value->dtype == TN_DTYPE_F32 && add_product(sweep, &scoring->matmul, rows, step);
}

bool tn_sweep_open(TnSweep *sweep, const TnKernel *kernel, int rows, int step) {
    *sweep = (TnSweep){kernel, .step = step};
    if (!add_mix(sweep, kernel) || (kernel->partner && !add_mix(sweep, kernel->partner)) ||
        !(kernel->attention ? add_scoring : add_nested_products)(sweep, rows, step))
        return false;
    tn_sweep_find_preloads(sweep);
    return true;
}

int tn_sweep_lanes(const TnSweep *sweep) {
    return tn_gpu_divisor(&sweep->gpu->assumptions, tn_gpu_count(tn_sweep_columns(sweep)), 2);
}

LLVMValueRef tn_sweep_own_row(const TnSweep *sweep, int row) {
    return ir_add(&sweep->gpu->emitter, sweep->tile.row, ir_plus(sweep->gpu, tn_gpu_own_row(sweep->gpu), 8L * row));
}

void tn_sweep_bind_row(const TnSweep *sweep, int row) {
    tn_gpu_bind_clamped(sweep->gpu, sweep->products->gemm.left.rows, tn_sweep_own_row(sweep, row), 1, sweep->tile.rows);
}

LLVMValueRef tn_sweep_bind_column(const TnSweep *sweep, LLVMValueRef first, int column, bool is_sure) {
    TnGpu *gpu = sweep->gpu;
    LLVMValueRef own = ir_plus(gpu, ir_add(&gpu->emitter, first, tn_gpu_own_column(gpu)), column / 2 * 8 + column % 2);
    return tn_gpu_bind_clamped(gpu, tn_sweep_columns(sweep), own, tn_sweep_lanes(sweep), is_sure ? 1 : sweep->step);
}

bool tn_sweep_serves_products(const TnSweep *sweep, TnScalar node) {
    for (int i = 0; i < sweep->product_count; i++)
        if (depends_on_any(node, sweep->products[i].gemm.left.k))
            return true;
    return false;
}

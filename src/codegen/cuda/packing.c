// Gives a matmul a copy of an operand that it would read many times, and slowly: one that is not aligned, or is
// computed, or is a filter in the wrong order. The copy of a constant is made at load.
#include "codegen/cuda/tile.h"
#include "loops/ir/arithmetic.h"
#include "loops/passes/passes.h"

#include <math.h>

enum {
    PIECE = TN_ACCESS_BYTES / 2, // 16-bit elements
    MANY_READS = 256,            // of each element, beside which a copy costs little
    LEAST_SIDE = 96,             // of a float32 matmul that is worth cutting up
    TERMS = 3,
    MANY_QUERIES = 256,
};

static double typical_count(TnIndex loops) { return tn_estimate(loops.graph, tn_gpu_count(loops)); }

// The value, from a copy that has the loops in this order, and whose rows start at aligned addresses.
static TnScalar from_copy(TnPlanner *planner, TnScalar value, TnIndex loops, TnDtype dtype) {
    TnGraph *graph = loops.graph;
    loops = tn_loops_used_by(value, loops);
    if (loops.rank == 0)
        return value;
    TnSym extent = tn_extent(graph, index_at(loops, -1));
    TnSym padded = tn_loop(graph, sym_mul(sym_ceildiv(extent, PIECE), PIECE));
    TnScalar exists = tn_index(graph, tn_index_simplify(graph, sym_lt(padded, extent)));
    TnScalar element =
        tn_substitute(value, index_slice(loops, loops.rank - 1, loops.rank), (TnIndex){graph, 1, &padded});
    TnArray copy =
        tn_plan_array(planner, index_with(loops, -1, padded), dtype, s_where(exists, tn_guard(element, exists), 0));
    return tn_load(copy, loops, tn_bool(graph, true));
}

static void replace_operands(TnKernel *kernel, TnScalar lhs, TnScalar rhs, TnIndex k) {
    TnMatmul *matmul = &kernel->matmul;
    TnScalar dot = tn_bind_loops(TN_S_REDUCE, TN_DOT, k, s_mul(lhs, rhs));
    TnRewriter rewriter = {0};
    tn_map_put(&rewriter.done, matmul->dot, dot);
    kernel->value = tn_rewrite(&rewriter, kernel->value);
    tn_rewriter_free(&rewriter);
    *matmul = (TnMatmul){dot, lhs, rhs, matmul->batch, matmul->m, matmul->n, k};
}

// Those of the operand, with the one that it follows in memory last.
static TnIndex loops_in_order(const TnGpuGemm *gemm, const TnGemmOperand *operand) {
    return index_concat(gemm->batch, operand->is_along_k ? index_concat(operand->rows, operand->k)
                                                         : index_concat(operand->k, operand->rows));
}

// Whether whole pieces of it can be copied to shared memory, at least at the usual sizes.
static bool is_aligned(const TnGemmOperand *operand) {
    TnScalar load = tn_padded_load(operand->value);
    TnSym along = index_at(operand->is_along_k ? operand->k : operand->rows, -1), slope = NULL, rest = NULL;
    TnAssumptions usual = {operand->value->graph, sym_int(along, 1)};
    return load && sym_split_linear(load->operands[1]->sym, along, &slope, &rest) && sym_range(slope).high == 1 &&
           tn_gpu_divisor(&usual, rest, PIECE) == PIECE;
}

// Only the TMA can read a row that ends within a piece.
static TnScalar aligned(const TnGpuModel *model, TnPlanner *planner, const TnGpuGemm *gemm,
                        const TnGemmOperand *operand) {
    TnIndex loops = loops_in_order(gemm, operand);
    TnSym extent = tn_extent(loops.graph, index_at(loops, -1));
    const TnGemmOperand *other = operand == &gemm->left ? &gemm->right : &gemm->left;
    if (typical_count(other->rows) < MANY_READS || is_aligned(operand) ||
        (!(model->has_warpgroups && !planner->convolution) && !sym_proves(sym_divisible(extent, PIECE))))
        return operand->value;
    return from_copy(planner, operand->value, loops, tn_half_dtype(operand->value));
}

// A float32 is nearly the sum of two bfloat16s, and a * b nearly high * high + high * low + low * high. The left has
// its low part in the last term and the right in the second. Only the first has what is not finite, since Inf * 0 is
// NaN.
static TnScalar term_of(TnScalar value, TnSym term, int low_term) {
    TnScalar high = s_cast(value, TN_DTYPE_BF16), number = tn_index(value->graph, term);
    TnScalar cross = s_where(s_eq(number, low_term), s_sub(value, high), high);
    return s_where(s_eq(number, 0), high, s_where(s_lt(s_abs(high), INFINITY), cross, 0));
}

static void cut_into_bfloat16(TnPlanner *planner, TnKernel *kernel, const TnGpuGemm *gemm) {
    TnGraph *graph = gemm->batch.graph;
    TnSym term = tn_loop(graph, tn_sym_int(graph->pool, TERMS));
    TnIndex k = gemm->left.k;
    // In whole panels, so that no tile has two terms.
    TnSym depth = tn_extent(graph, k.at[0]), padded = tn_loop(graph, sym_mul(sym_ceildiv(depth, TN_PANEL), TN_PANEL));
    TnScalar exists = tn_index(graph, tn_index_simplify(graph, sym_lt(padded, depth))), sides[2];
    for (int i = 0; i < 2; i++) {
        TnGemmOperand operand = i ? gemm->right : gemm->left;
        operand.k = index_of(graph, 2, (TnSym[]){term, padded});
        TnScalar value =
            s_where(exists, tn_guard(tn_substitute(operand.value, k, (TnIndex){graph, 1, &padded}), exists), 0);
        sides[i] = from_copy(planner, term_of(value, term, 2 - i), loops_in_order(gemm, &operand), TN_DTYPE_BF16);
    }
    replace_operands(kernel, sides[0], sides[1], index_of(graph, 2, (TnSym[]){term, padded}));
}

// The array with a role in attention that the matmul makes or multiplies, or NULL.
static TnArray attention_array(const TnKernel *kernel) {
    TnScalars nodes = tn_nodes(1, &kernel->matmul.lhs);
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_LOAD && (*node)->array->role)
            return (*node)->array;
    return kernel->target->role ? kernel->target : NULL;
}

// Has the kernel run over `to` in place of the loops `from`, which have as many positions.
static void replace_loops(TnKernel *kernel, TnIndex from, TnIndex to) {
    TnRewriter rewriter = {0};
    tn_map_loops(&rewriter, from, index_position(from, index_number(to)));
    TnIndex kept = {to.graph};
    for (int i = 0; i < kernel->loops.rank; i++)
        kept = kernel->loops.at[i] == from.at[0]      ? index_concat(kept, to)
               : index_has(from, kernel->loops.at[i]) ? kept
                                                      : index_append(kept, kernel->loops.at[i]);
    TnScalar *parts[] = {&kernel->matmul.dot, &kernel->matmul.lhs, &kernel->matmul.rhs};
    for (size_t i = 0; i < TN_COUNT_OF(parts); i++)
        *parts[i] = tn_rewrite(&rewriter, *parts[i]);
    *kernel = tn_gpu_rewritten(kernel, &rewriter);
    kernel->loops = kept;
}

// Heads that share their keys are rows of one matmul, which suits few queries. The TMA cannot copy a tile that reaches
// from one into the next, so with many, each becomes a matmul of its own.
static void separate_heads(TnKernel *kernel, TnArray weights) {
    TnMatmul *matmul = &kernel->matmul;
    TnSym queries = s_size(weights, -2), heads = tn_exact_quotient(index_count(matmul->m), queries);
    if (weights->rank < 3 || !heads || sym_is(heads, 1) || sym_range(queries).high < MANY_QUERIES ||
        sym_proves(sym_divisible(queries, TN_MASK_BLOCK)) ||
        index_count(weights == kernel->target ? matmul->n : matmul->k) != s_size(weights, -1))
        return;
    TnIndex rows = tn_loops(matmul->m.graph, 2, (TnSym[]){heads, queries});
    replace_loops(kernel, matmul->m, rows);
    matmul->batch = index_append(matmul->batch, rows.at[0]);
    matmul->m = index_slice(rows, 1, 2);
}

// A flattened image is summed over in the order of the weights, and is copied if that is not its own.
static void follow_larger_operand(TnPlanner *planner, TnKernel *kernel) {
    const TnMatmul *matmul = &kernel->matmul;
    bool is_rhs = typical_count(matmul->n) >= typical_count(matmul->m);
    TnScalar larger = is_rhs ? matmul->rhs : matmul->lhs, smaller = is_rhs ? matmul->lhs : matmul->rhs;
    if (matmul->k.rank < 2 || larger->op != TN_S_LOAD || !tn_is_true(larger->operands[0]))
        return;
    TnIndex k = tn_sorted_by_stride(matmul->k, larger->operands[1]);
    TnSym offset = larger->operands[1]->sym, rest = sym_sub(offset, index_number(k));
    if (tn_loops_used_by(tn_position(k.graph, rest), k).rank ||
        tn_gpu_unit_loads(tn_nodes(1, &smaller), index_at(k, -1)))
        return;
    TnIndex flat = tn_loops(k.graph, 1, (TnSym[]){index_count(k)});
    larger = tn_scalar_with_operands(
        larger, (TnScalar[]){larger->operands[0], tn_position(k.graph, sym_add(rest, flat.at[0]))});
    smaller = from_copy(planner, tn_substitute(smaller, k, index_position(k, flat.at[0])),
                        index_concat(index_concat(matmul->batch, is_rhs ? matmul->m : matmul->n), flat),
                        tn_half_dtype(smaller));
    replace_operands(kernel, is_rhs ? smaller : larger, is_rhs ? larger : smaller, flat);
}

static bool may_cut(const TnPlanner *planner, const TnMatmul *matmul) {
    return planner->program->options.fast_matmuls && !planner->convolution && matmul->dot->dtype == TN_DTYPE_F32 &&
           matmul->k.rank == 1 && typical_count(matmul->k) >= TN_PANEL &&
           fmin(typical_count(matmul->m), typical_count(matmul->n)) >= LEAST_SIDE;
}

void tn_gpu_pack_matmul(const void *hardware, TnPlanner *planner, TnKernel *kernel) {
    const TnMatmul *matmul = &kernel->matmul;
    TnDtype half = tn_half_dtype(matmul->lhs);
    if (attention_array(kernel)) {
        separate_heads(kernel, attention_array(kernel));
        return;
    }
    if (tn_gpu_plan_depthwise_gradient(planner, kernel))
        return;
    if (!kernel->convolution && half != TN_DTYPE_NONE && half == tn_half_dtype(matmul->rhs))
        follow_larger_operand(planner, kernel);
    TnGpuGemm gemm = tn_gpu_gemm(matmul, false);
    if (tn_gpu_is_depthwise(kernel)) {
        TnIndex channels = index_concat(matmul->batch, matmul->n);
        bool is_filter = matmul->batch.rank == 1 || kernel->convolution->kind == TN_TRANSPOSED_CONVOLUTION;
        if (is_filter && (matmul->n.rank || tn_gpu_unit_loads(tn_nodes(1, &matmul->lhs), index_at(channels, -1))))
            replace_operands(kernel, matmul->lhs,
                             from_copy(planner, matmul->rhs, index_concat(matmul->k, channels), matmul->dot->dtype),
                             matmul->k);
    } else if (tn_gpu_is_reduction(matmul)) {
        // As a map, its sum may be split.
        if (tn_reads_down_columns(matmul->dot, index_at(tn_sorted_by_stride(kernel->loops, kernel->offset), -1)))
            *kernel = (TnKernel){TN_KERNEL_MAP,  kernel->loops, .target = kernel->target,
                                 kernel->offset, kernel->value, kernel->when};
    } else if (half == TN_DTYPE_NONE || half != tn_half_dtype(matmul->rhs)) {
        if (may_cut(planner, matmul))
            cut_into_bfloat16(planner, kernel, &gemm);
    } else if (kernel->convolution ? kernel->convolution->kind != TN_CONVOLUTION_WEIGHT_GRADIENT
                                   : !tn_gpu_is_quantised_gemv(matmul)) {
        // A copy of a convolution's input would repeat it for each place in the window.
        TnScalar lhs = kernel->convolution ? matmul->lhs : aligned(hardware, planner, &gemm, &gemm.left);
        replace_operands(kernel, lhs, aligned(hardware, planner, &gemm, &gemm.right), matmul->k);
    }
}

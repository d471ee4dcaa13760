// Answers questions about expressions and kernels: what they are made of, and how they walk memory.
#include "loops/ir/analysis.h"

#include "loops/ir/arithmetic.h"

#include <math.h>

TnScalars tn_write_nodes(const TnWrite *write) {
    TnGraph *graph = write->value->graph;
    TnScalar roots[2 + write->at.rank + write->loops.rank];
    int count = 0;
    roots[count++] = write->value;
    roots[count++] = write->when;
    for (int i = 0; i < write->at.rank; i++)
        roots[count++] = tn_position(graph, write->at.at[i]);
    for (int i = 0; i < write->loops.rank; i++)
        roots[count++] = tn_position(graph, tn_extent(graph, write->loops.at[i]));
    return tn_nodes(count, roots);
}

TnScalars tn_kernel_nodes(const TnKernel *kernel) {
    TnGraph *graph = kernel->value->graph;
    TnScalar roots[kernel->loops.rank + 7];
    int count = 0;
    for (; count < kernel->loops.rank; count++)
        roots[count] = tn_position(graph, tn_extent(graph, kernel->loops.at[count]));
    roots[count++] = kernel->axis ? tn_position(graph, tn_extent(graph, kernel->axis)) : NULL;
    roots[count++] = kernel->visible[0];
    roots[count++] = kernel->visible[1];
    roots[count++] = kernel->is_unmasked;
    roots[count++] = kernel->when;
    roots[count++] = kernel->offset;
    roots[count++] = kernel->value;
    return tn_nodes(count, roots);
}

typedef struct SymbolSearch {
    const TnGraph *graph;
    bool has_size;
} SymbolSearch;

static void note_size(void *data, TnSym symbol) {
    SymbolSearch *search = data;
    search->has_size |= !tn_variable(search->graph, symbol);
}

bool tn_is_constant_node(TnScalar node) {
    if (node->op == TN_S_READ || node->op == TN_S_LOAD)
        return node->array->is_constant && !node->array->is_state;
    SymbolSearch search = {node->graph};
    if (node->op == TN_S_INDEX)
        sym_each_symbol(node->sym, note_size, &search);
    return !search.has_size;
}

bool tn_is_constant(TnScalar value) {
    TnScalars nodes = tn_nodes(1, &value);
    TN_EACH (node, nodes)
        if (!tn_is_constant_node(*node))
            return false;
    return true;
}

bool tn_has_constant_sizes(TnArray array) {
    for (int i = 0; i < array->rank; i++)
        if (!sym_is_constant(array->sizes[i]))
            return false;
    return true;
}

bool tn_is_rectangular(TnIndex loops) {
    for (int i = 0; i < loops.rank; i++)
        if (tn_index_varies(loops.graph, tn_extent(loops.graph, loops.at[i])))
            return false;
    return true;
}

TnIndex tn_loops_used_by(TnScalar value, TnIndex loops) {
    TnIndex used = {loops.graph};
    for (int i = 0; i < loops.rank; i++)
        used = tn_depends_on(value, loops.at[i]) ? index_append(used, loops.at[i]) : used;
    return used;
}

double tn_stride(TnScalar offset, TnSym loop) {
    TnSym slope = tn_slope(offset, loop);
    return slope && !sym_is(slope, 0) ? tn_estimate(offset->graph, sym_abs(slope)) : INFINITY;
}

TnIndex tn_sorted_by_stride(TnIndex loops, TnScalar offset) {
    TnIndex sorted = {loops.graph};
    for (int i = 0; i < loops.rank; i++) {
        int position = sorted.rank;
        while (position > 0 && tn_stride(offset, sorted.at[position - 1]) < tn_stride(offset, loops.at[i]))
            position--;
        sorted = index_insert(sorted, position, loops.at[i]);
    }
    return sorted;
}

bool tn_reads_down_columns(TnScalar reduction, TnSym column) {
    TnSym row = reduction->variables[reduction->variable_count - 1];
    TnScalars nodes = tn_nodes(1, reduction->operands);
    int votes = 0;
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_LOAD && tn_depends_on(*node, row) && tn_depends_on(*node, column))
            votes += (tn_stride((*node)->operands[1], column) == 1) - (tn_stride((*node)->operands[1], row) == 1);
    return votes > 0;
}

bool tn_can_vectorize(TnScalars nodes, TnSym variable) {
    TN_EACH (item, nodes) {
        TnScalar node = *item;
        if (node->op == TN_S_ROW && tn_depends_on(node, variable))
            return false;
        for (int i = 1; i <= node->variable_count; i++)
            if (tn_depends_on(node->operands[i], variable))
                return false;
    }
    return true;
}

TnScalar tn_padded_load(TnScalar value) {
    if (value->op != TN_S_SELECT)
        return value->op == TN_S_LOAD ? value : NULL;
    TnScalar load = value->operands[1], padding = value->operands[2];
    return load->op == TN_S_LOAD && load->operands[0] == value->operands[0] && padding->op == TN_S_CONSTANT &&
                   !padding->integer
               ? load
               : NULL;
}

TnDtype tn_half_dtype(TnScalar value) {
    if (value->op == TN_S_NARROW)
        return tn_dtype_in(value->narrow, TN_HALVES) ? value->narrow : TN_DTYPE_NONE;
    if (value->op == TN_S_LOAD)
        return tn_dtype_in(value->array->dtype, TN_HALVES) ? value->array->dtype : TN_DTYPE_NONE;
    if (value->op == TN_S_NEG)
        return tn_half_dtype(value->operands[0]);
    if (value->op != TN_S_SELECT || value->dtype != TN_DTYPE_F32)
        return TN_DTYPE_NONE;
    TnDtype first = tn_half_dtype(value->operands[1]);
    return tn_is_real(value->operands[2], 0) || tn_half_dtype(value->operands[2]) == first ? first : TN_DTYPE_NONE;
}

static const double SCALE_BOUND = 0x1p16; // it leaves a product of bounded operands far from overflow

// The value that a positive constant scales, or NULL.
static TnScalar unscaled(TnScalar value) {
    if ((value->op != TN_S_MUL && value->op != TN_S_DIV) || value->operands[1]->op != TN_S_CONSTANT)
        return NULL;
    double scale = value->operands[1]->real;
    return scale >= 1 / SCALE_BOUND && scale <= SCALE_BOUND ? value->operands[0] : NULL;
}

// Whether it is finite wherever the queries and the keys are bounded.
static bool is_finite(TnScalar score, TnScalar dot) { return score == dot || unscaled(score) == dot; }

TnScalar tn_attention_mask(TnScalar score, TnScalar dot) {
    TnScalar visible = tn_real(score->graph, score->dtype, 0);
    if (score->depth == 0)
        return score->op != TN_S_CONSTANT || score->real == -INFINITY ? score : visible;
    if (score->op == TN_S_NARROW || unscaled(score))
        return tn_attention_mask(score->operands[0], dot);
    if (score->op == TN_S_SELECT && score->operands[0]->depth == 0)
        return s_where(score->operands[0], tn_attention_mask(score->operands[1], dot),
                       tn_attention_mask(score->operands[2], dot));
    for (int i = 0; score->op == TN_S_ADD && i < 2; i++) {
        TnScalar bias = score->operands[i], rest = score->operands[1 - i];
        if (bias->depth == 0)
            return is_finite(rest, dot)
                       ? bias
                       : s_where(s_eq(tn_attention_mask(rest, dot), -INFINITY), s_add(bias, -INFINITY), visible);
    }
    return visible;
}

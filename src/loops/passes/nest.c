// Turns a write into a kernel: reads get their offsets, and loops are reshaped until those are as simple as can be. A
// loop that an offset divides is split, and neighbouring loops that every offset walks as one are merged.
#include "loops/ir/arithmetic.h"
#include "loops/passes/passes.h"

#include <math.h>

static TnScalar offset_in(TnArray array, TnIndex index) {
    TnSym offset = array->start ? array->start : tn_sym_int(array->graph->pool, 0);
    for (int i = 0; i < array->rank; i++)
        offset = array->strides ? sym_add(offset, sym_mul(index.at[i], array->strides[i]))
                                : sym_add(sym_mul(offset, array->sizes[i]), index.at[i]);
    return tn_position(array->graph, tn_index_rejoin(array->graph, offset));
}

TnScalar tn_load(TnArray array, TnIndex index, TnScalar guard) {
    TnScalar operands[] = {guard, offset_in(array, index)};
    return tn_scalar((TnScalarNode){array->graph, TN_S_LOAD, tn_widened(array->dtype), 2, .operands = operands,
                                    .array = array->base ? array->base : array});
}

static TnScalar read_to_load(TnRewriter *rewriter, TnScalar scalar) {
    if (scalar->op != TN_S_READ)
        return NULL;
    TnScalar read = tn_rewrite_operands(rewriter, scalar);
    return read->op == TN_S_READ ? tn_load(read->array, tn_read_index(read), read->operands[0]) : read;
}

TnScalar tn_fix_layouts(TnScalar value) {
    TnRewriter rewriter = {read_to_load};
    value = tn_rewrite(&rewriter, value);
    tn_rewriter_free(&rewriter);
    return value;
}

// Loops, and the expressions that they run.
typedef struct Nest {
    TnIndex loops;
    uint64_t serial_loops;
    int count;
    TnScalar *values;
} Nest;

static void rewrite_nest(Nest *nest, TnRewriter *rewriter) {
    for (int i = 0; i < nest->count; i++)
        nest->values[i] = tn_rewrite(rewriter, nest->values[i]);
    tn_rewriter_free(rewriter);
}

// A divisor of the loop in `index` that also divides its extent, or NULL.
static TnSym find_divisor(const TnGraph *graph, TnSym index, TnSym loop) {
    if ((index->kind == TN_SYM_FLOORDIV || index->kind == TN_SYM_MOD) && index->operands[0] == loop) {
        TnSym divisor = index->operands[1], quotient = tn_exact_quotient(tn_extent(graph, loop), divisor);
        if (quotient && !tn_index_varies(graph, divisor) && sym_range(divisor).low >= 0)
            return divisor;
    }
    for (int i = 0; i < index->count; i++) {
        TnSym divisor = find_divisor(graph, index->operands[i], loop);
        if (divisor)
            return divisor;
    }
    return NULL;
}

TnSym tn_loop_divisor(TnScalars nodes, TnSym loop) {
    TnSym divisor = NULL;
    TN_EACH (node, nodes)
        if (!divisor && (*node)->op == TN_S_INDEX)
            divisor = find_divisor((*node)->graph, (*node)->sym, loop);
    return divisor;
}

static bool split(Nest *nest, TnScalars nodes, int position) {
    TnGraph *graph = nest->loops.graph;
    TnSym loop = nest->loops.at[position], divisor = tn_loop_divisor(nodes, loop);
    if (!divisor || nest->loops.rank >= TN_MAX_RANK)
        return false;
    TnSym outer = tn_loop(graph, tn_exact_quotient(tn_extent(graph, loop), divisor)), inner = tn_loop(graph, divisor);
    if (sym_is_constant(outer) || sym_is_constant(inner))
        return false;
    TnRewriter rewriter = {0};
    tn_map_put(&rewriter.symbols, loop, sym_add(sym_mul(outer, divisor), inner));
    rewrite_nest(nest, &rewriter);
    nest->loops = index_insert(index_with(nest->loops, position, inner), position, outer);
    uint64_t low = (2ULL << position) - 1;
    nest->serial_loops = (nest->serial_loops & low) | (nest->serial_loops >> position << position << 1);
    return true;
}

static bool walks_as_one(const TnGraph *graph, TnSym index, TnSym outer, TnSym inner) {
    TnSym outer_slope = NULL, inner_slope = NULL, rest = NULL;
    if (!sym_mentions(index, outer) && !sym_mentions(index, inner))
        return true;
    return !sym_is_float(index) && sym_split_linear(index, outer, &outer_slope, &rest) &&
           sym_split_linear(index, inner, &inner_slope, &rest) && !sym_mentions(inner_slope, outer) &&
           outer_slope == sym_mul(inner_slope, tn_extent(graph, inner));
}

// Merges the loop at `position` with the next.
static bool merge(Nest *nest, TnScalars nodes, int position) {
    TnGraph *graph = nest->loops.graph;
    TnSym outer = nest->loops.at[position], inner = nest->loops.at[position + 1];
    if ((nest->serial_loops >> position & 1) != (nest->serial_loops >> position >> 1 & 1))
        return false;
    // Two negative extents are two empty loops, but their product is not.
    if (sym_range(tn_extent(graph, outer)).low < 0 && sym_range(tn_extent(graph, inner)).low < 0)
        return false;
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_INDEX && !walks_as_one(graph, (*node)->sym, outer, inner))
            return false;
    TnSym merged = tn_loop(graph, sym_mul(tn_extent(graph, outer), tn_extent(graph, inner)));
    TnRewriter rewriter = {0};
    tn_map_put(&rewriter.symbols, outer, sym_int(outer, 0));
    tn_map_put(&rewriter.symbols, inner, merged);
    rewrite_nest(nest, &rewriter);
    nest->loops = index_with(index_without(nest->loops, position), position, merged);
    uint64_t low = (1ULL << position) - 1;
    nest->serial_loops = (nest->serial_loops & low) | (nest->serial_loops >> 1 & ~low);
    return true;
}

static void reshape(Nest *nest) {
    if (!tn_is_rectangular(nest->loops))
        return;
    TnScalars nodes = tn_nodes(nest->count, nest->values);
    for (int i = 0; i < nest->loops.rank; i++)
        while (split(nest, nodes, i))
            nodes = tn_nodes(nest->count, nest->values);
    for (int i = nest->loops.rank - 2; i >= 0; i--)
        if (merge(nest, nodes, i))
            nodes = tn_nodes(nest->count, nest->values);
}

static TnScalar reshape_reduction(TnRewriter *rewriter, TnScalar scalar) {
    if (scalar->depth == 0)
        return scalar;
    scalar = tn_rewrite_operands(rewriter, scalar);
    if (scalar->op != TN_S_REDUCE)
        return scalar;
    TnScalar body = scalar->operands[0];
    Nest nest = {{scalar->graph, scalar->variable_count, scalar->variables}, 0, 1, &body};
    reshape(&nest);
    return tn_bind_loops(TN_S_REDUCE, scalar->combine, nest.loops, body);
}

// Whether the position is `block * tile + offset` plus what does not vary, where `loop` is one of the two and the
// offset stays below `block`.
static bool is_tiled_by(const TnWrite *write, TnSym position, TnSym loop) {
    TnGraph *graph = write->value->graph;
    for (int i = 0; i < write->loops.rank; i++) {
        TnSym other = write->loops.at[i], own_slope = NULL, other_slope = NULL, rest = NULL;
        if (other == loop || sym_is_constant(other) || !sym_split_linear(position, loop, &own_slope, &rest) ||
            !sym_split_linear(rest, other, &other_slope, &rest) || tn_index_varies(graph, rest))
            continue;
        if ((sym_is(own_slope, 1) && sym_is_constant(other_slope) && tn_extent(graph, loop) == other_slope) ||
            (sym_is(other_slope, 1) && sym_is_constant(own_slope) && tn_extent(graph, other) == own_slope))
            return true;
    }
    return false;
}

// Iterations write different elements if some dimension's position follows this loop and nothing else, or is tiled.
static bool is_parallel(const TnWrite *write, TnSym loop) {
    TnGraph *graph = write->value->graph;
    for (int i = 0; i < write->at.rank; i++) {
        TnSym slope = NULL, rest = NULL;
        if (!sym_split_linear(write->at.at[i], loop, &slope, &rest) || tn_index_varies(graph, slope) ||
            tn_index_varies(graph, rest))
            continue;
        if (sym_range(slope).low > 0 || sym_range(slope).high < 0)
            return true;
    }
    for (int i = 0; i < write->at.rank; i++)
        if (is_tiled_by(write, write->at.at[i], loop))
            return true;
    return false;
}

static TnKernelKind kernel_kind(TnArrayKind kind) {
    return kind == TN_ARRAY_SCAN ? TN_KERNEL_SCAN : kind == TN_ARRAY_SORT ? TN_KERNEL_SORT : TN_KERNEL_MAP;
}

TnKernel *tn_make_kernel(TnArray array, const TnWrite *write) {
    TnGraph *graph = array->graph;
    TnKernel *kernel = TN_NEW(&graph->arena, TnKernel);
    *kernel =
        (TnKernel){kernel_kind(array->kind), .target = array->home ? array->home : array, .combine = write->combine,
                   .is_descending = array->is_descending, .kept_count = array->kept_count};
    kernel->axis = kernel->kind == TN_KERNEL_MAP ? NULL : write->loops.at[array->axis];
    TnScalar values[] = {offset_in(kernel->target, write->at), write->value, write->when};
    Nest nest = {{graph}, 0, TN_COUNT_OF(values), values};
    for (int i = 0; i < write->loops.rank; i++) {
        TnSym loop = write->loops.at[i];
        if (sym_is_constant(loop) || loop == kernel->axis)
            continue;
        nest.serial_loops |= (uint64_t)!is_parallel(write, loop) << nest.loops.rank;
        nest.loops = index_append(nest.loops, loop);
    }
    kernel->target = array->base ? array->base : kernel->target;
    rewrite_nest(&nest, &(TnRewriter){read_to_load});
    rewrite_nest(&nest, &(TnRewriter){reshape_reduction});
    reshape(&nest);
    kernel->loops = nest.loops;
    kernel->serial_loops = nest.serial_loops;
    kernel->offset = values[0];
    kernel->value = values[1];
    kernel->when = values[2];
    return kernel;
}

// Walks expressions, substitutes in them, and guards their reads and checks.
#include "loops/ir/rewrite.h"

#include "loops/ir/arithmetic.h"
#include "loops/ir/array.h"

static void collect(TnScalar scalar, TnMap *seen, TnScalars *nodes) {
    if (!scalar || tn_map_get(seen, scalar))
        return;
    tn_map_put(seen, scalar, scalar);
    for (int i = 0; i < scalar->count; i++)
        collect(scalar->operands[i], seen, nodes);
    TN_PUSH(&scalar->graph->arena, *nodes, scalar);
}

TnScalars tn_nodes(int count, const TnScalar *roots) {
    TnMap seen = {0};
    TnScalars nodes = {0};
    for (int i = 0; i < count; i++)
        collect(roots[i], &seen, &nodes);
    tn_map_free(&seen);
    return nodes;
}

typedef struct Replacing {
    TnRewriter *rewriter;
    TnGraph *graph;
} Replacing;

static TnSym replace_symbol(void *data, TnSym symbol) {
    const Replacing *replacing = data;
    const TnVariable *variable = tn_variable(replacing->graph, symbol);
    if (!variable || !variable->value)
        return tn_map_get(&replacing->rewriter->symbols, symbol);
    TnScalar value = tn_rewrite(replacing->rewriter, variable->value);
    return value == variable->value ? NULL : tn_indirect(value, variable->extent);
}

static TnScalar rewrite_index(TnRewriter *rewriter, TnScalar index) {
    bool changes = index->count > 0;
    for (int i = 0; i < index->free_count; i++)
        changes |= tn_map_get(&rewriter->symbols, index->free[i]) != NULL;
    if (!changes)
        return index;
    TnScalarNode description = *index;
    description.sym = sym_map(index->sym, replace_symbol, &(Replacing){rewriter, index->graph});
    return tn_scalar(description);
}

// Binders that share a variable also share its replacement, as they do the rewritten nodes that mention it.
static TnScalar rewrite_binder(TnRewriter *rewriter, TnScalar binder) {
    TnGraph *graph = binder->graph;
    TnSym *variables = TN_NEW_ARRAY(&graph->arena, TnSym, binder->variable_count);
    for (int i = 0; i < binder->variable_count; i++) {
        TnSym old = binder->variables[i];
        TnScalar extent = tn_rewrite(rewriter, binder->operands[i + 1]);
        variables[i] = tn_map_get(&rewriter->symbols, old);
        if (variables[i])
            continue;
        variables[i] = old;
        if (rewriter->renames || extent != binder->operands[i + 1]) {
            variables[i] = tn_loop(graph, extent->sym);
            tn_map_put(&rewriter->symbols, old, variables[i]);
        }
    }
    TnIndex loops = {graph, binder->variable_count, variables};
    return tn_bind_loops(binder->op, binder->combine, loops, tn_rewrite(rewriter, binder->operands[0]));
}

TnScalar tn_rewrite_operands(TnRewriter *rewriter, TnScalar scalar) {
    if (scalar->op == TN_S_INDEX)
        return rewrite_index(rewriter, scalar);
    if (scalar->variable_count)
        return rewrite_binder(rewriter, scalar);
    TnScalar operands[scalar->count + 1];
    for (int i = 0; i < scalar->count; i++)
        operands[i] = tn_rewrite(rewriter, scalar->operands[i]);
    return tn_scalar_with_operands(scalar, operands);
}

TnScalar tn_rewrite(TnRewriter *rewriter, TnScalar scalar) {
    TnScalar result = tn_map_get(&rewriter->done, scalar);
    if (result)
        return result;
    result = rewriter->rule ? rewriter->rule(rewriter, scalar) : NULL;
    result = result ? result : tn_rewrite_operands(rewriter, scalar);
    tn_map_put(&rewriter->done, scalar, result);
    return result;
}

void tn_rewriter_free(TnRewriter *rewriter) {
    tn_map_free(&rewriter->symbols);
    tn_map_free(&rewriter->done);
}

// What the substitution cannot reach keeps its identity, and so stays shared with the expressions around it.
static TnScalar keep_if_untouched(TnRewriter *rewriter, TnScalar scalar) {
    for (int i = 0; i < scalar->free_count; i++)
        if (tn_map_get(&rewriter->symbols, scalar->free[i]))
            return NULL;
    return scalar;
}

void tn_map_loops(TnRewriter *rewriter, TnIndex loops, TnIndex at) {
    for (int i = 0; i < loops.rank; i++)
        tn_map_put(&rewriter->symbols, loops.at[i], at.at[i]);
}

TnScalar tn_substitute(TnScalar scalar, TnIndex loops, TnIndex at) {
    TnRewriter rewriter = {keep_if_untouched, .renames = true};
    for (int i = 0; i < loops.rank; i++)
        if (!sym_is_constant(loops.at[i]) && loops.at[i] != at.at[i])
            tn_map_put(&rewriter.symbols, loops.at[i], at.at[i]);
    TnScalar result = tn_rewrite(&rewriter, scalar);
    tn_rewriter_free(&rewriter);
    return result;
}

TnIndex tn_read_index(TnScalar read) {
    TnSym *at = TN_NEW_ARRAY(&read->graph->arena, TnSym, read->count);
    for (int i = 1; i < read->count; i++)
        at[i - 1] = read->operands[i]->sym;
    return (TnIndex){read->graph, read->count - 1, at};
}

TnScalar tn_read(TnArray array, TnIndex index, TnScalar guard) {
    TnScalar operands[index.rank + 1];
    operands[0] = guard;
    for (int i = 0; i < index.rank; i++)
        operands[i + 1] = tn_position(array->graph, index.at[i]);
    TnDtype dtype = tn_widened(array->dtype);
    return tn_scalar(
        (TnScalarNode){array->graph, TN_S_READ, dtype, index.rank + 1, .operands = operands, .array = array});
}

// An indirect symbol only keeps to its range where its own check is made, so it proves nothing here.
static bool is_always_in_bounds(TnScalar read) {
    for (int i = 1; i < read->count; i++) {
        TnScalar at = read->operands[i];
        if (at->count > 0 || !tn_index_within(read->graph, at->sym, read->array->sizes[i - 1]))
            return false;
    }
    return true;
}

static TnScalar add_guard(TnRewriter *rewriter, TnScalar scalar) {
    TnScalar condition = rewriter->data;
    if (scalar->op != TN_S_READ && scalar->op != TN_S_LOAD && scalar->op != TN_S_CHECK)
        return NULL;
    TnScalar operands[scalar->count];
    for (int i = 0; i < scalar->count; i++)
        operands[i] = tn_rewrite(rewriter, scalar->operands[i]);
    if (scalar->op == TN_S_CHECK)
        operands[1] = s_or(operands[1], s_not(condition));
    else if (scalar->op == TN_S_LOAD || !is_always_in_bounds(scalar))
        operands[0] = s_and(condition, operands[0]);
    return tn_scalar_with_operands(scalar, operands);
}

TnScalar tn_guard(TnScalar scalar, TnScalar condition) {
    if (tn_is_true(condition))
        return scalar;
    TnRewriter rewriter = {add_guard, (void *)condition};
    // The condition is computed in any case, so what it is made of needs no guard.
    TnScalars unguarded = tn_nodes(1, &condition);
    TN_EACH (node, unguarded)
        tn_map_put(&rewriter.done, *node, *node);
    TnScalar result = tn_rewrite(&rewriter, scalar);
    tn_rewriter_free(&rewriter);
    return result;
}

// Whether it has a check that does not depend on the loop, which may be NULL.
static bool has_check_outside(TnScalar scalar, TnSym loop) {
    TnScalars nodes = tn_nodes(1, &scalar);
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_CHECK && !(loop && tn_depends_on(*node, loop)))
            return true;
    return false;
}

static TnScalar guard_if_hoisted(TnRewriter *rewriter, TnScalar scalar) {
    TnSym loop = rewriter->data;
    if (tn_depends_on(scalar, loop))
        return NULL;
    TnScalar runs = s_gt(tn_position(scalar->graph, tn_extent(scalar->graph, loop)), 0);
    return has_check_outside(scalar, loop) ? tn_guard(scalar, runs) : scalar;
}

static TnScalar guard_for_loops(TnScalar scalar, TnIndex loops) {
    for (int i = 0; i < loops.rank; i++) {
        TnSym loop = loops.at[i];
        if (!tn_variable(scalar->graph, loop) || sym_range(tn_extent(scalar->graph, loop)).low > 0 ||
            !has_check_outside(scalar, loop))
            continue;
        TnRewriter rewriter = {guard_if_hoisted, (void *)loop};
        scalar = tn_rewrite(&rewriter, scalar);
        tn_rewriter_free(&rewriter);
    }
    return scalar;
}

static TnScalar guard_binder(TnRewriter *rewriter, TnScalar scalar) {
    if (!scalar->variable_count)
        return NULL;
    scalar = tn_rewrite_operands(rewriter, scalar);
    if (!scalar->variable_count)
        return scalar;
    TnIndex loops = {scalar->graph, scalar->variable_count, scalar->variables};
    TnScalar body = guard_for_loops(scalar->operands[0], loops);
    return body == scalar->operands[0] ? scalar : tn_bind_loops(scalar->op, scalar->combine, loops, body);
}

TnScalar tn_guard_hoisted_checks(TnScalar scalar, TnIndex loops) {
    if (!has_check_outside(scalar, NULL))
        return scalar;
    TnRewriter rewriter = {guard_binder};
    scalar = tn_rewrite(&rewriter, scalar);
    tn_rewriter_free(&rewriter);
    return guard_for_loops(scalar, loops);
}

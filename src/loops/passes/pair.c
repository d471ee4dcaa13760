// Has one kernel make the gradients of both attention's keys and its values. Both sum over the queries, and the first
// computes the weights that the second needs.
#include "loops/passes/passes.h"

enum { FARTHEST = 12 }; // steps, enough to pass the gradient of the queries

static bool has_node(TnScalars nodes, TnScalar wanted) {
    TN_EACH (node, nodes)
        if (*node == wanted)
            return true;
    return false;
}

// False unless they have as many positions.
static bool map_loops(TnRewriter *rewriter, TnIndex from, TnIndex to) {
    if (index_count(from) != index_count(to))
        return false;
    tn_map_loops(rewriter, from, index_position(from, index_number(to)));
    return true;
}

static TnIndex loops_of(TnScalar dot) { return (TnIndex){dot->graph, dot->variable_count, dot->variables}; }

// The kernel with the leader's loops, if its weights are then among the leader's nodes; or NULL. `own` is the matmul in
// its weights, and `dot` is taken for the same in the leader.
static TnKernel *in_loops_of(const TnKernel *leader, TnScalar dot, const TnKernel *kernel, TnScalar own) {
    const TnMatmul *from = &kernel->matmul, *to = &leader->matmul;
    TnRewriter rewriter = {0};
    TnKernel *moved = NULL;
    if (map_loops(&rewriter, from->batch, to->batch) && map_loops(&rewriter, from->m, to->m) &&
        map_loops(&rewriter, from->n, to->n) && map_loops(&rewriter, from->k, to->k) && from->k.rank == to->k.rank &&
        own->variable_count == dot->variable_count && map_loops(&rewriter, loops_of(own), loops_of(dot)) &&
        has_node(tn_nodes(1, &to->lhs), tn_rewrite(&rewriter, from->lhs->operands[0]))) {
        moved = TN_COPY_ARRAY(&dot->graph->arena, TnKernel, kernel, 1);
        moved->loops = leader->loops;
        moved->matmul = *to;
        moved->matmul.dot = tn_rewrite(&rewriter, from->dot);
        moved->matmul.lhs = tn_rewrite(&rewriter, from->lhs);
        moved->matmul.rhs = tn_rewrite(&rewriter, from->rhs);
        moved->value = tn_rewrite(&rewriter, kernel->value);
        moved->offset = tn_rewrite(&rewriter, kernel->offset);
        moved->when = tn_rewrite(&rewriter, kernel->when);
    }
    tn_rewriter_free(&rewriter);
    return moved;
}

static TnKernel *as_partner(const TnKernel *leader, const TnKernel *kernel) {
    TnScalars nodes = tn_nodes(1, &leader->matmul.lhs), own_nodes = tn_nodes(1, &kernel->matmul.lhs);
    TnKernel *partner = NULL;
    TN_EACH (own, own_nodes)
        for (int i = 0; i < nodes.count && (*own)->variable_count && !partner; i++)
            partner = nodes.items[i]->variable_count ? in_loops_of(leader, nodes.items[i], kernel, *own) : NULL;
    return partner;
}

static bool can_pair(const TnStep *step) {
    const TnKernel *kernel = step->kernel;
    return kernel && kernel->sweeps == TN_SWEEPS_QUERIES && !kernel->partner && !kernel->checks.count &&
           kernel->matmul.lhs->op == TN_S_NARROW && tn_only_makes_an_array(step);
}

// A new kernel, or NULL if the target cannot run the two as one.
static TnKernel *join(const TnLowerOptions *options, const TnKernel *leader, const TnKernel *other) {
    TnArena *arena = &leader->value->graph->arena;
    TnKernel *pair = TN_COPY_ARRAY(arena, TnKernel, leader, 1);
    pair->partner = as_partner(leader, other);
    return pair->partner && options->target->can_chain(options->hardware, pair) ? pair : NULL;
}

// Whether a later step has taken this one's kernel.
static bool hand_on(const TnLowerOptions *options, TnStep *step, const TnStep *end) {
    for (TnStep *later = step + 1; later < end && later < step + FARTHEST; later++) {
        TnKernel *pair = can_pair(later) ? join(options, step->kernel, later->kernel) : NULL;
        pair = pair || !can_pair(later) ? pair : join(options, later->kernel, step->kernel);
        TnStep *place = pair ? tn_move_readers_behind(step, later) : NULL;
        if (!place)
            continue;
        TN_EACH (op, pair->partner->ops)
            TN_PUSH(&pair->value->graph->arena, pair->ops, *op);
        tn_find_arguments(pair);
        place->kernel = pair;
        return true;
    }
    return false;
}

void tn_pair_gradients(TnProgram *program) {
    TnSteps *steps = &program->body;
    int kept = 0;
    TN_EACH (step, *steps)
        if (!can_pair(step) || !hand_on(&program->options, step, steps->items + steps->count))
            steps->items[kept++] = *step;
    steps->count = kept;
}

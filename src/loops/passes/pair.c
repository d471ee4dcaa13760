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

// False unless they have the same extents.
static bool map_loops(TnRewriter *rewriter, TnIndex from, TnIndex to) {
    for (int i = 0; i < from.rank && from.rank == to.rank; i++) {
        if (tn_extent(from.graph, from.at[i]) != tn_extent(from.graph, to.at[i]))
            return false;
        tn_map_put(&rewriter->symbols, from.at[i], to.at[i]);
    }
    return from.rank == to.rank;
}

static TnIndex loops_of(TnScalar dot) { return (TnIndex){dot->graph, dot->variable_count, dot->variables}; }

// The kernel with the leader's loops, if its weights are then among the leader's nodes; or NULL. `own` is the matmul in
// its weights, and `dot` is taken for the same in the leader.
static TnKernel *in_loops_of(const TnKernel *leader, TnScalar dot, const TnKernel *kernel, TnScalar own) {
    const TnMatmul *from = &kernel->matmul, *to = &leader->matmul;
    TnRewriter rewriter = {0};
    TnKernel *moved = NULL;
    if (map_loops(&rewriter, from->batch, to->batch) && map_loops(&rewriter, from->m, to->m) &&
        map_loops(&rewriter, from->n, to->n) && map_loops(&rewriter, from->k, to->k) &&
        map_loops(&rewriter, loops_of(own), loops_of(dot)) &&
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

// Whether the first step's kernel can run in place of the last's.
static bool can_wait(const TnStep *first, const TnStep *last) {
    for (const TnStep *step = first + 1; step <= last; step++) {
        if (!tn_only_makes_an_array(step))
            return false;
        for (int i = 0; step->kernel && i < step->kernel->arrays.count; i++)
            if (step->kernel->arrays.items[i] == first->kernel->target)
                return false;
    }
    return true;
}

// NULL if the target cannot run the two as one.
static TnKernel *join(const TnLowerOptions *options, TnKernel *leader, const TnKernel *other) {
    TnKernel pair = *leader;
    pair.partner = as_partner(leader, other);
    if (!pair.partner || !options->target->can_chain(options->hardware, &pair))
        return NULL;
    *leader = pair;
    TN_EACH (op, other->ops)
        TN_PUSH(&leader->value->graph->arena, leader->ops, *op);
    tn_find_arguments(leader);
    return leader;
}

// Whether a later step has taken this one's kernel.
static bool hand_on(const TnLowerOptions *options, const TnStep *step, TnStep *later, const TnStep *end) {
    for (; later < end && later < step + FARTHEST; later++) {
        if (!can_pair(later) || !can_wait(step, later))
            continue;
        TnKernel *pair = join(options, step->kernel, later->kernel);
        if (pair || (pair = join(options, later->kernel, step->kernel))) {
            later->kernel = pair;
            return true;
        }
    }
    return false;
}

void tn_pair_gradients(TnProgram *program) {
    TnSteps *steps = &program->body;
    int kept = 0;
    TN_EACH (step, *steps)
        if (!can_pair(step) || !hand_on(&program->options, step, step + 1, steps->items + steps->count))
            steps->items[kept++] = *step;
    steps->count = kept;
}

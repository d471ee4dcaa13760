// Makes checks as early as their operands allow, and only once. The host of a GPU waits for the kernels that can report
// one, and for all that those need, so it is then free while the rest of a run goes on.
//
// A check that is repeated, as a decoder's layers do for the position in their caches, loses its report. One in a
// kernel that also reads other results, as an embedding's gradient does, gets a kernel of its own.
#include "loops/ir/arithmetic.h"
#include "loops/passes/memo.h"

#include <stdlib.h>

enum { MOST_POSITIONS = 1 << 20 }; // of a check that gets a kernel

typedef struct Checker {
    TnPlanner *planner;
    TnMemo *memo;
    const TnKernel *kernel;
} Checker;

static bool reads(TnScalars nodes, TnArray array) {
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_LOAD && (*node)->array == array)
            return true;
    return false;
}

static bool needs_more_than(const TnKernel *kernel, TnScalar check) {
    TnScalars nodes = tn_nodes(1, &check);
    for (int i = 1; i < kernel->arrays.count; i++) {
        TnArray array = kernel->arrays.items[i];
        if (array->kind != TN_ARRAY_INPUT && !array->is_constant && !reads(nodes, array))
            return true;
    }
    return false;
}

// Like a check that fails, what is left gives 0.
static TnScalar silenced(TnScalar check) {
    return s_where(check->operands[1], check->operands[0], s_cast(tn_bool(check->graph, false), check->dtype));
}

static TnScalar move_check(TnRewriter *rewriter, TnScalar scalar) {
    const Checker *checker = rewriter->data;
    scalar = tn_rewrite_operands(rewriter, scalar);
    if (scalar->op != TN_S_CHECK || scalar->depth || reads(tn_nodes(1, &scalar), checker->kernel->target))
        return scalar;
    TnGraph *graph = scalar->graph;
    TnScalarNode alone = *scalar;
    alone.dtype = TN_DTYPE_BOOL;
    alone.operands = (TnScalar[]){tn_bool(graph, true), scalar->operands[1], scalar->operands[2], scalar->operands[3]};
    TnScalar check = tn_scalar(alone), condition = scalar->operands[1];
    TnIndex loops = index_of(graph, check->free_count, check->free);
    TnScalar key = tn_memo_key(checker->memo, condition, loops);
    if (!key || check->free_count != condition->free_count)
        return scalar;
    const void *maker = tn_map_get(&checker->memo->values, key);
    if (!maker && needs_more_than(checker->kernel, check) && tn_estimate(graph, index_count(loops)) <= MOST_POSITIONS)
        maker = tn_plan_array(checker->planner, loops, TN_DTYPE_BOOL, check);
    maker = maker ? maker : checker->kernel;
    tn_map_put(&checker->memo->values, key, maker);
    return maker == checker->kernel ? scalar : silenced(scalar);
}

// A kernel that may be empty may make none of its checks.
static void move_checks(TnPlanner *planner, TnMemo *memo, TnKernel *kernel) {
    if (kernel->kind != TN_KERNEL_MAP || !kernel->checks.count || !tn_is_rectangular(kernel->loops))
        return;
    for (int i = 0; i < kernel->loops.rank; i++)
        if (!sym_proves(sym_gt(tn_extent(kernel->loops.graph, kernel->loops.at[i]), 0)))
            return;
    TnRewriter rewriter = {move_check, &(Checker){planner, memo, kernel}};
    kernel->value = tn_rewrite(&rewriter, kernel->value);
    kernel->offset = tn_rewrite(&rewriter, kernel->offset);
    kernel->when = tn_rewrite(&rewriter, kernel->when);
    tn_rewriter_free(&rewriter);
    tn_find_arguments(kernel);
}

bool *tn_find_what_checks_need(const TnProgram *program) {
    bool *is_needed = tn_alloc((size_t)program->graph.arrays.count + 1, sizeof *is_needed);
    for (int i = program->body.count - 1; i >= 0; i--) {
        const TnKernel *kernel = program->body.items[i].kernel;
        if (kernel && (kernel->checks.count || is_needed[kernel->target->id]))
            TN_EACH (array, kernel->arrays)
                is_needed[(*array)->id] = !tn_is_float((*array)->dtype);
    }
    return is_needed;
}

// Whether it serves checks, and can pass the steps that have stayed behind. Checks keep their order.
static bool can_lead(const TnKernel *kernel, const bool *is_needed, const bool *is_behind, bool is_check_behind) {
    TN_EACH (array, kernel->arrays)
        if (is_behind[(*array)->id])
            return false;
    return is_needed[kernel->target->id] && !(kernel->checks.count && is_check_behind);
}

// A run may reach the device in several batches, and the host should only wait for the first.
static void lead_with_checks(TnProgram *program) {
    TnSteps *steps = &program->body, behind = {0};
    bool *is_needed = tn_find_what_checks_need(program), is_check_behind = false;
    bool *is_behind = tn_alloc((size_t)program->graph.arrays.count + 1, sizeof *is_behind);
    int count = 0;
    for (int i = 0; i < steps->count && tn_only_makes_an_array(&steps->items[i]); i++) {
        TnStep step = steps->items[i];
        TnArray array = step.kernel ? step.kernel->target : step.array;
        // An allocation goes with its kernel.
        const TnKernel *kernel = step.kernel || i + 1 == steps->count ? step.kernel : steps->items[i + 1].kernel;
        if (kernel && kernel->target == array && can_lead(kernel, is_needed, is_behind, is_check_behind)) {
            steps->items[count++] = step;
            continue;
        }
        TN_PUSH(&program->graph.arena, behind, step);
        is_behind[array->id] = true;
        is_check_behind |= step.kernel && step.kernel->checks.count;
    }
    TN_EACH (step, behind)
        steps->items[count++] = *step;
    free(is_needed);
    free(is_behind);
}

void tn_advance_checks(TnProgram *program) {
    if (!program->options.target->waits_for_checks)
        return;
    tn_revisit_kernels(program, move_checks);
    lead_with_checks(program);
}

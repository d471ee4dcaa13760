// The loop IR's verifier. It walks the steps in the order that they run, and keeps the first fault that it finds.
#include "loops/ir/verify.h"

#include "loops/ir/analysis.h"

#include <stdlib.h>

typedef struct Verifier {
    TnProgram *program;
    TnProgramStage stage;
    const char *fault;
    bool *exists;    // by array id: a step so far has defined or allocated it
    TnArray *owners; // by slot
    const TnOp *op;  // that the current step comes from; may be NULL
} Verifier;

static bool require(Verifier *verifier, bool holds, const char *fault) {
    const TnOp *op = verifier->op;
    if (!holds && !verifier->fault)
        verifier->fault = op ? tn_arena_format(&verifier->program->graph.arena, "%s, in %s", fault, op->name) : fault;
    return holds;
}

static bool has_operands(TnScalar node, int first, int end, TnDtype dtype) {
    for (int i = first; i < end; i++)
        if (i >= node->count || node->operands[i]->dtype != dtype)
            return false;
    return true;
}

static bool is_access(TnScalar node, int positions) {
    return node->count == positions + 1 && has_operands(node, 0, 1, TN_DTYPE_BOOL) &&
           has_operands(node, 1, node->count, TN_DTYPE_I64) && node->dtype == tn_widened(node->array->dtype);
}

static bool is_well_typed(TnScalar node) {
    switch (node->op) {
    case TN_S_CONSTANT:
    case TN_S_INDEX: return true;
    case TN_S_READ: return is_access(node, node->array->rank);
    case TN_S_LOAD: return is_access(node, 1);
    case TN_S_CHECK: return has_operands(node, 0, 1, node->dtype) && has_operands(node, 1, 2, TN_DTYPE_BOOL);
    case TN_S_REDUCE:
    case TN_S_ROW:
        return has_operands(node, 0, 1, node->dtype) && has_operands(node, 1, node->variable_count + 1, TN_DTYPE_I64) &&
               (node->combine != TN_DOT || node->operands[0]->op == TN_S_MUL);
    case TN_S_PICK: return has_operands(node, 1, 2, TN_DTYPE_I64) && node->operands[0]->op == TN_S_ROW;
    case TN_S_CAST:
    case TN_S_BITCAST: return node->count == 1;
    case TN_S_NARROW: return has_operands(node, 0, 1, TN_DTYPE_F32) && tn_widened(node->narrow) != node->narrow;
    case TN_S_SELECT: return has_operands(node, 0, 1, TN_DTYPE_BOOL) && has_operands(node, 1, 3, node->dtype);
    case TN_S_EQ:
    case TN_S_NE:
    case TN_S_LT:
    case TN_S_LE:
        return node->dtype == TN_DTYPE_BOOL && node->count == 2 && has_operands(node, 1, 2, node->operands[0]->dtype);
    default: return node->count > 0 && has_operands(node, 0, node->count, node->dtype);
    }
}

static bool has_slot(TnArray array) {
    return array->kind != TN_ARRAY_INPUT && !array->is_constant && !array->is_output && !array->is_local;
}

static void verify_use(Verifier *verifier, TnArray array) {
    bool is_given = array->kind == TN_ARRAY_INPUT || array->kind == TN_ARRAY_LITERAL || array->borrowed;
    require(verifier, is_given || verifier->exists[array->id], "an array is used before it exists");
    require(verifier, verifier->stage < TN_FUSED || is_given || array->is_stored, "an array without memory is read");
    if (verifier->stage >= TN_ALLOCATED && has_slot(array) && !verifier->fault)
        require(verifier, verifier->owners[array->number] == array, "an array is used after another took its slot");
}

static void bring_into_being(Verifier *verifier, TnArray array) {
    verifier->exists[array->id] = true;
    if (verifier->stage >= TN_ALLOCATED && has_slot(array) &&
        require(verifier, array->number >= 0 && array->number < verifier->program->slot_count, "a slot does not exist"))
        verifier->owners[array->number] = array;
}

static void verify_nodes(Verifier *verifier, TnScalars nodes) {
    TnScalarOp access = verifier->stage >= TN_PLANNED ? TN_S_LOAD : TN_S_READ;
    TN_EACH (item, nodes) {
        TnScalar node = *item;
        require(verifier, node->dtype == tn_widened(node->dtype) && is_well_typed(node), "an expression is ill-typed");
        if ((node->op == TN_S_READ || node->op == TN_S_LOAD) &&
            require(verifier, node->op == access, "arrays are read by position until planning, and then by offset"))
            verify_use(verifier, node->array);
    }
}

static void verify_bound(Verifier *verifier, TnScalar value, TnIndex loops) {
    for (int i = 0; i < value->free_count; i++)
        require(verifier, index_has(loops, value->free[i]), "a loop variable is used outside its loop");
}

static void verify_loops(Verifier *verifier, TnIndex loops) {
    for (int i = 0; i < loops.rank; i++) {
        TnIndex outer = index_slice(loops, 0, i);
        if (sym_is_constant(loops.at[i]))
            continue;
        if (require(verifier, tn_variable(loops.graph, loops.at[i]) && !index_has(outer, loops.at[i]),
                    "a loop has no variable of its own"))
            verify_bound(verifier, tn_position(loops.graph, tn_extent(loops.graph, loops.at[i])), outer);
    }
}

static void verify_definition(Verifier *verifier, TnArray array) {
    verifier->op = array->op;
    require(verifier, verifier->stage < TN_PLANNED, "a definition is left after planning");
    require(verifier, array->kind != TN_ARRAY_MAP || array->writes.count == 1, "a map must have one write");
    require(verifier, !array->role == !array->attention, "an array's role and its attention go together");
    TN_EACH (write, array->writes) {
        if (verifier->stage >= TN_FUSED && !array->is_stored)
            break;
        require(verifier, write->at.rank == array->rank, "a write's position has the wrong rank");
        require(verifier, write->when->dtype == TN_DTYPE_BOOL, "a write's condition is not a bool");
        verify_loops(verifier, write->loops);
        verify_nodes(verifier, tn_write_nodes(write));
        verify_bound(verifier, write->value, write->loops);
        verify_bound(verifier, write->when, write->loops);
        for (int i = 0; i < write->at.rank; i++)
            verify_bound(verifier, tn_position(array->graph, write->at.at[i]), write->loops);
    }
    verifier->exists[array->id] = true;
}

static bool is_permutation(TnIndex a, TnIndex b) {
    for (int i = 0; i < a.rank; i++)
        if (!index_has(b, a.at[i]))
            return false;
    return a.rank == b.rank;
}

static void verify_matmul(Verifier *verifier, const TnKernel *kernel) {
    const TnMatmul *matmul = &kernel->matmul;
    TnScalars nodes = tn_nodes(1, &kernel->value);
    bool has_dot = false;
    TN_EACH (node, nodes)
        has_dot |= *node == matmul->dot;
    require(verifier, has_dot, "a matmul's value does not use its sum");
    require(verifier, is_permutation(kernel->loops, index_concat(index_concat(matmul->batch, matmul->m), matmul->n)),
            "a matmul's batch, rows and columns are not its loops");
    verify_bound(verifier, matmul->lhs, index_concat(index_concat(matmul->batch, matmul->m), matmul->k));
    verify_bound(verifier, matmul->rhs, index_concat(index_concat(matmul->batch, matmul->n), matmul->k));
}

static void verify_schedule(Verifier *verifier, const TnKernel *kernel, const TnSchedule *schedule) {
    TnIndex order = {kernel->loops.graph};
    const TnIndex *parts[] = {&schedule->parallel, &schedule->serial, &schedule->in_group};
    for (size_t i = 0; i < TN_COUNT_OF(parts); i++)
        for (int j = 0; j < parts[i]->rank; j++)
            order = index_append(order, parts[i]->at[j]);
    require(verifier, schedule->algorithm, "a kernel has no schedule");
    require(verifier, is_permutation(kernel->loops, order), "a schedule does not have each loop once");
    for (int i = 0; i < kernel->loops.rank; i++)
        require(verifier, !(kernel->serial_loops >> i & 1) || index_has(schedule->serial, kernel->loops.at[i]),
                "a loop whose writes may collide is scheduled in parallel");
    TnSym lanes = schedule->vectorized;
    require(verifier, !lanes || ((lanes == kernel->axis || index_has(order, lanes)) && schedule->widths.wide > 0),
            "a schedule vectorises a loop that its kernel lacks");
}

static bool is_argument(const TnKernel *kernel, TnArray array) {
    TN_EACH (argument, kernel->arrays)
        if (*argument == array)
            return true;
    return false;
}

// A kernel, its partner or one of its producers.
static void verify_part(Verifier *verifier, const TnKernel *whole, const TnKernel *kernel) {
    TnIndex loops = kernel->axis ? index_append(kernel->loops, kernel->axis) : kernel->loops;
    TnScalars nodes = tn_kernel_nodes(kernel);
    verify_loops(verifier, loops);
    verify_nodes(verifier, nodes);
    verify_bound(verifier, kernel->value, loops);
    verify_bound(verifier, kernel->offset, loops);
    verify_bound(verifier, kernel->when, loops);
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_LOAD && !(*node)->array->is_local)
            require(verifier, is_argument(whole, (*node)->array), "a kernel loads an array that is not its argument");
    if (kernel->kind == TN_KERNEL_MATMUL)
        verify_matmul(verifier, kernel);
    bool is_scheduled = verifier->stage >= TN_SCHEDULED && whole->original == whole;
    for (const TnSchedule *schedule = &kernel->schedule; is_scheduled && schedule; schedule = schedule->next)
        verify_schedule(verifier, kernel, schedule);
}

static void verify_kernel(Verifier *verifier, const TnKernel *kernel) {
    TnKernel *const *producers = kernel->producers.items;
    verifier->op = kernel->ops.count ? kernel->ops.items[0] : NULL;
    require(verifier, kernel->arrays.count > 0 && kernel->arrays.items[0] == kernel->target,
            "a kernel's first argument is not its target");
    require(verifier,
            !kernel->attention || (kernel->producers.count >= 2 && producers[0]->target->role == TN_ATTENTION_SCORES &&
                                   producers[1]->target->role == TN_ATTENTION_WEIGHTS),
            "attention must make its scores and then its weights");
    TN_EACH (producer, kernel->producers) {
        require(verifier, (*producer)->target->is_local || (*producer)->target == tn_logsumexp_of(kernel),
                "a producer's array is not local");
        verify_part(verifier, kernel, *producer);
        verifier->exists[(*producer)->target->id] = true;
    }
    verify_part(verifier, kernel, kernel);
    verify_use(verifier, kernel->target);
    if (kernel->partner) {
        verify_part(verifier, kernel, kernel->partner);
        verify_use(verifier, kernel->partner->target);
    }
    TN_EACH (producer, kernel->producers)
        verifier->exists[(*producer)->target->id] = !(*producer)->target->is_local;
}

static void verify_steps(Verifier *verifier, const TnSteps *steps);

static void verify_step(Verifier *verifier, const TnStep *step) {
    verifier->op = NULL;
    if (step->value) {
        verify_nodes(verifier, tn_nodes(1, &step->value));
        verify_bound(verifier, step->value, (TnIndex){0});
    }
    if (step->source)
        verify_use(verifier, step->source);
    switch (step->kind) {
    case TN_STEP_DEFINE: verify_definition(verifier, step->array); break;
    case TN_STEP_ALLOCATE:
    case TN_STEP_MOVE: bring_into_being(verifier, step->array); break;
    case TN_STEP_RELEASE: verifier->exists[step->array->id] = false; break;
    case TN_STEP_KERNEL: verify_kernel(verifier, step->kernel); break;
    default: break;
    }
    // A loop's second turn must find what its first did.
    int turns = step->kind == TN_STEP_WHILE && verifier->stage >= TN_ALLOCATED ? 2 : 1;
    for (int turn = 0; step->body && turn < turns; turn++)
        verify_steps(verifier, step->body);
    if (step->otherwise)
        verify_steps(verifier, step->otherwise);
}

static void verify_steps(Verifier *verifier, const TnSteps *steps) {
    for (int i = 0; i < steps->count && !verifier->fault; i++)
        verify_step(verifier, &steps->items[i]);
}

const char *tn_program_verify(TnProgram *program, TnProgramStage stage) {
    Verifier verifier = {program, stage, NULL, tn_alloc((size_t)program->graph.arrays.count + 1, sizeof(bool)),
                         (TnArray *)tn_alloc((size_t)program->slot_count + 1, sizeof(TnArray))};
    verify_steps(&verifier, &program->load);
    verify_steps(&verifier, &program->entry);
    verify_steps(&verifier, &program->body);
    verifier.op = NULL;
    TN_EACH (output, program->outputs)
        verify_use(&verifier, output->array);
    free(verifier.exists);
    free((void *)verifier.owners);
    return verifier.fault;
}

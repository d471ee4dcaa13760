// Replaces the definitions of stored arrays by allocations and kernels, and splits long reductions into parts.
#include "loops/ir/arithmetic.h"
#include "loops/passes/passes.h"

enum { PART_ALIGNMENT = 64 }; // elements: a part of a reduction is then whole vectors on any target
enum {
    LONG_COLUMN = 1024,
    COLUMN_PARTS_ELEMENTS = 1 << 18
}; // from which columns are split; the most that their parts have

typedef struct Arguments {
    TnKernel *kernel;
    TnMap seen;
} Arguments;

static bool is_new(Arguments *arguments, const void *argument) {
    bool was_seen = tn_map_get(&arguments->seen, argument) != NULL;
    tn_map_put(&arguments->seen, argument, argument);
    return !was_seen;
}

static void add_symbol(void *data, TnSym symbol) {
    Arguments *arguments = data;
    TnGraph *graph = arguments->kernel->value->graph;
    if (!tn_variable(graph, symbol) && is_new(arguments, symbol))
        TN_PUSH(&graph->arena, arguments->kernel->symbols, symbol);
}

static void add_arguments(Arguments *arguments, const TnKernel *part) {
    TnKernel *kernel = arguments->kernel;
    TnArena *arena = &kernel->value->graph->arena;
    TnScalars nodes = tn_kernel_nodes(part);
    TN_EACH (item, nodes) {
        TnScalar node = *item;
        if (node->op == TN_S_LOAD && !node->array->is_local && is_new(arguments, node->array))
            TN_PUSH(arena, kernel->arrays, node->array);
        else if (node->op == TN_S_CHECK && is_new(arguments, node->check))
            TN_PUSH(arena, kernel->checks, node->check);
        else if (node->op == TN_S_INDEX)
            sym_each_leaf(node->sym, TN_SYMBOL_INDEX, add_symbol, arguments);
    }
}

void tn_find_arguments(TnKernel *kernel) {
    Arguments arguments = {kernel};
    kernel->arrays.count = kernel->symbols.count = kernel->checks.count = 0;
    is_new(&arguments, kernel->target);
    TN_PUSH(&kernel->value->graph->arena, kernel->arrays, kernel->target);
    if (tn_second_target(kernel) && is_new(&arguments, tn_second_target(kernel)))
        TN_PUSH(&kernel->value->graph->arena, kernel->arrays, tn_second_target(kernel));
    TN_EACH (producer, kernel->producers)
        add_arguments(&arguments, *producer);
    add_arguments(&arguments, kernel);
    if (kernel->partner)
        add_arguments(&arguments, kernel->partner);
    tn_map_free(&arguments.seen);
}

static void add_kernel(TnPlanner *planner, TnKernel *kernel) {
    TnArena *arena = &planner->program->graph.arena;
    tn_find_arguments(kernel);
    TN_EACH (op, *planner->ops)
        TN_PUSH(arena, kernel->ops, *op);
    TN_PUSH(arena, *planner->steps, (TnStep){TN_STEP_KERNEL, .kernel = kernel});
}

typedef struct Splitting {
    TnPlanner *planner;
    TnIndex loops;
} Splitting;

// A long reduction with few results is done in parts, which threads share. The parts depend on the sizes alone.
static TnScalar split_reduction(TnRewriter *rewriter, TnScalar scalar) {
    if (scalar->depth == 0)
        return scalar;
    scalar = tn_rewrite_operands(rewriter, scalar);
    if (scalar->op != TN_S_REDUCE)
        return scalar;
    const Splitting *splitting = rewriter->data;
    TnGraph *graph = scalar->graph;
    TnReductionSplit split = splitting->planner->program->options.target->split;
    TnIndex outputs = {graph};
    TnSym count = tn_sym_int(graph->pool, 1), work = count, extent = scalar->operands[1]->sym;
    for (int i = 0; i < splitting->loops.rank; i++) {
        if (tn_depends_on(scalar, splitting->loops.at[i])) {
            outputs = index_append(outputs, splitting->loops.at[i]);
            count = sym_mul(count, tn_extent(graph, splitting->loops.at[i]));
        }
    }
    for (int i = 1; i < scalar->count; i++)
        work = sym_mul(work, scalar->operands[i]->sym);
    bool has_rows = scalar->variable_count == 1 && outputs.rank > 0 && sym_range(work).high == INT64_MAX;
    if (sym_is_constant(count) && count->value > split.few_outputs && count->value <= split.few_columns &&
        tn_estimate(graph, work) >= LONG_COLUMN && tn_reads_down_columns(scalar, index_at(outputs, -1))) {
        split = (TnReductionSplit){split.few_columns, PART_ALIGNMENT, COLUMN_PARTS_ELEMENTS / (int)count->value};
        has_rows = false;
    }
    if (outputs.rank != scalar->free_count || !sym_is_constant(count) || count->value > split.few_outputs || has_rows ||
        tn_index_varies(graph, work) || sym_range(work).high < 2L * split.part_elements)
        return scalar;
    TnSym parts = sym_max(sym_min(sym_min(sym_floordiv(work, split.part_elements), split.max_parts), extent), 1);
    TnSym length = sym_ceildiv(extent, parts), part = tn_loop(graph, parts), total = tn_loop(graph, parts);
    if (scalar->variable_count == 1)
        length = sym_mul(sym_ceildiv(length, PART_ALIGNMENT), PART_ALIGNMENT);
    TnArray partials = tn_plan_array(splitting->planner, index_insert(outputs, 0, part), scalar->dtype,
                                     tn_partial_reduction(scalar, part, length));
    TnScalar partial = tn_load(partials, index_insert(outputs, 0, total), tn_bool(graph, true));
    return tn_bind_loops(TN_S_REDUCE, scalar->combine, (TnIndex){graph, 1, &total}, partial);
}

static bool is_empty(const TnWrite *write) {
    for (int i = 0; i < write->loops.rank; i++)
        if (sym_range(tn_extent(write->value->graph, write->loops.at[i])).high <= 0)
            return true;
    return write->when->op == TN_S_CONSTANT && !tn_is_true(write->when);
}

// Its pages then take no memory until a run writes to them.
static bool starts_cleared(const TnPlanner *planner, TnArray array, const TnWrite *write) {
    return array->is_state && planner->steps == &planner->program->load &&
           planner->program->options.target->clears_states && array->writes.count == 1 &&
           write->value->op == TN_S_CONSTANT && write->value->integer == 0;
}

static void plan_write(TnPlanner *planner, TnArray array, const TnWrite *write) {
    if (is_empty(write) || starts_cleared(planner, array, write))
        return;
    const TnOps *ops = tn_map_get(&planner->program->sources, write);
    // Only a write that fusion made has sources: the others are planning's own, and are not split again.
    planner->ops = ops ? ops : planner->ops;
    planner->convolution = ops ? array->convolution : planner->convolution;
    TnWrite arranged = *write;
    arranged.value = ops ? tn_with_channels_last(planner, write->value) : write->value;
    TnKernel *kernel = tn_make_kernel(array, &arranged);
    tn_find_matmul(kernel);
    const TnLowerOptions *options = &planner->program->options;
    kernel->convolution = kernel->kind == TN_KERNEL_MATMUL ? planner->convolution : NULL;
    if (kernel->kind == TN_KERNEL_MATMUL && options->target->pack_matmul)
        options->target->pack_matmul(options->hardware, planner, kernel);
    if (ops && kernel->kind == TN_KERNEL_MAP) {
        TnRewriter rewriter = {split_reduction, &(Splitting){planner, kernel->loops}};
        kernel->value = tn_rewrite(&rewriter, kernel->value);
        tn_rewriter_free(&rewriter);
    }
    add_kernel(planner, kernel);
}

static void plan_stored(TnPlanner *planner, TnArray array) {
    TnSteps *outer = planner->steps;
    if (array->is_constant)
        planner->steps = &planner->program->load;
    if (!array->home && !array->base)
        TN_PUSH(&array->graph->arena, *planner->steps, (TnStep){TN_STEP_ALLOCATE, .array = array});
    TN_EACH (write, array->writes)
        plan_write(planner, array, write);
    planner->steps = outer;
}

TnArray tn_plan_array(TnPlanner *planner, TnIndex loops, TnDtype dtype, TnScalar value) {
    TnGraph *graph = loops.graph;
    TnIndex sizes = index_extents(loops);
    TnArray array = tn_array_new(graph, TN_ARRAY_MAP, dtype, sizes.rank, sizes.at);
    TN_PUSH(&graph->arena, array->writes, (TnWrite){loops, loops, s_cast(value, dtype), tn_bool(graph, true)});
    array->is_stored = true;
    array->is_constant = tn_has_constant_sizes(array) && tn_is_constant(value);
    plan_stored(planner, array);
    return array;
}

static void plan_steps(TnPlanner *planner, TnSteps *steps) {
    TnSteps given = *steps;
    *steps = (TnSteps){0};
    TN_EACH (step, given) {
        if (step->body)
            plan_steps(planner, step->body);
        if (step->otherwise)
            plan_steps(planner, step->otherwise);
        planner->steps = steps;
        if (step->value)
            step->value = tn_fix_layouts(step->value);
        if (step->kind != TN_STEP_DEFINE) {
            TN_PUSH(&planner->program->graph.arena, *steps, *step);
        } else if (step->array->is_stored && step->array->kind < TN_ARRAY_INPUT) {
            planner->program->graph.op = step->array->op;
            plan_stored(planner, step->array);
        }
    }
}

void tn_plan(TnProgram *program) {
    TnPlanner planner = {program};
    // The arrays that planning adds are planned on the spot, so their definitions go nowhere.
    program->graph.steps = TN_NEW(&program->graph.arena, TnSteps);
    plan_steps(&planner, &program->entry);
    plan_steps(&planner, &program->body);
    tn_read_tied_weights_from_panels(&planner);
    tn_map_free(&planner.packings);
}

// Prints the loop IR. A kernel's text says everything that its code depends on, so equal texts can share code.
#include "loops/ir/analysis.h"
#include "support/render.h"

#include <stdint.h>
#include <string.h>

typedef struct Printer {
    TnText *text;
    const TnGraph *graph;
    const TnKernel *kernel; // NULL for a step's value
    TnMap numbers;          // of loop variables and of nodes, from 1
    int variable_count, node_count;
} Printer;

static int number_of(Printer *printer, const void *item, int *count) {
    if (!tn_map_get(&printer->numbers, item))
        tn_map_put(&printer->numbers, item, (const void *)(intptr_t)++*count);
    return (int)(intptr_t)tn_map_get(&printer->numbers, item) - 1;
}

static void print_operand(Printer *printer, TnScalar scalar);

static const char *function_name(TnSym call) {
    static const char *const names[] = {[TN_SYM_FLOORDIV] = "floordiv", [TN_SYM_MOD] = "mod",
                                        [TN_SYM_MIN] = "min",           [TN_SYM_MAX] = "max",
                                        [TN_SYM_POWER] = "pow",         [TN_SYM_SELECT] = "select",
                                        [TN_SYM_FLOOR] = "floor",       [TN_SYM_TRUNC] = "trunc",
                                        [TN_SYM_ROUND] = "round",       [TN_SYM_IS_ZERO] = "is_zero",
                                        [TN_SYM_NOT_ZERO] = "not_zero", [TN_SYM_NOT_NEGATIVE] = "not_negative",
                                        [TN_SYM_AND] = "and",           [TN_SYM_OR] = "or",
                                        [TN_SYM_TO_FLOAT] = "float",    [TN_SYM_FLOAT_ADD] = "add",
                                        [TN_SYM_FLOAT_MUL] = "mul",     [TN_SYM_FLOAT_DIV] = "div",
                                        [TN_SYM_FLOAT_POWER] = "pow",   [TN_SYM_BIT_AND] = "bit_and"};
    return call->kind == TN_SYM_FLOAT_CALL ? sym_called(call)->name : names[call->kind];
}

static void print_index(Printer *printer, TnSym index) {
    TnText *text = printer->text;
    const TnVariable *variable = tn_variable(printer->graph, index);
    if (variable && variable->value) {
        print_operand(printer, variable->value);
    } else if (variable) {
        tn_text_format(text, "i%d", number_of(printer, index, &printer->variable_count));
    } else if (!tn_index_varies(printer->graph, index)) {
        tn_text_format(text, index->count ? "(%s)" : "%s", sym_text(index));
    } else if (index->kind == TN_SYM_ABBREVIATION) {
        tn_text_add(text, "(");
        print_index(printer, index->definition);
        tn_text_add(text, ")");
    } else {
        bool is_sum = index->kind == TN_SYM_SUM, is_call = !is_sum && index->kind != TN_SYM_PRODUCT;
        if (is_call)
            tn_text_format(text, "%s(", function_name(index));
        for (int i = 0; i < index->count; i++) {
            tn_text_add(text, i == 0 ? "" : is_call ? ", " : is_sum ? " + " : "*");
            if (is_sum && index->coefficients[i] != 1)
                tn_text_format(text, "%lld*", (long long)index->coefficients[i]);
            print_index(printer, index->operands[i]);
        }
        if (is_sum && index->value)
            tn_text_format(text, " + %lld", (long long)index->value);
        tn_text_add(text, is_call ? ")" : "");
    }
}

static void print_operand(Printer *printer, TnScalar scalar) {
    if (scalar->op == TN_S_INDEX)
        print_index(printer, scalar->sym);
    else if (scalar->op != TN_S_CONSTANT)
        tn_text_format(printer->text, "%%%d", number_of(printer, scalar, &printer->node_count));
    else if (tn_is_float(scalar->dtype))
        tn_text_add_float(printer->text, scalar->real);
    else
        tn_text_add_int(printer->text, scalar->integer);
}

static void print_array(TnText *text, TnArray array) {
    const char *place = array->kind == TN_ARRAY_INPUT     ? "input"
                        : array->kind == TN_ARRAY_LITERAL ? "literal"
                        : array->is_constant              ? "constant"
                        : array->is_output                ? "output"
                                                          : "slot";
    tn_text_format(text, "%s%d", place, array->number);
}

static void print_element(Printer *printer, TnArray array, TnScalar offset) {
    if (!printer->kernel)
        print_array(printer->text, array);
    for (int i = 0; printer->kernel && i < printer->kernel->arrays.count; i++)
        if (printer->kernel->arrays.items[i] == array)
            tn_text_format(printer->text, "a%d", i);
    for (int i = 0; printer->kernel && i < printer->kernel->producers.count; i++)
        if (printer->kernel->producers.items[i]->target == array && array->is_local)
            tn_text_format(printer->text, "local%d", i);
    tn_text_format(printer->text, ":%s[", tn_dtype_facts(array->dtype)->short_name);
    print_operand(printer, offset);
    tn_text_add(printer->text, "]");
}

static void print_guard(Printer *printer, TnScalar guard) {
    if (!tn_is_true(guard)) {
        tn_text_add(printer->text, " if ");
        print_operand(printer, guard);
    }
}

static void print_loop(Printer *printer, TnSym loop) {
    print_index(printer, loop);
    tn_text_add(printer->text, " < ");
    print_index(printer, tn_extent(printer->graph, loop));
}

static const char *combine_name(TnCombine combine) {
    static const char *const names[] = {"replace", "sum", "product", "max", "min", "dot", "logsumexp"};
    return names[combine];
}

static void print_check(Printer *printer, const TnRunCheck *check) {
    if (!printer->kernel) {
        tn_text_add(printer->text, " \"");
        tn_text_add_printable(printer->text, check->message, strlen(check->message));
        tn_text_add_char(printer->text, '"');
    }
    for (int i = 0; printer->kernel && i < printer->kernel->checks.count; i++)
        if (printer->kernel->checks.items[i] == check)
            tn_text_format(printer->text, " #%d", i);
}

static void print_node(Printer *printer, TnScalar node) {
    TnText *text = printer->text;
    if (node->op == TN_S_LOAD) {
        print_element(printer, node->array, node->operands[1]);
        print_guard(printer, node->operands[0]);
        return;
    }
    const char *name = node->op == TN_S_MATH     ? node->function
                       : node->op == TN_S_REDUCE ? combine_name(node->combine)
                                                 : tn_scalar_op_name(node->op);
    tn_text_format(text, "%s.%s", name,
                   tn_dtype_facts(node->op == TN_S_NARROW ? node->narrow : node->dtype)->short_name);
    for (int i = 0; i < node->count - node->variable_count; i++) {
        tn_text_add(text, i ? ", " : " ");
        print_operand(printer, node->operands[i]);
    }
    for (int i = 0; i < node->variable_count; i++) {
        tn_text_add(text, i ? ", " : " over ");
        print_loop(printer, node->variables[i]);
    }
    if (node->op == TN_S_CHECK)
        print_check(printer, node->check);
}

static void print_nodes(Printer *printer, TnScalars nodes, int indent) {
    TN_EACH (node, nodes) {
        if ((*node)->op == TN_S_CONSTANT || (*node)->op == TN_S_INDEX)
            continue;
        tn_text_format(printer->text, "%*s", indent, "");
        print_operand(printer, *node);
        tn_text_add(printer->text, " = ");
        print_node(printer, *node);
        tn_text_add(printer->text, "\n");
    }
}

static void print_loop_order(Printer *printer, const char *name, TnIndex loops) {
    for (int i = 0; i < loops.rank; i++) {
        tn_text_format(printer->text, "%s ", i ? "" : name);
        print_index(printer, loops.at[i]);
    }
}

static void print_count(TnText *text, const char *name, int64_t count) {
    if (count)
        tn_text_format(text, ", %s %lld", name, (long long)count);
}

static void print_size(TnText *text, const char *name, TnSym size) {
    if (size)
        tn_text_format(text, ", %s %s", name, sym_text(size));
}

static void print_tiling(TnText *text, const TnSchedule *schedule) {
    static const char *const packings[] = {[TN_READ_IN_PLACE] = "in place",
                                           [TN_PACKED_AT_LOAD] = "packed at load",
                                           [TN_PACKED_BEFORE] = "packed before",
                                           [TN_PACKED_IN_KERNEL] = "packed in kernel"};
    if (schedule->tile.n)
        tn_text_format(text, ", tile %dx%d", schedule->tile.m, schedule->tile.n);
    print_count(text, "depth", schedule->tile.k);
    print_size(text, "block rows", schedule->block_rows);
    print_size(text, "block depth", schedule->block_depth);
    if (schedule->lhs)
        tn_text_format(text, ", lhs %s, rhs %s", packings[schedule->lhs], packings[schedule->rhs]);
    print_count(text, "panel stride", schedule->panel_stride == schedule->tile.n ? 0 : schedule->panel_stride);
    tn_text_add(text, schedule->swaps_operands ? ", swapped" : "");
    print_count(text, "stages", schedule->stages);
    print_count(text, "parts", schedule->parts > 1 ? schedule->parts : 0);
    print_count(text, "cluster", schedule->cluster_blocks > 1 ? schedule->cluster_blocks : 0);
}

static void print_schedule(Printer *printer, const TnSchedule *schedule) {
    TnText *text = printer->text;
    tn_text_format(text, "  %s: %s", schedule->is_fallback ? "fallback" : "schedule", schedule->algorithm->name);
    print_loop_order(printer, ", parallel", schedule->parallel);
    print_loop_order(printer, ", serial", schedule->serial);
    print_loop_order(printer, ", in group", schedule->in_group);
    if (schedule->vectorized) {
        print_loop_order(printer, ", vector", (TnIndex){.rank = 1, .at = &schedule->vectorized});
        tn_text_format(text, " by %d", schedule->widths.wide);
    }
    print_count(text, "unroll", schedule->unroll);
    print_count(text, "grain", schedule->grain);
    print_tiling(text, schedule);
    print_count(text, schedule->is_interleaved ? "interleaved threads" : "threads", schedule->group_threads);
    print_count(text, "longest row", schedule->longest_row);
    print_size(text, "when", schedule->when);
    print_size(text, "assumes", schedule->assumes);
    tn_text_add(text, "\n");
}

static void print_sizes(TnText *text, const char *name, TnIndex sizes) {
    for (int i = 0; i < sizes.rank; i++)
        tn_text_format(text, "%s%s", i ? "x" : name, sym_text(sizes.at[i]));
}

// What the kernel knows of the op that it came from.
static void print_op_facts(TnText *text, const TnKernel *kernel) {
    static const char *const kinds[] = {[TN_CONVOLUTION] = "forward",
                                        [TN_TRANSPOSED_CONVOLUTION] = "transposed",
                                        [TN_CONVOLUTION_WEIGHT_GRADIENT] = "weight gradient"};
    const TnAttention *attention = kernel->attention;
    const TnConvolution *convolution = kernel->convolution;
    if (attention)
        tn_text_format(text, " (%s%ssoftmax%s%s)", attention->zeroes_masked_rows ? "safe " : "",
                       attention->subtracts_max ? "" : "unshifted ", attention->is_causal ? ", causal" : "",
                       attention->aligns_ends ? " from the end" : "");
    if (kernel->recomputed) {
        static const char *const axes[] = {"", [TN_SWEEPS_KEYS] = " over keys", [TN_SWEEPS_QUERIES] = " over queries"};
        attention = kernel->recomputed->attention;
        tn_text_format(text, " (gradient%s%s%s)", axes[kernel->sweeps], attention->is_causal ? ", causal" : "",
                       attention->aligns_ends ? " from the end" : "");
    }
    if (convolution) {
        tn_text_format(text, " (%s", kinds[convolution->kind]);
        print_sizes(text, ", window ", convolution->window);
        print_sizes(text, ", stride ", convolution->stride);
        tn_text_format(text, ", groups %s)", sym_text(convolution->groups));
    }
}

const char *tn_kernel_kind_name(const TnKernel *kernel) {
    static const char *const names[] = {
        [TN_KERNEL_MAP] = "map", [TN_KERNEL_SCAN] = "scan", [TN_KERNEL_SORT] = "sort", [TN_KERNEL_MATMUL] = "matmul"};
    return kernel->attention || kernel->recomputed ? "attention"
           : kernel->convolution                   ? "convolution"
                                                   : names[kernel->kind];
}

// A kernel, its partner or one of its producers.
static void print_part(TnText *text, const TnKernel *whole, const TnKernel *kernel) {
    Printer printer = {text, kernel->value->graph, whole};
    tn_text_format(text, "%s%s", tn_kernel_kind_name(kernel), kernel->is_descending ? " descending" : "");
    print_op_facts(text, kernel);
    if (kernel->kept_count)
        tn_text_format(text, " first %d", (int)kernel->kept_count);
    for (int i = 0; i < kernel->loops.rank; i++) {
        tn_text_format(text, "%s%s", i ? ", " : " for ", kernel->serial_loops >> i & 1 ? "serial " : "");
        print_loop(&printer, kernel->loops.at[i]);
    }
    if (kernel->axis) {
        tn_text_add(text, " along ");
        print_loop(&printer, kernel->axis);
    }
    tn_text_add(text, "\n");
    for (const TnSchedule *schedule = &kernel->schedule; schedule && schedule->algorithm; schedule = schedule->next)
        print_schedule(&printer, schedule);
    print_nodes(&printer, tn_kernel_nodes(kernel), 2);
    for (int i = 0; i < 2 && kernel->visible[i]; i++) {
        tn_text_add(text, i ? " to " : "  columns from ");
        print_operand(&printer, kernel->visible[i]);
        tn_text_add(text, i ? "\n" : "");
    }
    if (kernel->is_unmasked) {
        tn_text_add(text, "  unmasked if ");
        print_operand(&printer, kernel->is_unmasked);
        tn_text_add(text, "\n");
    }
    tn_text_add(text, "  ");
    print_element(&printer, kernel->target, kernel->offset);
    tn_text_format(text, " %s= ", kernel->combine == TN_REPLACE ? "" : combine_name(kernel->combine));
    print_operand(&printer, kernel->value);
    print_guard(&printer, kernel->when);
    tn_text_add(text, "\n");
    tn_map_free(&printer.numbers);
}

void tn_kernel_print(TnText *text, const TnKernel *kernel) {
    TN_EACH (producer, kernel->producers) {
        print_part(text, kernel, *producer);
        tn_text_add(text, "then ");
    }
    print_part(text, kernel, kernel);
    if (kernel->partner) {
        tn_text_add(text, "with ");
        print_part(text, kernel, kernel->partner);
    }
}

static void print_steps(TnText *text, const TnSteps *steps, int indent);

static void print_launch(TnText *text, const TnKernel *kernel) {
    tn_text_format(text, "kernel%d(", kernel->original->number);
    for (int i = 0; i < kernel->arrays.count; i++) {
        tn_text_add(text, i ? ", " : "");
        print_array(text, kernel->arrays.items[i]);
    }
    tn_text_add(text, ")");
    for (int i = kernel->ops.count - 1; i >= 0; i--)
        tn_text_format(text, "%s%s", i == kernel->ops.count - 1 ? "  // " : ", ", kernel->ops.items[i]->schema->name);
}

static void print_step(TnText *text, const TnStep *step, int indent) {
    static const char *const words[] = {"define ", "allocate ", "",    "release ", "move ",
                                        "set ",    "require ",  "if ", "while "};
    Printer printer = {text, step->value ? step->value->graph : NULL};
    print_nodes(&printer, tn_nodes(1, &step->value), indent);
    tn_text_format(text, "%*s%s", indent, "", words[step->kind]);
    if (step->kernel)
        print_launch(text, step->kernel);
    if (step->source) {
        print_array(text, step->source);
        tn_text_add(text, " to ");
    }
    if (step->array) {
        TnArray array = step->array;
        print_array(text, array);
        tn_text_add(text, ": ");
        tn_info_print(text,
                      tn_info_tensor(&array->graph->arena, TN_DTYPE_BIT(array->dtype), array->rank, array->sizes));
    }
    if (step->symbol)
        tn_text_format(text, "%s = ", step->symbol->symbol->name);
    if (step->value)
        print_operand(&printer, step->value);
    tn_text_add(text, "\n");
    tn_map_free(&printer.numbers);
    if (step->body)
        print_steps(text, step->body, indent + 2);
    if (step->otherwise) {
        tn_text_format(text, "%*selse\n", indent, "");
        print_steps(text, step->otherwise, indent + 2);
    }
}

static void print_steps(TnText *text, const TnSteps *steps, int indent) {
    TN_EACH (step, *steps)
        print_step(text, step, indent);
}

void tn_program_print(TnText *text, const TnProgram *program) {
    TN_EACH (kernel, program->kernels) {
        if ((*kernel)->original != *kernel)
            continue;
        tn_text_format(text, "kernel%d: ", (*kernel)->number);
        tn_kernel_print(text, *kernel);
    }
    tn_text_add(text, "load:\n");
    print_steps(text, &program->load, 2);
    tn_text_add(text, "entry:\n");
    print_steps(text, &program->entry, 2);
    tn_text_add(text, "run:\n");
    print_steps(text, &program->body, 2);
}

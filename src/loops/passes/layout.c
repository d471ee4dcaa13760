// Chooses which dimension of each stored array is consecutive in memory.
//
// A matmul with weights wants the dimension that runs over the weights' outputs, since that fills its lanes: for a
// convolution this is channels-last. Other arrays follow the largest array that they read, so a layout lasts through
// pooling, norms and residual sums, and only the input of a convolution is ever copied to change it.
#include "loops/ir/arithmetic.h"
#include "loops/passes/passes.h"

enum {
    FEWEST_LANES = 4,  // the narrowest vector: a shorter dimension gains nothing by being consecutive
    MANY_CHANNELS = 8, // with fewer, as in an RGB input, a row of the window is the longer run to read
};

// The dimension that the value varies with, other than those that `other` does too if there is a choice; or -1.
static int own_dimension(TnIndex loops, TnScalar value, TnScalar other) {
    int own = -1, shared = -1;
    for (int i = 0; i < loops.rank; i++) {
        if (!tn_depends_on(value, loops.at[i]))
            continue;
        // A grouped convolution's input depends on the output channel, but only through its group.
        *(tn_depends_on(other, loops.at[i]) ? &shared : &own) = i;
    }
    return own >= 0 ? own : shared;
}

static bool follows_depth(TnScalar position, TnScalar dot) {
    for (int i = 0; i < dot->variable_count; i++)
        if (tn_depends_on(position, dot->variables[i]))
            return true;
    return false;
}

static bool has_window(const TnConvolution *convolution) {
    const TnIndex *window = convolution ? &convolution->window : NULL;
    return window && !sym_is(tn_product(window->graph->pool, window->rank, window->at), 1);
}

static bool reads_channels_last(TnScalar operand) {
    TnScalars nodes = tn_nodes(1, &operand);
    TN_EACH (node, nodes) {
        TnArray array = (*node)->op == TN_S_READ ? (*node)->array : NULL;
        if (array && array->strides && array->kind <= TN_ARRAY_SCATTER && array->rank > 3)
            return true;
    }
    return false;
}

static int dimension_for_matmul(TnIndex loops, TnScalar dot, const TnConvolution *convolution) {
    const TnScalar *operands = dot->operands[0]->operands;
    for (int i = 1; i >= 0; i--)
        if (tn_is_constant(operands[i]))
            return own_dimension(loops, operands[i], operands[1 - i]);
    bool slides = has_window(convolution) && convolution->kind != TN_CONVOLUTION_WEIGHT_GRADIENT;
    return slides || reads_channels_last(operands[0]) ? own_dimension(loops, operands[1], operands[0]) : -1;
}

// Of reads that are equally large, one whose layout was chosen wins.
static int dimension_for_reads(TnIndex loops, TnScalars nodes) {
    TnScalar largest = NULL;
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_READ &&
            (!largest ||
             tn_typical_numel((*node)->array) + ((*node)->array->strides != NULL) > tn_typical_numel(largest->array)))
            largest = *node;
    if (!largest || !largest->array->strides)
        return -1;
    for (int dim = 0; dim < largest->array->rank; dim++) {
        if (!sym_is(largest->array->strides[dim], 1) || sym_is(largest->array->sizes[dim], 1))
            continue;
        for (int i = loops.rank - 1; i >= 0; i--)
            if (tn_depends_on(largest->operands[dim + 1], loops.at[i]))
                return i;
    }
    return -1;
}

static void put_last(TnArray array, int dim) {
    if (dim < 0 || sym_range(array->sizes[dim]).high < FEWEST_LANES ||
        sym_is(tn_product(array->graph->pool, array->rank - dim - 1, array->sizes + dim + 1), 1))
        return;
    TnSym *strides = TN_NEW_ARRAY(&array->graph->arena, TnSym, array->rank), stride = array->sizes[dim];
    for (int i = array->rank - 1; i >= 0; i--) {
        strides[i] = i == dim ? sym_int(stride, 1) : stride;
        stride = i == dim ? stride : sym_mul(stride, array->sizes[i]);
    }
    array->strides = strides;
}

// The dimension of the array that follows one of the write's loops, or -1.
static int dimension_of_loop(const TnWrite *write, int loop) {
    for (int dim = 0; loop >= 0 && dim < write->at.rank; dim++)
        if (sym_mentions(write->at.at[dim], write->loops.at[loop]))
            return dim;
    return -1;
}

// A matmul that has no preference follows a residual that it adds.
static int dimension_for_epilogue(TnArray array, TnIndex loops, TnScalars nodes, TnScalar dot) {
    int dim = dimension_for_matmul(loops, dot, array->convolution);
    TN_EACH (item, nodes) {
        TnScalar read = *item;
        if (dim >= 0 || read->op != TN_S_READ || read->array->rank == 0 || s_numel(read->array) != s_numel(array) ||
            follows_depth(read, dot))
            continue;
        dim = read->array->strides ? dimension_for_reads(loops, (TnScalars){item, 1})
                                   : own_dimension(loops, read->operands[read->array->rank], dot);
    }
    return dim;
}

static int best_dimension(TnArray array, const TnWrite *write) {
    TnScalars nodes = tn_nodes(1, &write->value);
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_REDUCE && (*node)->combine == TN_DOT)
            return dimension_of_loop(write, dimension_for_epilogue(array, write->loops, nodes, *node));
    return dimension_of_loop(write, dimension_for_reads(write->loops, nodes));
}

static bool is_free_to_lay_out(TnArray array) {
    return array->is_stored && array->kind <= TN_ARRAY_SCATTER && !array->home && !array->is_output &&
           !array->is_moved && !array->is_state && !array->is_constant;
}

// A matmul reads its operand in place if the dimensions that it sums over come last. So attention's heads are stored
// side by side for the projection that follows. The last dimension stays, so the writes cost the same.
static void join_depth(TnScalar read, TnScalar dot) {
    TnArray array = read->op == TN_S_READ ? read->array : NULL;
    if (!array || array->strides || !is_free_to_lay_out(array) || array->rank < 3 ||
        !follows_depth(read->operands[array->rank], dot))
        return;
    TnSym *strides = TN_NEW_ARRAY(&array->graph->arena, TnSym, array->rank), stride = tn_sym_int(array->graph->pool, 1);
    bool has_moved = false, has_passed = false;
    for (int is_depth = 1; is_depth >= 0; is_depth--) {
        for (int dim = array->rank - 1; dim >= 0; dim--) {

            if (follows_depth(read->operands[dim + 1], dot) != is_depth) {
                has_passed = true;
                continue;
            }
            has_moved |= is_depth && has_passed;
            strides[dim] = stride;
            stride = sym_mul(stride, array->sizes[dim]);
        }
    }
    array->strides = has_moved ? strides : NULL;
}

static void suit_matmuls(const TnWrite *write) {
    TnScalars nodes = tn_nodes(1, &write->value);
    TN_EACH (node, nodes) {
        if ((*node)->op != TN_S_REDUCE || (*node)->combine != TN_DOT)
            continue;
        const TnScalar *operands = (*node)->operands[0]->operands;
        if (tn_is_constant(operands[1]))
            join_depth(operands[0], *node);
    }
}

// Rows of an odd length, as those of logits often are, would otherwise be copied to aligned addresses.
static void pad_rows(TnScalar read, int multiple) {
    enum { LONG_ROW = 1024, USUAL_MULTIPLE = 8 };
    TnArray array = read->op == TN_S_READ ? read->array : NULL;
    if (!array || array->strides || !is_free_to_lay_out(array) || array->kind != TN_ARRAY_MAP || array->role ||
        array->rank < 2 || !tn_dtype_in(array->dtype, TN_HALVES))
        return;
    TnSym length = array->sizes[array->rank - 1];
    if (!sym_is_constant(length) || length->value < LONG_ROW || length->value % USUAL_MULTIPLE == 0)
        return;
    TnSym *strides = TN_NEW_ARRAY(&array->graph->arena, TnSym, array->rank);
    array->row_room = sym_mul(sym_ceildiv(length, multiple), multiple);
    strides[array->rank - 1] = sym_int(length, 1);
    for (int dim = array->rank - 2; dim >= 0; dim--)
        strides[dim] = dim == array->rank - 2 ? array->row_room : sym_mul(strides[dim + 1], array->sizes[dim + 1]);
    array->strides = strides;
}

static void pad_operands(const TnWrite *write, int multiple) {
    TnScalars nodes = tn_nodes(1, &write->value);
    TN_EACH (node, nodes)
        for (int i = 0; i < 2 && (*node)->op == TN_S_REDUCE && (*node)->combine == TN_DOT; i++)
            pad_rows((*node)->operands[0]->operands[i], multiple);
}

void tn_choose_layouts(TnProgram *program) {
    TN_EACH (item, program->graph.arrays) {
        TnArray array = *item;
        if (!is_free_to_lay_out(array))
            continue;
        TN_EACH (write, array->writes)
            if (!array->strides)
                put_last(array, best_dimension(array, write));
    }
    TN_EACH (array, program->graph.arrays)
        if ((*array)->is_stored && program->options.target->reads_lhs_in_place && !has_window((*array)->convolution))
            TN_EACH (write, (*array)->writes)
                suit_matmuls(write);
    TN_EACH (array, program->graph.arrays)
        if ((*array)->is_stored && program->options.target->row_multiple && !(*array)->convolution)
            TN_EACH (write, (*array)->writes)
                pad_operands(write, program->options.target->row_multiple);
}

// The dimension of a convolution's input that holds its channels, if they are not yet consecutive; or -1.
static int scattered_channels(TnScalar read, TnSym channel) {
    TnArray array = read->array;
    for (int dim = 0; dim < array->rank && !array->is_constant; dim++) {
        if (!tn_depends_on(read->operands[dim + 1], channel))
            continue;
        TnSym later = tn_product(array->graph->pool, array->rank - dim - 1, array->sizes + dim + 1);
        return sym_is(later, 1) || (array->strides && sym_is(array->strides[dim], 1)) ? -1 : dim;
    }
    return -1;
}

typedef struct Copying {
    TnPlanner *planner;
    TnSym channel; // the loop
} Copying;

static TnScalar read_from_copy(TnRewriter *rewriter, TnScalar scalar) {
    const Copying *copying = rewriter->data;
    int dim = scalar->op == TN_S_READ ? scattered_channels(scalar, copying->channel) : -1;
    if (dim < 0)
        return NULL;
    TnIndex loops = s_loops_over(scalar->array), at = tn_read_index(scalar);
    TnArray copy = tn_plan_array(copying->planner, index_append(index_without(loops, dim), loops.at[dim]),
                                 scalar->array->dtype, s_load(scalar->array, loops));
    return tn_read(copy, index_append(index_without(at, dim), at.at[dim]), scalar->operands[0]);
}

// The longest of the result's loops that a weight's gradient reads its input with.
static TnSym input_channel(TnScalar dot) {
    TnSym best = NULL;
    for (int i = 0; i < dot->free_count; i++) {
        const TnVariable *variable = tn_variable(dot->graph, dot->free[i]);
        if (variable->extent && tn_depends_on(dot->operands[0]->operands[1], dot->free[i]) &&
            (!best || tn_estimate(dot->graph, variable->extent) > tn_estimate(dot->graph, tn_extent(dot->graph, best))))
            best = dot->free[i];
    }
    return best ? best : dot->variables[0];
}

static TnScalar copy_input(TnRewriter *rewriter, TnScalar scalar) {
    if (scalar->op != TN_S_REDUCE || scalar->combine != TN_DOT)
        return scalar->depth ? NULL : scalar;
    TnPlanner *planner = rewriter->data;
    bool is_gradient = planner->convolution->kind == TN_CONVOLUTION_WEIGHT_GRADIENT;
    bool is_by_result = is_gradient && planner->program->options.target->reads_across_sums;
    TnRewriter inner = {read_from_copy,
                        &(Copying){planner, is_by_result ? input_channel(scalar) : scalar->variables[0]}};
    TnScalar filter = scalar->operands[0]->operands[!is_gradient];
    tn_map_put(&inner.done, filter, filter);
    scalar = tn_rewrite(&inner, scalar);
    tn_rewriter_free(&inner);
    return scalar;
}

// The sum over more channels, which are zeros in a channels-last copy of the input, and in the filter.
static TnScalar pad_channels(TnRewriter *rewriter, TnScalar scalar) {
    if (scalar->op != TN_S_REDUCE || scalar->combine != TN_DOT)
        return scalar->depth ? NULL : scalar;
    TnPlanner *planner = rewriter->data;
    TnGraph *graph = scalar->graph;
    TnSym count = planner->convolution->channels, channel = scalar->variables[0];
    TnScalar input = scalar->operands[0]->operands[0], filter = scalar->operands[0]->operands[1];
    TnScalar read = input->op == TN_S_SELECT && tn_is_real(input->operands[2], 0) ? input->operands[1] : input;
    if (read->op != TN_S_READ || !tn_dtype_in(read->array->dtype, TN_HALVES) || read->array->rank < 3 ||
        read->operands[2]->sym != channel || read->array->sizes[1] != count)
        return scalar;
    TnSym padded = tn_loop(graph, sym_int(count, planner->program->options.target->channel_multiple));
    TnIndex loops = index_with(s_loops_over(read->array), 1, padded);
    TnScalar exists = tn_index(graph, sym_lt(padded, count));
    TnArray copy = tn_plan_array(planner, index_append(index_without(loops, 1), padded), read->array->dtype,
                                 s_load_or(read->array, loops, tn_real(graph, read->dtype, 0)));
    TnScalar copied = tn_read(copy, index_append(index_without(tn_read_index(read), 1), padded), read->operands[0]);
    filter = tn_guard(tn_substitute(filter, (TnIndex){graph, 1, &channel}, (TnIndex){graph, 1, &padded}), exists);
    return tn_bind_loops(
        TN_S_REDUCE, TN_DOT, index_with((TnIndex){graph, scalar->variable_count, scalar->variables}, 0, padded),
        s_mul(input == read ? copied : s_where(input->operands[0], copied, 0), s_where(exists, filter, 0)));
}

TnScalar tn_with_channels_last(TnPlanner *planner, TnScalar value) {
    const TnConvolution *convolution = planner->convolution;
    if (!has_window(convolution))
        return value;
    bool pads = convolution->kind == TN_CONVOLUTION && sym_is_constant(convolution->channels) &&
                convolution->channels->value < planner->program->options.target->channel_multiple;
    if (!pads && sym_range(convolution->channels).high < MANY_CHANNELS)
        return value;
    TnRewriter rewriter = {pads ? pad_channels : copy_input, planner};
    value = tn_rewrite(&rewriter, value);
    tn_rewriter_free(&rewriter);
    return value;
}

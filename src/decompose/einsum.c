// Sums of products over named dimensions: einsum, tensordot and their kin, as matrix products.
#include "decompose/table.h"

#include <string.h>

static TnTensor summed(TnTensor x, TnAxes axes) { return t_cast(t_sum(x, axes, true), t_dtype(x)); }

// The dimensions that are not 1.
static TnAxes present_axes(TnTensor x) {
    TnAxes axes = 0;
    for (int axis = 0; axis < t_rank(x); axis++)
        axes |= sym_is(t_size(x, axis), 1) ? 0 : t_axis_set(x, axis);
    return axes;
}

static TnInts sizes_at(TnInts sizes, TnAxes axes) {
    for (int axis = sizes.count - 1; axis >= 0; axis--)
        sizes = axes >> axis & 1 ? sizes : ints_remove(sizes, axis);
    return sizes;
}

static TnInts in_groups(TnRewrite *op, int rank, TnAxes batch, TnAxes rows, TnAxes columns) {
    TnInts all = ints_range(op, 0, rank);
    return ints_concat(ints_concat(sizes_at(all, batch), sizes_at(all, rows)),
                       ints_concat(sizes_at(all, columns), sizes_at(all, ~(batch | rows | columns))));
}

// [*batch, rows, columns]; the other dimensions are 1.
static TnTensor as_matrices(TnTensor x, TnAxes batch, TnAxes rows, TnAxes columns) {
    TnRewrite *op = t_rewrite(x);
    TnInts matrix = INTS_OF(op, t_count(x, rows), t_count(x, columns));
    return t_reshape(t_permute(x, in_groups(op, t_rank(x), batch, rows, columns)),
                     ints_concat(sizes_at(t_sizes(x), batch), matrix));
}

// The sum of a * b along the axes, which it keeps. The two have one rank, and broadcast.
static TnTensor contract(TnTensor a, TnTensor b, TnAxes axes) {
    TnRewrite *op = t_rewrite(a);
    TnAxes shared = present_axes(a) & present_axes(b), inner = axes & shared, batch = shared & ~axes;
    a = summed(a, axes & present_axes(a) & ~inner);
    b = summed(b, axes & present_axes(b) & ~inner);
    if (!inner)
        return t_mul(a, b);
    TnInts sizes = t_sizes(t_mul(a, b));
    for (int axis = 0; axis < sizes.count; axis++) {
        if (inner >> axis & 1) {
            a = t_expand(a, ints_with(t_sizes(a), axis, sizes.at[axis]));
            b = t_expand(b, ints_with(t_sizes(b), axis, sizes.at[axis]));
            sizes = ints_with(sizes, axis, t_int(op, 1));
        }
    }
    TnAxes rows = present_axes(a) & ~shared, columns = present_axes(b) & ~shared;
    TnTensor product = t_matmul(as_matrices(a, batch, rows, inner), as_matrices(b, batch, inner, columns));
    TnInts order = in_groups(op, sizes.count, batch, rows, columns), grouped = order, inverse = order;
    for (int i = 0; i < order.count; i++) {
        grouped = ints_with(grouped, i, ints_at(sizes, (int)order.at[i]->value));
        inverse = ints_with(inverse, (int)order.at[i]->value, t_int(op, i));
    }
    return t_permute(t_reshape(product, grouped), inverse);
}

// Multiplies the operands in pairs, summing each of the axes as soon as no other operand has it. A pair of the path
// names two operands, whose product goes to the end of the list; without a path they go from left to right.
static TnTensor contract_all(TnRewrite *op, TnTensor *operands, int count, TnAxes axes, TnInts path) {
    for (int step = 0; count > 1; step++, count--) {
        int64_t first = path.count ? t_constant_of(op, ints_at(path, 2 * step)) : step ? count - 1 : 0;
        int64_t second = path.count ? t_constant_of(op, ints_at(path, 2 * step + 1)) : step == 0;
        if (first == second || first < 0 || second < 0 || first >= count || second >= count)
            return t_decline(op, "the path does not name two operands at each step");
        TnTensor a = operands[first], b = operands[second];
        TnAxes later = 0;
        int kept = 0;
        for (int i = 0; i < count; i++) {
            if (i != first && i != second) {
                later |= present_axes(operands[i]);
                operands[kept++] = operands[i];
            }
        }
        operands[kept] = contract(a, b, axes & ~later);
    }
    return t_reshape(summed(operands[0], axes & present_axes(operands[0])), t_result_sizes(op, 0));
}

// A label is a letter, or for the dimensions of an ellipsis, their negative position in it.
typedef struct Labels {
    int count;
    int at[TN_MAX_RANK];
} Labels;

static int position_of(const Labels *labels, int label) {
    int position = 0;
    while (position < labels->count && labels->at[position] != label)
        position++;
    return position;
}

static void append(TnRewrite *op, Labels *labels, int label) {
    if (labels->count < TN_MAX_RANK)
        labels->at[labels->count++] = label;
    else
        t_decline(op, "the equation has too many dimensions");
}

// Reads the subscripts of a tensor of this rank, and moves past the comma.
static Labels read_labels(TnRewrite *op, const char **text, int rank) {
    size_t length = strcspn(*text, ",-");
    int spanned = rank;
    for (size_t i = 0; i < length; i++)
        spanned -= (*text)[i] != '.' && (*text)[i] != ' ';
    Labels labels = {0};
    for (size_t i = 0; i < length; i++) {
        while ((*text)[i] == '.' && spanned > 0)
            append(op, &labels, -spanned--);
        if ((*text)[i] != '.' && (*text)[i] != ' ')
            append(op, &labels, (unsigned char)(*text)[i]);
    }
    *text += length + ((*text)[length] == ',');
    return labels;
}

// The ellipsis, then in alphabetical order the letters that occur once.
static Labels implicit_output(TnRewrite *op, const Labels *inputs, int count) {
    Labels output = {0};
    for (int label = -TN_MAX_RANK; label <= 'z'; label++) {
        int uses = 0;
        for (int i = 0; i < count; i++)
            for (int j = 0; j < inputs[i].count; j++)
                uses += inputs[i].at[j] == label;
        if (uses == 1 || (label < 0 && uses > 0))
            append(op, &output, label);
    }
    return output;
}

// Takes the diagonal of each repeated label, and then gives x a dimension for each of `all`, in their order.
static TnTensor aligned(TnTensor x, Labels own, const Labels *all) {
    TnRewrite *op = t_rewrite(x);
    for (int i = own.count - 1; i >= 0; i--) {
        int first = position_of(&own, own.at[i]);
        if (first < i) {
            x = t_move_axis(T_CALL(op, "aten.diagonal", x, 0, first, i), -1, first);
            memmove(own.at + i, own.at + i + 1, (size_t)(--own.count - i) * sizeof *own.at);
        }
    }
    TnInts order = ints_filled(op, 0, 0), sizes = ints_filled(op, all->count, 1);
    for (int i = 0; i < all->count; i++) {
        int position = position_of(&own, all->at[i]);
        if (position < own.count) {
            order = ints_insert(order, order.count, t_int(op, position));
            sizes = ints_with(sizes, i, t_size(x, position));
        }
    }
    return t_reshape(t_permute(x, order), sizes);
}

static TnTensor by_labels(TnRewrite *op, TnTerm tensors, const Labels *inputs, Labels all, TnInts path) {
    int count = t_length(tensors), kept = all.count;
    for (int i = 0; i < count; i++)
        for (int j = 0; j < inputs[i].count; j++)
            if (position_of(&all, inputs[i].at[j]) == all.count)
                append(op, &all, inputs[i].at[j]);
    if (count == 0 || t_stopped(op))
        return t_decline(op, "there is no operand");
    TnTensor *operands = TN_NEW_ARRAY(t_arena(op), TnTensor, count);
    for (int i = 0; i < count; i++)
        operands[i] = aligned(t_item(tensors, i), inputs[i], &all);
    return contract_all(op, operands, count, t_axes_from(operands[0], kept), path);
}

static TnTensor einsum(TnRewrite *op) {
    TnTerm tensors = t_arg(op, "tensors");
    const char *text = t_string(op, "equation"), *arrow = strchr(text, '>');
    int count = t_length(tensors);
    Labels *inputs = TN_NEW_ARRAY(t_arena(op), Labels, count + 1);
    for (int i = 0; i < count; i++)
        inputs[i] = read_labels(op, &text, t_rank(t_item(tensors, i)));
    Labels output = arrow ? read_labels(op, &(const char *){arrow + 1}, t_result_sizes(op, 0).count)
                          : implicit_output(op, inputs, count);
    return by_labels(op, tensors, inputs, output, t_ints(op, "path"));
}

static TnTensor tensordot(TnRewrite *op) {
    TnTensor self = t_arg(op, "self"), other = t_arg(op, "other");
    TnInts self_dims = t_ints(op, "dims_self"), other_dims = t_ints(op, "dims_other");
    Labels inputs[2] = {{t_rank(self)}, {t_rank(other)}}, output = {0};
    for (int i = 0; i < self_dims.count && !t_stopped(op); i++) {
        int64_t left = t_constant_of(op, self_dims.at[i]), right = t_constant_of(op, ints_at(other_dims, i));
        if (!t_stopped(op))
            inputs[0].at[(left + t_rank(self)) % t_rank(self)] = inputs[1].at[(right + t_rank(other)) % t_rank(other)] =
                -1 - i;
    }
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < inputs[i].count; j++)
            if (inputs[i].at[j] == 0)
                append(op, &output, inputs[i].at[j] = output.count + 1);
    return by_labels(op, T_LIST(op, self, other), inputs, output, ints_filled(op, 0, 0));
}

static TnTensor inner(TnRewrite *op) {
    TnTensor self = t_arg(op, "self"), other = t_arg(op, "other");
    return t_rank(self) && t_rank(other) ? T_CALL(op, "aten.tensordot", self, other, -1, -1) : t_mul(self, other);
}

static TnTensor bilinear(TnRewrite *op) {
    TnTensor y = T_CALL(op, "aten.einsum", "...i,oij,...j->...o",
                        T_LIST(op, t_arg(op, "input1"), t_arg(op, "weight"), t_arg(op, "input2")));
    return t_has(op, "bias") ? t_add(y, t_arg(op, "bias")) : y;
}

static TnTensor trilinear(TnRewrite *op) {
    static const char *const names[][2] = {{"i1", "expand1"}, {"i2", "expand2"}, {"i3", "expand3"}};
    TnTensor whole =
        t_full(ints_filled(op, t_rank(t_arg(op, "i1")) + t_ints(op, "expand1").count, 1), 0, TN_DTYPE_BOOL);
    TnTensor operands[3];
    for (int i = 0; i < 3; i++) {
        TnAxes added = t_ints(op, names[i][1]).count ? t_axes(op, names[i][1], whole) : 0;
        operands[i] = t_arg(op, names[i][0]);
        for (int axis = 0; axis < t_rank(whole); axis++)
            operands[i] = added >> axis & 1 ? t_unsqueeze(operands[i], axis) : operands[i];
    }
    return contract_all(op, operands, 3, t_ints(op, "sumdim").count ? t_axes(op, "sumdim", whole) : 0,
                        ints_filled(op, 0, 0));
}

static const TnDecomposition decompositions[] = {
    {"aten.einsum.default", einsum, .promote = true},
    {"aten.tensordot.default", tensordot},
    {"aten.inner.default", inner},
    {"aten.bilinear.default", bilinear},
    {"aten._trilinear.default", trilinear, .promote = true},
};
DECOMPOSITIONS(einsum, decompositions);

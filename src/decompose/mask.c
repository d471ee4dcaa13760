// Indexing with boolean masks, as indexing with the positions of their true elements.
#include "decompose/table.h"

static bool is_mask(TnTerm index) { return tn_dtype_in(tn_info_dtype(t_info(index)), TN_ONLY(BOOL) | TN_ONLY(U8)); }

// A mask of n dimensions stands for n indices, and so one of none is ignored.
static TnTerm without_masks(TnRewrite *op) {
    TnTerm given = t_arg(op, "indices");
    TN_VECTOR(TnTerm) indices = {0};
    bool has_mask = false;
    for (int i = 0; i < t_length(given); i++) {
        TnTerm index = t_item(given, i);
        if (!is_mask(index)) {
            TN_PUSH(t_arena(op), indices, index);
            continue;
        }
        has_mask = true;
        TnTensor positions = T_CALL(op, "aten.nonzero", index);
        for (int dim = 0; dim < t_rank(index); dim++)
            TN_PUSH(t_arena(op), indices, t_select(positions, 1, t_int(op, dim)));
    }
    return has_mask ? t_list(op, indices.count, indices.items) : t_decline(op, "no index is a mask");
}

static TnTensor index_by_masks(TnRewrite *op) {
    return T_CALL(op, "aten.index.Tensor", t_arg(op, "self"), without_masks(op));
}

// x[mask] = value, for a single value, needs no positions.
static TnTensor put_by_masks(TnRewrite *op) {
    TnTensor self = t_arg(op, "self"), values = t_arg(op, "values");
    TnTerm indices = t_arg(op, "indices");
    if (t_length(indices) == 1 && is_mask(t_item(indices, 0)) && sym_is(t_numel(values), 1)) {
        TnTensor mask = t_cast(t_item(indices, 0), TN_DTYPE_BOOL);
        mask = t_reshape(mask, ints_concat(t_sizes(mask), ints_filled(op, t_rank(self) - t_rank(mask), 1)));
        TnTensor value = t_reshape(t_cast(values, t_dtype(self)), ints_filled(op, 0, 0));
        return t_where(mask, t_bool(op, "accumulate") ? t_add(self, value) : value, self);
    }
    return T_FORWARD(op, "aten.index_put", self, without_masks(op));
}

static TnTensor masked_select(TnRewrite *op) {
    TnTerm both = T_CALL(op, "aten.broadcast_tensors", T_LIST(op, t_arg(op, "self"), t_arg(op, "mask")));
    TnInts flat = INTS_OF(op, t_numel(t_item(both, 0)));
    return T_CALL(op, "aten.index.Tensor", t_reshape(t_item(both, 0), flat),
                  T_LIST(op, t_reshape(t_item(both, 1), flat)));
}

static TnTensor masked_fill(TnRewrite *op) {
    TnTensor self = t_arg(op, "self");
    return t_where(t_cast(t_arg(op, "mask"), TN_DTYPE_BOOL), t_cast(t_arg(op, "value"), t_dtype(self)), self);
}

static TnTensor masked_select_backward(TnRewrite *op) {
    TnTensor zeros = t_full(t_result_sizes(op, 0), 0, t_result_dtype(op, 0));
    return T_CALL(op, "aten.masked_scatter", zeros, t_arg(op, "mask"), t_arg(op, "grad"));
}

// The first `count` of the values whose flag is set, then zeros. The others go to a further place, which is dropped.
static TnTensor compacted(TnTensor values, TnTensor flags, TnSym count) {
    TnRewrite *op = t_rewrite(values);
    TnTensor places = t_where(flags, t_minimum(t_sub(t_cumsum(flags, 0), 1), count), count);
    TnTensor room = t_full(INTS_OF(op, sym_add(count, 1)), 0, t_dtype(values));
    return t_narrow(T_CALL(op, "aten.scatter.src", room, 0, places, values), 0, t_int(op, 0), count);
}

static TnTensor masked_scatter_backward(TnRewrite *op) {
    TnTerm both = T_CALL(op, "aten.broadcast_tensors", T_LIST(op, t_arg(op, "grad_output"), t_arg(op, "mask")));
    TnInts sizes = t_result_sizes(op, 0);
    return t_reshape(compacted(t_flatten(t_item(both, 0)), t_flatten(t_item(both, 1)), ints_product(sizes)), sizes);
}

// Positions count from 1 while they are compacted, so that 0 marks a row to fill.
static TnTensor nonzero_static(TnRewrite *op) {
    TnTensor x = t_arg(op, "self"), flags = t_flatten(t_cast(x, TN_DTYPE_BOOL));
    if (t_rank(x) == 0)
        return t_full(t_result_sizes(op, 0), 0, TN_DTYPE_I64);
    TnTensor flat = t_sub(compacted(t_add(t_positions(flags, 0), 1), flags, t_number(op, "size")), 1), rest = flat;
    TnTerm columns[TN_MAX_RANK];
    for (int dim = t_rank(x) - 1; dim >= 0; dim--) {
        TnSym size = sym_max(t_size(x, dim), 1);
        columns[dim] = t_where(t_lt(flat, 0), t_arg(op, "fill_value"), t_remainder(rest, size));
        rest = t_floordiv(rest, size);
    }
    return t_stack(t_list(op, t_rank(x), columns), 1);
}

static TnTerm nonzero_by_dimension(TnRewrite *op) {
    return T_CALL(op, "aten.unbind.int", T_CALL(op, "aten.nonzero", t_at_least_1d(t_arg(op, "#0"))), 1);
}

static const TnDecomposition decompositions[] = {
    {"aten.masked_select_backward.default", masked_select_backward},
    {"aten.masked_scatter_backward.default", masked_scatter_backward},
    {"aten.nonzero_static.default", nonzero_static},
    {"aten.nonzero_numpy.default", nonzero_by_dimension},
    {"aten.index.Tensor", index_by_masks, .precedes_lowering = true},
    {"aten.index_put.default", put_by_masks, .precedes_lowering = true},
    {"aten.masked_select.default", masked_select},
    {"aten.masked_fill.Scalar", masked_fill},
    {"aten.masked_fill.Tensor", masked_fill},
};
DECOMPOSITIONS(mask, decompositions);

// The ops of PyTorch's `prims` namespace that are not aliases of ATen's.
#include "decompose/table.h"

static TnTensor first(TnRewrite *op) { return t_arg(op, "#0"); }
// The entry's data names an op with the same two arguments.
static TnTensor as_aten(TnRewrite *op) { return T_CALL(op, t_data(op), first(op), t_arg(op, "#1")); }

static TnTensor divide(TnRewrite *op) {
    const char *mode = tn_dtype_in(t_result_dtype(op, 0), TN_INTS | TN_BOOLS) ? "trunc" : NULL;
    return T_FORWARD(op, "aten.div.Tensor_mode", NAMED("rounding_mode", mode));
}

static TnAxes reduced_axes(TnRewrite *op) { return t_axes(op, "dims", first(op)); }
static TnTensor as_result(TnRewrite *op, TnTensor x) { return t_cast(x, t_result_dtype(op, 0)); }
static TnTensor sum(TnRewrite *op) { return as_result(op, t_sum(first(op), reduced_axes(op), false)); }
static TnTensor largest(TnRewrite *op) { return as_result(op, t_amax(first(op), reduced_axes(op), false)); }
static TnTensor smallest(TnRewrite *op) { return as_result(op, t_amin(first(op), reduced_axes(op), false)); }

static TnTensor product(TnRewrite *op) {
    TnTensor x = first(op);
    for (int dim = t_rank(x) - 1; dim >= 0; dim--)
        if (reduced_axes(op) >> dim & 1)
            x = T_CALL(op, "aten.prod.dim_int", x, dim);
    return as_result(op, x);
}

static TnTensor variance(TnRewrite *op) {
    return as_result(op, T_FORWARD(op, "aten.var.correction", first(op), t_arg(op, "dims")));
}

static TnTensor broadcast_in_dim(TnRewrite *op) {
    TnInts sizes = t_result_sizes(op, 0), places = t_ints(op, "broadcast_dimensions");
    TnInts placed = ints_filled(op, sizes.count, 1);
    for (int i = 0; i < places.count; i++)
        placed = ints_with(placed, (int)t_constant_of(op, places.at[i]), t_size(first(op), i));
    return t_expand(t_reshape(first(op), placed), sizes);
}

static TnTensor as_strided(TnRewrite *op) { return T_FORWARD(op, "aten.as_strided", first(op)); }

static const TnDecomposition decompositions[] = {
    {"prims.div.default", divide},
    {"prims.sum.default", sum},
    {"prims.prod.default", product},
    {"prims.amax.default", largest},
    {"prims.amin.default", smallest},
    {"prims.var.default", variance},
    {"prims.cat.default", as_aten, .data = "aten.cat"},
    {"prims.transpose.default", as_aten, .data = "aten.permute"},
    {"prims.rev.default", as_aten, .data = "aten.flip"},
    {"prims.reshape.default", t_reshaped},
    {"prims.collapse.default", t_reshaped},
    {"prims.split_dim.default", t_reshaped},
    {"prims.squeeze.default", t_reshaped},
    {"prims.broadcast_in_dim.default", broadcast_in_dim},
    {"prims.as_strided.default", as_strided},
};
DECOMPOSITIONS(prims, decompositions);

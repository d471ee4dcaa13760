// Layer, group, batch, instance, RMS and weight normalisation. Running statistics are functionalisation's to update.
#include "decompose/table.h"

typedef struct Normalized {
    TnTensor output, mean, rstd; // the statistics keep their dimensions
} Normalized;

// Two passes, since the mean of the squares less the square of the mean cancels badly.
static Normalized normalize(TnRewrite *op, TnTensor x, TnAxes axes) {
    TnTensor mean = t_mean(x, axes, true), centred = t_sub(x, mean);
    TnTensor rstd = t_rsqrt(t_add(t_mean(t_mul(centred, centred), axes, true), t_arg(op, "eps")));
    return (Normalized){t_mul(centred, rstd), mean, rstd};
}

static TnTensor per_channel(TnRewrite *op, const char *name, TnTensor x) {
    return t_along(t_cast(t_arg(op, name), t_dtype(x)), 1, t_rank(x));
}

static TnTensor scale_channels(TnRewrite *op, TnTensor x) {
    x = t_has(op, "weight") ? t_mul(x, per_channel(op, "weight", x)) : x;
    return t_has(op, "bias") ? t_add(x, per_channel(op, "bias", x)) : x;
}

static TnTensor scale_elements(TnRewrite *op, TnTensor x) {
    x = t_has(op, "weight") ? t_mul(x, t_cast(t_arg(op, "weight"), t_dtype(x))) : x;
    return t_has(op, "bias") ? t_add(x, t_cast(t_arg(op, "bias"), t_dtype(x))) : x;
}

static TnAxes normalized_axes(TnRewrite *op, TnTensor x) {
    return t_axes_from(x, t_rank(x) - t_ints(op, "normalized_shape").count);
}

static TnTerm first_result(TnRewrite *op) { return t_item(t_renamed(op), 0); }

static TnTerm with_statistics(TnRewrite *op, TnTensor output, Normalized n) {
    return T_LIST(op, output, t_reshape(n.mean, t_result_sizes(op, 1)), t_reshape(n.rstd, t_result_sizes(op, 2)));
}

// The mean of no elements is 0 here.
static TnTerm native_layer_norm(TnRewrite *op) {
    TnTensor x = t_arg(op, "input");
    Normalized n = normalize(op, x, normalized_axes(op, x));
    if (sym_is(t_count(x, normalized_axes(op, x)), 0))
        n.mean = t_full_like(n.mean, 0);
    return with_statistics(op, scale_elements(op, n.output), n);
}

static TnTensor rms_norm(TnRewrite *op) {
    TnTensor x = t_arg(op, "input");
    TnTerm eps = t_has(op, "eps") ? t_arg(op, "eps") : T_TERM(op, t_dtype(x) == TN_DTYPE_F64 ? 0x1p-52 : 0x1p-23);
    return scale_elements(op, t_mul(x, t_rsqrt(t_add(t_mean(t_mul(x, x), normalized_axes(op, x), true), eps))));
}

static TnTensor group_norm(TnRewrite *op) {
    TnInts sizes = t_sizes(t_arg(op, "input"));
    return t_item(T_FORWARD(op, "aten.native_group_norm", NAMED("N", ints_at(sizes, 0)), NAMED("C", ints_at(sizes, 1)),
                            NAMED("HxW", ints_product(ints_slice(sizes, 2, sizes.count))),
                            NAMED("group", t_arg(op, "num_groups"))),
                  0);
}

// Only the channels are split, so the other dimensions keep their simple indices.
static TnTerm native_group_norm(TnRewrite *op) {
    TnTensor x = t_arg(op, "input");
    TnSym groups = t_number(op, "group");
    TnTensor grouped =
        t_reshape(x, ints_insert(ints_with(t_sizes(x), 1, sym_floordiv(t_size(x, 1), groups)), 1, groups));
    Normalized n = normalize(op, grouped, t_axes_from(grouped, 2));
    return with_statistics(op, scale_channels(op, t_reshape(n.output, t_sizes(x))), n);
}

static TnTensor by_running_statistics(TnRewrite *op, TnTensor x) {
    TnTensor rstd = t_rsqrt(t_add(per_channel(op, "running_var", x), t_arg(op, "eps")));
    return scale_channels(op, t_mul(t_sub(x, per_channel(op, "running_mean", x)), rstd));
}

// Outside training the saved statistics are empty.
static TnTerm native_batch_norm(TnRewrite *op) {
    TnTensor x = t_arg(op, "input");
    if (!t_bool(op, "training"))
        return T_LIST(op, by_running_statistics(op, x), t_full(t_result_sizes(op, 1), 0, t_result_dtype(op, 1)),
                      t_full(t_result_sizes(op, 2), 0, t_result_dtype(op, 2)));
    Normalized n = normalize(op, x, t_all_axes(x) & ~t_axis_set(x, 1));
    return with_statistics(op, scale_channels(op, n.output), n);
}

static TnTensor batch_norm(TnRewrite *op) {
    TnTensor x = t_arg(op, "input");
    if (!t_bool(op, "training"))
        return by_running_statistics(op, x);
    return scale_channels(op, normalize(op, x, t_all_axes(x) & ~t_axis_set(x, 1)).output);
}

static TnTensor instance_norm(TnRewrite *op) {
    TnTensor x = t_arg(op, "input");
    if (!t_bool(op, "use_input_stats"))
        return by_running_statistics(op, x);
    return scale_channels(op, normalize(op, x, t_axes_from(x, 2)).output);
}

// The norm is over every dimension but `dim`, or over all of them if that is -1.
static TnTensor weight_magnitude(TnRewrite *op) {
    TnTensor v = t_arg(op, "v");
    TnAxes kept = t_is(op, "dim", -1) ? 0 : t_axis_set(v, t_axis(op, "dim", v));
    return t_sqrt(t_sum(t_mul(v, v), t_all_axes(v) & ~kept, true));
}

static TnTensor weight_norm(TnRewrite *op) {
    return t_mul(t_arg(op, "v"), t_div(t_arg(op, "g"), weight_magnitude(op)));
}

static TnTerm weight_norm_interface(TnRewrite *op) {
    TnTensor v = t_arg(op, "v"), magnitude = weight_magnitude(op), g = t_reshape(t_arg(op, "g"), t_sizes(magnitude));
    return T_LIST(op, t_mul(v, t_div(g, magnitude)), t_reshape(magnitude, t_result_sizes(op, 1)));
}

static const TnDecomposition decompositions[] = {
    {"aten.layer_norm.default", first_result, .data = "aten.native_layer_norm"},
    {"aten.native_layer_norm.default", native_layer_norm, .widen = true},
    {"aten.rms_norm.default", rms_norm, .widen = true},
    {"aten.group_norm.default", group_norm},
    {"aten.native_group_norm.default", native_group_norm, .widen = true},
    {"aten.batch_norm.default", batch_norm, .widen = true},
    {"aten.native_batch_norm.default", native_batch_norm, .widen = true},
    {"aten._native_batch_norm_legit.default", native_batch_norm, .widen = true},
    {"aten._native_batch_norm_legit.no_stats", native_batch_norm, .widen = true},
    {"aten._native_batch_norm_legit_no_training.default", native_batch_norm, .widen = true},
    {"aten.instance_norm.default", instance_norm, .widen = true},
    {"aten._weight_norm.default", weight_norm, .widen = true},
    {"aten._weight_norm_interface.default", weight_norm_interface, .widen = true},
};
DECOMPOSITIONS(normalization, decompositions);

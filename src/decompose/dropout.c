// Dropout, which outside training does nothing.
#include "decompose/table.h"

#include <math.h>

// Which elements stay: each with probability 1 - p.
static TnTensor draw_mask(TnRewrite *op, TnInts sizes) { return t_ge(T_CALL(op, "aten.rand", sizes), t_arg(op, "p")); }

static TnTensor zeroed(TnTensor x) { return t_mul(x, (bool)false); }

// The mask multiplies, so a dropped NaN stays NaN.
static TnTensor apply_mask(TnRewrite *op, TnTensor x, TnTensor mask) {
    double p = t_real(op, "p");
    return p == 1 ? zeroed(x) : t_mul(t_mul(x, mask), 1 / (1 - p));
}

static bool does_nothing(TnRewrite *op) {
    return t_is(op, "p", 0) || !t_bool(op, "train") || sym_is(t_numel(t_arg(op, "#0")), 0);
}

static TnTensor dropout(TnRewrite *op) {
    TnTensor x = t_arg(op, "#0");
    if (!does_nothing(op) && t_is(op, "p", 1))
        return zeroed(x);
    return does_nothing(op) ? x : t_item(T_CALL(op, "aten.native_dropout", x, t_arg(op, "p"), true), 0);
}

// `train` left out means true.
static TnTerm native_dropout(TnRewrite *op) {
    TnTensor x = t_arg(op, "input");
    if (t_has(op, "train") && !t_bool(op, "train"))
        return T_LIST(op, x, t_full(t_sizes(x), 1, t_result_dtype(op, 1)));
    TnTensor mask = draw_mask(op, t_sizes(x));
    return T_LIST(op, apply_mask(op, x, mask), t_cast(mask, t_result_dtype(op, 1)));
}

static TnTensor native_dropout_backward(TnRewrite *op) {
    return t_mul(t_mul(t_arg(op, "#0"), t_arg(op, "mask")), t_arg(op, "scale"));
}

// Here `p` is the probability that an element stays.
static TnTerm fused_dropout(TnRewrite *op) {
    TnTerm both = T_CALL(op, "aten.native_dropout", t_arg(op, "self"), 1 - t_real(op, "p"), true);
    return T_LIST(op, t_item(both, 0), t_cast(t_item(both, 1), t_result_dtype(op, 1)));
}

// One draw for each channel of each sample.
static TnTensor draw_channel_mask(TnRewrite *op, TnTensor x) {
    return draw_mask(op, ints_concat(ints_slice(t_sizes(x), 0, 2), ints_filled(op, t_rank(x) - 2, 1)));
}

static TnTensor feature_dropout(TnRewrite *op) {
    TnTensor x = t_arg(op, "#0");
    return does_nothing(op) ? x : apply_mask(op, x, draw_channel_mask(op, x));
}

// Dropped elements take SELU's negative limit, and an affine map restores the mean and the variance.
static TnTensor alpha_dropout(TnRewrite *op) {
    TnTensor x = t_arg(op, "#0");
    if (does_nothing(op))
        return x;
    const double limit = 1.7580993408473766, p = t_real(op, "p");
    if (p == 1)
        return zeroed(x);
    TnTensor mask = t_cast(t_data(op) ? draw_channel_mask(op, x) : draw_mask(op, t_sizes(x)), t_dtype(x));
    double gain = 1 / sqrt((limit * limit * p + 1) * (1 - p));
    return t_add(t_mul(x, t_mul(mask, gain)), t_mul(t_add(mask, p - 1), limit * gain));
}

static const TnDecomposition decompositions[] = {
    {"aten.dropout.default", dropout},
    {"aten.native_dropout.default", native_dropout, .widen = true},
    {"aten.native_dropout_backward.default", native_dropout_backward, .widen = true},
    {"aten._fused_dropout.default", fused_dropout},
    {"aten._masked_scale.default", native_dropout_backward, .widen = true},
    {"aten.feature_dropout.default", feature_dropout},
    {"aten.alpha_dropout.default", alpha_dropout},
    {"aten.feature_alpha_dropout.default", alpha_dropout, .data = "by channel"},
};
DECOMPOSITIONS(dropout, decompositions);

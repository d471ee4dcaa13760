// The softmax family.
#include "decompose/table.h"

#include <math.h>

// The entry's data names the kernel.
static TnTensor softmax_in_dtype(TnRewrite *op) {
    return T_CALL(op, t_data(op), t_cast(t_arg(op, "self"), t_result_dtype(op, 0)), t_arg(op, "dim"), false);
}

// A row that is all -inf gives zeros.
static TnTensor safe_softmax(TnRewrite *op) {
    TnTensor x = t_arg(op, "self");
    TnTensor is_live = t_any(t_ne(x, -INFINITY), t_axis_set(x, t_axis(op, "dim", x)), true);
    return t_where(is_live, T_FORWARD(op, "aten.softmax.int", NAMED("self", x)), 0);
}

// The largest is taken off first, so that exp cannot overflow.
static TnTensor shifted(TnRewrite *op, TnAxes *axes) {
    TnTensor x = t_arg(op, "self");
    *axes = t_axis_set(x, t_axis(op, "dim", x));
    return t_sub(x, t_amax_or(x, *axes, true, 0));
}

static TnTensor softmax(TnRewrite *op) {
    TnAxes axes;
    TnTensor powers = t_exp(shifted(op, &axes));
    return t_div(powers, t_sum(powers, axes, true));
}

static TnTensor log_softmax(TnRewrite *op) {
    TnAxes axes;
    TnTensor x = shifted(op, &axes);
    return t_sub(x, t_log(t_sum(t_exp(x), axes, true)));
}

// y * (g - sum(g * y))
static TnTensor softmax_backward(TnRewrite *op) {
    TnTensor grad = t_arg(op, "grad_output"), y = t_arg(op, "output");
    return t_mul(y, t_sub(grad, t_sum(t_mul(grad, y), t_axis_set(y, t_axis(op, "dim", y)), true)));
}

// g - exp(y) * sum(g)
static TnTensor log_softmax_backward(TnRewrite *op) {
    TnTensor grad = t_arg(op, "grad_output"), y = t_arg(op, "output");
    return t_sub(grad, t_mul(t_exp(y), t_sum(grad, t_axis_set(y, t_axis(op, "dim", y)), true)));
}

static int masked_axis(TnRewrite *op, TnTensor x) { return t_has(op, "dim") ? t_axis(op, "dim", x) : -1; }

// True hides an element. For attention scores, a mask of type 1 has a row for each sample.
static TnTensor masked_softmax(TnRewrite *op) {
    TnTensor x = t_arg(op, "self"), mask = t_arg(op, "mask");
    if (t_is(op, "mask_type", 1) && t_rank(mask) == 2 && t_rank(x) == 4)
        mask = t_unsqueeze(t_unsqueeze(mask, 1), 1);
    return T_CALL(op, "aten._softmax", t_where(mask, -INFINITY, x), masked_axis(op, x), false);
}

static TnTensor masked_softmax_backward(TnRewrite *op) {
    TnTensor grad = t_arg(op, "grad_output"), y = t_arg(op, "output"), mask = t_arg(op, "mask");
    TnTensor total = t_sum(t_where(mask, 0, t_mul(grad, y)), t_axis_set(y, masked_axis(op, y)), true);
    return t_where(mask, 0, t_mul(y, t_sub(grad, total)));
}

static const TnDecomposition decompositions[] = {
    {"aten._masked_softmax.default", masked_softmax},
    {"aten._masked_softmax_backward.default", masked_softmax_backward, .widen = true},
    {"aten.softmax.int", softmax_in_dtype, .data = "aten._softmax"},
    {"aten.log_softmax.int", softmax_in_dtype, .data = "aten._log_softmax"},
    {"aten._safe_softmax.default", safe_softmax},
    {"aten._softmax.default", softmax, .widen = true},
    {"aten._log_softmax.default", log_softmax, .widen = true},
    {"aten._softmax_backward_data.default", softmax_backward, .widen = true},
    {"aten._log_softmax_backward_data.default", log_softmax_backward, .widen = true},
};
DECOMPOSITIONS(softmax, decompositions);

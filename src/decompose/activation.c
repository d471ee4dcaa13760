// Gated and shrinking activations, and the softmax family.
#include "decompose/table.h"

#include <math.h>

// Which half of x along dim: 0 or 1.
static TnTensor half_of(TnRewrite *op, int which) {
    TnTensor x = t_arg(op, "self");
    int dim = t_axis(op, "dim", x);
    TnSym half = sym_floordiv(t_size(x, dim), 2);
    return t_narrow(x, dim, sym_mul(half, which), half);
}

// glu(x) = a * sigmoid(b), where a and b are the two halves of x along dim.
static TnTensor glu(TnRewrite *op) { return t_mul(half_of(op, 0), t_sigmoid(half_of(op, 1))); }

// With s = sigmoid(b), the halves of the gradient are s * g and (1 - s) * s * a * g.
static TnTensor glu_backward(TnRewrite *op) {
    TnTensor grad = t_arg(op, "grad_output"), gate = t_sigmoid(half_of(op, 1));
    TnTensor to_gate = t_mul(t_mul(t_mul(t_sub(1, gate), gate), half_of(op, 0)), grad);
    return t_cat(T_LIST(op, t_mul(gate, grad), to_gate), t_axis(op, "dim", t_arg(op, "self")));
}

static TnTensor silu(TnRewrite *op) {
    TnTensor x = t_arg(op, "self");
    return t_mul(x, t_sigmoid(x));
}

// Between the thresholds it is x * 0, which keeps a NaN.
static TnTensor softshrink(TnRewrite *op) {
    TnTensor x = t_arg(op, "self");
    TnSym lambd = t_number(op, "lambd");
    return t_where(t_gt(x, lambd), t_sub(x, lambd), t_where(t_lt(x, sym_neg(lambd)), t_add(x, lambd), t_mul(x, 0)));
}

static TnTensor softshrink_backward(TnRewrite *op) {
    return t_where(t_le(t_abs(t_arg(op, "self")), t_arg(op, "lambd")), 0, t_arg(op, "grad_output"));
}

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
    return sym_is(t_numel(x), 0) ? x : t_sub(x, t_amax(x, *axes, true));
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

static const TnDecomposition decompositions[] = {
    {"aten.glu.default", glu, .widen = true},
    {"aten.glu_backward.default", glu_backward, .promote = true, .widen = true},
    {"aten.silu.default", silu, .widen = true},
    {"aten.softshrink.default", softshrink, .widen = true},
    {"aten.softshrink_backward.default", softshrink_backward, .promote = true, .widen = true},
    {"aten.softmax.int", softmax_in_dtype, .data = "aten._softmax"},
    {"aten.log_softmax.int", softmax_in_dtype, .data = "aten._log_softmax"},
    {"aten._safe_softmax.default", safe_softmax},
    {"aten._softmax.default", softmax, .widen = true},
    {"aten._log_softmax.default", log_softmax, .widen = true},
    {"aten._softmax_backward_data.default", softmax_backward, .widen = true},
    {"aten._log_softmax_backward_data.default", log_softmax_backward, .widen = true},
};
DECOMPOSITIONS(activation, decompositions);

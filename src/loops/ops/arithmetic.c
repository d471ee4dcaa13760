// Basic arithmetic, equality and selection, and the first activations.
#include "loops/lowering.h"

#include <string.h>

static TnScalar scaled_other(TnElement *e) { return s_mul(s_arg(e, "other"), s_arg_or(e, "alpha", 1)); }
static TnScalar add(TnElement *e) { return s_add(s_arg(e, "self"), scaled_other(e)); }
static TnScalar subtract(TnElement *e) { return s_sub(s_arg(e, "self"), scaled_other(e)); }
static TnScalar multiply(TnElement *e) { return s_mul(s_arg(e, "self"), s_arg(e, "other")); }

static TnScalar divide(TnElement *e) {
    TnScalar a = s_arg(e, "self"), b = s_arg(e, "other");
    const char *mode = s_string(e, "rounding_mode");
    if (strcmp(mode, "floor") == 0)
        return s_floordiv(a, b);
    // A 16-bit quotient is rounded before it is truncated.
    return strcmp(mode, "trunc") == 0 ? s_trunc(s_cast(s_div(a, b), e->result_dtype)) : s_div(a, b);
}

static TnScalar equal(TnElement *e) { return s_eq(s_arg(e, "self"), s_arg(e, "other")); }
static TnScalar where(TnElement *e) { return s_where(s_arg_uncast(e, "condition"), s_arg(e, "self"), s_arg(e, "other")); }
static TnScalar math_function(TnElement *e) { return s_math(e->row->data, s_arg(e, "self")); }
static TnScalar sigmoid(TnElement *e) { return s_sigmoid(s_arg(e, "self")); }

// 0 on [-lambd, lambd], and x moved towards it elsewhere. A NaN stays.
static TnScalar softshrink(TnElement *e) {
    TnScalar x = s_arg(e, "self"), lambd = s_arg(e, "lambd");
    return s_where(s_le(s_abs(x), lambd), 0, s_sub(x, s_copysign(lambd, x)));
}

// The gradient is 0 on [-lambd, lambd]. At NaN it passes, as in PyTorch's scalar kernel.
static TnScalar softshrink_backward(TnElement *e) {
    TnScalar grad = s_arg(e, "grad_output"), x = s_arg(e, "self"), lambd = s_arg(e, "lambd");
    return s_where(s_le(s_abs(x), lambd), 0, grad);
}

// With a and b the halves of x, and s = sigmoid(b): grad * s for the first half, grad * a * s * (1 - s) for the second.
static TnScalar glu_backward(TnElement *e) {
    TnArray grad = s_array(e, "grad_output"), x = s_array(e, "self");
    int dim = s_axis(e, "dim", e->rank);
    TnIndex first = s_loops_over(grad), second = index_with(first, dim, sym_add(index_at(first, dim), s_size(grad, dim)));
    TnScalar gate = s_sigmoid(s_load(x, second)), scaled = s_mul(s_load(grad, first), gate);
    TnWrite halves[] = {{first, first, scaled}, {first, second, s_mul(s_mul(scaled, s_sub(1, gate)), s_load(x, first))}};
    return s_load(s_scatter(e->index, e->result_dtype, NULL, 2, halves), e->index);
}

static const TnLowering rows[] = {
    {"aten.add.Tensor", add},
    {"aten.add.Scalar", add},
    {"aten.sub.Tensor", subtract},
    {"aten.sub.Scalar", subtract},
    {"aten.mul.Tensor", multiply},
    {"aten.mul.Scalar", multiply},
    {"aten.div.Tensor", divide},
    {"aten.div.Scalar", divide},
    {"aten.div.Tensor_mode", divide},
    {"aten.div.Scalar_mode", divide},
    {"aten.eq.Tensor", equal, .compares = true},
    {"aten.eq.Scalar", equal, .compares = true},
    {"aten.where.self", where},
    {"aten.cos.default", math_function, "cos"},
    {"aten.exp.default", math_function, "exp"},
    {"aten.sigmoid.default", sigmoid},
    {"aten.softshrink.default", softshrink},
    {"aten.softshrink_backward.default", softshrink_backward},
    {"aten.glu_backward.default", glu_backward},
};
LOWERINGS(arithmetic, rows);

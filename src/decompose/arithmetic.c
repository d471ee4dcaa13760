// Pointwise arithmetic, bounds and elementary functions.
#include "decompose/table.h"

#include <float.h>
#include <math.h>

static TnTensor self(TnRewrite *op) { return t_arg(op, "#0"); }
static TnTensor other(TnRewrite *op) { return t_arg(op, "#1"); }
// An operand, be it a number or a tensor, as a tensor of the result's dtype.
static TnTensor operand(TnRewrite *op, const char *name) { return t_cast(t_arg(op, name), t_result_dtype(op, 0)); }

// The overload that takes a number for a tensor, as the one that the entry's data names.
static TnTensor on_tensors(TnRewrite *op) { return T_CALL(op, t_data(op), operand(op, "#0"), operand(op, "#1")); }

static TnTensor floor_divide(TnRewrite *op) { return t_floordiv(self(op), other(op)); }
static TnTensor square(TnRewrite *op) { return t_pow(self(op), 2); }
static TnTensor power_of_two(TnRewrite *op) { return T_CALL(op, "aten.pow.Scalar", 2, self(op)); }
static TnTensor to_radians(TnRewrite *op) { return t_mul(self(op), M_PI / 180); }
static TnTensor to_degrees(TnRewrite *op) { return t_mul(self(op), 180 / M_PI); }
static TnTensor fraction(TnRewrite *op) { return t_sub(self(op), t_trunc(self(op))); }

static TnTensor subtract_from(TnRewrite *op) {
    return T_CALL(op, "aten.sub.Tensor", operand(op, "other"), self(op), NAMED("alpha", t_arg(op, "alpha")));
}

static TnTensor float_power(TnRewrite *op) {
    return t_pow(operand(op, "#0"), t_is_tensor(other(op)) ? operand(op, "#1") : other(op));
}

// With an integer exponent it is exact, also where the power alone would overflow: so that comes in three factors.
static TnTensor load_exponent(TnRewrite *op) {
    if (!tn_dtype_in(t_dtype(self(op)), TN_FLOATS) || !tn_dtype_in(t_dtype(other(op)), TN_INTS | TN_BOOLS))
        return t_mul(operand(op, "#0"),
                     t_cast(T_CALL(op, "aten.pow.Scalar", 2.0, t_widen(other(op))), t_result_dtype(op, 0)));
    TnTensor exponent = t_clamp(t_cast(other(op), TN_DTYPE_F64), -3000, 3000), third = t_trunc(t_div(exponent, 3));
    TnTensor factor = t_pow(2, third), last = t_pow(2, t_sub(exponent, t_mul(third, 2)));
    return t_cast(t_mul(t_mul(t_mul(t_cast(self(op), TN_DTYPE_F64), factor), factor), last), t_result_dtype(op, 0));
}

static TnTensor copy_sign(TnRewrite *op) {
    TnTensor size = t_abs(operand(op, "#0"));
    return t_where(T_CALL(op, "aten.signbit", operand(op, "#1")), t_neg(size), size);
}

// max + log(1 + b^-|x - y|), where the entry's data says that b is 2.
static TnTensor log_add_exp(TnRewrite *op) {
    TnTensor x = self(op), y = other(op);
    double scale = t_data(op) ? M_LN2 : 1;
    TnTensor excess = t_div(t_log1p(t_exp(t_mul(t_abs(t_sub(x, y)), -scale))), scale);
    return t_where(t_and(t_isinf(x), t_eq(x, y)), x, t_add(t_maximum(x, y), excess));
}

static TnTensor heaviside(TnRewrite *op) {
    return t_where(t_eq(self(op), 0), other(op), t_cast(t_gt(self(op), 0), t_dtype(other(op))));
}

static TnTensor scaled_first(TnRewrite *op) { return t_mul(other(op), t_cast(t_arg(op, "value"), t_dtype(other(op)))); }

static TnTensor add_product(TnRewrite *op) { return t_add(self(op), t_mul(scaled_first(op), t_arg(op, "tensor2"))); }
static TnTensor add_quotient(TnRewrite *op) { return t_add(self(op), t_div(scaled_first(op), t_arg(op, "tensor2"))); }

// From the nearer end, so that weights of 0 and 1 are exact.
static TnTensor interpolate(TnRewrite *op) {
    TnTensor weight = t_cast(t_arg(op, "weight"), t_dtype(self(op))), is_near = t_lt(t_abs(weight), 0.5);
    TnTensor step = t_mul(t_where(is_near, weight, t_sub(weight, 1)), t_sub(other(op), self(op)));
    return t_add(t_where(is_near, self(op), other(op)), step);
}

// The entry's data names the op that would propagate a NaN.
static TnTensor extreme_ignoring_nan(TnRewrite *op) {
    TnTensor x = self(op), y = other(op), extreme = T_CALL(op, t_data(op), x, y);
    return tn_dtype_in(t_dtype(x), TN_FLOATS) ? t_where(t_isnan(x), y, t_where(t_isnan(y), x, extreme)) : extreme;
}

static TnTensor clamp_one_side(TnRewrite *op) {
    if (t_result_dtype(op, 0) != TN_DTYPE_BOOL && !t_is_tensor(other(op)))
        return t_forward(op, "aten.clamp", 0, NULL);
    return T_CALL(op, t_data(op), operand(op, "#0"), operand(op, "#1"));
}

static TnTensor where(TnRewrite *op) {
    return t_where(t_cast(t_arg(op, "condition"), TN_DTYPE_BOOL), operand(op, "self"), operand(op, "other"));
}

static TnTensor round_to_decimals(TnRewrite *op) {
    double decimals = t_real(op, "decimals"), scale = pow(10, fabs(decimals));
    if (!tn_dtype_in(t_dtype(self(op)), TN_FLOATS))
        return self(op);
    return decimals < 0 ? t_mul(t_round(t_div(self(op), scale)), scale) : t_div(t_round(t_mul(self(op), scale)), scale);
}

static double largest_finite(TnDtype dtype) {
    return dtype == TN_DTYPE_F16    ? 65504
           : dtype == TN_DTYPE_BF16 ? 0x1.fep127
           : dtype == TN_DTYPE_F32  ? FLT_MAX
                                    : DBL_MAX;
}

static TnTerm given_or(TnRewrite *op, const char *name, double absent) {
    return t_has(op, name) ? t_arg(op, name) : T_TERM(op, absent);
}

static TnTensor nan_to_number(TnRewrite *op) {
    TnTensor x = self(op);
    if (tn_dtype_in(t_dtype(x), TN_COMPLEXES))
        return t_decline(op, "the tensor is complex");
    if (!tn_dtype_in(t_dtype(x), TN_FLOATS))
        return x;
    double largest = largest_finite(t_dtype(x));
    TnTensor bounded = t_where(t_eq(x, INFINITY), given_or(op, "posinf", largest),
                               t_where(t_eq(x, -INFINITY), given_or(op, "neginf", -largest), x));
    return t_where(t_isnan(x), given_or(op, "nan", 0), bounded);
}

static TnTensor sinc(TnRewrite *op) {
    TnTensor angle = t_mul(self(op), M_PI);
    return t_where(t_eq(self(op), 0), 1, t_div(t_sin(angle), angle));
}

// The ops of complex numbers have a plain meaning for real ones. Core ATen has no way to take a complex one apart.
static TnTensor real_self(TnRewrite *op) {
    return tn_dtype_in(t_dtype(self(op)), TN_COMPLEXES) ? t_decline(op, "the tensor is complex") : self(op);
}

static TnTensor real_sign(TnRewrite *op) { return t_sign(real_self(op)); }

static TnTensor real_angle(TnRewrite *op) {
    TnTensor x = t_cast(real_self(op), t_result_dtype(op, 0));
    return t_where(t_isnan(x), x, t_mul(t_cast(t_lt(x, 0), t_dtype(x)), M_PI));
}

static const TnDecomposition decompositions[] = {
    {"aten.rsub.Tensor", subtract_from},
    {"aten.rsub.Scalar", subtract_from},
    {"aten.floor_divide.default", floor_divide},
    {"aten.floor_divide.Scalar", floor_divide},
    {"aten.remainder.Scalar_Tensor", on_tensors, .data = "aten.remainder.Tensor"},
    {"aten.square.default", square},
    {"aten.float_power.Tensor_Tensor", float_power},
    {"aten.float_power.Tensor_Scalar", float_power},
    {"aten.float_power.Scalar", float_power},
    {"aten.ldexp.Tensor", load_exponent},
    {"aten.copysign.Tensor", copy_sign},
    {"aten.copysign.Scalar", copy_sign},
    POINTWISE("aten.exp2.default", power_of_two),
    POINTWISE("aten.deg2rad.default", to_radians),
    POINTWISE("aten.rad2deg.default", to_degrees),
    POINTWISE("aten.frac.default", fraction),
    POINTWISE("aten.logaddexp.default", log_add_exp),
    POINTWISE("aten.logaddexp2.default", log_add_exp, .data = "in base 2"),
    POINTWISE("aten.heaviside.default", heaviside),
    POINTWISE("aten.addcmul.default", add_product),
    POINTWISE("aten.addcdiv.default", add_quotient),
    POINTWISE("aten.lerp.Tensor", interpolate),
    POINTWISE("aten.lerp.Scalar", interpolate),
    POINTWISE("aten.round.decimals", round_to_decimals),
    POINTWISE("aten.sinc.default", sinc),
    {"aten.fmax.default", extreme_ignoring_nan, .promote = true, .data = "aten.maximum"},
    {"aten.fmin.default", extreme_ignoring_nan, .promote = true, .data = "aten.minimum"},
    {"aten.clamp_min.default", clamp_one_side, .data = "aten.maximum"},
    {"aten.clamp_min.Tensor", clamp_one_side, .data = "aten.maximum"},
    {"aten.clamp_max.default", clamp_one_side, .data = "aten.minimum"},
    {"aten.clamp_max.Tensor", clamp_one_side, .data = "aten.minimum"},
    {"aten.where.Scalar", where},
    {"aten.where.ScalarSelf", where},
    {"aten.where.ScalarOther", where},
    {"aten.nan_to_num.default", nan_to_number},
    {"aten.bitwise_and.Scalar_Tensor", on_tensors, .data = "aten.bitwise_and.Tensor"},
    {"aten.bitwise_or.Scalar_Tensor", on_tensors, .data = "aten.bitwise_or.Tensor"},
    {"aten.bitwise_xor.Scalar_Tensor", on_tensors, .data = "aten.bitwise_xor.Tensor"},
    {"aten.bitwise_left_shift.Tensor_Scalar", on_tensors, .data = "aten.bitwise_left_shift.Tensor"},
    {"aten.bitwise_left_shift.Scalar_Tensor", on_tensors, .data = "aten.bitwise_left_shift.Tensor"},
    {"aten.bitwise_right_shift.Tensor_Scalar", on_tensors, .data = "aten.bitwise_right_shift.Tensor"},
    {"aten.bitwise_right_shift.Scalar_Tensor", on_tensors, .data = "aten.bitwise_right_shift.Tensor"},
    {"aten.sgn.default", real_sign},
    {"aten.angle.default", real_angle},
    {"aten.real.default", real_self},
    {"aten.conj.default", real_self},

    {"aten.conj_physical.default", real_self},

};
DECOMPOSITIONS(arithmetic, decompositions);

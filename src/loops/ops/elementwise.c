// Core ATen's remaining elementwise ops: mathematical functions, comparisons, logic, bounds and activations.
#include "loops/lowering.h"

#include <math.h>
#include <string.h>

static TnScalar self(TnElement *e) { return s_arg(e, "#0"); }
static TnScalar other(TnElement *e) { return s_arg(e, "#1"); }
static bool is_float(const TnElement *e) { return tn_dtype_in(e->dtype, TN_FLOATS); }

// A number is rounded to the tensor's dtype before it is compared with the elements.
static TnScalar rounded(TnElement *e, const char *name) { return s_cast(s_arg(e, name), e->result_dtype); }

static TnScalar math_function(TnElement *e) { return s_math(e->row->data, self(e)); }
static TnScalar math_function2(TnElement *e) { return s_math2(e->row->data, self(e), other(e)); }
static TnScalar unary(TnElement *e) { return tn_unary(e->row->variant, self(e)); }
static TnScalar binary(TnElement *e) { return tn_binary(e->row->variant, TN_OPERAND(self(e)), TN_OPERAND(other(e))); }
static TnScalar greater(TnElement *e) { return s_gt(self(e), other(e)); }
static TnScalar at_least(TnElement *e) { return s_ge(self(e), other(e)); }
static TnScalar reciprocal(TnElement *e) { return s_div(1, self(e)); }
static TnScalar rsqrt(TnElement *e) { return s_div(1, s_sqrt(self(e))); }
static TnScalar complement(TnElement *e) { return s_not(self(e)); }
static TnScalar is_nan(TnElement *e) { return s_isnan(s_arg_uncast(e, "self")); }
static TnScalar is_infinite(TnElement *e) { return s_isinf(s_arg_uncast(e, "self")); }
static TnScalar c_remainder(TnElement *e) { return s_fmod(rounded(e, "#0"), rounded(e, "#1")); }
static TnScalar python_remainder(TnElement *e) { return s_mod(rounded(e, "#0"), rounded(e, "#1")); }

// The sign of NaN is 0.
static TnScalar sign(TnElement *e) {
    TnScalar x = self(e);
    return s_where(s_gt(x, 0), s_const(e, 1), s_where(s_lt(x, 0), s_const(e, -1), s_const(e, 0)));
}

// By repeated squaring, over as many bits as can be set. A negative exponent gives 0 unless the base is 1 or -1.
static TnScalar integer_power(TnScalar base, TnScalar exponent, int bits) {
    TnScalar result = s_add(s_mul(base, 0), 1), square = base;
    for (int bit = 0; bit < bits; bit++, square = s_mul(square, square))
        result = s_where(s_ne(s_and(s_shr(exponent, bit), 1), 0), s_mul(result, square), result);
    return s_where(s_and(s_lt(exponent, 0), s_ne(s_abs(base), 1)), 0, result);
}

static TnScalar constant_power(TnScalar base, int64_t exponent) {
    if (exponent == 1)
        return base;
    TnScalar root = constant_power(base, exponent / 2), square = s_mul(root, root);
    return exponent % 2 ? s_mul(square, base) : square;
}

// PyTorch has its own kernels for a few exponents, and sqrt differs from pow at -inf.
static TnScalar power(TnElement *e) {
    TnScalar base = self(e);
    double exponent;
    if (s_known_real(e, "exponent", &exponent)) {
        if (exponent == 0)
            return s_const(e, 1);
        if (is_float(e) ? exponent == 1 || exponent == 2 || exponent == 3 : exponent > 0 && exponent < 0x1p53)
            return constant_power(base, (int64_t)exponent);
        if (is_float(e) && (exponent == -1 || exponent == -2))
            return s_div(1, constant_power(base, (int64_t)-exponent));
        if (fabs(exponent) == 0.5 && e->result_dtype != TN_DTYPE_F16)
            return exponent > 0 ? s_sqrt(base) : s_div(1, s_sqrt(base));
    }
    if (e->dtype == TN_DTYPE_BOOL)
        return s_or(base, s_not(other(e)));
    if (is_float(e))
        return s_pow(rounded(e, "#0"), rounded(e, "#1"));
    return integer_power(base, other(e), 8 * tn_dtype_bytes(e->dtype) - (e->dtype != TN_DTYPE_U8));
}

// The entry's data names the bounds.
static TnScalar clamp(TnElement *e) {
    const char *const *bounds = e->row->data;
    TnScalar x = s_has(e, bounds[0]) ? s_max(self(e), s_arg(e, bounds[0])) : self(e);
    return s_has(e, bounds[1]) ? s_min(x, s_arg(e, bounds[1])) : x;
}

static TnScalar relu(TnElement *e) { return s_where(s_lt(self(e), 0), 0, self(e)); }
static TnScalar silu(TnElement *e) { return s_div(self(e), s_add(s_exp(s_neg(self(e))), 1)); }

static TnScalar leaky_relu(TnElement *e) {
    return s_where(s_gt(self(e), 0), self(e), s_mul(self(e), s_arg(e, "negative_slope")));
}

static TnScalar elu(TnElement *e) {
    TnScalar x = self(e), scale = s_arg(e, "scale");
    TnScalar below = s_mul(s_expm1(s_mul(x, s_arg(e, "input_scale"))), s_mul(s_arg(e, "alpha"), scale));
    return s_where(s_lt(x, 0), below, s_mul(x, scale));
}

// x * P(X <= x) for a standard normal X, or that with tanh(sqrt(2/pi) * (x + 0.044715 x^3)) for erf(x / sqrt(2)).
static TnScalar gelu(TnElement *e) {
    TnScalar x = self(e), cubic = s_add(x, s_mul(constant_power(x, 3), 0.044715));
    TnScalar odd = strcmp(s_string(e, "approximate"), "tanh") == 0 ? s_tanh(s_mul(cubic, M_SQRT2 * M_2_SQRTPI / 2))
                                                                   : s_erf(s_mul(x, M_SQRT1_2));
    return s_mul(s_mul(x, 0.5), s_add(odd, 1));
}

// The first half of x along dim, times the sigmoid of the second.
static TnScalar glu(TnElement *e) {
    TnArray x = s_array(e, "self");
    int dim = s_axis(e, "dim", e->rank);
    TnIndex gate = index_with(e->index, dim, sym_add(index_at(e->index, dim), e->sizes[dim]));
    return s_mul(s_load(x, e->index), s_sigmoid(s_load(x, gate)));
}

static TnScalar masked_fill(TnElement *e) { return s_where(s_arg_uncast(e, "mask"), s_arg(e, "value"), self(e)); }

#define MATH(name) {"aten." #name ".default", math_function, #name}
#define WITH_TENSOR_OR_SCALAR(name, ...) \
    {"aten." name ".Tensor", __VA_ARGS__}, { "aten." name ".Scalar", __VA_ARGS__ }

static const char *const min_max[] = {"min", "max"}, *const min_val_max_val[] = {"min_val", "max_val"};

static const TnLowering rows[] = {
    MATH(acos),
    MATH(acosh),
    MATH(asin),
    MATH(asinh),
    MATH(atan),
    MATH(atanh),
    MATH(cosh),
    MATH(erf),
    MATH(expm1),
    MATH(log),
    MATH(log10),
    MATH(log1p),
    MATH(log2),
    MATH(sin),
    MATH(sinh),
    MATH(tan),
    MATH(tanh),
    {"aten.atan2.default", math_function2, "atan2"},
    {"aten.abs.default", unary, .variant = TN_S_ABS},
    {"aten.neg.default", unary, .variant = TN_S_NEG},
    {"aten.sqrt.default", unary, .variant = TN_S_SQRT},
    {"aten.floor.default", unary, .variant = TN_S_FLOOR},
    {"aten.ceil.default", unary, .variant = TN_S_CEIL},
    {"aten.trunc.default", unary, .variant = TN_S_TRUNC},
    {"aten.round.default", unary, .variant = TN_S_ROUND},
    {"aten.reciprocal.default", reciprocal},
    {"aten.rsqrt.default", rsqrt},
    {"aten.sign.default", sign},
    {"aten.isnan.default", is_nan},
    {"aten.isinf.default", is_infinite},
    {"aten.pow.Tensor_Scalar", power},
    {"aten.pow.Tensor_Tensor", power},
    {"aten.pow.Scalar", power},
    WITH_TENSOR_OR_SCALAR("fmod", c_remainder),
    WITH_TENSOR_OR_SCALAR("remainder", python_remainder),
    WITH_TENSOR_OR_SCALAR("ne", binary, .variant = TN_S_NE, .compares = true),
    WITH_TENSOR_OR_SCALAR("lt", binary, .variant = TN_S_LT, .compares = true),
    WITH_TENSOR_OR_SCALAR("le", binary, .variant = TN_S_LE, .compares = true),
    WITH_TENSOR_OR_SCALAR("gt", greater, .compares = true),
    WITH_TENSOR_OR_SCALAR("ge", at_least, .compares = true),
    WITH_TENSOR_OR_SCALAR("bitwise_and", binary, .variant = TN_S_AND),
    WITH_TENSOR_OR_SCALAR("bitwise_or", binary, .variant = TN_S_OR),
    WITH_TENSOR_OR_SCALAR("bitwise_xor", binary, .variant = TN_S_XOR),
    {"aten.bitwise_not.default", complement},
    {"aten.logical_not.default", complement},
    {"aten.logical_and.default", binary, .variant = TN_S_AND},
    {"aten.logical_or.default", binary, .variant = TN_S_OR},
    {"aten.logical_xor.default", binary, .variant = TN_S_XOR},
    {"aten.minimum.default", binary, .variant = TN_S_MIN},
    {"aten.maximum.default", binary, .variant = TN_S_MAX},
    {"aten.clamp.default", clamp, min_max},
    {"aten.clamp.Tensor", clamp, min_max},
    {"aten.hardtanh.default", clamp, min_val_max_val},
    WITH_TENSOR_OR_SCALAR("masked_fill", masked_fill),
    {"aten.relu.default", relu},
    {"aten.leaky_relu.default", leaky_relu},
    {"aten.elu.default", elu},
    {"aten.gelu.default", gelu},
    {"aten.silu.default", silu},
    {"aten.glu.default", glu},
};
LOWERINGS(elementwise, rows);

// Tests of elements, and shifts.
#include "decompose/table.h"

#include <math.h>

static TnTensor self(TnRewrite *op) { return t_arg(op, "#0"); }
static bool is_inexact(TnTensor x) { return tn_dtype_in(t_dtype(x), TN_FLOATS | TN_COMPLEXES); }
static TnTensor everywhere(TnTensor x, bool value) { return t_full(t_sizes(x), value, TN_DTYPE_BOOL); }

static TnTensor finite_elements(TnTensor x) {
    return is_inexact(x) ? t_and(t_eq(x, x), t_logical_not(t_isinf(x))) : everywhere(x, true);
}

static TnTensor is_finite(TnRewrite *op) { return finite_elements(self(op)); }
static TnTensor is_plus_infinity(TnRewrite *op) { return t_eq(self(op), INFINITY); }
static TnTensor is_minus_infinity(TnRewrite *op) { return t_eq(self(op), -INFINITY); }

static TnTensor is_real(TnRewrite *op) {
    bool is_complex = tn_dtype_in(t_dtype(self(op)), TN_COMPLEXES);
    return is_complex ? t_decline(op, "the tensor is complex") : everywhere(self(op), true);
}

// No op of Core ATen reads the sign of a NaN.
static TnTensor sign_bit(TnRewrite *op) {
    return is_inexact(self(op)) ? t_decline(op, "the sign of a float is a primitive") : t_lt(self(op), 0);
}

// Equal, or finitely apart by at most atol + rtol * |y|.
static TnTensor is_close(TnRewrite *op) {
    TnTensor x = self(op), y = t_arg(op, "other"), close = t_eq(x, y);
    if (t_bool(op, "equal_nan") && is_inexact(x))
        close = t_or(close, t_and(t_isnan(x), t_isnan(y)));
    if (t_is(op, "rtol", 0) && t_is(op, "atol", 0))
        return close;
    if (!is_inexact(x)) {
        x = t_cast(x, TN_DTYPE_F32);
        y = t_cast(y, TN_DTYPE_F32);
    }
    TnTensor gap = t_abs(t_sub(x, y)), allowed = t_add(t_abs(t_mul(y, t_arg(op, "rtol"))), t_arg(op, "atol"));
    return t_or(close, t_and(finite_elements(gap), t_le(gap, allowed)));
}

static TnTerm all_true(TnTensor flags) {
    return T_CALL(t_rewrite(flags), "aten._local_scalar_dense", t_all(flags, t_all_axes(flags), false));
}

static TnTerm all_close(TnRewrite *op) { return all_true(is_close(op)); }

static TnTerm equal(TnRewrite *op) {
    TnTensor x = self(op), y = t_arg(op, "other");
    bool has_same_shape = t_rank(x) == t_rank(y);
    for (int i = 0; has_same_shape && i < t_rank(x); i++)
        has_same_shape = t_holds(op, sym_eq(t_size(x, i), t_size(y, i)));
    return has_same_shape ? all_true(t_eq(x, y)) : T_TERM(op, (bool)false);
}

static TnTensor is_in(TnRewrite *op) {
    TnTerm elements = self(op), candidates = t_arg(op, "#1");
    TnTensor found;
    if (t_is_tensor(candidates)) {
        TnDtype dtype = t_promoted(elements, candidates);
        TnTensor matches = t_eq(t_unsqueeze(t_cast(elements, dtype), -1), t_flatten(t_cast(candidates, dtype)));
        found = t_any(matches, t_axis_set(matches, -1), false);
    } else {
        found = t_eq(elements, candidates);
    }
    return t_bool(op, "invert") ? t_logical_not(found) : found;
}

// A count that is negative or reaches the width shifts everything out. The power is exact in int64 up to 2^62.
static TnTensor shift(TnRewrite *op) {
    TnDtype dtype = t_result_dtype(op, 0);
    int width = 8 * tn_dtype_bytes(dtype);
    TnTensor x = t_cast(self(op), TN_DTYPE_I64), count = t_cast(t_arg(op, "other"), TN_DTYPE_I64);
    TnTensor is_kept = t_and(t_ge(count, 0), t_lt(count, width));
    TnTensor factor = t_pow(2, t_clamp(count, 0, t_data(op) ? 62 : 63));
    if (!t_data(op))
        return t_cast(t_where(is_kept, t_mul(x, factor), 0), dtype);
    TnTensor sign = t_neg(t_cast(t_lt(x, 0), TN_DTYPE_I64));
    return t_cast(t_where(t_and(is_kept, t_lt(count, 63)), t_floordiv(x, factor), sign), dtype);
}

static const TnDecomposition decompositions[] = {
    {"aten.isfinite.default", is_finite},
    {"aten.isposinf.default", is_plus_infinity},
    {"aten.isneginf.default", is_minus_infinity},
    {"aten.isreal.default", is_real},
    {"aten.signbit.default", sign_bit},
    {"aten.isclose.default", is_close},
    {"aten.allclose.default", all_close},
    {"aten.equal.default", equal},
    {"aten.isin.Tensor_Tensor", is_in},
    {"aten.isin.Tensor_Scalar", is_in},
    {"aten.isin.Scalar_Tensor", is_in},
    {"aten.bitwise_left_shift.Tensor", shift, .promote = true},
    {"aten.bitwise_right_shift.Tensor", shift, .promote = true, .data = "to the right"},
};
DECOMPOSITIONS(logic, decompositions);

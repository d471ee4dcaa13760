// Relatives and inverses of the error function.
#include "loops/ops/series.h"

static TnScalar complement(TnScalar x) { return s_math("erfc", x); }
static double tail_ratio(double k, double unused) {
    (void)unused;
    return 0.5 - k;
}

// exp(x^2) erfc(x). Where erfc would underflow, its asymptotic series has converged.
static TnScalar scaled_complement(TnScalar x) {
    TnScalar square = s_mul(x, x), tail = s_series(s_div(1, square), 10, tail_ratio, 0);
    return s_where(s_gt(x, 20), s_div(s_mul(tail, M_2_SQRTPI / 2), x), s_mul(s_exp(square), complement(x)));
}

static TnScalar erfcx(TnElement *e) { return scaled_complement(s_wide_arg(e, "self")); }

static TnScalar log_normal_cdf(TnElement *e) {
    TnScalar x = s_wide_arg(e, "self"), t = s_mul(x, M_SQRT1_2);
    TnScalar far = s_sub(s_log(s_mul(scaled_complement(s_neg(t)), 0.5)), s_mul(t, t));
    return s_where(s_lt(x, -1), far, s_log1p(s_mul(complement(t), -0.5)));
}

// The y >= 0 with erf(y) = p and erfc(y) = q, from whichever of the two is smaller and so more precise. Winitzki's
// approximation starts Halley's iteration.
static TnScalar invert(TnScalar p, TnScalar q, int steps) {
    const double a = 0.147;
    TnScalar is_central = s_lt(p, 0.5);
    TnScalar logarithm = s_where(is_central, s_log1p(s_neg(s_mul(p, p))), s_log(s_mul(q, s_add(p, 1))));
    TnScalar b = s_add(s_mul(logarithm, 0.5), 2 / (M_PI * a));
    TnScalar y = s_sqrt(s_max(s_sub(s_sqrt(s_sub(s_mul(b, b), s_div(logarithm, a))), b), 0));
    for (int i = 0; i < steps; i++) {
        TnScalar excess = s_where(is_central, s_sub(s_erf(y), p), s_sub(q, complement(y)));
        TnScalar slope = s_mul(s_exp(s_neg(s_mul(y, y))), M_2_SQRTPI);
        y = s_sub(y, s_div(excess, s_add(slope, s_mul(y, excess))));
    }
    return s_where(s_eq(q, 0), INFINITY, y);
}

static TnScalar erfinv(TnElement *e) {
    TnScalar x = s_wide_arg(e, "self"), p = s_abs(x);
    return s_copysign(invert(p, s_sub(1, p), e->dtype == TN_DTYPE_F64 ? 4 : 2), x);
}

static TnScalar normal_quantile(TnElement *e) {
    TnScalar x = s_wide_arg(e, "self"), centred = s_sub(s_add(x, x), 1);
    TnScalar y = invert(s_abs(centred), s_mul(s_min(x, s_sub(1, x)), 2), e->dtype == TN_DTYPE_F64 ? 5 : 3);
    return s_copysign(s_mul(y, M_SQRT2), centred);
}

static const TnLowering rows[] = {
    {"aten.erfinv.default", erfinv},
    {"aten.special_erfcx.default", erfcx},
    {"aten.special_ndtri.default", normal_quantile},
    {"aten.special_log_ndtr.default", log_normal_cdf},
};
LOWERINGS(error_function, rows);

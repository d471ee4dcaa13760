// The functional forms of assertions, which pass a token from one to the next.
#include "decompose/table.h"

static TnTensor new_token(TnRewrite *op) { return t_full(t_result_sizes(op, 0), 0, t_result_dtype(op, 0)); }

static TnTensor assertion(TnRewrite *op) {
    t_check(t_cast(t_arg(op, "self"), TN_DTYPE_BOOL), t_string(op, "assert_msg"));
    return t_arg(op, "dep_token");
}

// The entry's data says that it is a size, which without a minimum is at least 0.
static TnTensor constrain_range(TnRewrite *op) {
    TnTensor value = t_cast(t_arg(op, "size"), TN_DTYPE_I64);
    if (t_has(op, "min") || t_data(op))
        t_check(t_ge(value, t_int_or(op, "min", t_int(op, 0))), "the value is below its stated range");
    if (t_has(op, "max"))
        t_check(t_le(value, t_arg(op, "max")), "the value is above its stated range");
    return t_arg(op, "dep_token");
}

static const TnDecomposition decompositions[] = {
    {"aten._make_dep_token.default", new_token},
    {"aten._functional_assert_scalar.default", assertion},
    {"aten._functional_assert_async.msg", assertion},
    {"aten._functional_sym_constrain_range.default", constrain_range},
    {"aten._functional_sym_constrain_range_for_size.default", constrain_range, .data = "a size"},
};
DECOMPOSITIONS(assertion, decompositions);

// The results of rules for ops on Python numbers.
#pragma once

#include "dtype_rules/shared.h"

static inline const TnInfo *int_result(TnCall *call, TnSym value) {
    return tn_info_scalar(call_arena(call), TN_INFO_INT, value);
}
static inline const TnInfo *bool_result(TnCall *call, TnSym condition) {
    return tn_info_scalar(call_arena(call), TN_INFO_BOOL, condition);
}
// NULL stands for a float that is only known at run time.
static inline const TnInfo *float_result(TnCall *call, TnSym value) {
    return tn_info_scalar(call_arena(call), TN_INFO_FLOAT, value ? sym_to_float(value) : NULL);
}
// A bool or an int that is only known at run time.
static inline const TnInfo *run_time_result(TnCall *call, TnInfoKind kind, TnRange range) {
    return tn_info_scalar(call_arena(call), kind, tn_sym_symbol(call_pool(call), TN_SYMBOL_DATA, NULL, range));
}
static inline const TnInfo *run_time_bool(TnCall *call) { return run_time_result(call, TN_INFO_BOOL, (TnRange){0, 1}); }

// A real number's expression, or NULL.
static inline TnSym known_number(const TnInfo *info) {
    bool is_real = info->kind == TN_INFO_BOOL || info->kind == TN_INFO_INT || info->kind == TN_INFO_FLOAT;
    return is_real && info->scalar ? sym_simplify(info->scalar) : NULL;
}

// Python's bool(), int() and float() of a number.
const TnInfo *number_as(TnCall *call, TnInfoKind kind, const TnInfo *number);
// The kind of number that the schema returns; TN_INFO_NUMBER for a Scalar.
TnInfoKind result_kind(TnCall *call);

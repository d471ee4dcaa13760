// Accidents of PyTorch's kernels: see docs/rules.md.
#include "dtype_rules/accident.h"

#include "dtype_rules/call.h"
#include "dtype_rules/shared.h"

bool either_way(TnCall *call) { return tn_call_choose_opaque(call, 2) == 1; }

bool is_empty_tensor(TnCall *call, const char *name) {
    const TnInfo *info = arg_info(call, name);
    for (int axis = 0; info->kind == TN_INFO_TENSOR && axis < info->rank; axis++)
        if (sym_is(info->sizes[axis], 0))
            return true;
    return false;
}

bool may_be_zero(TnSym size) {
    return sym_is(size, 0) || (sym_has(size, TN_SYMBOL_UNKNOWN) && !sym_proves(sym_ne(size, 0)));
}

bool may_be_empty(TnCall *call, const char *name) {
    const TnInfo *info = arg_info(call, name);
    bool may = info->kind == TN_INFO_TENSOR && info->rank == TN_UNKNOWN;
    for (int axis = 0; info->kind == TN_INFO_TENSOR && axis < info->rank; axis++)
        may |= may_be_zero(info->sizes[axis]);
    return may;
}

TnDtype dtype_of_self_if_computed(TnCall *call) {
    const char *self = arg_name_at(call, 0);
    return is_empty_tensor(call, self) ? arg_dtype(call, self) : dtype_of_self(call);
}

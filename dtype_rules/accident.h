// For calls where PyTorch's answer is an accident of a kernel, which a rule should neither imitate nor contradict.
#pragma once

#include "dtype_rules/rule.h"

// The rule runs both ways, so only what the two answers have in common is known.
bool either_way(TnCall *call);
// Whether the argument is a tensor with a size that is known to be 0. It neither branches nor gives up.
bool is_empty_tensor(TnCall *call, const char *name);
// The same, or with a size or a rank of which too little is known. A symbol counts as an ordinary size.
bool may_be_empty(TnCall *call, const char *name);
bool may_be_zero(TnSym size);
// The first argument's dtype, which need be in `.accepts` only if there are elements to compute.
TnDtypeRule dtype_of_self_if_computed;

// Requirements that the elementwise, reduction and creation families share.
#pragma once

#include "dtype_rules/shared.h"

// The operands' result_type, which must be in the set.
TnDtype promoted_within(TnCall *call, TnDtypeSet set);
// The operands' result_type, none of which may be a bool.
TnDtype difference_dtype(TnCall *call);

// Each of these passes a number that is None or not a constant.
void require_at_least(TnCall *call, const char *name, double low);
void require_above(TnCall *call, const char *name, double low);
void require_probability(TnCall *call, const char *name);
void require_ordered(TnCall *call, const char *low_name, const char *high_name);
// Rejects a number that would overflow the dtype.
void require_representable(TnCall *call, const char *name, TnDtype dtype);

// Rejects a complex number. None passes.
void require_real(TnCall *call, const char *name);
// An int argument that counts something.
TnSym arg_count(TnCall *call, const char *name);
// Whether a tensor is proven to have at least this many elements. It neither branches nor gives up.
bool has_elements(TnCall *call, const char *name, int64_t at_least);
// A tensor must broadcast to the target without changing it. One of unknown rank passes.
void require_arg_expands_to(TnCall *call, const char *name, TnShape target, const char *target_name);
// The rank that the `memory_format` argument calls for, or TN_UNKNOWN if any will do.
int memory_format_rank(TnCall *call);
// The first argument's shape, whose rank must suit `memory_format`.
TnShapeRule shape_in_memory_format;

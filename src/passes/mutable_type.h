// Types that are or hold tensors, and the mutable ones (`!torch.tensor`) among them.
#pragma once

#include "dialect/type.h"

bool tn_type_holds_tensors(const TnType *type);
bool tn_type_is_mutable(const TnType *type);
// The same type, with value tensors for mutable ones.
const TnType *tn_type_as_value(TnContext *context, const TnType *type);

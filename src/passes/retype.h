// Changes the types of values, with a cast wherever a use depends on the exact type.
#pragma once

#include "dialect/builder.h"

// Whether the user takes any tensor type that says as much as the present one. A return or a yield does not.
bool tn_use_is_flexible(const TnUse *use);
// Whether tensor type `a` says all that `b` says, and is of the same kind.
bool tn_type_refines(const TnType *a, const TnType *b);

// The value itself if it has the type; else a static cast of a tensor, or a torch.derefine.
TnValue *tn_convert(TnBuilder *builder, TnValue *value, const TnType *type);
// Gives a tensor a type that says more. Uses that are not flexible get a cast back to the old one.
void tn_retype(TnModule *module, TnValue *value, const TnType *type);
// Makes the uses of an op's result use an equal value, which is defined before the op and may have another type.
void tn_replace_value(TnModule *module, TnValue *result, TnValue *value);

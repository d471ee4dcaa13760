// Looks for tensors inside types.
#include "passes/mutable_type.h"

static bool has_members(const TnType *type) { return type->kind >= TN_TYPE_LIST && type->kind <= TN_TYPE_DICT; }

bool tn_type_holds_tensors(const TnType *type) {
    for (int i = 0; has_members(type) && i < type->count; i++)
        if (tn_type_holds_tensors(type->members[i]))
            return true;
    return tn_type_is_tensor(type);
}

const TnType *tn_type_as_value(TnContext *context, const TnType *type) {
    if (!tn_type_is_mutable(type))
        return type;
    TnType changed = *type;
    if (type->kind == TN_TYPE_TENSOR) {
        changed.kind = TN_TYPE_VALUE_TENSOR;
        return tn_type_intern(context, &changed);
    }
    const TnType **members = TN_NEW_ARRAY(&context->arena, const TnType *, type->count);
    for (int i = 0; i < type->count; i++)
        members[i] = tn_type_as_value(context, type->members[i]);
    changed.members = members;
    return tn_type_intern(context, &changed);
}

bool tn_type_is_mutable(const TnType *type) {
    for (int i = 0; has_members(type) && i < type->count; i++)
        if (tn_type_is_mutable(type->members[i]))
            return true;
    return type->kind == TN_TYPE_TENSOR;
}

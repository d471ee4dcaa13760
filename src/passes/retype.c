// Changes the types of values, with a cast wherever a use depends on the exact type.
#include "passes/retype.h"

#include "dialect/text/registry.h"

#include <string.h>

bool tn_use_is_flexible(const TnUse *use) {
    const TnOp *user = use->user;
    switch (user->kind) {
    case TN_OP_LIST:
    case TN_OP_STATIC_CAST:
    case TN_OP_DEREFINE:
    case TN_OP_BIND_SHAPE:
    case TN_OP_TILE_FOR:
    case TN_OP_TILE_YIELD:
    case TN_OP_TILE_LOAD:
    case TN_OP_TILE_STORE:
    case TN_OP_SCAN:
    case TN_OP_YIELD: return true;
    case TN_OP_OVERWRITE: return tn_operand(user, 1)->type->kind == TN_TYPE_VALUE_TENSOR;
    case TN_OP_OTHER:
        return !user->is_ill_typed && !user->region_count && strcmp(user->name, "torch.prim.unchecked_cast") != 0 &&
               (user->schema || user->is_operator || tn_registered_op(user->name));
    default: return false;
    }
}

bool tn_type_refines(const TnType *a, const TnType *b) {
    if (!tn_type_is_tensor(a) || a->kind != b->kind)
        return false;
    bool refines =
        (b->dtype == TN_DTYPE_NONE || a->dtype == b->dtype) && (b->count == TN_UNKNOWN || a->count == b->count);
    for (int i = 0; refines && i < b->count; i++)
        refines = b->sizes[i] == TN_UNKNOWN || a->sizes[i] == b->sizes[i];
    return refines && (!b->text || (a->text && strcmp(a->text, b->text) == 0)) &&
           (a->encoding && b->encoding ? strcmp(a->encoding, b->encoding) == 0 : a->encoding == b->encoding);
}

TnValue *tn_convert(TnBuilder *builder, TnValue *value, const TnType *type) {
    if (value->type == type)
        return value;
    const char *name = tn_type_is_tensor(type) ? "torch.tensor_static_info_cast" : "torch.derefine";
    TnValue *converted = tn_build(builder, name, 1, &value, 1, &type)->results;
    converted->info = value->info;
    return converted;
}

void tn_retype(TnModule *module, TnValue *value, const TnType *type) {
    const TnType *old = value->type;
    value->type = type;
    TnBlock *block = value->op ? value->op->parent : value->block;
    TnBuilder builder = {module, block, value->op ? value->op->next : block->first,
                         (value->op ? value->op : block->parent)->location};
    TnValue *cast = NULL;
    // New uses go to the head of the list, so the cast's own is not visited.
    for (TnUse *use = value->uses, *next; use && old != type; use = next) {
        next = use->next;
        if (tn_use_is_flexible(use))
            continue;
        cast = cast ? cast : tn_convert(&builder, value, old);
        tn_op_set_operand(use->user, (int)(use - use->user->operands), cast);
    }
}

void tn_replace_value(TnModule *module, TnValue *result, TnValue *value) {
    bool says_as_much = tn_type_refines(value->type, result->type);
    for (TnUse *use = result->uses, *next; use && says_as_much; use = next) {
        next = use->next;
        if (tn_use_is_flexible(use))
            tn_op_set_operand(use->user, (int)(use - use->user->operands), value);
    }
    TnBuilder builder = tn_builder_before(module, result->op);
    if (result->uses)
        tn_value_replace_uses(result, tn_convert(&builder, value, result->type));
}

// Builds constants, lists and functions.
#include "dialect/builder.h"

TnBuilder tn_builder_before(TnModule *module, TnOp *op) { return (TnBuilder){module, op->parent, op, op->location}; }

TnOp *tn_build(TnBuilder *builder, const char *name, int operand_count, TnValue *const *operands, int result_count,
               const TnType *const *result_types) {
    TnOp *op =
        tn_op_create(builder->module, name, builder->location, operand_count, operands, result_count, result_types, 0);
    tn_op_insert(op, builder->block, builder->before);
    return op;
}

static TnValue *build_constant(TnBuilder *builder, const char *name, TnTypeKind kind, TnAttribute value,
                               const TnInfo *info) {
    const TnType *type = tn_type_simple(builder->module->context, kind);
    TnOp *op = tn_build(builder, name, 0, NULL, 1, &type);
    value.name = "value";
    if (kind != TN_TYPE_NONE)
        tn_op_set_attribute(builder->module, op, value);
    op->results->info = info;
    return op->results;
}

TnValue *tn_build_int(TnBuilder *builder, int64_t value) {
    TnModule *module = builder->module;
    return build_constant(builder, "torch.constant.int", TN_TYPE_INT,
                          (TnAttribute){.kind = TN_ATTRIBUTE_INT, .integer = value},
                          tn_info_scalar(&module->arena, TN_INFO_INT, tn_sym_int(module->symbols, value)));
}

TnValue *tn_build_float(TnBuilder *builder, double value) {
    TnModule *module = builder->module;
    return build_constant(builder, "torch.constant.float", TN_TYPE_FLOAT,
                          (TnAttribute){.kind = TN_ATTRIBUTE_FLOAT, .real = value},
                          tn_info_scalar(&module->arena, TN_INFO_FLOAT, tn_sym_float(module->symbols, value)));
}

TnValue *tn_build_bool(TnBuilder *builder, bool value) {
    TnModule *module = builder->module;
    return build_constant(builder, "torch.constant.bool", TN_TYPE_BOOL,
                          (TnAttribute){.kind = TN_ATTRIBUTE_BOOL, .integer = value},
                          tn_info_scalar(&module->arena, TN_INFO_BOOL, tn_sym_int(module->symbols, value)));
}

static TnValue *build_text(TnBuilder *builder, const char *name, TnTypeKind kind, const char *value) {
    value = tn_name(builder->module->context, value);
    return build_constant(builder, name, kind, (TnAttribute){.kind = TN_ATTRIBUTE_STRING, .string = value},
                          tn_info_string(&builder->module->arena, value));
}

TnValue *tn_build_string(TnBuilder *builder, const char *value) {
    return build_text(builder, "torch.constant.str", TN_TYPE_STRING, value);
}

TnValue *tn_build_device(TnBuilder *builder, const char *value) {
    return build_text(builder, "torch.constant.device", TN_TYPE_DEVICE, value);
}

TnValue *tn_build_none(TnBuilder *builder) {
    return build_constant(builder, "torch.constant.none", TN_TYPE_NONE, (TnAttribute){0}, tn_info_none());
}

TnValue *tn_build_list(TnBuilder *builder, const TnType *item_type, int count, TnValue *const *items) {
    TnModule *module = builder->module;
    const TnType *type = tn_type_holding(module->context, TN_TYPE_LIST, 1, &item_type);
    TnValue *list = tn_build(builder, "torch.prim.ListConstruct", count, items, 1, &type)->results;
    for (int i = 0; i < count; i++)
        if (!items[i]->info)
            return list;
    const TnInfo **infos = TN_NEW_ARRAY(&module->arena, const TnInfo *, count);
    for (int i = 0; i < count; i++)
        infos[i] = items[i]->info;
    TnInfo *info = tn_info_list(&module->arena, 0, NULL);
    info->length = count;
    info->items = infos;
    list->info = info;
    return list;
}

TnOp *tn_function_create(TnModule *module, const char *name, TnLocation location) {
    TnOp *function = tn_op_create(module, "func.func", location, 0, NULL, 0, NULL, 1);
    tn_op_set_attribute(module, function,
                        (TnAttribute){"sym_name", TN_ATTRIBUTE_STRING, .string = tn_name(module->context, name)});
    tn_function_set_results(module, function, 0, NULL);
    tn_block_append(module, function, 0);
    tn_op_insert(function, tn_module_body(module), NULL);
    return function;
}

const TnType *tn_function_results(const TnOp *function) { return tn_op_attribute(function, "function_results")->type; }

void tn_function_set_results(TnModule *module, TnOp *function, int count, const TnType *const *types) {
    const TnType *tuple = tn_type_holding(module->context, TN_TYPE_TUPLE, count, types);
    tn_op_set_attribute(module, function, (TnAttribute){"function_results", TN_ATTRIBUTE_TYPE, .type = tuple});
}

TnOp *tn_enclosing_function(const TnOp *op) {
    for (TnBlock *block = op->parent; block; block = block->parent->parent)
        if (block->parent->kind == TN_OP_FUNC)
            return block->parent;
    return NULL;
}

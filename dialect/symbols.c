// Finds the function or global that an @name refers to.
#include "dialect/symbols.h"

#include <string.h>

typedef struct Key {
    const TnBlock *block;
    const char *name;
} Key;

static uint64_t hash_of(Key key) {
    return tn_hash_mix(tn_hash_bytes(key.name, strlen(key.name)), (uintptr_t)key.block);
}

static bool has_key(const void *item, const void *wanted) {
    const TnOp *op = item;
    const Key *key = wanted;
    return op->parent == key->block && strcmp(tn_op_string(op, "sym_name"), key->name) == 0;
}

TnOp *tn_find_symbol(TnSymbolIndex *index, const TnOp *user, const char *name) {
    const TnBlock *block = user->parent;
    while (block && block->parent->kind != TN_OP_MODULE)
        block = block->parent->parent;
    if (!block)
        return NULL;
    if (!tn_map_get(&index->indexed_blocks, block)) {
        tn_map_put(&index->indexed_blocks, block, block);
        TN_EACH_OP (op, block) {
            Key key = {block, tn_op_string(op, "sym_name")};
            if (key.name && !tn_set_find(&index->ops, hash_of(key), has_key, &key))
                tn_set_add(&index->ops, hash_of(key), op);
        }
    }
    Key key = {block, name};
    return tn_set_find(&index->ops, hash_of(key), has_key, &key);
}

void tn_symbol_index_free(TnSymbolIndex *index) {
    tn_set_free(&index->ops);
    tn_map_free(&index->indexed_blocks);
}

bool tn_symbol_is_private(const TnOp *op) {
    const char *visibility = tn_op_string(op, "sym_visibility");
    return visibility && strcmp(visibility, "private") == 0;
}

static void note_references(TnMap *referenced, TnContext *context, const TnAttribute *attribute) {
    if (attribute->kind == TN_ATTRIBUTE_SYMBOL)
        tn_map_put(referenced, tn_name(context, attribute->string), attribute);
    for (int i = 0; i < attribute->count; i++)
        note_references(referenced, context, &attribute->items[i]);
}

TnMap tn_referenced_symbols(const TnModule *module) {
    TnMap referenced = {0};
    for (const TnOp *op = module->top; op; op = tn_op_walk(module->top, op))
        for (int i = 0; i < op->attribute_count; i++)
            note_references(&referenced, module->context, &op->attributes[i]);
    return referenced;
}

// Interning of written types, and their correspondence with infos.
#include "dialect/type.h"

#include <string.h>

static size_t payload_bytes(const TnType *type) {
    size_t item = tn_type_is_tensor(type) ? sizeof *type->sizes : sizeof *type->members;
    return type->count > 0 ? (size_t)type->count * item : 0;
}

static const void *payload(const TnType *type) {
    return tn_type_is_tensor(type) ? (const void *)type->sizes : (const void *)type->members;
}

static bool same_type(const void *item, const void *key) {
    const TnType *a = item, *b = key;
    return a->kind == b->kind && a->dtype == b->dtype && a->count == b->count && a->text == b->text &&
           a->encoding == b->encoding && (a->count <= 0 || memcmp(payload(a), payload(b), payload_bytes(a)) == 0);
}

const TnType *tn_type_intern(TnContext *context, const TnType *description) {
    TnType key = *description;
    key.text = key.text ? tn_name(context, key.text) : NULL;
    key.encoding = key.encoding ? tn_name(context, key.encoding) : NULL;
    uint64_t hash = tn_hash_mix((uint64_t)key.kind << 40 | (uint64_t)key.dtype << 32 | (uint32_t)key.count,
                                (uintptr_t)key.text ^ tn_hash_bytes(payload(&key), payload_bytes(&key)));
    TnType *type = tn_set_find(&context->types, hash, same_type, &key);
    if (type)
        return type;
    const void *kept = key.count > 0 ? tn_arena_copy(&context->arena, payload(&key), payload_bytes(&key), 1) : NULL;
    key.sizes = tn_type_is_tensor(&key) ? kept : NULL;
    key.members = tn_type_is_tensor(&key) ? NULL : (const TnType *const *)kept;
    type = TN_COPY_ARRAY(&context->arena, TnType, &key, 1);
    tn_set_add(&context->types, hash, type);
    return type;
}

const TnType *tn_type_simple(TnContext *context, TnTypeKind kind) {
    if (kind <= TN_TYPE_TENSOR)
        return tn_type_tensor(context, kind, TN_DTYPE_NONE, TN_UNKNOWN, NULL);
    return tn_type_intern(context, &(TnType){.kind = kind});
}

const TnType *tn_type_tensor(TnContext *context, TnTypeKind kind, TnDtype dtype, int rank, const int64_t *sizes) {
    return tn_type_intern(context, &(TnType){.kind = kind, .dtype = dtype, .count = rank, .sizes = sizes});
}

const TnType *tn_type_holding(TnContext *context, TnTypeKind kind, int count, const TnType *const *members) {
    return tn_type_intern(context, &(TnType){.kind = kind, .count = count, .members = members});
}

static const TnInfo *tensor_info(TnSymPool *pool, const TnType *type, TnSymbolKind fresh, bool with_shape) {
    TnSym sizes[TN_MAX_RANK];
    int rank = with_shape && type->count <= TN_MAX_RANK ? type->count : TN_UNKNOWN;
    for (int i = 0; i < rank; i++)
        sizes[i] =
            type->sizes[i] < 0 ? tn_sym_symbol(pool, fresh, NULL, TN_ANY_SIZE) : tn_sym_int(pool, type->sizes[i]);
    TnDtypeSet dtypes = type->dtype == TN_DTYPE_NONE ? TN_ANY_DTYPE : TN_DTYPE_BIT(type->dtype);
    return tn_info_tensor(tn_sym_pool_arena(pool), dtypes, rank, sizes);
}

const TnInfo *tn_type_to_info(TnSymPool *pool, const TnType *type, TnSymbolKind fresh) {
    TnArena *arena = tn_sym_pool_arena(pool);
    switch (type->kind) {
    case TN_TYPE_VALUE_TENSOR:
    case TN_TYPE_TENSOR: return tensor_info(pool, type, fresh, true);
    case TN_TYPE_INT: return tn_info_scalar(arena, TN_INFO_INT, tn_sym_symbol(pool, fresh, NULL, TN_ANY_INT));
    case TN_TYPE_BOOL: return tn_info_scalar(arena, TN_INFO_BOOL, tn_sym_symbol(pool, fresh, NULL, (TnRange){0, 1}));
    case TN_TYPE_FLOAT: return tn_info_scalar(arena, TN_INFO_FLOAT, NULL);
    case TN_TYPE_NUMBER: return tn_info_scalar(arena, TN_INFO_NUMBER, NULL);
    case TN_TYPE_STRING:
    case TN_TYPE_DEVICE: return tn_info_string(arena, NULL);
    case TN_TYPE_NONE: return tn_info_none();
    case TN_TYPE_LIST: {
        TnInfo *list = tn_info_list(arena, TN_UNKNOWN, NULL);
        if (type->count == 1 && tn_type_is_tensor(type->members[0]))
            list->every_item = tensor_info(pool, type->members[0], fresh, false);
        return list;
    }
    case TN_TYPE_TUPLE: {
        const TnInfo **items = TN_NEW_ARRAY(arena, const TnInfo *, type->count);
        for (int i = 0; i < type->count; i++)
            items[i] = tn_type_to_info(pool, type->members[i], fresh);
        return tn_info_list(arena, type->count, items);
    }
    default: return tn_info_any();
    }
}

static const TnType *item_type(TnContext *context, const TnInfo *item) {
    return item->kind == TN_INFO_TENSOR ? tn_type_simple(context, TN_TYPE_VALUE_TENSOR)
                                        : tn_type_of_info(context, item);
}

// An empty list is taken to hold ints, and one of nothing but None to hold optional tensors.
static const TnType *list_type(TnContext *context, const TnInfo *list) {
    const TnType *member = list->every_item ? item_type(context, list->every_item) : NULL;
    bool has_none = false;
    for (int i = 0; i < list->length; i++) {
        const TnType *type = item_type(context, list->items[i]);
        if (type->kind == TN_TYPE_NONE)
            has_none = true;
        else
            member = !member || member == type ? type : tn_type_simple(context, TN_TYPE_ANY);
    }
    if (!member)
        member = tn_type_simple(context, has_none ? TN_TYPE_VALUE_TENSOR : TN_TYPE_INT);
    if (has_none)
        member = tn_type_holding(context, TN_TYPE_OPTIONAL, 1, &member);
    return tn_type_holding(context, TN_TYPE_LIST, 1, &member);
}

const TnType *tn_type_of_info(TnContext *context, const TnInfo *info) {
    static const TnTypeKind kinds[] = {
        [TN_INFO_ANY] = TN_TYPE_ANY,       [TN_INFO_NONE] = TN_TYPE_NONE,     [TN_INFO_BOOL] = TN_TYPE_BOOL,
        [TN_INFO_INT] = TN_TYPE_INT,       [TN_INFO_FLOAT] = TN_TYPE_FLOAT,   [TN_INFO_COMPLEX] = TN_TYPE_NUMBER,
        [TN_INFO_NUMBER] = TN_TYPE_NUMBER, [TN_INFO_STRING] = TN_TYPE_STRING,
    };
    if (info->kind == TN_INFO_LIST)
        return list_type(context, info);
    if (info->kind != TN_INFO_TENSOR)
        return tn_type_simple(context, kinds[info->kind]);
    int64_t sizes[TN_MAX_RANK];
    for (int i = 0; i < info->rank; i++) {
        TnSym size = sym_simplify(info->sizes[i]);
        sizes[i] = sym_is_constant(size) && size->value >= 0 ? size->value : TN_UNKNOWN;
    }
    return tn_type_tensor(context, TN_TYPE_VALUE_TENSOR, tn_info_dtype(info), info->rank, sizes);
}

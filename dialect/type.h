// Types as the IR writes them. They are interned in their context, so equality is `==`.
#pragma once

#include "dialect/context.h"

typedef enum {
    TN_TYPE_VALUE_TENSOR, // !torch.vtensor
    TN_TYPE_TENSOR,       // !torch.tensor, which may be mutated
    TN_TYPE_INT,
    TN_TYPE_FLOAT,
    TN_TYPE_BOOL,
    TN_TYPE_NUMBER,
    TN_TYPE_STRING,
    TN_TYPE_NONE,
    TN_TYPE_DEVICE,
    TN_TYPE_GENERATOR,
    TN_TYPE_ANY,
    TN_TYPE_LIST, // this and the next four have `members`
    TN_TYPE_OPTIONAL,
    TN_TYPE_TUPLE,
    TN_TYPE_UNION,
    TN_TYPE_DICT,
    TN_TYPE_OPAQUE, // any other type, kept as its `text`
} TnTypeKind;

typedef struct TnType {
    TnTypeKind kind;
    TnDtype dtype;        // TN_DTYPE_NONE for `unk`
    int count;            // the rank (or TN_UNKNOWN), or the number of members
    const int64_t *sizes; // TN_UNKNOWN for `?`
    const struct TnType *const *members;
    const char *text;     // an opaque type, or a tensor's element type that is not spelled as a dtype's mlir_name
    const char *encoding; // a tensor's sparsity attribute, as text
} TnType;

// Copies what `description` points to. Unused fields must be zero.
const TnType *tn_type_intern(TnContext *context, const TnType *description);
const TnType *tn_type_simple(TnContext *context, TnTypeKind kind);
const TnType *tn_type_tensor(TnContext *context, TnTypeKind kind, TnDtype dtype, int rank, const int64_t *sizes);
const TnType *tn_type_holding(TnContext *context, TnTypeKind kind, int count, const TnType *const *members);

static inline bool tn_type_is_tensor(const TnType *type) { return type->kind <= TN_TYPE_TENSOR; }

// All that the type says, in the pool's arena. Each `?`, int and bool becomes a fresh symbol of the given kind.
const TnInfo *tn_type_to_info(TnSymPool *pool, const TnType *type, TnSymbolKind fresh);
// The most exact type for the info. Its tensors are value tensors; those inside a list say nothing of their shape.
const TnType *tn_type_of_info(TnContext *context, const TnInfo *info);

// Finds the function or global that an @name refers to.
#pragma once

#include "dialect/ir.h"

// A zeroed index is empty. It reads each module on first use, and does not see later changes.
typedef struct TnSymbolIndex {
    TnSet ops;
    TnMap indexed_blocks;
} TnSymbolIndex;

// The first op with that sym_name in the nearest module around `user`, or NULL.
TnOp *tn_find_symbol(TnSymbolIndex *index, const TnOp *user, const char *name);
void tn_symbol_index_free(TnSymbolIndex *index);

bool tn_symbol_is_private(const TnOp *op);
// Has each interned name that some @name refers to. The caller frees it.
TnMap tn_referenced_symbols(const TnModule *module);

// MLIR's affine maps, as torch.bind_symbolic_shape uses them: symbols in, sizes out.
#pragma once

#include "dialect/info.h"
#include "support/vector.h"

// Reads "affine_map<()[s0, s1] -> (s0, s1 * 2)>" into `sizes`, which has room for TN_MAX_RANK. Returns their number, or
// TN_UNKNOWN if the text is no such map over `symbol_count` symbols.
int tn_affine_map_read(TnSymPool *pool, const char *text, int symbol_count, const TnSym *symbols, TnSym *sizes);

typedef TN_VECTOR(TnSym) TnSymbols;

// Appends the map for the sizes, and pushes its symbols onto the heap vector. A size that is not affine becomes a
// symbol itself.
void tn_affine_map_write(TnText *text, int rank, const TnSym *sizes, TnSymbols *symbols);

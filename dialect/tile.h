// The tile dialect (docs/tile-kernels.md). These accessors are for ops that have been verified.
//
//   tile.for    operands: the carried tensors, then the sizes; block: the carried tensors, then a tile for each size;
//               block_sizes is optional
//   tile.load   operands: the tensor, then the subscripts that are not slices; `slices` has a bool for each subscript
//   tile.store  the same, with the value after the tensor; it gives the tensor with those elements replaced
#pragma once

#include "dialect/ir.h"

#define TN_TILE_TYPE "!tile.range"
enum { TN_MAX_BLOCK_SIZE = 1 << 30, TN_MAX_TILE_DIMENSIONS = 8 };

// A tile's info is a list of these integers. It covers `extent` positions from `id * block`, of `total`.
typedef enum { TN_TILE_ID, TN_TILE_EXTENT, TN_TILE_BLOCK, TN_TILE_TOTAL, TN_TILE_PART_COUNT } TnTilePart;
static inline TnSym tn_tile_part(const TnValue *tile, TnTilePart part) { return tile->info->items[part]->scalar; }

bool tn_is_tile(const TnValue *value);
static inline bool tn_is_tile_op(const TnOp *op) { return op->kind >= TN_OP_TILE_FOR && op->kind <= TN_OP_TILE_SIZE; }
static inline int tn_tile_count(const TnOp *loop) { return loop->operand_count - loop->result_count; }
static inline TnValue *tn_tile_of(const TnOp *loop, int dim) {
    return tn_op_block(loop, 0)->arguments.items[loop->result_count + dim];
}
// The attribute's, or the default.
int64_t tn_block_size(const TnOp *loop, int dim);

// Of a load or a store: how many subscripts are written, and the tile or the integer for a dimension. That is NULL for
// a slice, as it is past the last subscript.
int tn_subscript_count(const TnOp *access);
TnValue *tn_subscript(const TnOp *access, int dim);

// Why a tile op is malformed, as words that follow its name; NULL if it is not.
const char *tn_tile_fault(TnArena *arena, const TnOp *op);

// The block sizes of every tile in the module, in the order of the text.
typedef TN_VECTOR(int64_t) TnBlockSizes;
TnBlockSizes tn_module_block_sizes(TnModule *module);
// Takes one size for each tile, or one for all. False after an error.
bool tn_module_set_block_sizes(TnModule *module, int count, const int64_t *sizes);

// The tiles of a matmul, in blocks and in shared memory: what matmul kernels and attention share.
#pragma once

#include "codegen/cuda/gpu.h"

enum {
    TN_WARPGROUP_ROWS = 64, // of a matmul, which a warpgroup holds
    TN_PANEL = 64,          // 16-bit elements in a line of shared memory
    TN_TILE_MOST = 256,     // columns: the widest that wgmma takes
    TN_RESULT_PADDING = 8   // elements at the end of a row of results, which keep rows in different banks
};

// One side of a matmul, as a matrix.
typedef struct TnGemmOperand {
    TnScalar value;
    TnIndex rows, k;
    bool is_along_k; // its consecutive elements are; otherwise they are along the rows
} TnGemmOperand;

// A matmul whose columns are those along which the target is consecutive.
typedef struct TnGpuGemm {
    TnGemmOperand left, right;
    TnIndex batch;
} TnGpuGemm;

// Where a block's tile is.
typedef struct TnBlockTile {
    LLVMValueRef row, column;
    int rows, columns;
    LLVMValueRef part; // of the sum
} TnBlockTile;

// For choosing tiles.
typedef struct TnGemmSizes {
    double batch, rows, columns, depth;
} TnGemmSizes;

// A thread's part of a matmul, which has 16 rows for each warp. Of every 8 columns it has two, in rows lane / 4 and
// lane / 4 + 8: so those four values follow each other.
typedef struct TnAccumulators {
    int count;
    bool is_unset; // the next matmul replaces them, where it otherwise adds to them
    LLVMValueRef locals[TN_TILE_MOST / 2];
} TnAccumulators;

// Tiles (tile.c).

TnGpuGemm tn_gpu_gemm(const TnMatmul *matmul, bool swaps);
// Begins a pass with a block for each tile and each part of the sum, and binds the batch. Gives the number of blocks.
TnSym tn_gpu_begin_tiles(TnGpu *gpu, const TnGpuGemm *gemm, int threads, TnBlockTile *block_tile);
// That many consecutive elements of an operand, with zeros beyond the end of k. Tiles of `rows` by `depth` are being
// read.
LLVMValueRef tn_gpu_fetch(TnGpu *gpu, const TnGemmOperand *operand, LLVMValueRef row, LLVMValueRef k, int count,
                          int rows, int depth);
// Computes and writes the kernel's values from a tile of sums in shared memory, whose rows are padded.
void tn_gpu_write_tile(TnGpu *gpu, const TnGpuGemm *gemm, TnBlockTile block_tile, LLVMValueRef results);
// The same from a warpgroup's sums, one set for each TN_WARPGROUP_ROWS of its tile. Each warp goes its own way, a panel
// at a time, through its share of the staging memory.
void tn_gpu_write_by_warps(TnGpu *gpu, const TnGpuGemm *gemm, TnBlockTile tile, const TnAccumulators *sums,
                           LLVMValueRef staging);
// The same for one set of sums, with no staging. Its accesses are narrow, and its code is long.
void tn_gpu_write_from_registers(TnGpu *gpu, const TnGpuGemm *gemm, TnBlockTile tile, const TnAccumulators *sums);
// Has a warpgroup ask the cache for the matrices that its tile's epilogue will read.
void tn_gpu_prefetch_epilogue(TnGpu *gpu, const TnGpuGemm *gemm, TnBlockTile tile);
// In instructions for each result, with the wait for any matrices that it reads.
int tn_gpu_epilogue_cost(const TnKernel *kernel);
// The cycles of a matmul whose processors are busy for that many, given that its blocks must read its operands from
// memory.
double tn_gpu_bound_by_memory(const TnKernel *kernel, TnGemmSizes sizes, double blocks, double busy);

// Split sums (parts.c).

// The next number of equal parts that a matmul's sum can be cut into, or 0.
int tn_gpu_next_parts(const TnGpuGemm *gemm, int parts);
// What adding them up costs.
double tn_gpu_parts_cycles(TnGemmSizes sizes, int parts);
// `row` is the first of the thread's own, and `column` the tile's.
void tn_gpu_write_part(TnGpu *gpu, const TnGpuGemm *gemm, LLVMValueRef row, LLVMValueRef column, LLVMValueRef part,
                       const TnAccumulators *sums);
void tn_gpu_write_part_weight(TnGpu *gpu, const TnGpuGemm *gemm, LLVMValueRef row, LLVMValueRef part,
                              LLVMValueRef largest, LLVMValueRef total);
// The second pass.
void tn_gpu_add_parts(TnGpu *gpu, const TnGpuGemm *gemm, bool is_weighted);

// Tensor cores (tensor.c).

// Part of an operand in shared memory, as 16-bit floats. It is made of panels, each with lines of 128 bytes whose
// 16-byte pieces are permuted by the line's number, so that a column of pieces covers all banks.
typedef struct TnTile {
    const TnGemmOperand *operand;
    TnDtype dtype;
    int rows, depth;
    LLVMValueRef memory;  // aligned to 1024 bytes
    LLVMValueRef own_row; // of a left operand, where the warpgroup's rows start; NULL if they are shared out in order
    bool is_left;         // of a plain matmul
} TnTile;

static inline int tn_tile_bytes(TnTile tile) { return 2 * tile.rows * tile.depth; }
static inline int tn_tile_lines(TnTile tile) { return tile.operand->is_along_k ? tile.rows : tile.depth; }

TnAccumulators tn_gpu_zero_accumulators(TnGpu *gpu, int columns);
// The same, for one matmul alone to fill.
TnAccumulators tn_gpu_unset_accumulators(TnGpu *gpu, int columns);
// The sum of that number and the next, as a vector.
LLVMValueRef tn_gpu_pair(TnGpu *gpu, const TnAccumulators *sums, int first);
// The thread's first row and column.
LLVMValueRef tn_gpu_own_row(TnGpu *gpu);
LLVMValueRef tn_gpu_row_in_warpgroup(TnGpu *gpu);
LLVMValueRef tn_gpu_own_column(TnGpu *gpu);
// Starts to fill the tile. The copies since the last commit make a batch.
void tn_gpu_stage(TnGpu *gpu, TnTile tile, LLVMValueRef row, LLVMValueRef k);
static inline void tn_gpu_commit(TnGpu *gpu) { tn_ptx_fence(gpu, "cp.async.commit_group;"); }
// Waits for the whole block's batches, all but the latest `pending`.
void tn_gpu_await_tiles(TnGpu *gpu, int pending);
// Starts to add left * right to the sums. With `words`, the left is in registers instead: the sums of an earlier
// matmul, rounded and packed in pairs.
void tn_gpu_mma(TnGpu *gpu, const TnAccumulators *sums, TnTile left, const LLVMValueRef *words, TnTile right);
// Adds a product of 16 rows, 8 columns and a depth of 16 to four sums. Of the words, four are the left's, two the
// right's.
void tn_gpu_mma_in_warp(TnGpu *gpu, TnDtype dtype, const LLVMValueRef *locals, const LLVMValueRef *words);
// Waits for the thread's matmuls, all but the latest `pending`. The sums may be read once there are none. They may be
// NULL.
void tn_gpu_await_mma(TnGpu *gpu, const TnAccumulators *sums, int pending);
// Puts the sums into the start of shared memory, and writes the tile from there. A part goes to the scratch.
void tn_gpu_write_accumulators(TnGpu *gpu, const TnGpuGemm *gemm, TnBlockTile block_tile, const TnAccumulators *sums,
                               LLVMValueRef memory);

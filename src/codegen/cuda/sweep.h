// Flash attention and its gradients, as one kind of kernel. A block keeps some rows and sweeps over the columns, a tile
// at a time. One or two matmuls give scores, a pointwise function and perhaps a softmax make those weights, and a last
// matmul, the mix, adds weights times values to the sums. Scores and weights never leave the registers.
//
// The rows are queries and the columns keys, except in the gradients of the keys and of the values. Those two may be
// one kernel with two mixes.
#pragma once

#include "codegen/cuda/hopper.h"

typedef struct TnScoreProduct {
    TnScalar dot;
    TnGpuGemm gemm;
    TnTile kept, swept;
    TnAccumulators dots;
} TnScoreProduct;

typedef struct TnMix {
    const TnKernel *kernel;
    TnScalar value; // of a score, or without a softmax of a weight
    TnGpuGemm gemm;
    TnTile values;
    const TnTile *twin; // a swept tile that holds just what that of the values would; may be NULL
    TnAccumulators sums;
    LLVMValueRef words[TN_TILE_MOST / 4]; // the current weights, as the left operand
} TnMix;

enum { TN_MOST_PRELOADS = 3 };

// A load that the scores' value makes. It is issued early, so that it arrives while the products are made.
typedef struct TnPreload {
    TnScalar load;
    // It is the same for all rows, so a warp loads each column once, and shares it. That saves registers.
    bool is_shared;
    LLVMValueRef values[2][TN_TILE_MOST / 4]; // by row and column; if it is shared, those that the thread loads
} TnPreload;

// Its tiles point into it, so it is not copied.
typedef struct TnSweep {
    const TnKernel *kernel;
    TnGpu *gpu;
    int step; // columns of a tile
    int product_count, mix_count, preload_count;
    TnScoreProduct products[2];
    TnMix mixes[2]; // with two, both have twins
    TnPreload preloads[TN_MOST_PRELOADS];
    LLVMValueRef exchange; // the warp's memory for shared preloads
    TnScalar scaled;       // a product's multiple, which the value only masks; may be NULL
    // Of the current tile of rows.
    TnBlockTile tile;
    LLVMValueRef begin, end;           // every column outside them is hidden from it, or is another part's
    LLVMValueRef largest[2], total[2]; // locals, for each of the thread's two rows; the total is of its own columns
} TnSweep;

#define TN_EACH_MIX(mix, sweep) \
    for (__typeof__(&*(sweep)->mixes) mix = (sweep)->mixes; mix < (sweep)->mixes + (sweep)->mix_count; mix++)

// The kernel's form, and a thread's place in it (sweep.c). A thread has two rows, and a quarter of a tile's columns.

// Finds the kernel's parts, with tiles of `rows` by `step` scores. False if it does not have that form.
bool tn_sweep_open(TnSweep *sweep, const TnKernel *kernel, int rows, int step);
static inline TnIndex tn_sweep_columns(const TnSweep *sweep) { return sweep->products->gemm.right.rows; }
// The kernel that holds what is known of the mask.
static inline const TnKernel *tn_sweep_masked(const TnSweep *sweep) {
    return sweep->kernel->attention ? sweep->kernel->producers.items[0] : sweep->kernel;
}
// Whether the node is inside one of the products.
bool tn_sweep_serves_products(const TnSweep *sweep, TnScalar node);
// The columns that are bound at once.
int tn_sweep_lanes(const TnSweep *sweep);
LLVMValueRef tn_sweep_own_row(const TnSweep *sweep, int row);
void tn_sweep_bind_row(const TnSweep *sweep, int row);
// Gives whether the column exists, unless that is sure.
LLVMValueRef tn_sweep_bind_column(const TnSweep *sweep, LLVMValueRef first, int column, bool is_sure);

// Preloads (preload.c).

void tn_sweep_find_preloads(TnSweep *sweep);
// About how many of a thread's registers they take, and how much shared memory for each row of the block.
int tn_sweep_preload_registers(const TnSweep *sweep);
int tn_sweep_exchange_bytes(const TnSweep *sweep);
void tn_sweep_reserve_exchange(TnSweep *sweep);
// Starts the loads for a tile. Those that are shared must then be handed round, which waits for them.
void tn_sweep_preload(TnSweep *sweep, LLVMValueRef first_column);
void tn_sweep_share_preloads(const TnSweep *sweep);
// For tn_emit to find, at the bound row and column.
void tn_sweep_provide_preloads(const TnSweep *sweep, int row, int column);

// Scores and weights (scores.c).

// Starts on the sweep's tile: clears the sums.
void tn_sweep_start(TnSweep *sweep);
// Turns the products into each mix's words. A softmax also rescales the sums.
void tn_sweep_weigh(TnSweep *sweep, LLVMValueRef first_column);
// After the last column, finishes the softmax if there is one.
void tn_sweep_finish(const TnSweep *sweep);

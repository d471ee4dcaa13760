// Hopper's pipelines. A block has three warpgroups. One thread of the last, the producer, has the tensor memory
// accelerator (TMA) copy tiles into rings in shared memory, and the other two, the consumers, multiply them. Blocks are
// persistent: there is one for each processor, and it goes through many tiles of the result.
#pragma once

#include "codegen/cuda/tile.h"

enum {
    TN_CONSUMERS = 2, // warpgroups
    TN_SPECIALISED_THREADS = (TN_CONSUMERS + 1) * TN_WARPGROUP,
    TN_BARRIER_BYTES = 512, // enough for those of any kernel
    TN_STAGING_BYTES = TN_CONSUMERS * TN_WARPGROUP_ROWS * TN_PANEL * 4,
};

// Copies by the TMA (bulk.c).

// An operand as a tensor map has it, with the coordinates of its current element.
typedef struct TnBulk {
    TnCudaTensorMap map;
    TnSym along, across, rest;
    TnSym corner[2], taps[2]; // of an image, in place of the rest: where the window starts, and the place within it
    int number;               // among the kernel's maps
    int blocks;               // of a cluster, which need the same tile and each copy a share of it for all
} TnBulk;

// Whether the TMA can copy such tiles: the operand must be a plain load, at aligned and affine addresses.
bool tn_gpu_plan_bulk(TnAssumptions *assumptions, const TnKernel *kernel, TnTile tile, TnBulk *bulk);
// The same for a padded load that is a convolution's input, but for its array and its number of images (window.c).
bool tn_gpu_find_window(const TnKernel *kernel, TnTile tile, TnBulk *bulk, TnSym *images);
// What a copy of the tile brings.
static inline int tn_bulk_bytes(const TnBulk *bulk, TnTile tile) {
    return tn_tile_bytes(tile) / tn_tile_lines(tile) * bulk->map.lines * bulk->blocks;
}
// Makes its map a parameter of the next pass.
void tn_gpu_add_bulk(TnGpu *gpu, TnBulk *bulk, int blocks);
void tn_gpu_prefetch_maps(TnGpu *gpu); // of the current pass
// Starts to fill the tile, with zeros beyond the operand. The barrier counts the bytes that arrive.
void tn_gpu_copy_bulk(TnGpu *gpu, const TnBulk *bulk, TnTile tile, LLVMValueRef row, LLVMValueRef k,
                      LLVMValueRef barrier);

// Rings and roles (ring.c).

// Places that one or two tiles take in turn. Each has a barrier that says when it is full, and one for empty.
typedef struct TnRing {
    TnTile *tiles[2]; // the second may be NULL
    int stages;
    int readers; // warpgroups of a block that read each place
    TnBulk bulks[2];
    LLVMValueRef memory, barriers;
    LLVMValueRef taken, released; // locals that count places
} TnRing;

// The consumers take turns on the tensor cores, so that one multiplies while the other does something else.
typedef struct TnTurns {
    LLVMValueRef barriers, count;
} TnTurns;

// Begins a pass. The rings' tiles must be ones that tn_gpu_plan_bulk takes. In a cluster of two blocks, they share each
// ring's second tile. What follows is run by the producer.
TnTurns tn_gpu_begin_producer(TnGpu *gpu, int count, TnRing *rings, int cluster_blocks);
// What follows is run by the consumers instead.
void tn_gpu_begin_consumers(TnGpu *gpu);
// `tasks` is the most blocks that could have work.
void tn_gpu_end_consumers(TnGpu *gpu, TnSym tasks);
LLVMValueRef tn_gpu_block_count(TnGpu *gpu);
// Waits for the next place to be empty, and starts to fill each of its tiles from a row and a k.
void tn_gpu_fill(TnGpu *gpu, TnRing *ring, const LLVMValueRef *rows, LLVMValueRef k);
// Waits for the next place to be full, and points the tiles at it.
void tn_gpu_acquire(TnGpu *gpu, TnRing *ring);
// Gives back the oldest place, if the condition holds. That may be NULL.
void tn_gpu_release(TnGpu *gpu, TnRing *ring, LLVMValueRef condition);
// Passes over places that the other consumer reads.
void tn_gpu_skip(TnGpu *gpu, TnRing *ring, LLVMValueRef count);
void tn_gpu_take_turn(TnGpu *gpu, TnTurns turns);
void tn_gpu_pass_turn(TnGpu *gpu, TnTurns turns);

// The persistent matmul (persistent.c).

// Replaces the schedule if it has a faster one.
void tn_gpu_consider_persistent(TnGpuScheduler *scheduler, const TnGpuGemm *gemm, TnGemmSizes sizes,
                                TnSchedule *schedule, double cycles);

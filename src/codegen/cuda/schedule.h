// Chooses a GPU kernel's schedules. Where the best one depends on sizes that only a run knows, there is one for each
// case, and each becomes a variant of the kernel.
#pragma once

#include "codegen/cuda/code.h"

enum { TN_WARP = 32, TN_WARPGROUP = 128, TN_MAX_THREADS = 1024, TN_ACCESS_BYTES = 16 };
enum { TN_REGISTERS = 1 << 16 }; // of a processor
enum { TN_MOST_VECTORS = 16 };   // that a quantised matrix is better multiplied by as it is read

// Conditions on sizes that usually hold, and that code relies on.
typedef struct TnAssumptions {
    const TnGraph *graph;
    TnSym all;
    bool is_fallback; // nothing may be assumed
} TnAssumptions;

// Whether the variant may rely on the condition.
bool tn_gpu_assume(TnAssumptions *assumptions, TnSym condition);
// The largest power of two up to `most` that divides the index, as far as the variant may assume.
int tn_gpu_divisor(TnAssumptions *assumptions, TnSym index, int most);

typedef struct TnGpuScheduler {
    const TnGpuModel *model;
    const TnKernel *kernel;
    int lanes; // as tn_gpu_natural_lanes gives them
    TnAssumptions assumptions;
    unsigned choices;            // a bit for each call of tn_gpu_branch, set where that is to give false
    int choice_count;            // so far
    TN_VECTOR(TnSym) conditions; // that those answers stand for
} TnGpuScheduler;

// Whether it holds. If that depends on the run, the kernel is scheduled once more with the other answer.
bool tn_gpu_branch(TnGpuScheduler *scheduler, TnSym condition);
// The size if it is a constant. Otherwise one variant is made for up to `limit`, and gets `small`, and another `large`.
int64_t tn_gpu_typical(TnGpuScheduler *scheduler, TnSym size, int64_t limit, int64_t small, int64_t large);

// The kernel as a GPU runs it: it has no ROW, and a scan of one element is a map.
TnKernel tn_gpu_form(const TnKernel *kernel);
// A copy with its expressions rewritten. It frees the rewriter.
TnKernel tn_gpu_rewritten(const TnKernel *given, TnRewriter *rewriter);
// The lanes that fill an access of the kernel's narrowest elements.
int tn_gpu_natural_lanes(const TnKernel *kernel);

// Each is in the file that emits what it chooses.
TnSchedule tn_gpu_schedule_map(TnGpuScheduler *scheduler);
TnSchedule tn_gpu_schedule_scan(TnGpuScheduler *scheduler);
TnSchedule tn_gpu_schedule_sort(TnGpuScheduler *scheduler);
TnSchedule tn_gpu_schedule_matmul(TnGpuScheduler *scheduler);
TnSchedule tn_gpu_schedule_attention(TnGpuScheduler *scheduler);
TnSchedule tn_gpu_schedule_depthwise(TnGpuScheduler *scheduler);
bool tn_gpu_schedule_gemv(TnGpuScheduler *scheduler, TnSchedule *schedule); // false if the matmul is none
bool tn_gpu_is_quantised_gemv(const TnMatmul *matmul); // whether a few vectors meet a formula of bytes
bool tn_gpu_is_depthwise(const TnKernel *kernel);
// Whether the matmul is too thin for tiles, so that each result is a reduction.
bool tn_gpu_is_reduction(const TnMatmul *matmul);
// False if the matmul is none. Otherwise it becomes a map.
bool tn_gpu_plan_depthwise_gradient(struct TnPlanner *planner, TnKernel *kernel);
void tn_gpu_pack_matmul(const void *hardware, struct TnPlanner *planner, TnKernel *kernel);
// Whether the kernel is attention or one of its gradients, with 16-bit operands, and heads that fit a warpgroup's
// registers.
bool tn_gpu_fuses_attention(const void *hardware, const TnKernel *kernel);

// Emits GPU kernels with the emitter of codegen/emit/emitter.h. Each thread runs the function; its lanes are
// consecutive elements that it moves with one instruction.
//
// Lanes are never masked, and the first is a multiple of their number. Nor does a thread with no work branch away: it
// repeats the last position that exists and is not `live`, so it stores nothing. Barriers are then always safe, and
// loads can be issued together.
#pragma once

#include "codegen/cuda/code.h"
#include "codegen/cuda/schedule.h"
#include "codegen/emit/build.h"

enum { TN_GLOBAL_SPACE = 1, TN_SHARED_SPACE = 3 };

// The threads that share a row.
typedef struct TnGroup {
    int size;
    bool is_interleaved; // a warp has one member each of 32 groups; otherwise a group's members are neighbours
    LLVMValueRef member;
    LLVMValueRef is_live; // NULL for always
} TnGroup;

// Elements in global memory, one for each lane.
typedef struct TnAccess {
    LLVMValueRef address; // of the first; if `piece` is 0, of each
    int lanes, piece;     // a piece is as many as one aligned instruction can move
} TnAccess;

typedef struct TnStore {
    TnAccess access;
    LLVMValueRef value, condition; // in its stored form; NULL for always
} TnStore;

// One function, and how to launch it.
typedef struct TnGpuLaunch {
    int function;
    TnSym blocks, scratch_bytes;
} TnGpuLaunch;

typedef struct TnGpu {
    TnEmitter emitter; // first, so that the hooks find the rest
    TnGpuCode *code;
    const TnKernel *kernel;
    const char *name;
    const TnSchedule *schedule; // of the variant that is being emitted
    TnAssumptions assumptions;  // of all the variants so far
    TN_VECTOR(TnGpuLaunch) passes;
    TN_VECTOR(int) writers; // the functions that fill the table of arguments, if there is one
    int lanes;              // that fill an access of the kernel's narrowest elements
    TnCudaKernel next;      // the tensor maps and the cluster of the pass that is about to begin
    bool waits_by_itself;   // that pass calls tn_gpu_wait_for_earlier, after some work that needs no earlier kernel
    int most_registers;     // of each of that pass's threads; 0 leaves it to the assembler
    // Of the current function.
    bool has_waited;
    int threads, shared_bytes;
    LLVMValueRef thread, warpgroup, block; // i64s
    TnSym parts;                           // where those of a split sum start in the scratch memory; may be NULL
    bool is_rough;                         // what is being computed is rounded to 16 bits, as attention's weights are
    TnGroup group;
    TnSym bounded; // a count of positions that the variant knows to be from 1 to `bound`; may be NULL
    int64_t bound;
    TN_VECTOR(TnSym) spread; // the variables whose values differ among a group's members
    TN_VECTOR(TnStore) stores;
} TnGpu;

static inline TnGpu *tn_gpu_of(TnEmitter *emitter) { return (TnGpu *)emitter; }

typedef struct TnGpuAlgorithm {
    TnAlgorithm base;
    void (*emit)(TnGpu *gpu); // the passes of one variant of the kernel
} TnGpuAlgorithm;

// The emitter's hooks.

LLVMValueRef tn_gpu_load(TnEmitter *emitter, TnScalar node);
LLVMValueRef tn_gpu_reduce(TnEmitter *emitter, TnScalar reduction);
// Writes the check's number into the failure, unless another thread has. Gives whether it did.
LLVMValueRef tn_gpu_claim_failure(TnEmitter *emitter, LLVMValueRef check);
TnEmitCall tn_gpu_call_library; // of NVIDIA's libdevice
TnEmitCall tn_gpu_trigonometry;

// Maths on float32 (math.c).

LLVMValueRef tn_gpu_exp(TnEmitter *emitter, LLVMValueRef x);
// For x <= 0. Its error is small beside 1, but not beside a tiny result.
LLVMValueRef tn_gpu_fast_exp(TnEmitter *emitter, LLVMValueRef x);
// 2^x. The fast one gives 0 in place of a subnormal.
LLVMValueRef tn_gpu_exp2(TnEmitter *emitter, LLVMValueRef x);
LLVMValueRef tn_gpu_fast_exp2(TnEmitter *emitter, LLVMValueRef x);
// Its error is small beside 1, but not beside a result near 0.
LLVMValueRef tn_gpu_fast_log(TnEmitter *emitter, LLVMValueRef x);

// Maths for 16-bit results (rough.c).

// The value with cheaper functions wherever they only feed a rounding. That may be the caller's.
TnScalar tn_gpu_roughen(TnScalar value, bool is_rounded);
LLVMValueRef tn_gpu_round_to_bfloat16(TnEmitter *emitter, LLVMValueRef x);
// An exact division is a call, and the driver serialises the warpgroups' matmuls of a kernel that has one.
LLVMValueRef tn_gpu_rough_quotient(TnEmitter *emitter, LLVMValueRef a, LLVMValueRef b);
// Emits one of those, or gives NULL for any other function.
LLVMValueRef tn_gpu_call_rough(TnEmitter *emitter, const char *function, LLVMValueRef *operands);

// Passes and variants (kernel.c).

void tn_gpu_begin(TnGpu *gpu, int threads);
void tn_gpu_end(TnGpu *gpu, TnSym blocks);
// Until this, a pass may neither read global memory nor write it.
void tn_gpu_wait_for_earlier(TnGpu *gpu);
// What those two do for any function. The second gives its number.
void tn_gpu_start_function(TnGpu *gpu, const char *name, TnCudaKernel launch);
int tn_gpu_finish_function(TnGpu *gpu);
// How the latest function is launched.
static inline TnCudaKernel *tn_gpu_launch(const TnGpu *gpu) {
    return &gpu->code->kernels.items[gpu->code->kernels.count - 1];
}
// One of PTX's special registers, as an i64.
LLVMValueRef tn_gpu_register(TnGpu *gpu, const char *intrinsic);

// Arguments (arguments.c).

// Comes before the kernel's passes.
void tn_gpu_add_table_writers(TnGpu *gpu);
// What each of those passes takes.
TnCudaKernel tn_gpu_plan_arguments(const TnGpu *gpu);
LLVMTypeRef tn_gpu_function_type(const TnGpu *gpu, const TnCudaKernel *launch);
// One of the current function's parameters that follow its arguments.
LLVMValueRef tn_gpu_trailing_parameter(const TnGpu *gpu, int number);
// It reads memory, so it follows the wait for the kernel before.
void tn_gpu_bind_arguments(TnGpu *gpu, const TnCudaKernel *launch);

// Instructions that LLVM has no portable name for (ptx.c).

// Inline PTX with an effect, which stays where it is. `result` may be NULL.
LLVMValueRef tn_ptx(TnGpu *gpu, const char *text, const char *constraints, LLVMTypeRef result, int count,
                    LLVMValueRef *arguments);
// Inline PTX that makes an i32, and has no effect.
LLVMValueRef tn_ptx_pure(TnGpu *gpu, const char *text, const char *constraints, int count, LLVMValueRef *arguments);
static inline void tn_ptx_fence(TnGpu *gpu, const char *text) { tn_ptx(gpu, text, "~{memory}", NULL, 0, NULL); }
static inline void tn_gpu_barrier(TnGpu *gpu) { tn_ptx_fence(gpu, "bar.sync 0;"); }
// Starts the body of a loop that the driver must not unroll: that takes it seconds, and gains nothing.
static inline void tn_gpu_keep_rolled(TnGpu *gpu) { tn_ptx(gpu, ".pragma \"nounroll\";", "", NULL, 0, NULL); }
// As tn_begin_loop from 0, for such a loop.
LLVMValueRef tn_gpu_begin_rolled(TnGpu *gpu, LLVMValueRef end, int64_t step);
// A scalar of another of `width` neighbouring threads. The mode is PTX's: "bfly", "up" or "idx".
LLVMValueRef tn_gpu_shuffle(TnGpu *gpu, const char *mode, LLVMValueRef value, int operand, int width);
// That much more of the block's shared memory. The first is aligned to 1024 bytes, and the others to 16.
LLVMValueRef tn_gpu_shared(TnGpu *gpu, int bytes);
// What PTX takes for the address that is `bytes` into some of it.
LLVMValueRef tn_gpu_shared_address(TnGpu *gpu, LLVMValueRef memory, LLVMValueRef bytes);
// Consecutive values, aligned to their size or to 16 bytes. The index counts scalars.
LLVMValueRef tn_gpu_get(TnGpu *gpu, LLVMValueRef memory, LLVMValueRef index, LLVMTypeRef type);
// Four words of global memory, which the cache gives up first.
LLVMValueRef tn_gpu_get_once(TnGpu *gpu, LLVMValueRef address);
void tn_gpu_put(TnGpu *gpu, LLVMValueRef memory, LLVMValueRef index, LLVMValueRef value);
// A vector of the parts' lanes; one part is returned as it is.
LLVMValueRef tn_gpu_join_lanes(TnGpu *gpu, int count, const LLVMValueRef *parts);

// With a constant, for integers that are not negative.
static inline LLVMValueRef ir_with(TnGpu *gpu, LLVMOpcode opcode, LLVMValueRef a, int64_t b) {
    return ir_binary(&gpu->emitter, opcode, a, ir_integer(&gpu->emitter, a, b));
}
static inline LLVMValueRef ir_plus(TnGpu *gpu, LLVMValueRef a, int64_t b) {
    return b ? ir_with(gpu, LLVMAdd, a, b) : a;
}
static inline LLVMValueRef ir_times(TnGpu *gpu, LLVMValueRef a, int64_t b) { return ir_with(gpu, LLVMMul, a, b); }
// a * b + c
static inline LLVMValueRef ir_scaled(TnGpu *gpu, LLVMValueRef a, int64_t b, LLVMValueRef c) {
    return ir_add(&gpu->emitter, ir_times(gpu, a, b), c);
}
// Between an i64 and an i32.
static inline LLVMValueRef ir_word(TnGpu *gpu, LLVMValueRef a) {
    return ir_cast(&gpu->emitter, LLVMTrunc, a, gpu->emitter.i32);
}
static inline LLVMValueRef ir_long(TnGpu *gpu, LLVMValueRef a) {
    return ir_cast(&gpu->emitter, LLVMZExt, a, gpu->emitter.i64);
}
// Gives the quotient, and leaves the remainder.
LLVMValueRef ir_divide(TnGpu *gpu, LLVMValueRef *a, LLVMValueRef b);
// These two work in 32 bits, for numbers within a block.
LLVMValueRef ir_over(TnGpu *gpu, LLVMValueRef a, int b);
LLVMValueRef ir_modulo(TnGpu *gpu, LLVMValueRef a, int b);

// Global memory (memory.c).

// The elements at an offset expression, under the current bindings.
TnAccess tn_gpu_access(TnGpu *gpu, TnArray array, TnScalar offset);
// Gives them as they are stored. Where `holds`, which may be NULL, is false, it reads the start of the array.
LLVMValueRef tn_gpu_read(TnGpu *gpu, TnArray array, TnAccess access, LLVMValueRef holds);
// The kernel's value under the current bindings, not yet rounded to the target's dtype.
LLVMValueRef tn_gpu_value(TnGpu *gpu);
// Readies a write of the kernel's target under the current bindings, which tn_gpu_flush makes. Loads do not move across
// stores, so several elements are computed before any is stored.
void tn_gpu_write(TnGpu *gpu, LLVMValueRef value, LLVMValueRef is_live);
void tn_gpu_flush(TnGpu *gpu);
// Combines the kernel's value into its target, while other threads do so too.
void tn_gpu_write_atomically(TnGpu *gpu);

// Sharing loops among threads (walk.c).

// How many positions the loops have.
TnSym tn_gpu_count(TnIndex loops);
// The smallest power of two that is at least `value`, within the two bounds.
int tn_gpu_power_of_two(int64_t value, int least, int most);
// How many of the nodes' loads move by one element with the variable.
int tn_gpu_unit_loads(TnScalars nodes, TnSym variable);
// The loops, with the one that most loads follow last.
TnIndex tn_gpu_fastest_last(TnIndex loops, TnScalars nodes);
// Binds the loops to the lanes from a row-major position. It opens one scope for each.
void tn_gpu_bind(TnGpu *gpu, TnIndex loops, LLVMValueRef position, int lanes);
// The same for a position that may be too large. Gives whether it is live, or NULL if `step` divides their number.
LLVMValueRef tn_gpu_bind_clamped(TnGpu *gpu, TnIndex loops, LLVMValueRef position, int lanes, int64_t step);
// Begins a pass in which each row has a group, and binds the rows. Gives the number of blocks.
TnSym tn_gpu_begin_groups(TnGpu *gpu, TnIndex rows, int size, bool is_interleaved);
void tn_gpu_mark_spread(TnGpu *gpu, TnIndex loops);

typedef struct TnWalk {
    TnIndex loops;
    int lanes;  // it divides the last extent
    int copies; // of the body, at most
    void (*visit)(TnGpu *gpu, LLVMValueRef is_live, void *data);
    void *data;
} TnWalk;

// A walk whose lanes and copies suit the nodes that it computes.
TnWalk tn_gpu_plan_walk(TnAssumptions *assumptions, TnIndex loops, TnScalars nodes, int most_lanes);
// The group's members share the positions. It flushes as it goes.
void tn_gpu_walk(TnGpu *gpu, const TnWalk *walk, TnGroup group);

// A function in the loop IR: kernels over arrays, and the steps that launch them. passes/pipeline.c lists the passes
// that make one, and verify.c checks what holds after each.
#pragma once

#include "dialect/strides.h"
#include "infer/infer.h"
#include "loops/ir/array.h"
#include "loops/ir/schedule.h"
#include "loops/ir/target.h"

typedef enum {
    TN_KERNEL_MAP,    // for each value of the loops: target[offset] = value, or combined with it
    TN_KERNEL_SCAN,   // the same, but the values accumulate along `axis`
    TN_KERNEL_SORT,   // along `axis`, the target gets the positions that put the values in order
    TN_KERNEL_MATMUL, // a map whose value is a pointwise function, the epilogue, of one sum of products
} TnKernelKind;

// dot = the sum over `k` of lhs * rhs. The kernel's loops are in `m` if only lhs depends on them, in `n` if only
// rhs does, and otherwise in `batch`. Any of the four may be empty.
typedef struct TnMatmul {
    TnScalar dot; // the REDUCE inside the kernel's value
    TnScalar lhs, rhs;
    TnIndex batch, m, n, k;
    const struct TnCodedPanels *coded; // if the target has packed the rhs in 8 bits or fewer: how; otherwise NULL
} TnMatmul;

// What the sum of one of attention's gradients runs over.
typedef enum { TN_SWEEPS_UNKNOWN, TN_SWEEPS_KEYS, TN_SWEEPS_QUERIES } TnSweepAxis;

enum { TN_MASK_BLOCK = 128 }; // rows, which start at a multiple of it

// Its expressions read memory with LOAD, never with READ.
typedef struct TnKernel {
    TnKernelKind kind;
    TnIndex loops;         // outermost first, without `axis`; none is a constant
    uint64_t serial_loops; // a bit for each loop whose iterations may write the same element, and so keep their order
    TnSym axis;
    TnArray target;
    TnScalar offset, value, when;
    TnCombine combine;
    bool is_descending;
    int64_t kept_count; // as a sort array has it
    TnMatmul matmul;
    // Of a matmul: kernels that fill local arrays with the rows that it is about to read, in order.
    TN_VECTOR(struct TnKernel *) producers;
    // If set, those are the matmul that gives the scores, the softmax, and perhaps the logsumexp, which is not local.
    const TnAttention *attention;
    TnArray recomputed; // if set, a TN_ATTENTION_GRADIENT whose elements the left operand computes, matmuls and all
    TnSweepAxis sweeps;
    // If set, a matmul over the same loops, whose left operand is a part of this one's. One launch computes both.
    struct TnKernel *partner;
    // If set, of attention's scores or gradient: the first column that any row sees among TN_MASK_BLOCK, and the end.
    TnScalar visible[2];
    // If set, the load of that mask, and whether it is true, or 0 if a number, all over a square of TN_MASK_BLOCK.
    TnScalar mask, is_unmasked;
    const TnConvolution *convolution; // that its sum of products is; may be NULL
    TnSchedule schedule;              // complete only in an original
    // What a launch passes, in order of first use; the target is the first array.
    TN_VECTOR(TnArray) arrays;
    TN_VECTOR(TnSym) symbols;
    TN_VECTOR(const TnRunCheck *) checks;
    const struct TnKernel *original; // the first kernel that differs only in its arrays and checks; may be itself
    TN_VECTOR(const TnOp *) ops;     // that it computes, the last one first
    int number;                      // its place among the program's kernels
} TnKernel;

// The second array that attention writes for its backward pass, or NULL.
static inline TnArray tn_logsumexp_of(const TnKernel *kernel) {
    return kernel->attention && kernel->producers.count > 2 ? kernel->producers.items[2]->target : NULL;
}

// It is the second of the kernel's arrays; NULL if it writes only one.
static inline TnArray tn_second_target(const TnKernel *kernel) {
    return kernel->partner ? kernel->partner->target : tn_logsumexp_of(kernel);
}

typedef enum {
    TN_STEP_DEFINE,   // `array`; planning replaces it by the next two
    TN_STEP_ALLOCATE, // `array`
    TN_STEP_KERNEL,
    TN_STEP_RELEASE, // `array`, a constant or a literal that only served to compute others
    TN_STEP_MOVE,    // `array` takes over the memory of `source`
    TN_STEP_SET,     // `symbol` = `value`
    TN_STEP_CHECK,   // computes `value` for the sake of its checks
    TN_STEP_IF,      // `value` ? `body` : `otherwise`
    TN_STEP_WHILE,   // `body`, for as long as `value` holds
} TnStepKind;

// A step's value has no loops.
typedef struct TnStep {
    TnStepKind kind;
    TnArray array, source;
    TnKernel *kernel;
    TnSym symbol;
    TnScalar value;
    struct TnSteps *body, *otherwise;
} TnStep;

typedef struct TnSteps {
    TnStep *items;
    int count, capacity;
} TnSteps;

typedef struct TnProgramPort {
    const char *name;
    const TnInfo *info; // as a tensor; if that is complex, the array has a last dimension for the parts
    TnArray array;
    const TnSym *given_sizes; // of an input: symbols that a run starts with, of which nothing is assumed
    bool is_written;
    const TnInputStrides *declared; // NULL for row-major
    const TnSym *given_strides;     // and the start: the array's, but counted in the elements of a complex tensor
    TnSym given_start;
} TnProgramPort;

// The weights and constants that a program holds once it is loaded, for others with the same weights to borrow. A key
// says what an array holds, and is interned.
typedef struct TnLoadedArrays {
    TnArena arena;
    TnSet keys;
    TnMap addresses; // by key
} TnLoadedArrays;

void tn_loaded_arrays_free(TnLoadedArrays *loaded);

typedef struct TnLowerOptions {
    const TnLoopTarget *target;
    const void *hardware; // for the target's functions
    bool no_fusion, check_finite;
    bool fast_matmuls;      // those of float32 may keep only 16 bits of their operands
    bool verifies;          // the program after each pass
    TnLoadedArrays *loaded; // may be NULL
} TnLowerOptions;

// A weight that runs overwrite.
typedef struct TnProgramState {
    const char *name; // may be NULL
    TnArray array;
} TnProgramState;

typedef struct TnProgram {
    TnGraph graph;
    TnLowerOptions options;
    const TnOp *function;
    TN_VECTOR(TnProgramPort) inputs, outputs;
    TN_VECTOR(TnLayoutSymbol) layout_symbols; // a run starts with these, for its guards
    TN_VECTOR(const char *) state_names;      // of the named weights that it overwrites; they are the module's
    TN_VECTOR(TnProgramState) states;
    TN_VECTOR(const TnValue *) merged_tiles; // each covers its size, whatever its block size is
    TnSym seed;                              // of random ops; a run starts with it
    TnSteps load;                            // run once, before the first run
    TnSteps entry;                           // binds the inputs' symbols and checks them
    TnSteps body;
    TN_VECTOR(TnKernel *) kernels;
    TN_VECTOR(TnArray) literals;  // those in use, by number
    TN_VECTOR(TnArray) constants; // that loading computes, by number
    int slot_count;               // of a run's workspace
    TnMap sources;                // a write to the ops that were fused into it
} TnProgram;

// Compiles the module's entry function down to planned steps. Reports and returns NULL if it cannot.
TnProgram *tn_program_new(TnModule *module, const TnInference *inference, TnLowerOptions options);
void tn_program_free(TnProgram *program);
void tn_program_print(TnText *text, const TnProgram *program);
// The kernel, with its loops, arrays and checks numbered in order of use.
void tn_kernel_print(TnText *text, const TnKernel *kernel);
// "map", "matmul", "attention" and so on.
const char *tn_kernel_kind_name(const TnKernel *kernel);

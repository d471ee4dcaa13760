// The interface of libtenon-llvm.so, which exports one symbol: a TnBackend named TN_BACKEND_SYMBOL.
//
// It compiles a module's entry function, which is typed (every value has an info), functional, and made of ops for
// which tn_lowers holds. The inference must be up to date with it: its constraints are checked when the program runs.
#pragma once

#include "infer/infer.h"
#include "runtime/result.h"

#include <stdio.h>

#define TN_BACKEND_SYMBOL "tenon_backend"
// With this triple the kernels run on an NVIDIA GPU, and the CPU that is named is the GPU's kind, such as sm_90a.
#define TN_CUDA_TRIPLE "nvptx64-nvidia-cuda"

// What compilations share. It compiles on one thread at a time, and must outlive its executables.
typedef struct TnEngine TnEngine;
// Compiled code in this process, with weights of its own: compiling takes the module's. The module and any lender must
// outlive it. Several threads may run it at once.
typedef struct TnExecutable TnExecutable;
// A set of the weights that an executable's runs overwrite. It is freed before that.
typedef struct TnState TnState;

// A zeroed struct asks for the fastest code for this machine.
typedef struct TnCompileOptions {
    const char *triple, *cpu; // as LLVM names them; NULL for the host's
    bool no_fusion;           // one kernel for each op that computes
    bool check_finite;        // running fails at the first op that gives a NaN
    bool fast_matmuls;        // on a GPU, those of float32 may use tensor cores, and keep 16 bits of their operands
    bool profile;
    bool is_deterministic;                             // every run is, whatever its options say
    void (*progress)(void *data, int done, int total); // may be NULL; called on the compiling thread
    void *progress_data;
    int threads; // that pack the weights; 0 for OpenMP's default
    // May be NULL. It is for the same device, has the same weights by name, and lends those and their packed copies.
    TnExecutable *lender;
} TnCompileOptions;

// An argument or a result. An int, float or bool travels as a 0-dim tensor of int64, float64 or bool. Lists and tuples
// among the results are flattened, and a None or a string is left out.
typedef struct TnPort {
    const char *name; // "arg0" for an argument without one; "output0" and so on
    const TnInfo *info;
    bool is_written; // an argument that the program overwrites
} TnPort;

typedef struct TnSignature {
    const TnPort *inputs, *outputs;
    int input_count, output_count;
    const char *const *state_names; // of the weights that runs overwrite
    int state_count;
    const TnValue *const *merged_tiles; // whose block sizes make no difference
    int merged_count;
} TnSignature;

typedef struct TnRunOptions {
    int threads;              // 0 for OpenMP's default
    uint64_t seed;            // of random ops
    TnPlacement placement;    // this and the next are for a GPU
    void *stream;             // a CUstream; NULL for the default one
    bool draws_seed;          // a new one, in place of `seed`
    bool is_deterministic;    // on a GPU, floats are not scattered with atomics
    const void *seed_address; // of a word on the GPU, which kernels add to the seed; may be NULL
    TnInterrupt interrupt;
    TnState *state; // NULL for the executable's own
    TnAllocator allocator;
} TnRunOptions;

typedef struct TnKernelProfile {
    const char *name;
    const char *ops; // the source ops that it computes
    TnLocation location;
    int64_t calls, nanoseconds; // over all runs so far
} TnKernelProfile;

typedef enum {
    TN_EMIT_LOOPS, // the loop IR, as text
    TN_EMIT_LLVM,
    TN_EMIT_ASSEMBLY,
} TnEmitKind;

// An empty file, alone in a folder that the caller removes.
typedef struct TnTempFile {
    FILE *stream;
    const char *path, *final_path;
} TnTempFile;

typedef struct TnLibraryFiles {
    const char *name;  // that the symbols start with
    bool is_shared;    // otherwise the code is an object
    const char *stamp; // plain text, which goes near the start of the header and of the weights
    TnTempFile code, header, weights;
} TnLibraryFiles;

// Compiling reports to the module's context, and returns NULL or false.
typedef struct TnBackend {
    TnEngine *(*engine_new)(void);
    void (*engine_free)(TnEngine *engine);
    TnExecutable *(*compile)(TnEngine *engine, TnModule *module, const TnInference *inference,
                             const TnCompileOptions *options);
    void (*executable_free)(TnExecutable *executable);
    const TnSignature *(*signature)(const TnExecutable *executable);
    // One input and one output for each port. Inputs are checked against the signature; their strides may be anything,
    // or NULL for row-major, but only those that were compiled for spare a copy. See TnResult for who owns an output's
    // memory.
    bool (*run)(TnExecutable *executable, const TnTensorData *inputs, TnResult *outputs, TnRunOptions options,
                TnDiagnostics *diagnostics);
    // In program order; empty unless it was compiled with `profile`. Valid until the next call.
    const TnKernelProfile *(*profile)(TnExecutable *executable, int *count);
    // Appends to `text`.
    bool (*emit)(TnModule *module, const TnInference *inference, const TnCompileOptions *options, TnEmitKind kind,
                 TnText *text);
    // Fills the temporary files, and flushes them.
    bool (*emit_library)(TnModule *module, const TnInference *inference, const TnCompileOptions *options,
                         const TnLibraryFiles *files);
    // Releases the storage of an output that a run left on a GPU, in place of free().
    void (*free_on_device)(void *memory);
    // Checks the inputs' sizes and sets the outputs', with -1 for one that depends on data. Only numbers need data.
    bool (*shapes)(TnExecutable *executable, const TnTensorData *inputs, TnResult *outputs, TnDiagnostics *diagnostics);
    int (*gpu_number)(const TnExecutable *executable); // of the GPU that it is loaded on; else 0
    // Where these take a state, NULL stands for the executable's own.
    TnState *(*state_new)(TnExecutable *executable, TnDiagnostics *diagnostics);
    TnState *(*state_copy)(TnExecutable *executable, TnState *state, TnDiagnostics *diagnostics);
    bool (*state_reset)(TnExecutable *executable, TnState *state, TnDiagnostics *diagnostics);
    void (*state_free)(TnState *state);
} TnBackend;

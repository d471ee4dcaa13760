// A compiled program's host side: tables that the runtime walks, so that only kernels and a little arithmetic need
// LLVM.
//
// A run has a file of 64-bit registers. The first hold the addresses of its buffers: inputs, outputs, weights,
// constants and workspace slots, in that order. The others hold symbols, sizes and constants. The tables hold no
// pointers, so a library carries them as plain bytes.
#pragma once

#include "support/layout_query.h"

#include <stdint.h>

// The first check that failed on one thread; 0 if none has.
typedef struct TnFailure {
    int64_t check;
    int64_t details[2];
} TnFailure;

// Each instruction is its opcode and then its operands, all of them words of `code`.
typedef enum {
    TN_DO_CALL,        // function: a TnHostFunction
    TN_DO_READ,        // register, buffer, bytes: copies a 0-dim buffer's element to where host functions can read it
    TN_DO_ALLOCATE,    // buffer, check, an element's bytes, rank, a register for each size
    TN_DO_LAUNCH,      // function, kernel, registers of the tasks, work and scratch bytes, count, a register for each
    TN_DO_RELEASE,     // buffer
    TN_DO_MOVE,        // buffer, the buffer whose memory it takes over
    TN_DO_JUMP,        // target
    TN_DO_JUMP_UNLESS, // target, register
    TN_DO_RETURN,
} TnOpcode;

typedef void TnFunction(void);
// Computes registers from others, and makes checks.
typedef void TnHostFunction(int64_t *registers, TnFailure *failure);

typedef enum {
    TN_STRIDE_FIXED,   // the operand is its register
    TN_STRIDE_GIVEN,   // the same, and each run sets that
    TN_STRIDE_FOLLOWS, // it is the size times the stride of the dimension `operand`
} TnStrideKind;

typedef struct TnManifestStride {
    int32_t kind, operand;
} TnManifestStride;

// An input, an output or a weight.
typedef struct TnManifestTensor {
    int32_t name;  // in `strings`
    int32_t dtype; // a TnDtype
    int32_t element_bytes, rank;
    int32_t sizes; // in `code`: a register for each dimension
    int32_t is_written;
    int32_t strides; // in `code`: a TnManifestStride for each dimension; 0 for row-major
    int32_t start;   // the register for how many elements past its buffer's address it starts; 0 if it has none
    // Of a library's small weight, in `code`: the value that it was compiled with, for a file that lacks it; or 0.
    int32_t original;
    int32_t is_fixed; // the code rests on that value, so a file must not give another
    int32_t last_use; // of an input, in `code`: no instruction after it reads the input's memory
} TnManifestTensor;

// Both are in `strings`. Each "{}" in the message stands for the next detail.
typedef struct TnManifestCheck {
    int32_t place, message;
} TnManifestCheck;

typedef struct TnManifestQuery {
    TnLayoutQuery query;
    int32_t answer; // its register
} TnManifestQuery;

// A buffer that loading fills, and that lasts.
typedef struct TnManifestConstant {
    int32_t buffer;
    int32_t bytes; // its register
} TnManifestConstant;

typedef struct TnManifestHeader {
    int32_t input_count, output_count, weight_count, buffer_count;
    int32_t register_count, kernel_count;
    int32_t seed; // its register
    // Where routines start in `code`. The last two follow `entry`, and each sets the registers of the outputs' sizes.
    int32_t load, entry, body, shapes;
    int32_t first_overwrite; // in `code`: from there on a run changes its inputs or state, and must not be interrupted
    int32_t queries, query_count; // in `code`: a TnManifestQuery for each
    int32_t states, state_count;  // in `code`: a TnManifestConstant for each that runs overwrite
    int32_t kept, kept_count;     // and for each of the others, in the order of loading
    int32_t is_random,
        has_random_host_functions; // whether anything draws from the seed, and whether a host function does
} TnManifestHeader;

typedef struct TnManifest {
    const TnManifestHeader *header;
    const int32_t *code;
    const int64_t *registers;        // as they start
    const TnManifestTensor *tensors; // one for each of the first buffers
    const TnManifestCheck *checks;   // by number, from 1
    const char *strings;
    TnFunction *const *functions;
} TnManifest;

// Reads a chunk: a thread's neighbouring elements of an operand, each of which is an expression of its own. That suits
// packed codes, whose positions are not linear in a loop. Only loads that depend on `variable` are merged.
#pragma once

#include "codegen/cuda/tile.h"

// Some bits of a byte as a number, shifted left, plus a constant.
typedef struct TnCode {
    TnScalar load; // NULL if the value is none
    int first, width, shift;
    bool is_signed;
    int64_t bias;
} TnCode;

// Where a load's bits are in the registers.
typedef struct TnBits {
    LLVMValueRef word;
    int first;
} TnBits;

typedef struct TnChunkReader {
    TnGpu *gpu;
    TnSym variable;
    bool streams;     // its whole accesses are not made again, so the cache need not keep them
    TnMap bits, seen; // by node
} TnChunkReader;

// As float32s (chunk.c).

// The first of some loads that fill a whole aligned access between them, or NULL.
TnScalar tn_chunk_full_access(TnAssumptions *assumptions, TnScalars nodes, TnSym variable);
// Of a float that is a code with no shift.
TnCode tn_chunk_code(TnScalar value);
// Makes the elements' loads, with few accesses.
void tn_chunk_load(TnChunkReader *reader, int count, const TnScalar *elements);
// The value of an element whose loads have been made.
LLVMValueRef tn_chunk_element(TnChunkReader *reader, TnScalar element);
void tn_chunk_reader_free(TnChunkReader *reader);

// As pairs of 16-bit floats, which take half the instructions (pairs.c).

// Orders a chunk's positions so that each two are cheap to make together.
void tn_chunk_find_pairs(int length, const TnScalar *elements, int *order);
// A word with two elements whose loads have been made, and which the dtype holds exactly.
LLVMValueRef tn_chunk_pair(TnChunkReader *reader, TnDtype dtype, TnScalar low, TnScalar high);

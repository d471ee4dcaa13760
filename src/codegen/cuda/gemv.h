// The product of a few vectors with a matrix whose rows are consecutive, as in decoding. Its time is that of reading
// the matrix, which may be any formula of bytes.
//
// A group of threads takes a few rows of the matrix. In each step a thread reads 16 bytes of some: a chunk of the sum.
#pragma once

#include "codegen/cuda/chunk.h"

enum { TN_LONGEST_CHUNK = 64 }; // with 2 bits for each element

typedef struct TnGemv {
    TnGemmOperand vectors, matrix;
    TnIndex batch, k;
    int count; // of the vectors
} TnGemv;

// With ordinary arithmetic (gemv.c).

TnGemv tn_gpu_gemv(const TnMatmul *matmul);
// The elements of a row of an operand, in the chunk with that number.
void tn_gemv_chunk(const TnGemv *gemv, const TnGemmOperand *operand, TnSym row, TnSym chunk, int length,
                   TnScalar *elements);
// Begins a pass in which a group takes the schedule's number of rows, and binds the batch. Gives the number of blocks.
TnSym tn_gemv_begin(TnGpu *gpu, const TnGemv *gemv, LLVMValueRef *first_row);
// Runs the epilogue for one sum.
void tn_gemv_write(TnGpu *gpu, const TnGemv *gemv, LLVMValueRef row, LLVMValueRef vector, LLVMValueRef sum);

// On tensor cores (gemv_tensor.c).

// Completes a schedule that has its loops and its chunk's length. False if the operands do not suit.
bool tn_gemv_schedule_on_tensor_cores(const TnGpuScheduler *scheduler, const TnGemv *gemv, TnSchedule *schedule);

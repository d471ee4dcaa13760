// The kernel ops that torch-mlir registers. Its parser and verifier refuse any other, except as a torch.operator.
#pragma once

#include "dialect/ir.h"

// Each list has a word for each operand or result, such as "Tensor int[]? Scalar".
typedef struct TnRegisteredOp {
    const char *name, *operands, *results;
} TnRegisteredOp;

// By the IR's name, "torch.aten.add.Tensor". NULL if there is none.
const TnRegisteredOp *tn_registered_op(const char *name);
int tn_registered_count(const char *words);
// The name that the op is printed under. That is its own, unless Tenon made it and torch-mlir has it under another.
const char *tn_printed_name(const TnOp *op);
// Whether it is a kernel that torch-mlir's parser takes under its printed name.
bool tn_is_registered_kernel(const TnOp *op);
bool tn_prints_as_operator(const TnOp *op);

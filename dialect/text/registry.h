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
// Whether torch-mlir's verifier would accept the op's operands and results under that registration.
bool tn_registered_accepts(const TnRegisteredOp *registered, const TnOp *op);

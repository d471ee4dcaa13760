// Rewrites ops into simpler ones, until all that are left are kept or have no decomposition.
#pragma once

#include "dialect/ir.h"

typedef struct TnDecomposeOptions {
    // Whether the consumer takes this op as it is. NULL keeps PyTorch's Core ATen set.
    bool (*keeps)(void *data, const TnOp *op);
    void *data;
    // More ops to keep. As in torch-mlir, a name may start with "torch." and may leave out ".default".
    const char *const *legal_ops;
    int legal_op_count;
} TnDecomposeOptions;

// Needs inferred infos, and gives every new value its own. It leaves alone ops that are ill-typed, that touch a mutable
// tensor, or of which too little is known; what it makes unused stays for tn_remove_dead_code. Reports and returns
// false if a decomposition is at fault: it is ill-typed, changes the op's type, or never ends.
bool tn_decompose(TnModule *module, const TnDecomposeOptions *options);

bool tn_is_core_op(const TnSchema *schema);

// Visits every value that is defined inside an op, in the order of the text.
#pragma once

#include "dialect/ir.h"

// Start with {root}.
typedef struct TnValueWalk {
    const TnOp *root, *op;
    int result, region, argument;
    const TnBlock *block;
} TnValueWalk;

// An op's results come first, then the arguments of its blocks, then the values inside them. NULL at the end.
TnValue *tn_next_value(TnValueWalk *walk);

// The readable account of an inference that `tenon infer` prints, and the parts of it that other reports share.
#pragma once

#include "infer/infer.h"

typedef struct TnSummaryOptions {
    int depth;         // of the modules listed; 0 to choose one that gives a short table
    bool lists_values; // a row for each value, even where the input names modules
    bool is_wide;      // long expressions are not cut short
} TnSummaryOptions;

void tn_summary_print(TnText *text, TnInference *inference, TnSummaryOptions options);

// Whether a report shows it: it is a requirement, says something new, and is about known things.
bool tn_constraint_is_reported(const TnConstraint *constraint);
// The symbols in the types of the function's values, in order of appearance, without the unknown ones.
const TnSym *tn_function_symbols(TnArena *arena, const TnInference *inference, const TnOp *function, int *count);
// "x", "%x" in MLIR, or what defines it if it has no name.
const char *tn_value_title(TnArena *arena, const TnModule *module, const TnValue *value);

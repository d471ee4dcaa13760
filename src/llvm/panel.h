// The inner loops of every contraction: a function that multiplies some rows by one packed panel.
#pragma once

#include "llvm/emitter.h"

typedef struct TnPanelProduct {
    LLVMValueRef lhs, row_stride; // `rows` rows of `depth` consecutive elements; the stride is in elements
    LLVMValueRef panel;           // [depth, panel_width]
    LLVMValueRef sums;            // [rows, panel_width], which it overwrites
    LLVMValueRef rows, depth;
} TnPanelProduct;

// Calls the module's function for the contraction's dtypes and tile, which is defined on first use.
void tn_multiply_panel(TnEmitter *emitter, const TnContraction *contraction, TnPanelProduct product);

// A contraction that is being emitted, at one block of its rows.
#pragma once

#include "llvm/emitter.h"

typedef struct TnProduct {
    const TnKernel *kernel;
    const TnContraction *contraction;
    TnDtype dtype;
    TnSym depth, columns; // the depth may be cut short, if the rest of the lhs is 0
    LLVMValueRef sums;
    // Where the block's rows are.
    LLVMValueRef first_row, lhs, row_stride;
} TnProduct;

TnProduct tn_product_of(TnEmitter *emitter, const TnKernel *kernel, TnSym block_rows);
// Returns whether the rows have to be gathered to their place.
bool tn_place_rows(TnEmitter *emitter, TnProduct *product, TnSpan rows, TnSym block_rows);
void tn_gather_rows(TnEmitter *emitter, const TnProduct *product, TnSpan rows);
// Computes and writes some rows of the block, in one panel's columns.
void tn_finish_panel(TnEmitter *emitter, TnProduct *product, TnSpan rows, LLVMValueRef panel);

// The address of the current batch's rhs, and how far it extends.
LLVMValueRef tn_rhs_start(TnEmitter *emitter, const TnContraction *contraction);
TnSym tn_rhs_elements(const TnContraction *contraction);

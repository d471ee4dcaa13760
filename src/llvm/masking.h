// Attention leaves out the last keys, where its mask hides them from a whole block of rows: half the work, if it is
// causal.
#pragma once

#include "llvm/emitter.h"

typedef struct TnMasking {
    const TnKernel *scoring, *mixing;
    TnScalar mask;
    TnSym reach;        // a variable: how many keys the block needs. NULL if there is no mask to go by.
    TnKernel softmax;   // over those keys
    LLVMValueRef state; // in scratch, so that it lasts as long as the block's weights
} TnMasking;

TnMasking tn_masking(TnEmitter *emitter, const TnKernel *kernel);
// Finds the reach of a block, whose rows are numbered across batches. The contraction's batch must be bound.
void tn_find_reach(TnEmitter *emitter, const TnMasking *masking, TnSpan range, LLVMValueRef is_new_batch);
// Binds it to what was last found.
void tn_bind_reach(TnEmitter *emitter, const TnMasking *masking);

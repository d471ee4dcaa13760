// The passes that tidy a module without changing what it computes. Each leaves ill-typed ops alone.
#pragma once

#include "dialect/ir.h"

// Replaces each call of a function that has a body with a copy of that body. Recursive calls stay. A private
// callee that nothing refers to any more is erased. Copies keep the callee's infos, so infer afterwards. Reports and
// returns false if the module would grow too large.
bool tn_inline_calls(TnModule *module);

// Replaces each torch.shape.calculate and torch.dtype.calculate by its body. Returns whether there was one.
bool tn_drop_calculations(TnModule *module);

// Erases the private functions and globals that nothing public reaches.
void tn_remove_dead_symbols(TnModule *module);

// Erases the ops inside `root` whose results are unused and that have no effect.
void tn_remove_dead_code(TnModule *module, TnOp *root);

// Merges the ops inside `root` that compute the same values. Nothing that may be mutated later is merged.
void tn_merge_common_ops(TnModule *module, TnOp *root);

// Folds what the values' infos decide (constant scalars, branches with a known condition), removes identities such as
// a cast to the same type or an unpacking of a list just built, and then removes dead code. A value without an info
// is not folded. No result changes, not even at NaN, infinity or signed zero.
void tn_canonicalize(TnModule *module, TnOp *root);

// Leaves one op for each distinct constant of the function, at its top. tn_canonicalize does this too.
void tn_gather_constants(TnOp *function);

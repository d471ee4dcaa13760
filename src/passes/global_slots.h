// The global slots of TorchScript modules, and the initializer that fills them.
#pragma once

#include "dialect/ir.h"

// The torch.initialize.global_slots that ends the module's initializer, or NULL.
TnOp *tn_module_initializer(const TnModule *module);
// Replaces each read of a private slot that is never set, and whose contents are never mutated, by a copy of the ops
// that compute its initial value, and erases the slot. Returns whether there was one. The copies have no infos.
bool tn_inline_global_slots(TnModule *module);
// Erases the initializer if it sets no slot and has no effect.
void tn_erase_module_initializer(TnModule *module);

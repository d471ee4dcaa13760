// Takes the arithmetic on sizes out of small tensors, where ONNX models and traced code put it.
#pragma once

#include "dialect/ir.h"

// Needs inferred infos. An int, or a list of them, that is read out of a tensor is computed from sizes instead. A small
// integer tensor whose elements are known, and that is still needed, is built from ints. What becomes unused stays for
// tn_remove_dead_code.
void tn_scalarize_shapes(TnModule *module);

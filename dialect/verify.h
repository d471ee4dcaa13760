// The structural verifier: what passes may take for granted. No type rule runs here.
#pragma once

#include "dialect/ir.h"

// Checks that each structural op has the operands, results, attributes, regions and terminators that its kind implies,
// and that calls, returns and yields match what they feed. Reports every fault and returns false if there was one.
bool tn_module_verify(TnModule *module);

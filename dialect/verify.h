// The structural verifier: what passes may take for granted. No type rule runs here.
#pragma once

#include "dialect/ir.h"

// Checks that each structural op has the operands, results, attributes, regions and terminators that its kind implies,
// and that calls, returns and yields match what they feed. Reports every fault and returns false if there was one.
bool tn_module_verify(TnModule *module);

// The op that stands for what could not be read or verified. Nobody knows it, so nothing is concluded from it.
#define TN_UNREADABLE "tenon.unreadable"

// Makes the module pass, without reporting: each faulty op becomes TN_UNREADABLE, and functions get their return.
void tn_module_repair(TnModule *module);

// Whether two tensor types could describe one tensor, whether or not it may be mutated.
bool tn_types_are_compatible(const TnType *a, const TnType *b);

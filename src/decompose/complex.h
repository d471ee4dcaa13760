// Complex values inside a program, for a back end that has only real ones.
#pragma once

#include "dialect/ir.h"

bool tn_has_complex_values(const TnOp *function);

// Rewrites the ops on complex tensors that it knows into ops on their real and imaginary parts. Each complex value
// becomes an aten.complex of the two, which is left unused unless some other op needs it. The new ops may need
// decomposing. Needs and keeps inferred infos; reports and returns false as tn_decompose does.
bool tn_split_complex(TnModule *module, TnOp *function);

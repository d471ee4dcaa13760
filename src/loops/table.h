// Which ops the back end lowers itself.
#pragma once

#include "support/memory.h"

// `name` is a schema's: "aten.add.Tensor", "aten.relu.default". Structural ops need no lowering, and neither does an
// op without tensor results whose values inference gave as expressions.
bool tn_lowers(const char *name);

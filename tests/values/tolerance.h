// How close a computed tensor must be to PyTorch's.
#pragma once

#include "support/dtype.h"

#include <jansson.h>

// An element is right within `tolerance * (1 + |expected|)`. `name` is an op's or a program's.
double tolerance_of(const char *name, TnDtype dtype, bool is_gradient);

// Compares lists of {"dtype", "shape", "data"}. An expected tensor with a "step" holds only every such element. NaN,
// infinities, integers and the sign of an exact zero in a "signed" tensor must match. Returns the first difference, or
// NULL.
const char *first_difference(TnArena *arena, const json_t *got, const json_t *expected, const char *name,
                             bool is_gradient);

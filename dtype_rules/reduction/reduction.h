// What the families of reductions share.
#pragma once

#include "dtype_rules/shared.h"

// As shape_reduced, for a reduction that has no identity: the reduced dimensions must not be empty.
TnShapeRule shape_reduced_nonempty;

// For an op whose second argument, after any in `before`, is a list of dimensions.
#define CHECK_OVER_DIMS(before) \
    CHECK("T[2, 3]" before ", [1]"), \
        CHECK("f32[<|0|n, 0|n, m, 1>]" before ", <[]|[0]|[-1, 0]|[1, 1]|[3]>, keepdim=<True|False>")

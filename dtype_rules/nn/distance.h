// The distance between two tensors along their last dimension, which losses use too.
#pragma once

#include "dtype_rules/nn/operands.h"

TnShape distance_between(TnCall *call, const char *a, const char *b, bool keep_dim);
TnDtype distance_dtype(TnCall *call, const char *a, const char *b);

// The forms that rows of elementwise ops take, each with the checks that suit its arguments.
#pragma once

#include "dtype_rules/pointwise/requirements.h"

// For `.accepts`: everything but the quantised dtypes.
enum { ALL_DTYPES = NUMBERS | BOOLS };

#define ELEMENTWISE(dtype_rule, dtypes) RULES(.dtype = (dtype_rule), .accepts = (dtypes), .shape = shape_broadcast)
#define LIKE_SELF(dtype_rule, dtypes) RULES(.dtype = (dtype_rule), .accepts = (dtypes), .shape = shape_of_self)

#define UNARY(schema, dtype_rule, dtypes) OP(schema, LIKE_SELF(dtype_rule, dtypes), CHECK_UNARY(""))
#define UNARY_TO_FLOAT(schema, dtypes) UNARY(schema, dtype_promoted_to_float, dtypes)
#define BINARY(schema, dtype_rule, dtypes) OP(schema, ELEMENTWISE(dtype_rule, dtypes), CHECK_BINARY(""))
#define WITH_SCALAR(schema, dtype_rule, dtypes) OP(schema, ELEMENTWISE(dtype_rule, dtypes), CHECK_WITH_SCALAR(""))
#define SCALAR_FIRST(schema, dtype_rule, dtypes) OP(schema, ELEMENTWISE(dtype_rule, dtypes), CHECK_SCALAR_FIRST(""))

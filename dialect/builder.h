// Appends ops at an insertion point, and reads and writes the parts of a function.
#pragma once

#include "dialect/ir.h"

typedef struct TnBuilder {
    TnModule *module;
    TnBlock *block;
    TnOp *before; // NULL for the end of the block
    TnLocation location;
} TnBuilder;

// Builds just before `op`, at its location.
TnBuilder tn_builder_before(TnModule *module, TnOp *op);

TnOp *tn_build(TnBuilder *builder, const char *name, int operand_count, TnValue *const *operands, int result_count,
               const TnType *const *result_types);
// These also set the new value's info.
TnValue *tn_build_int(TnBuilder *builder, int64_t value);
TnValue *tn_build_float(TnBuilder *builder, double value);
TnValue *tn_build_bool(TnBuilder *builder, bool value);
TnValue *tn_build_string(TnBuilder *builder, const char *value);
TnValue *tn_build_device(TnBuilder *builder, const char *value);
TnValue *tn_build_none(TnBuilder *builder);
// Its info is set if every item has one.
TnValue *tn_build_list(TnBuilder *builder, const TnType *item_type, int count, TnValue *const *items);

// Appends a function with an empty entry block and no results to the module.
TnOp *tn_function_create(TnModule *module, const char *name, TnLocation location);
static inline const char *tn_function_name(const TnOp *function) { return tn_op_string(function, "sym_name"); }
// The result types, as a tuple type.
const TnType *tn_function_results(const TnOp *function);
void tn_function_set_results(TnModule *module, TnOp *function, int count, const TnType *const *types);
// The function that holds the op, or NULL.
TnOp *tn_enclosing_function(const TnOp *op);

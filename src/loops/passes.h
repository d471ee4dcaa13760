// The passes that make a program, and what they offer each other.
#pragma once

#include "loops/program.h"
#include "loops/rewrite.h"

// Fills in the ports and the steps. Reports and returns false if the function cannot be lowered.
bool tn_lower(TnProgram *program, TnModule *module, const TnInference *inference);

typedef TN_VECTOR(const TnOp *) TnOps;

// Marks the arrays that are stored or constant, and inlines the others into their writes.
void tn_fuse(TnProgram *program);

typedef struct TnPlanner {
    TnProgram *program;
    TnSteps *steps;   // that are being planned
    const TnOps *ops; // of the write that is being planned
    TnMap originals;  // a kernel's interned text to the first kernel with it
} TnPlanner;

// Replaces each definition by an allocation and kernels, or by nothing.
void tn_plan(TnProgram *program);
// A new row-major array of the loops' shape, computed before the kernel that is being planned: at load, if the value
// only depends on constants.
TnArray tn_plan_array(TnPlanner *planner, TnIndex loops, TnDtype dtype, TnScalar value);
// Whether loading can compute the expression.
bool tn_is_constant(TnScalar value);

// The kernel for one of the array's writes, with layouts fixed and its loops split and merged to suit them.
TnKernel *tn_schedule(TnArray array, const TnWrite *write);
TnScalar tn_load(TnArray array, TnIndex index, TnScalar guard);
// The expression with each READ made a LOAD.
TnScalar tn_fix_layouts(TnScalar value);
// Every expression that the kernel computes, as tn_nodes gives them.
TnScalars tn_kernel_nodes(const TnKernel *kernel);

// Gives each stored array its number.
void tn_assign_slots(TnProgram *program);

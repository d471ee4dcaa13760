// The passes over a lowered program, in the order that pipeline.c runs them, and what they offer each other.
#pragma once

#include "loops/ir/analysis.h"

// Marks the arrays that are stored or constant, and inlines the others into their writes (fuse.c).
void tn_fuse(TnProgram *program);
// Sets the strides of the stored arrays that are free to have any (layout.c).
void tn_choose_layouts(TnProgram *program);
// Has each update whose old value is dead write into that value's memory (in_place.c).
void tn_update_in_place(TnProgram *program);
// Replaces each definition by an allocation and kernels, or by nothing (plan.c).
void tn_plan(TnProgram *program);
// Moves into each matmul the kernels that only serve to make its rows, as attention's scores and softmax do (chain.c).
void tn_chain_kernels(TnProgram *program);
// Moves the weights of attention's backward pass into the matmuls that read them (recompute.c).
void tn_recompute_weights(TnProgram *program);
// Makes one kernel of the gradients of attention's keys and values (pair.c).
void tn_pair_gradients(TnProgram *program);
// Tells attention's kernels which columns their masks hide (masks.c).
void tn_bound_masks(TnProgram *program);
// Makes each check once, and early (checks.c).
void tn_advance_checks(TnProgram *program);
// By array id: the positions that checks read, and what those are made of. The caller frees it.
bool *tn_find_what_checks_need(const TnProgram *program);
// Gives weights and constants their keys, and marks those that options.loaded has as borrowed (constants.c).
void tn_borrow_loaded_arrays(TnProgram *program);
// Orders the steps of loading so that it needs little more memory than it keeps (load_order.c).
void tn_order_loading(TnProgram *program);
// Numbers the kernels, finds those that can share code, and has the target schedule the rest (schedule.c).
void tn_schedule_kernels(TnProgram *program);
// Gives each stored array its number (slots.c).
void tn_assign_slots(TnProgram *program);

// Only such a step can be passed: it cannot change what an earlier kernel read (reorder.c).
bool tn_only_makes_an_array(const TnStep *step);
// So that the first step's kernel can run as late as the last, moves the steps between that need it to after that one.
// Gives where the last now is; or NULL, with nothing moved, if that cannot be done.
TnStep *tn_move_readers_behind(TnStep *first, TnStep *last);

typedef TN_VECTOR(const TnOp *) TnOps;

// A row-major matrix of weights, and its element at the loops, as it is read from a matmul's packed copy.
typedef struct TnPanels {
    TnArray weight;
    TnIndex loops;
    TnScalar element;
} TnPanels;

typedef struct TnPlanner {
    TnProgram *program;
    TnSteps *steps;                   // that are being planned
    const TnOps *ops;                 // of the write that is being planned
    const TnConvolution *convolution; // likewise; may be NULL
    TnMap packings;                   // a constant array to the packed copies that were made of it
    TN_VECTOR(TnPanels) panels;
} TnPlanner;

// A new row-major array of the loops' shape, computed before the kernel that is being planned: at load, if the value
// only depends on constants.
TnArray tn_plan_array(TnPlanner *planner, TnIndex loops, TnDtype dtype, TnScalar value);
// Lists what the kernel's launch passes, which is all that it and its producers use, less their local arrays.
void tn_find_arguments(TnKernel *kernel);
// The value, with its convolution reading a channels-last copy of an input that is laid out otherwise (layout.c).
TnScalar tn_with_channels_last(TnPlanner *planner, TnScalar value);
// Makes the kernel a matmul, if it has that form (matmul.c).
void tn_find_matmul(TnKernel *kernel);
// Notes that the matmul's packed copy has the element that `load` gives, if that runs over the whole of a weight.
void tn_note_panels(TnPlanner *planner, const TnMatmul *matmul, TnScalar load, TnScalar element);
// So that an embedding that is tied to a linear layer needs no memory of its own (constants.c).
void tn_read_tied_weights_from_panels(TnPlanner *planner);

// The kernel for one of the array's writes, with layouts fixed and its loops split and merged to suit them (nest.c).
TnKernel *tn_make_kernel(TnArray array, const TnWrite *write);
// What an index among the nodes divides the loop by, if that also divides its extent; or NULL.
TnSym tn_loop_divisor(TnScalars nodes, TnSym loop);
TnScalar tn_load(TnArray array, TnIndex index, TnScalar guard);
// The expression with each READ made a LOAD.
TnScalar tn_fix_layouts(TnScalar value);

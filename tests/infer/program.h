// Writes a random well-typed program in MLIR, with parts of its types hidden, and keeps the truth of one run of it.
//
// The truth comes from the arithmetic in steps.c, which shares nothing with the rules.
#pragma once

#include "support/dtype.h"
#include "support/text.h"
#include "support/vector.h"

enum { MAX_RANK = 5 };

// An int has rank 0 and its value in sizes[0]. A tensor has rank 1 or more.
typedef struct Truth {
    TnDtype dtype;
    int rank;
    int64_t sizes[MAX_RANK];
} Truth;

// Value %vN is the program's Nth.
typedef struct Value {
    const char *name, *type;
    Truth truth;
} Value;

typedef TN_VECTOR(const Value *) Values;

typedef struct Function {
    TnText body;
    Values arguments, visible;
} Function;

typedef struct Program {
    uint64_t random;
    int hidden_percent;
    TnArena arena;
    TnText text; // the functions finished so far
    Values values;
    Function *function; // being written
    int depth;          // of regions and calls
    int temporary_count;
} Program;

Program program_new(uint64_t seed);
void program_free(Program *program);

// The vocabulary of steps.c.

int64_t pick(Program *p, int64_t low, int64_t high);
const char *format(Program *p, const char *pattern, ...) TN_PRINTF(2);
// A value of the run, with a type that hides some of the truth. It is visible to later ops.
const Value *new_value(Program *p, Truth truth);
const Value *new_input(Program *p, Truth truth);
// A value whose truth is not kept: a constant, or one in a loop's body or in a branch that does not run.
const Value *new_temporary(Program *p, const char *type);
const Value *some_tensor(Program *p);
const Value *constant(Program *p, int64_t value);
const Value *literal(Program *p, const char *kind, const char *text); // of torch.constant.KIND
const Value *list_of(Program *p, const char *type, int count, const Value *const *items);
void write_op(Program *p, const Value *result, const char *head, int count, const Value *const *operands);
// Writes `result = name(operands)`, and returns the result. The operands end with NULL.
const Value *emit(Program *p, const Value *result, const char *name, ...);
TnDtype some_dtype(Program *p);
int64_t some_size(Program *p); // 0 and 1 among them
// Appends a few random ops that are well typed in this run.
void add_steps(Program *p, int count);
// Writes a function of random steps. Returns the value that it returns.
const Value *write_function(Program *p, Function *function, const char *name, Truth argument, int step_count);

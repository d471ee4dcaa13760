// The overloads that write into `out` arguments. There are about a thousand and programs seldom hold one, so a row is
// only made when it is asked for, from the schema of the op that returns its results instead.
#pragma once

#include "dtype_rules/row.h"

typedef struct TnOutOverload {
    char name[96]; // "aten.add.out"
    char base[96]; // "aten.add.Tensor"
    const struct TnOutGroup *group;
} TnOutOverload;

// Calls `visit` for the overload called `name`, if there is one, or for all of them if that is NULL.
void tn_each_out_overload(const char *name, void (*visit)(void *data, const TnOutOverload *overload), void *data);
const TnOpDef *tn_out_row(TnArena *arena, const TnOutOverload *overload, const TnSchema *base);

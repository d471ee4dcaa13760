// Expands a row's checks into calls, and binds a call to a schema. dtype_rules/row.h describes the notation.
#pragma once

#include "dtype_rules/apply.h"
#include "dtype_rules/row.h"
#include "support/vector.h"

enum { BINDING_COUNT = 2, SYMBOLIC = -1 };

typedef TN_VECTOR(const char *) CallTexts;

typedef TN_VECTOR(TnCheck) Checks;

// A family's rows, as they lie in a new table. The `out` overloads, which come after the others, are the last group.
typedef struct {
    const char *name;
    int first, count;
} RowGroup;

int row_group_count(void);
RowGroup row_group(TnOpTable *table, int index);
// The op's own checks, or those of the nearest base that has any. An `out` overload's are made from its base's.
Checks checks_of(TnArena *arena, const TnSchema *schema);
CallTexts expand_check(TnArena *arena, const TnCheck *check);

typedef struct {
    const char *name;
    TnSym symbol; // NULL where the call was read with values in place of symbols
    int64_t value;
} KnownSymbol;

// A call with a pool of its own.
typedef struct {
    const TnSchema *schema;
    TnSymPool *pool;
    TnArena *arena;
    int binding;
    TN_VECTOR(KnownSymbol) symbols;
    const TnInfo **arguments; // NULL for an omitted one
    const char *error;        // the text is malformed
    bool fits;                // its arguments match the schema's in number, name and kind
} Call;

// `binding` picks the set of values that the call's symbols take, or is SYMBOLIC.
Call call_read(const TnSchema *schema, const char *text, int binding);
// Gives the symbols of a SYMBOLIC call the values of a binding.
void call_bind(Call *call, int binding);
TnOutcome call_apply(const Call *call);
void call_free(Call *call);

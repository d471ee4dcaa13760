// What a pool currently assumes about its symbols. Facts live in nested scopes: leaving one forgets what it learnt.
#pragma once

#include "sym/sym.h"

// A condition that was not already proven when it was assumed.
typedef struct TnAssumption {
    TnSym condition;
    const void *origin;
} TnAssumption;

// Tags the symbols and assumptions made from now on; inference sets it to the current op. Returns the previous tag.
const void *tn_facts_set_origin(TnSymPool *pool, const void *origin);

// Adds a fact. Returns false, and changes nothing, if it contradicts those held. An equality that can be solved makes
// the newer or less well named symbol stand for the other side, in everything built or simplified from then on.
bool tn_facts_assume(TnSym condition);

// The assumptions of all open scopes, oldest first. The array is valid until the next change.
const TnAssumption *tn_facts_assumptions(const TnSymPool *pool, int *count);

typedef struct TnScope {
    int change_count;
    int assumption_count; // those of the scope itself start at this index
} TnScope;

// Scopes are left innermost first. One that is never left merges into its parent.
TnScope tn_facts_enter(TnSymPool *pool);
void tn_facts_leave(TnSymPool *pool, TnScope scope);

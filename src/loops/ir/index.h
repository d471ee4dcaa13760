// Loop variables and index arithmetic. An index is a TnSym over sizes, loop variables and indirect symbols, which stand
// for computed integers. So the solver cancels the divisions of reshapes and proves bounds.
#pragma once

#include "loops/ir/scalar.h"

// A position in an array, or a nest of loops. Operations return a new one, and leave theirs alone.
typedef struct TnIndex {
    TnGraph *graph;
    int rank;
    const TnSym *at;
} TnIndex;

// A new variable that runs from 0 to below `extent`, or the constant 0 if that is 1. The extent may depend on outer
// variables; if it is negative the loop is empty.
TnSym tn_loop(TnGraph *graph, TnSym extent);
TnIndex tn_loops(TnGraph *graph, int rank, const TnSym *sizes);
TnSym tn_extent(const TnGraph *graph, TnSym loop);

TnIndex index_of(TnGraph *graph, int rank, const TnSym *at);
// A negative position counts from the end. At rank 0, as in PyTorch, dimension 0 exists: it is at 0 and never changes.
TnSym index_at(TnIndex index, int dim);
bool index_has(TnIndex index, TnSym at);
TnIndex index_with(TnIndex index, int dim, TnSym at);
TnIndex index_without(TnIndex index, int dim);
TnIndex index_insert(TnIndex index, int position, TnSym at); // position is 0 to rank
static inline TnIndex index_append(TnIndex index, TnSym at) { return index_insert(index, index.rank, at); }
TnIndex index_slice(TnIndex index, int start, int end); // as Python's index[start:end]
TnIndex index_concat(TnIndex a, TnIndex b);
TnIndex index_select(TnIndex index, uint64_t dims); // keeps those whose bit is set

// Of a nest of loops: their extents, the product of those, and the row-major number of the current iteration.
TnIndex index_extents(TnIndex loops);
TnSym index_count(TnIndex loops);
TnSym index_number(TnIndex loops);
TnIndex index_position(TnIndex loops, TnSym number); // the reverse, as simple as the loops' extents make it

// Between a position in `sizes` and its row-major number.
TnSym index_flatten(TnIndex index, const TnSym *sizes);
TnIndex index_unflatten(TnGraph *graph, TnSym flat, int rank, const TnSym *sizes);
TnSym tn_product(TnSymPool *pool, int count, const TnSym *factors);

// An integer as an index. The run fails unless it is from 0 to below `size`; with `wraps`, from -size.
TnSym s_checked_index(TnScalar value, TnSym size, bool wraps);
// The same with no check: the caller makes sure, or reads with s_load_or.
TnSym s_as_index(TnScalar value);

// The rest serves the passes.

typedef struct TnVariable {
    TnSym extent;      // of a loop; an indirect symbol is below it, unless it is NULL
    TnScalar value;    // of an indirect symbol; NULL for a loop
    TnSym twin;        // a loop of the same extent, made on demand
    double executions; // of a loop's body, as the fusion pass estimates them
} TnVariable;

// NULL for any other expression.
TnVariable *tn_variable(const TnGraph *graph, TnSym symbol);
TnSym tn_indirect(TnScalar value, TnSym extent);
// Whether it mentions a loop variable or an indirect symbol.
bool tn_index_varies(const TnGraph *graph, TnSym index);
// A bound that mentions neither, or NULL.
TnSym tn_index_bound(const TnGraph *graph, TnSym index, bool is_upper);
// Whether 0 <= index < size wherever its loops run.
bool tn_index_within(const TnGraph *graph, TnSym index, TnSym size);
// Resolves the divisions and comparisons that the loops' extents decide.
TnSym tn_index_simplify(const TnGraph *graph, TnSym index);
// Joins (a // b) * b + a % b, as a reshape leaves it in an offset.
TnSym tn_index_rejoin(const TnGraph *graph, TnSym offset);
// a / b if every term of `a` is a multiple of b, else NULL.
TnSym tn_exact_quotient(TnSym a, TnSym b);
// How far an index moves when the variable grows by 1; NULL if that is not the same everywhere.
TnSym tn_slope(TnScalar index, TnSym variable);
// A typical value, for heuristics.
double tn_estimate(const TnGraph *graph, TnSym size);

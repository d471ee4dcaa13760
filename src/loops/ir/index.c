// Makes loop variables, indirect symbols and positions.
#include "loops/ir/index.h"

#include "loops/ir/arithmetic.h"

TnVariable *tn_variable(const TnGraph *graph, TnSym symbol) {
    return symbol->kind == TN_SYM_SYMBOL ? tn_map_get(&graph->variables, symbol) : NULL;
}

static TnSym new_variable(TnGraph *graph, TnSym extent, TnScalar value) {
    TnRange range = TN_ANY_INT;
    if (extent) {
        int64_t high = sym_range(extent).high;
        // Never a single value, which the solver would put in the symbol's place.
        range = (TnRange){0, high == INT64_MAX ? high : high > 2 ? high - 1 : 1};
    }
    TnSym symbol = tn_sym_symbol(graph->pool, TN_SYMBOL_INDEX, "i", range);
    TnVariable *variable = TN_NEW(&graph->arena, TnVariable);
    *variable = (TnVariable){extent, value};
    tn_map_put(&graph->variables, symbol, variable);
    return symbol;
}

TnSym tn_loop(TnGraph *graph, TnSym extent) {
    return sym_is(extent, 1) ? sym_int(extent, 0) : new_variable(graph, extent, NULL);
}

TnSym tn_extent(const TnGraph *graph, TnSym loop) {
    const TnVariable *variable = tn_variable(graph, loop);
    return variable ? variable->extent : sym_int(loop, 1);
}

TnSym tn_indirect(TnScalar value, TnSym extent) {
    if (value->sym)
        return value->sym;
    TnGraph *graph = value->graph;
    TnSym symbol = tn_map_get(&graph->indirect, value);
    if (!symbol || tn_variable(graph, symbol)->extent != extent) {
        symbol = new_variable(graph, extent, value);
        tn_map_put(&graph->indirect, value, symbol);
    }
    return symbol;
}

TnSym s_as_index(TnScalar value) { return tn_indirect(s_cast(value, TN_DTYPE_I64), NULL); }

TnSym s_checked_index(TnScalar value, TnSym size, bool wraps) {
    value = s_cast(value, TN_DTYPE_I64);
    if (value->sym && tn_index_within(value->graph, value->sym, size))
        return value->sym;
    TnScalar limit = tn_position(value->graph, size);
    TnScalar index = wraps ? s_where(s_lt(value, 0), s_add(value, limit), value) : value;
    TnScalar is_inside = s_lt(s_bitcast(index, TN_DTYPE_U64), s_bitcast(limit, TN_DTYPE_U64));
    return tn_indirect(s_check_with(index, is_inside, "index {} is out of bounds for size {}", value, limit), size);
}

static TnSym *new_positions(TnGraph *graph, int rank) { return TN_NEW_ARRAY(&graph->arena, TnSym, rank + 1); }

TnIndex tn_loops(TnGraph *graph, int rank, const TnSym *sizes) {
    TnSym *at = new_positions(graph, rank);
    for (int i = 0; i < rank; i++)
        at[i] = tn_loop(graph, sizes[i]);
    return (TnIndex){graph, rank, at};
}

TnIndex index_concat(TnIndex a, TnIndex b) {
    TnSym *at = new_positions(a.graph, a.rank + b.rank);
    for (int i = 0; i < a.rank + b.rank; i++)
        at[i] = i < a.rank ? a.at[i] : b.at[i - a.rank];
    return (TnIndex){a.graph, a.rank + b.rank, at};
}

TnIndex index_of(TnGraph *graph, int rank, const TnSym *at) {
    return index_concat((TnIndex){graph, rank, at}, (TnIndex){graph});
}

static int wrap(int position, int rank) { return (int)tn_from_end(position, rank); }
static int clamp(int position, int rank) { return position < 0 ? 0 : position > rank ? rank : position; }

TnSym index_at(TnIndex index, int dim) {
    dim = wrap(dim, index.rank);
    return dim >= 0 && dim < index.rank ? index.at[dim] : tn_sym_int(index.graph->pool, 0);
}

bool index_has(TnIndex index, TnSym at) {
    for (int i = 0; i < index.rank; i++)
        if (index.at[i] == at)
            return true;
    return false;
}

TnIndex index_slice(TnIndex index, int start, int end) {
    start = clamp(wrap(start, index.rank), index.rank);
    end = clamp(wrap(end, index.rank), index.rank);
    return end > start ? (TnIndex){index.graph, end - start, index.at + start} : (TnIndex){index.graph};
}

TnIndex index_insert(TnIndex index, int position, TnSym at) {
    TnIndex front = index_concat(index_slice(index, 0, position), (TnIndex){index.graph, 1, &at});
    return index_concat(front, index_slice(index, position, index.rank));
}

TnIndex index_without(TnIndex index, int dim) {
    dim = wrap(dim, index.rank);
    return index_concat(index_slice(index, 0, dim), index_slice(index, dim + 1, index.rank));
}

TnIndex index_with(TnIndex index, int dim, TnSym at) {
    dim = wrap(dim, index.rank);
    return dim >= 0 && dim < index.rank ? index_insert(index_without(index, dim), dim, at) : index;
}

TnIndex index_select(TnIndex index, uint64_t dims) {
    TnSym *at = new_positions(index.graph, index.rank);
    int rank = 0;
    for (int i = 0; i < index.rank; i++)
        if (dims >> i & 1)
            at[rank++] = index.at[i];
    return (TnIndex){index.graph, rank, at};
}

TnSym tn_product(TnSymPool *pool, int count, const TnSym *factors) {
    TnSym product = tn_sym_int(pool, 1);
    for (int i = 0; i < count; i++)
        product = sym_mul(product, factors[i]);
    return product;
}

TnIndex index_extents(TnIndex loops) {
    TnSym *extents = new_positions(loops.graph, loops.rank);
    for (int i = 0; i < loops.rank; i++)
        extents[i] = tn_extent(loops.graph, loops.at[i]);
    return (TnIndex){loops.graph, loops.rank, extents};
}

TnSym index_count(TnIndex loops) { return tn_product(loops.graph->pool, loops.rank, index_extents(loops).at); }
TnSym index_number(TnIndex loops) { return index_flatten(loops, index_extents(loops).at); }

TnSym index_flatten(TnIndex index, const TnSym *sizes) {
    TnSym flat = tn_sym_int(index.graph->pool, 0);
    for (int i = 0; i < index.rank; i++)
        flat = sym_add(sym_mul(flat, sizes[i]), index.at[i]);
    return tn_index_rejoin(index.graph, flat);
}

// Innermost first, since a division by one size may cancel where one by a product does not.
TnIndex index_position(TnIndex loops, TnSym number) {
    TnIndex at = loops;
    for (int i = loops.rank - 1; i >= 0; i--) {
        TnIndex both =
            index_unflatten(loops.graph, number, 2,
                            (TnSym[]){index_count(index_slice(loops, 0, i)), tn_extent(loops.graph, loops.at[i])});
        at = index_with(at, i, tn_index_simplify(loops.graph, both.at[1]));
        number = tn_index_simplify(loops.graph, both.at[0]);
    }
    return at;
}

TnIndex index_unflatten(TnGraph *graph, TnSym flat, int rank, const TnSym *sizes) {
    TnSym *at = new_positions(graph, rank);
    bool is_empty = sym_is(tn_product(graph->pool, rank, sizes), 0);
    for (int i = 0; i < rank; i++) {
        if (is_empty) {
            at[i] = sym_int(flat, 0);
            continue;
        }
        at[i] = tn_index_simplify(graph, sym_floordiv(flat, tn_product(graph->pool, rank - i - 1, sizes + i + 1)));
        if (!sym_is(tn_product(graph->pool, i, sizes), 1) || sym_is(sizes[i], 1))
            at[i] = tn_index_simplify(graph, sym_mod(at[i], sizes[i]));
    }
    return (TnIndex){graph, rank, at};
}

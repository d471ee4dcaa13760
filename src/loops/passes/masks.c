// Sums up the mask of a fused attention kernel in squares. For each block of rows, the kernel passes over the columns
// outside which the mask hides all, as it does under is_causal. Nor does it read the squares that change no score. A
// model's layers share the kernels that find them.
//
// A key is hidden by -infinity, or by a number far below the query's largest: PyTorch hands cuDNN -65504 for False.
#include "loops/ir/arithmetic.h"
#include "loops/passes/memo.h"

#include <math.h>

enum {
    LEAST_COLUMNS = 1024, // with fewer, too few tiles are saved
    LEAST_REUSE = 4,      // of each element of the mask, which is read twice more
};

static const double HIDING_GAP = 60000; // scores would have to differ by about as much to make up for it

// The mask of the weights that a gradient computes again, as exp(score - logsumexp); or NULL.
static TnScalar mask_in_gradient(TnScalar weights) {
    TnScalars nodes = tn_nodes(1, &weights);
    TN_EACH (item, nodes) {
        TnScalar node = *item;
        if (node->op != TN_S_MATH || !node->depth || node->operands[0]->op != TN_S_SUB)
            continue;
        TnScalar score = node->operands[0]->operands[0];
        TnScalars parts = tn_nodes(1, &score);
        TN_EACH (part, parts)
            if ((*part)->op == TN_S_REDUCE)
                return tn_attention_mask(score, *part);
    }
    return NULL;
}

typedef struct Mask {
    TnScalar value;
    TnIndex outer; // the loops that it has, other than these two
    TnSym row;     // a constant if it is the same for all
    TnSym column;
    bool has_keys_as_rows;
    TnIndex batch, batch_at; // the loops that stand for the matmul's batch, and where they are in it
} Mask;

typedef struct Findings {
    TnArray squares;      // the bits below, by blocks of queries and of keys
    TnArray bounds[2][2]; // with queries or keys as rows, the first column and the end
} Findings;

enum { CHANGES_SCORES = 1, SHOWS_KEYS = 2 };

// The outer loops, then the query's position, then the key's.
static TnIndex by_query_and_key(Mask mask, TnSym row, TnSym column) {
    TnSym query = mask.has_keys_as_rows ? column : row, key = mask.has_keys_as_rows ? row : column;
    return index_append(index_append(mask.outer, query), key);
}

// Whether the mask hides its element.
static TnScalar plan_hiding(TnPlanner *planner, Mask mask) {
    TnGraph *graph = mask.outer.graph;
    TnIndex loops = by_query_and_key(mask, mask.row, mask.column), queries = index_slice(loops, 0, -1);
    TnSym key = index_at(loops, -1);
    TnScalar is_infinite = s_eq(mask.value, -INFINITY);
    if (sym_is_constant(key))
        return is_infinite;
    TnScalar largest = tn_bind_loops(TN_S_REDUCE, TN_MAX, index_of(graph, 1, &key), mask.value);
    largest = tn_load(tn_plan_array(planner, queries, largest->dtype, largest), queries, tn_bool(graph, true));
    return s_or(is_infinite, s_ge(s_sub(largest, mask.value), HIDING_GAP));
}

// The load that a mask is, or the one of booleans that it chooses by; or NULL.
static TnScalar load_of(TnScalar mask) {
    while (mask->op == TN_S_NARROW)
        mask = mask->operands[0];
    bool chooses = mask->op == TN_S_SELECT && tn_is_real(mask->operands[1], 0);
    TnScalar load = chooses ? mask->operands[0] : mask;
    return load->op == TN_S_LOAD && tn_is_true(load->operands[0]) ? load : NULL;
}

// The mask's load, unless that has few rows, and so costs little.
static TnScalar costly_load(Mask mask) {
    TnScalar load = load_of(mask.value);
    bool has_rows = sym_range(tn_extent(mask.outer.graph, mask.row)).high >= TN_MASK_BLOCK;
    return load && has_rows && tn_depends_on(load, mask.column) ? load : NULL;
}

static TnSym loop_over_blocks(TnGraph *graph, TnSym loop) {
    return tn_loop(graph, sym_ceildiv(tn_extent(graph, loop), TN_MASK_BLOCK));
}

// The bit, if the condition holds anywhere in the square at `blocks`. A square at the edge repeats its end.
static TnScalar bit_if_any(int bit, TnScalar condition, TnIndex loops, TnIndex blocks) {
    TnGraph *graph = loops.graph;
    TnIndex at = loops, within = {graph};
    for (int i = loops.rank - 2; i < loops.rank; i++) {
        TnSym count = tn_extent(graph, loops.at[i]), inner = tn_loop(graph, sym_min(count, TN_MASK_BLOCK));
        TnSym position = sym_min(sym_add(sym_mul(blocks.at[i], TN_MASK_BLOCK), inner), sym_sub(count, 1));
        at = index_with(at, i, tn_index_simplify(graph, position));
        within = sym_is_constant(inner) ? within : index_append(within, inner);
    }
    TnScalar holds = tn_substitute(s_cast(condition, TN_DTYPE_I32), index_slice(loops, -2, loops.rank),
                                   index_slice(at, -2, at.rank));
    return s_mul(tn_bind_loops(TN_S_REDUCE, TN_MAX, within, holds), bit);
}

static TnArray plan_squares(TnPlanner *planner, Mask mask) {
    TnGraph *graph = mask.outer.graph;
    TnIndex loops = by_query_and_key(mask, mask.row, mask.column);
    TnIndex blocks = by_query_and_key(mask, loop_over_blocks(graph, mask.row), loop_over_blocks(graph, mask.column));
    TnScalar bits = bit_if_any(SHOWS_KEYS, s_not(plan_hiding(planner, mask)), loops, blocks), load = costly_load(mask);
    if (load)
        bits = s_add(bits, bit_if_any(CHANGES_SCORES, s_not(load->dtype == TN_DTYPE_BOOL ? load : s_eq(load, 0)), loops,
                                      blocks));
    else
        bits = s_add(bits, CHANGES_SCORES);
    return tn_plan_array(planner, blocks, TN_DTYPE_I32, bits);
}

// For each block of rows, where its first square with a visible key begins, or its last one ends.
static TnArray plan_bound(TnPlanner *planner, Mask mask, TnArray squares, bool is_end) {
    TnGraph *graph = mask.outer.graph;
    TnSym row = loop_over_blocks(graph, mask.row), column = loop_over_blocks(graph, mask.column);
    TnSym columns = tn_extent(graph, mask.column),
          edge = sym_min(sym_mul(sym_add(column, is_end), TN_MASK_BLOCK), columns);
    TnScalar bits = tn_load(squares, by_query_and_key(mask, row, column), tn_bool(graph, true));
    TnScalar bound = s_where(s_ge(bits, SHOWS_KEYS), s_cast(tn_position(graph, edge), TN_DTYPE_I32),
                             s_cast(tn_position(graph, is_end ? sym_int(row, 0) : columns), TN_DTYPE_I32));
    bound = tn_bind_loops(TN_S_REDUCE, is_end ? TN_MAX : TN_MIN, index_of(graph, 1, &column), bound);
    return tn_plan_array(planner, index_append(mask.outer, row), TN_DTYPE_I32, bound);
}

// In the loops of the attention kernel.
static TnScalar load_finding(Mask mask, TnArray array, TnIndex at) {
    return tn_substitute(tn_load(array, at, tn_bool(at.graph, true)), mask.batch, mask.batch_at);
}

static bool has_check(TnScalar value) {
    TnScalars nodes = tn_nodes(1, &value);
    TN_EACH (node, nodes)
        if ((*node)->op == TN_S_CHECK)
            return true;
    return false;
}

// Samples and heads may be one loop of the matmul, where the mask differs for only one of them.
static void split_batch(TnIndex batch, Mask *mask) {
    TnGraph *graph = batch.graph;
    mask->batch = mask->batch_at = (TnIndex){graph};
    for (int i = 0; i < batch.rank; i++) {
        TnSym loop = batch.at[i], divisor = tn_loop_divisor(tn_nodes(1, &mask->value), loop);
        TnIndex parts = index_of(graph, 1, &loop), at = parts;
        if (divisor) {
            parts = tn_loops(graph, 2, (TnSym[]){tn_exact_quotient(tn_extent(graph, loop), divisor), divisor});
            at = index_position(parts, loop);
            mask->value = tn_substitute(mask->value, index_of(graph, 1, &loop),
                                        index_of(graph, 1, (TnSym[]){index_number(parts)}));
        }
        for (int j = 0; j < parts.rank; j++) {
            if (!sym_is_constant(parts.at[j])) {
                mask->batch = index_append(mask->batch, parts.at[j]);
                mask->batch_at = index_append(mask->batch_at, at.at[j]);
            }
        }
    }
}

// False if the bounds would not pay, or if a block of rows could have two.
static bool open_mask(const TnMatmul *matmul, TnSym column, Mask *mask) {
    TnGraph *graph = matmul->m.graph;
    split_batch(matmul->batch, mask);
    TnIndex rows = tn_loops_used_by(mask->value, matmul->m), all = index_concat(mask->batch, matmul->m);
    TnSym columns = tn_extent(graph, column), last = index_at(matmul->m, -1);
    bool has_row = rows.rank > 0 && index_at(rows, -1) == last;
    if (!sym_is_constant(columns) || columns->value < LEAST_COLUMNS || columns->value > INT32_MAX ||
        !tn_depends_on(mask->value, column) || (mask->has_keys_as_rows && matmul->m.rank != 1) ||
        has_check(mask->value) ||
        (rows.rank && matmul->m.rank > 1 && !sym_proves(sym_divisible(tn_extent(graph, last), TN_MASK_BLOCK))))
        return false;
    TnIndex used = tn_loops_used_by(mask->value, all);
    mask->outer = has_row ? index_slice(used, 0, -1) : used;
    mask->row = has_row ? last : sym_int(column, 0);
    mask->column = column;
    return tn_estimate(graph, index_count(all)) >= LEAST_REUSE * tn_estimate(graph, index_count(used));
}

// Only PyTorch's own ops, which leave the choice of a kernel to the back end.
static void bound_columns(TnPlanner *planner, TnMemo *memo, TnKernel *kernel) {
    const TnAttention *facts = kernel->recomputed ? kernel->recomputed->attention : kernel->attention;
    if (!facts || !facts->zeroes_masked_rows || facts->is_causal ||
        (kernel->recomputed && kernel->sweeps == TN_SWEEPS_UNKNOWN))
        return;
    TnKernel *masked = kernel->attention ? kernel->producers.items[0] : kernel;
    const TnMatmul *matmul = &masked->matmul;
    TnScalar value = kernel->attention ? tn_attention_mask(masked->value, matmul->dot) : mask_in_gradient(matmul->lhs);
    Mask mask = {value, .has_keys_as_rows = kernel->sweeps == TN_SWEEPS_QUERIES};
    if (!mask.value || !open_mask(matmul, index_at(kernel->attention ? matmul->n : matmul->k, 0), &mask))
        return;
    TnScalar key = tn_memo_key(memo, mask.value, by_query_and_key(mask, mask.row, mask.column));
    if (!key)
        return;
    if (!tn_map_get(&memo->values, key))
        tn_map_put(&memo->values, key, TN_NEW_ARRAY(&key->graph->arena, Findings, 1));
    Findings *found = tn_map_get(&memo->values, key);
    found->squares = found->squares ? found->squares : plan_squares(planner, mask);
    TnSym row = sym_floordiv(mask.row, TN_MASK_BLOCK), column = sym_floordiv(mask.column, TN_MASK_BLOCK);
    for (int i = 0; i < 2; i++) {
        TnArray *bound = &found->bounds[mask.has_keys_as_rows][i];
        *bound = *bound ? *bound : plan_bound(planner, mask, found->squares, i);
        masked->visible[i] = s_cast(load_finding(mask, *bound, index_append(mask.outer, row)), TN_DTYPE_I64);
    }
    if (costly_load(mask)) {
        masked->mask = load_of(value);
        masked->is_unmasked = s_eq(load_finding(mask, found->squares, by_query_and_key(mask, row, column)), SHOWS_KEYS);
    }
    tn_find_arguments(kernel);
}

void tn_bound_masks(TnProgram *program) {
    if (program->options.target->skips_masked_columns)
        tn_revisit_kernels(program, bound_columns);
}

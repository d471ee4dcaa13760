// Batches of matrices, [*, m, n], as the factorisations, solvers and matrix functions take them.
#pragma once

#include "dtype_rules/nn/operands.h"

// For the ops that refuse the narrow floats on every device.
enum { FULL_PRECISION = TN_ONLY(F32) | TN_ONLY(F64) | TN_ONLY(C64) | TN_ONLY(C128) };

static inline TnShape arg_matrices(TnCall *call, const char *name) { return arg_shape_at_least(call, name, 2); }

static inline TnShape arg_squares(TnCall *call, const char *name) {
    TnShape shape = arg_matrices(call, name);
    REQUIRE(call, sym_eq(shape_at(shape, -2), shape_at(shape, -1)), "%s must hold square matrices, but its shape is %s",
            name, shape_text(shape));
    return shape;
}

static inline TnShape batch_of(TnShape matrices) { return shape_slice(matrices, 0, -2); }
// min(m, n)
static inline TnSym diagonal_length(TnShape matrices) {
    return sym_min(shape_at(matrices, -2), shape_at(matrices, -1));
}
// [*, min(m, n)]
static inline TnShape diagonals_of(TnShape matrices) {
    return shape_append(batch_of(matrices), diagonal_length(matrices));
}

// The same batch with matrices of another size.
static inline TnShape with_matrix(TnShape matrices, TnSym rows, TnSym columns) {
    return shape_with(shape_with(matrices, -2, rows), -1, columns);
}

// As many of the shapes as the op has results. Its variants often differ only in further ones.
#define LEADING_SHAPES(call, ...) shape_list(call, call_schema(call)->result_count, (TnShape[]){__VA_ARGS__})

#define CHECK_MATRICES(rest) CHECK("T[3, 2]" rest), CHECK("f32[<n|n, m|b, n, m|0, 2|2, 0|0, 2, 3>]" rest)
// Matrices of one element are symmetric and positive definite, whatever the oracle fills them with.
#define CHECK_SQUARES(rest) \
    CHECK("<f32|f64|c64|f16>[1, 1]" rest), CHECK("<i64|f32>[<n|2, 3>]" rest), CHECK("f32[<b, 1, 1|0, 0|0, n, n>]" rest)

// Matrix products of any rank, as mm and bmm.
#include "decompose/table.h"

static TnTensor as_matrix(TnTensor x) {
    TnInts sizes = t_sizes(x);
    return t_reshape(x, INTS_OF(t_rewrite(x), ints_product(ints_slice(sizes, 0, -1)), ints_at(sizes, -1)));
}

// Broadcasts the leading dimensions to `batch`, and flattens them into one.
static TnTensor as_batch(TnTensor x, TnInts batch) {
    TnInts matrix = ints_slice(t_sizes(x), -2, t_rank(x));
    return t_reshape(t_expand(x, ints_concat(batch, matrix)), ints_insert(matrix, 0, ints_product(batch)));
}

// A vector is a row on the left and a column on the right.
static TnTensor matmul(TnRewrite *op) {
    TnTensor a = t_arg(op, "#0"), b = t_arg(op, "#1");
    TnInts sizes = t_result_sizes(op, 0);
    TnInts batch = ints_slice(sizes, 0, sizes.count - (t_rank(a) > 1) - (t_rank(b) > 1));
    a = t_rank(a) == 1 ? t_unsqueeze(a, 0) : a;
    b = t_rank(b) == 1 ? t_unsqueeze(b, 1) : b;
    if (t_rank(b) == 2)
        return t_reshape(T_CALL(op, "aten.mm", as_matrix(a), b), sizes);
    return t_reshape(T_CALL(op, "aten.bmm", as_batch(a, batch), as_batch(b, batch)), sizes);
}

static TnTensor linear(TnRewrite *op) {
    TnTensor x = t_arg(op, "input"), weight = t_transpose(t_arg(op, "weight"), 0, 1), bias = t_arg(op, "bias");
    if (!t_has(op, "bias"))
        return t_matmul(x, weight);
    if (t_rank(weight) == 2 && t_rank(bias) <= 1 && t_dtype(bias) == t_dtype(x))
        return t_reshape(T_CALL(op, "aten.addmm", bias, as_matrix(x), weight), t_result_sizes(op, 0));
    return t_cast(t_add(t_matmul(x, weight), bias), t_result_dtype(op, 0));
}

static const TnDecomposition decompositions[] = {
    {"aten.matmul.default", matmul},
    {"aten.mv.default", matmul},
    {"aten.dot.default", matmul},
    {"aten.linear.default", linear},
};
DECOMPOSITIONS(product, decompositions);

// Matrix products. Each is one sum of products, which planning turns into a contraction kernel.
#include "loops/lowering.h"

// An operand's element: its batch dimensions broadcast to the result's, and `inner` follows them.
static TnScalar operand_at(TnElement *e, TnArray array, int batch_rank, TnIndex inner) {
    TnIndex batch_sizes = index_slice(index_of(e->graph, e->rank, e->sizes), 0, batch_rank);
    TnIndex sizes = index_concat(batch_sizes, index_of(e->graph, inner.rank, array->sizes + array->rank - inner.rank));
    return s_cast(s_load_broadcast(array, index_concat(index_slice(e->index, 0, batch_rank), inner), sizes.at), e->dtype);
}

// torch.matmul, in which a vector stands for a row on the left and for a column on the right.
static TnScalar product(TnElement *e, TnArray a, TnArray b) {
    int batch_rank = e->rank - (a->rank > 1) - (b->rank > 1);
    TnSym k = s_loop(e, s_size(a, -1));
    TnIndex left = a->rank > 1 ? S_AT(e, index_at(e->index, batch_rank), k) : S_AT(e, k);
    TnIndex right = b->rank > 1 ? S_AT(e, k, index_at(e->index, -1)) : S_AT(e, k);
    return s_dot(S_AT(e, k), operand_at(e, a, batch_rank, left), operand_at(e, b, batch_rank, right));
}

static TnScalar matmul(TnElement *e) { return product(e, s_array(e, "#0"), s_array(e, "#1")); }

// beta * self + alpha * product. With beta = 0, a NaN in self is ignored.
static TnScalar add_product(TnElement *e) {
    TnScalar scaled = s_mul(product(e, s_array(e, "#1"), s_array(e, "#2")), s_arg(e, "alpha")), beta = s_arg(e, "beta");
    return s_where(s_eq(beta, 0), scaled, s_add(scaled, s_mul(s_arg(e, "self"), beta)));
}

static TnScalar linear(TnElement *e) {
    TnArray input = s_array(e, "input"), weight = s_array(e, "weight");
    TnSym k = s_loop(e, s_size(input, -1));
    TnScalar x = s_load(input, index_append(index_slice(e->index, 0, input->rank - 1), k));
    TnScalar w = s_load(weight, weight->rank > 1 ? S_AT(e, index_at(e->index, -1), k) : S_AT(e, k));
    TnScalar sum = s_dot(S_AT(e, k), x, w);
    return s_has(e, "bias") ? s_add(sum, s_arg(e, "bias")) : sum;
}

static const TnLowering rows[] = {
    {"aten.matmul.default", matmul},
    {"aten.mm.default", matmul},
    {"aten.bmm.default", matmul},
    {"aten.mv.default", matmul},
    {"aten.dot.default", matmul},
    {"aten.addmm.default", add_product},
    {"aten.addmv.default", add_product},
    {"aten.baddbmm.default", add_product},
    {"aten.linear.default", linear},
};
LOWERINGS(product, rows);

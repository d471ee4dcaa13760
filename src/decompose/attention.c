// Scaled dot-product attention.
#include "decompose/table.h"

#include <math.h>

// In grouped-query attention each head of the keys or values serves several neighbouring heads of the queries.
static TnTensor share_heads(TnTensor x, TnTensor query) {
    TnSym heads = t_size(query, -3), own = t_size(x, -3);
    TnRewrite *op = t_rewrite(x);
    bool is_grouped = !t_has(op, "enable_gqa") || t_bool(op, "enable_gqa"); // a kernel without the flag always groups
    if (!is_grouped || t_rank(x) < 3 || sym_proves(sym_eq(heads, own)))
        return x;
    TnTensor grouped = t_unsqueeze(x, -3);
    grouped = t_expand(grouped, ints_with(t_sizes(grouped), -3, sym_floordiv(heads, own)));
    return t_reshape(grouped, ints_with(t_sizes(x), -3, heads));
}

static TnSym scale_of(TnRewrite *op, TnTensor query) {
    if (t_has(op, "scale"))
        return t_number(op, "scale");
    TnSym width = sym_max(t_size(query, -1), 1);
    return sym_pow(sym_to_float(width), tn_sym_float(width->pool, -0.5));
}

// A mask is added, and not selected with, so a NaN score stays NaN.
static TnTensor mask_scores(TnTensor scores, TnTensor mask) {
    if (t_dtype(mask) == TN_DTYPE_BOOL)
        mask = t_where(mask, 0.0, -INFINITY);
    return t_add(scores, t_cast(mask, t_dtype(scores)));
}

static TnTensor scores_of(TnRewrite *op) {
    TnTensor query = t_arg(op, "query"), key = t_arg(op, "key");
    TnTensor scores = t_matmul(query, t_transpose(share_heads(key, query), -2, -1));
    scores = t_mul(scores, scale_of(op, query));
    if (t_bool(op, "is_causal"))
        scores = mask_scores(scores, t_le(t_positions(scores, -1), t_positions(scores, -2)));
    return t_has(op, "attn_mask") ? mask_scores(scores, t_arg(op, "attn_mask")) : scores;
}

static TnTensor attend(TnRewrite *op, TnTensor scores) {
    TnTensor weights = T_CALL(op, "aten._safe_softmax", scores, -1), value = t_arg(op, "value");
    if (!t_is(op, "dropout_p", 0))
        weights = T_CALL(op, "aten.dropout", weights, t_arg(op, "dropout_p"), true);
    return t_matmul(weights, share_heads(value, t_arg(op, "query")));
}

static TnTensor attention(TnRewrite *op) { return attend(op, scores_of(op)); }

// The second result is each row's logsumexp, or 0 where the whole row is masked.
static TnTerm flash_attention(TnRewrite *op) {
    TnTensor scores = scores_of(op), total = T_CALL(op, "aten.logsumexp", scores, -1);
    return T_LIST(op, attend(op, scores), t_where(t_eq(total, -INFINITY), 0, total));
}

static const TnDecomposition decompositions[] = {
    {"aten.scaled_dot_product_attention.default", attention, .widen = true},
    {"aten._scaled_dot_product_flash_attention_for_cpu.default", flash_attention, .widen = true},
};
DECOMPOSITIONS(attention, decompositions);

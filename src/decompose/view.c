// Views, as the few that Core ATen has. Most take their sizes from the result that inference gave.
#include "passes/view.h"
#include "decompose/table.h"

// The same description tells functionalisation how to write through the view.
static TnTerm from_description(TnRewrite *op) {
    int count = t_result_count(op);
    TnTerm *items = TN_NEW_ARRAY(t_arena(op), TnTerm, count);
    const TnView *views = tn_views_of(op);
    for (int i = 0; i < count && !t_stopped(op); i++)
        items[i] = tn_view_apply(&views[i], tn_view_source(op, i));
    if (t_stopped(op))
        return t_none(op);
    return t_schema(op)->results[0].is_list ? t_list(op, count, items) : items[0];
}

#define VIEW(name) {"aten." name, from_description}

static const TnDecomposition decompositions[] = {
    VIEW("reshape.default"),
    VIEW("reshape_as.default"),
    VIEW("view_as.default"),
    VIEW("_unsafe_view.default"),
    VIEW("_reshape_alias.default"),
    VIEW("flatten.using_ints"),
    VIEW("unflatten.int"),
    VIEW("ravel.default"),
    VIEW("squeeze.default"),
    VIEW("atleast_1d.default"),
    VIEW("atleast_2d.default"),
    VIEW("atleast_3d.default"),
    VIEW("atleast_1d.Sequence"),
    VIEW("atleast_2d.Sequence"),
    VIEW("atleast_3d.Sequence"),
    VIEW("expand_as.default"),
    VIEW("broadcast_to.default"),
    VIEW("broadcast_tensors.default"),
    VIEW("t.default"),
    VIEW("transpose.int"),
    VIEW("swapaxes.default"),
    VIEW("swapdims.default"),
    VIEW("mT.default"),
    VIEW("numpy_T.default"),
    VIEW("movedim.int"),
    VIEW("movedim.intlist"),
    VIEW("narrow.default"),
    VIEW("split.Tensor"),
    VIEW("split.sizes"),
    VIEW("split_with_sizes.default"),
    VIEW("unsafe_split.Tensor"),
    VIEW("unsafe_split_with_sizes.default"),
    VIEW("chunk.default"),
    VIEW("unsafe_chunk.default"),
    VIEW("tensor_split.sections"),
    VIEW("tensor_split.indices"),
    VIEW("hsplit.int"),
    VIEW("hsplit.array"),
    VIEW("vsplit.int"),
    VIEW("vsplit.array"),
    VIEW("dsplit.int"),
    VIEW("dsplit.array"),
    VIEW("unbind.int"),
};
DECOMPOSITIONS(view, decompositions);

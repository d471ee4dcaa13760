// Padding. The list has two amounts for each dimension, from the last one backwards; a negative amount crops.
#include "loops/lowering.h"

typedef enum { CONSTANT, REFLECTED, REPLICATED } Edge;

// Where the padded element `index` comes from. For a constant edge that may be outside.
static TnIndex source_of(TnElement *e, const char *amounts, TnArray self, TnIndex index) {
    for (int i = 0; 2 * i < s_length(e, amounts); i++) {
        int dim = self->rank - 1 - i;
        TnSym at = sym_sub(index_at(index, dim), s_int_at(e, amounts, 2 * i)), last = sym_sub(s_size(self, dim), 1);
        if (e->row->variant == REFLECTED)
            at = sym_min(sym_abs(at), sym_sub(sym_mul(last, 2), at));
        else if (e->row->variant == REPLICATED)
            at = sym_min(sym_max(at, 0), last);
        index = index_with(index, dim, at);
    }
    return index;
}

static TnScalar pad(TnElement *e) {
    TnArray self = s_array(e, "self");
    TnIndex at = source_of(e, "#1", self, e->index);
    return e->row->variant == CONSTANT ? s_load_or(self, at, s_arg(e, "value")) : s_load(self, at);
}

static TnScalar pad_backward(TnElement *e) {
    TnArray grad = s_array(e, "grad_output");
    TnIndex loops = s_loops_over(grad);
    TnWrite write = {loops, source_of(e, "padding", s_array(e, "self"), loops), s_load(grad, loops), .combine = TN_SUM};
    return s_load(s_scatter(e->index, e->dtype, s_const(e, 0), 1, &write), e->index);
}

#define PADDING(name, edge) \
    {"aten." name ".default", pad, .variant = (edge)}, { \
        "aten." name "_backward.default", pad_backward, .variant = (edge) \
    }

static const TnLowering rows[] = {
    {"aten.constant_pad_nd.default", pad, .variant = CONSTANT},
    PADDING("reflection_pad1d", REFLECTED),
    PADDING("reflection_pad2d", REFLECTED),
    PADDING("reflection_pad3d", REFLECTED),
    PADDING("replication_pad1d", REPLICATED),
    PADDING("replication_pad2d", REPLICATED),
    PADDING("replication_pad3d", REPLICATED),
};
LOWERINGS(pad, rows);

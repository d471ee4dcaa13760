// Ops that flip, roll, repeat or pad a tensor.
#include "decompose/table.h"

#include <string.h>

static TnTensor self(TnRewrite *op) { return t_arg(op, "self"); }
static TnTensor flip_rows(TnRewrite *op) { return t_flip(self(op), 0); }
static TnTensor flip_columns(TnRewrite *op) { return t_flip(self(op), 1); }

static TnTensor rolled(TnTensor x, int axis, TnSym shift) {
    TnSym size = t_size(x, axis), moved = sym_mod(shift, sym_max(size, 1)), cut = sym_sub(size, moved);
    if (sym_is(moved, 0))
        return x;
    TnTerm pieces = T_LIST(t_rewrite(x), t_narrow(x, axis, cut, moved), t_narrow(x, axis, sym_int(cut, 0), cut));
    // The solver cannot always add the pieces' sizes up again.
    return t_reshape(t_cat(pieces, axis), t_sizes(x));
}

static TnTensor roll(TnRewrite *op) {
    TnTensor x = self(op);
    TnInts shifts = t_ints(op, "shifts"), dims = t_ints(op, "dims");
    if (dims.count == 0)
        return t_reshape(rolled(t_flatten(x), 0, ints_at(shifts, 0)), t_sizes(x));
    for (int i = 0; i < dims.count; i++)
        x = rolled(x, (int)t_constant_of(op, dims.at[i]), ints_at(shifts, i));
    return x;
}

static TnTensor rotate(TnRewrite *op) {
    TnTensor x = self(op);
    TnInts dims = t_ints(op, "dims");
    int first = (int)t_constant_of(op, ints_at(dims, 0)), second = (int)t_constant_of(op, ints_at(dims, 1));
    switch (t_constant_of(op, sym_mod(t_number(op, "k"), 4))) {
    case 1: return t_transpose(t_flip(x, second), first, second);
    case 2: return T_CALL(op, "aten.flip", x, dims);
    case 3: return t_transpose(t_flip(x, first), first, second);
    default: return x;
    }
}

// The last three dimensions split into five, which change places.
static TnTensor shuffled(TnRewrite *op, TnInts split, TnInts order) {
    TnSym batch = ints_product(ints_slice(t_sizes(self(op)), 0, -3));
    return t_reshape(t_permute(t_reshape(self(op), ints_insert(split, 0, batch)), order), t_result_sizes(op, 0));
}

static TnTensor pixel_shuffle(TnRewrite *op) {
    TnSym factor = t_number(op, "upscale_factor"), channels = ints_at(t_result_sizes(op, 0), -3);
    return shuffled(op, INTS_OF(op, channels, factor, factor, t_size(self(op), -2), t_size(self(op), -1)),
                    INTS_OF(op, 0, 1, 4, 2, 5, 3));
}

static TnTensor pixel_unshuffle(TnRewrite *op) {
    TnSym factor = t_number(op, "downscale_factor");
    TnInts sizes = t_result_sizes(op, 0);
    return shuffled(op, INTS_OF(op, t_size(self(op), -3), ints_at(sizes, -2), factor, ints_at(sizes, -1), factor),
                    INTS_OF(op, 0, 1, 3, 5, 2, 4));
}

static TnTensor tile(TnRewrite *op) {
    TnInts repeats = t_ints(op, "dims");
    while (repeats.count < t_rank(self(op)))
        repeats = ints_insert(repeats, 0, t_int(op, 1));
    return T_CALL(op, "aten.repeat", self(op), repeats);
}

// Each position i, repeats[i] times: the running count of the runs that have ended.
static TnTensor repeated_positions(TnRewrite *op, TnTensor repeats) {
    t_check(t_ge(repeats, 0), "repeats can not be negative");
    TnTensor ends = t_cumsum(repeats, 0), sum = t_sum(repeats, t_all_axes(repeats), false);
    if (t_has(op, "output_size"))
        t_check(t_eq(sum, t_arg(op, "output_size")), "output_size is not the sum of the repeats");
    TnSym total = t_has(op, "output_size") ? t_number(op, "output_size") : sym_max(t_read_int(sum), 0);
    TnTensor ended =
        t_scatter_add(t_full(INTS_OF(op, sym_add(total, 1)), 0, TN_DTYPE_I64), 0, ends, t_full_like(ends, 1));
    return t_cumsum(t_narrow(ended, 0, t_int(op, 0), total), 0);
}

static TnTensor repeat_positions(TnRewrite *op) {
    if (sym_is(ints_product(t_result_sizes(op, 0)), 0))
        return t_full(t_result_sizes(op, 0), 0, t_result_dtype(op, 0));
    return t_cast(repeated_positions(op, t_arg(op, "repeats")), t_result_dtype(op, 0));
}

static TnTensor repeat_elements(TnRewrite *op) {
    TnTensor x = t_has(op, "dim") ? t_at_least_1d(self(op)) : t_flatten(self(op)), repeats = t_arg(op, "repeats");
    int dim = t_has(op, "dim") ? t_axis(op, "dim", x) : 0;
    if (t_is_tensor(repeats))
        return t_index_select(x, dim, repeated_positions(op, t_expand(repeats, INTS_OF(op, t_size(x, dim)))));
    TnInts spread = ints_insert(t_sizes(x), dim + 1, t_number(op, "repeats"));
    return t_reshape(t_expand(t_unsqueeze(x, dim + 1), spread), t_result_sizes(op, 0));
}

// What is cropped goes first, and the rest wraps around.
static TnTensor pad_circular(TnRewrite *op) {
    TnTensor x = self(op);
    TnInts amounts = t_ints(op, "pad");
    for (int i = 0; 2 * i + 1 < amounts.count; i++) {
        int axis = t_rank(x) - 1 - i;
        TnSym before = amounts.at[2 * i], after = amounts.at[2 * i + 1], start = sym_max(sym_neg(before), 0);
        TnSym kept = sym_add(sym_sub(t_size(x, axis), start), sym_min(after, 0));
        if (sym_proves(sym_gt(sym_max(before, after), kept)))
            return t_decline(op, "the padding wraps around into what is cropped");
        x = t_narrow(x, axis, start, kept);
        before = sym_max(before, 0);
        TnTensor front = t_narrow(x, axis, sym_sub(kept, before), before);
        x = t_cat(T_LIST(op, front, x, t_narrow(x, axis, t_int(op, 0), sym_max(after, 0))), axis);
    }
    return x;
}

static TnTensor pad(TnRewrite *op) {
    const char *mode = t_string(op, "mode");
    if (strcmp(mode, "constant") == 0)
        return t_forward(op, "aten.constant_pad_nd", 0, NULL);
    if (strcmp(mode, "circular") == 0)
        return pad_circular(op);
    const char *name =
        tn_arena_format(t_arena(op), "aten.%s_pad%dd", strcmp(mode, "reflect") ? "replication" : "reflection",
                        t_ints(op, "pad").count / 2);
    return T_CALL(op, name, self(op), t_arg(op, "pad"));
}

static TnTensor replicate_1d(TnRewrite *op) {
    TnInts amounts = ints_concat(t_ints_expanded(op, "padding", 2), INTS_OF(op, 0, 0));
    return t_squeeze(T_CALL(op, "aten.replication_pad2d", t_unsqueeze(self(op), -2), amounts), -2);
}

static const TnDecomposition decompositions[] = {
    {"aten.flipud.default", flip_rows},
    {"aten.fliplr.default", flip_columns},
    {"aten.roll.default", roll},
    {"aten.rot90.default", rotate},
    {"aten.pixel_shuffle.default", pixel_shuffle},
    {"aten.pixel_unshuffle.default", pixel_unshuffle},
    {"aten.tile.default", tile},
    {"aten.repeat_interleave.Tensor", repeat_positions},
    {"aten.repeat_interleave.self_int", repeat_elements},
    {"aten.repeat_interleave.self_Tensor", repeat_elements},
    {"aten.pad.default", pad},
    {"aten._pad_circular.default", pad_circular},
    {"aten.replication_pad1d.default", replicate_1d},
};
DECOMPOSITIONS(rearrange, decompositions);

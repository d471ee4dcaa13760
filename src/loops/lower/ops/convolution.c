// Lowers convolutions and their gradients, each as one sum of products with a TnConvolution; and im2col and col2im.
//
// A direct convolution takes an input to a map of features. A transposed one goes the other way with the same weight,
// which is [features, the input's channels in one group, *kernel].
#include "loops/lower/ops/winograd.h"

static TnSlide slide_of(TnElement *e, TnArray weight) {
    return s_slide(e, index_last(s_sizes(weight), weight->rank - 2));
}

static TnSym features_per_group(TnElement *e, TnArray weight) {
    return sym_floordiv(s_size(weight, 0), s_int(e, "groups"));
}

// The first of the `size` channels in the group that `channel` belongs to, where groups have `own_size` of its kind.
static TnSym group_start(TnElement *e, TnSym channel, TnSym own_size, TnSym size) {
    return sym_is(s_int(e, "groups"), 1) ? s_sym(e, 0) : sym_mul(sym_floordiv(channel, own_size), size);
}

static const TnConvolution *describe(TnElement *e, TnConvolutionKind kind, const TnSlide *slide, TnSym channels) {
    TnConvolution *convolution = TN_NEW(&e->graph->arena, TnConvolution);
    *convolution = (TnConvolution){kind, channels, s_int(e, "groups"), slide->kernel,
                                   index_of(e->graph, slide->kernel.rank, slide->stride)};
    return convolution;
}

static TnScalar direct_convolution(TnElement *e, TnArray input, TnArray weight) {
    TnSlide slide = slide_of(e, weight);
    TnIndex tap = tn_loops(e->graph, slide.kernel.rank, slide.kernel.at);
    TnSym feature = e->index.at[1], channel = s_loop(e, s_size(weight, 1));
    TnSym first = group_start(e, feature, features_per_group(e, weight), s_size(weight, 1));
    TnIndex at = s_tap_position(&slide, index_last(e->index, tap.rank), tap);
    TnScalar x = s_load_or(input, index_concat(S_AT(e, e->index.at[0], sym_add(first, channel)), at), s_const(e, 0));
    e->convolution = describe(e, TN_CONVOLUTION, &slide, s_size(weight, 1));
    return s_dot(index_insert(tap, 0, channel), x, s_load(weight, index_concat(S_AT(e, feature, channel), tap)));
}

// Without dilation only every stride-th tap falls on a given position. Which those are depends on its phase: the rest
// of dividing its place in the padded input by the stride.
static bool has_phases(const TnSlide *slide, int dim) { return sym_is(slide->dilation[dim], 1); }

// A position of the input. In a dimension without phases, `major` is the position itself.
typedef struct Phased {
    TnIndex phase, major;
} Phased;

// It divides the position before it adds the padding, so that the scheduler can split the loop.
static Phased phased(const TnSlide *slide, TnIndex position) {
    Phased at = {position, position};
    for (int i = 0; i < position.rank; i++) {
        TnSym stride = has_phases(slide, i) ? slide->stride[i] : sym_int(position.at[i], 1);
        TnSym rest = sym_add(sym_mod(position.at[i], stride), sym_mod(slide->padding[i], stride));
        at.phase = index_with(at.phase, i, sym_mod(rest, stride));
        at.major = index_with(at.major, i, sym_add(sym_floordiv(position.at[i], stride), sym_floordiv(rest, stride)));
    }
    return at;
}

// The windows that cover a position of the input, in one dimension.
typedef struct Cover {
    TnSym loop, tap, window;
    TnSym exists; // though the window may still be out of bounds
} Cover;

static Cover cover_of(const TnSlide *slide, int dim, TnSym phase, TnSym major) {
    TnGraph *graph = slide->kernel.graph;
    TnSym stride = slide->stride[dim], size = slide->kernel.at[dim], padding = slide->padding[dim];
    if (!has_phases(slide, dim)) {
        TnSym tap = tn_loop(graph, size), start = sym_sub(sym_add(major, padding), sym_mul(tap, slide->dilation[dim]));
        return (Cover){tap, tap, sym_floordiv(start, stride), sym_divisible(start, stride)};
    }
    // The windows go forwards, as the taps of a direct convolution do.
    TnSym count = sym_ceildiv(size, stride), loop = tn_loop(graph, count), back = sym_sub(sym_sub(count, 1), loop);
    TnSym tap = sym_add(phase, sym_mul(back, stride)), last = sym_add(major, sym_floordiv(padding, stride));
    return (Cover){loop, tap, sym_sub(last, back), sym_or(sym_divisible(size, stride), sym_lt(tap, size))};
}

typedef struct Covers {
    TnIndex loops, tap, window;
    TnScalar exists;
} Covers;

static Covers covers_of(const TnSlide *slide, Phased at) {
    TnGraph *graph = at.phase.graph;
    Covers all = {{graph}, {graph}, {graph}, tn_bool(graph, true)};
    for (int i = 0; i < at.phase.rank; i++) {
        Cover cover = cover_of(slide, i, at.phase.at[i], at.major.at[i]);
        all = (Covers){index_append(all.loops, cover.loop), index_append(all.tap, cover.tap),
                       index_append(all.window, cover.window), s_and(all.exists, cover.exists)};
    }
    return all;
}

// Each phase is a plain convolution with weights of its own. They are computed side by side, and then interleaved.
static TnScalar transposed_convolution(TnElement *e, TnArray features, TnArray weight) {
    TnSlide slide = slide_of(e, weight);
    Phased wanted = phased(&slide, index_last(e->index, slide.kernel.rank)), loops = wanted;
    for (int i = 0; i < slide.kernel.rank; i++) {
        TnSym stride = has_phases(&slide, i) ? slide.stride[i] : s_sym(e, 1);
        TnSym size = sym_add(e->sizes[i + 2], sym_mod(slide.padding[i], stride));
        loops.phase = index_with(loops.phase, i, s_loop(e, stride));
        loops.major = index_with(loops.major, i, s_loop(e, sym_ceildiv(size, stride)));
    }
    Covers covers = covers_of(&slide, loops);
    TnIndex outer = index_slice(e->index, 0, 2);
    TnSym count = features_per_group(e, weight), width = s_size(weight, 1), loop = s_loop(e, count);
    TnSym feature = sym_add(group_start(e, outer.at[1], width, count), loop);
    TnSym channel = sym_is(s_int(e, "groups"), 1) ? outer.at[1] : sym_mod(outer.at[1], width);
    TnScalar x = s_load_or(features, index_concat(S_AT(e, outer.at[0], feature), covers.window), s_const(e, 0));
    TnScalar w = s_load_or(weight, index_concat(S_AT(e, feature, channel), covers.tap), s_const(e, 0));
    TnScalar sum = s_dot(index_insert(covers.loops, 0, loop), s_where(covers.exists, x, 0), w);
    TnArray phases = s_define(index_concat(outer, index_concat(loops.phase, loops.major)), e->dtype, sum);
    phases->convolution = describe(e, TN_TRANSPOSED_CONVOLUTION, &slide, count);
    return s_load(phases, index_concat(outer, index_concat(wanted.phase, wanted.major)));
}

static TnScalar weight_gradient(TnElement *e, TnArray input, TnArray features, TnArray weight) {
    TnSlide slide = slide_of(e, weight);
    TnIndex loops = index_without(s_loops_over(features), 1);
    TnSym feature = e->index.at[0], first = group_start(e, feature, features_per_group(e, weight), s_size(weight, 1));
    TnIndex at = s_tap_position(&slide, index_without(loops, 0), index_last(e->index, slide.kernel.rank));
    at = index_concat(S_AT(e, loops.at[0], sym_add(first, e->index.at[1])), at);
    e->convolution = describe(e, TN_CONVOLUTION_WEIGHT_GRADIENT, &slide, s_size(features, 0));
    return s_dot(loops, s_load(features, index_insert(loops, 1, feature)), s_load_or(input, at, s_const(e, 0)));
}

static bool is_empty(TnElement *e) { return sym_is(tn_product(e->graph->pool, e->rank, e->sizes), 0); }

static TnScalar convolution(TnElement *e) {
    if (is_empty(e))
        return s_const(e, 0);
    TnArray input = s_array(e, "input"), weight = s_array(e, "weight");
    TnSlide slide = slide_of(e, weight);
    TnScalar sum = s_flag(e, "transposed") ? transposed_convolution(e, input, weight)
                   : s_suits_winograd(e, input, weight, &slide)
                       ? s_winograd(e, input, weight, &slide, direct_convolution)
                       : direct_convolution(e, input, weight);
    return s_has(e, "bias") ? s_add(sum, s_cast(s_load(s_array(e, "bias"), S_AT(e, e->index.at[1])), e->result_dtype))
                            : sum;
}

static TnScalar convolution_backward(TnElement *e) {
    TnArray grad = s_array(e, "grad_output"), input = s_array(e, "input"), weight = s_array(e, "weight");
    bool is_transposed = s_flag(e, "transposed");
    if (is_empty(e) || sym_is(s_numel(input), 0))
        return s_const(e, 0);
    if (e->result == 0)
        return (is_transposed ? direct_convolution : transposed_convolution)(e, grad, weight);
    if (e->result == 1)
        return is_transposed ? weight_gradient(e, grad, input, weight) : weight_gradient(e, input, grad, weight);
    TnIndex loops = index_without(s_loops_over(grad), 1);
    return s_reduce_over(TN_SUM, loops, s_load(grad, index_insert(loops, 1, e->index.at[0])));
}

// How many windows fit along each dimension of an input.
static TnIndex window_counts(const TnSlide *slide, TnIndex input) {
    TnIndex counts = {input.graph};
    for (int i = 0; i < input.rank; i++) {
        TnSym extent = sym_mul(sym_sub(slide->kernel.at[i], 1), slide->dilation[i]);
        TnSym room = sym_sub(sym_add(input.at[i], sym_mul(slide->padding[i], 2)), sym_add(extent, 1));
        counts = index_append(counts, sym_add(sym_floordiv(room, slide->stride[i]), 1));
    }
    return counts;
}

// The columns are [*, channels * kernel, windows].
static TnScalar im2col(TnElement *e) {
    TnArray self = s_array(e, "self");
    TnSlide slide = s_sized_slide(e, 2);
    TnIndex row =
        index_unflatten(e->graph, index_at(e->index, -2), 3, index_insert(slide.kernel, 0, s_size(self, -3)).at);
    TnIndex counts = window_counts(&slide, index_last(s_sizes(self), 2));
    TnIndex at =
        s_tap_position(&slide, index_unflatten(e->graph, index_at(e->index, -1), 2, counts.at), index_last(row, 2));
    return s_load_or(self, index_concat(index_append(index_but_last(e->index, 2), row.at[0]), at), s_const(e, 0));
}

static TnScalar col2im(TnElement *e) {
    TnSlide slide = s_sized_slide(e, 2);
    TnIndex counts = window_counts(&slide, index_of(e->graph, 2, e->sizes + e->rank - 2));
    Covers covers = covers_of(&slide, phased(&slide, index_last(e->index, 2)));
    TnSym row = sym_mul(index_at(e->index, -3), tn_product(e->graph->pool, 2, slide.kernel.at));
    TnIndex at =
        S_AT(e, sym_add(row, index_flatten(covers.tap, slide.kernel.at)), index_flatten(covers.window, counts.at));
    TnScalar x = s_load(s_array(e, "self"), index_concat(index_but_last(e->index, 3), at));
    return s_reduce_over(TN_SUM, covers.loops,
                         s_if(s_and(covers.exists, s_in_bounds(covers.window, counts.at)), x, s_const(e, 0)));
}

static const TnLowering rows[] = {
    {"aten.convolution.default", convolution},
    {"aten.convolution_backward.default", convolution_backward},
    {"aten.im2col.default", im2col},
    {"aten.col2im.default", col2im},
};
LOWERINGS(convolution, rows);

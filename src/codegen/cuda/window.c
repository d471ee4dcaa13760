// Recognises the input of a 2-D convolution, which the TMA gathers by itself (im2col): a tile's lines are the pixels
// that one place in the window meets, and the padding is whatever lies beyond the image.
#include "codegen/cuda/hopper.h"

enum {
    WIDEST_MARGIN = 127,      // that a tensor map has room for
    LONGEST_STEP = 8,         // likewise
    LEAST_ELEMENTS = 1 << 16, // some drivers encode a smaller image wrongly
};

// One spatial dimension.
typedef struct Axis {
    TnSym output, position; // the loop; and where it reads, counted from the start of the padding
    int64_t step, stride;   // of the convolution; and between pixels, in elements
    int64_t first, last;    // the positions that lie in the image
} Axis;

static int64_t constant_slope(TnScalar offset, TnSym loop) {
    TnSym slope = sym_is_constant(loop) ? NULL : tn_slope(offset, loop);
    return slope && sym_is_constant(slope) && slope->value <= INT32_MAX ? slope->value : 0;
}

static bool open_axis(TnScalar offset, TnSym output, TnSym tap, TnSym step, Axis *axis) {
    int64_t slope = constant_slope(offset, output);
    if (!sym_is_constant(step) || step->value > LONGEST_STEP || slope <= 0 || slope % step->value)
        return false;
    int64_t stride = slope / step->value, dilation = constant_slope(offset, tap) / stride;
    TnSym reach = tn_index_bound(offset->graph, sym_mul(tap, dilation), true);
    TnSym position = sym_add(sym_mul(output, step), sym_mul(tap, dilation)),
          last = tn_index_bound(offset->graph, position, true);
    if (!last || !sym_is_constant(last) || last->value > INT32_MAX || dilation < 0 ||
        sym_range(reach).high > WIDEST_MARGIN)
        return false;
    *axis = (Axis){output, position, step->value, stride, 0, last->value};
    return true;
}

// Whether the condition only bounds the axes' positions, which it then narrows.
static bool read_bounds(TnSym condition, Axis *axes) {
    if (condition->kind == TN_SYM_AND)
        return read_bounds(condition->operands[0], axes) && read_bounds(condition->operands[1], axes);
    for (Axis *axis = axes; condition->kind == TN_SYM_NOT_NEGATIVE && axis < axes + 2; axis++) {
        TnSym first = sym_sub(axis->position, condition->operands[0]),
              last = sym_add(condition->operands[0], axis->position);
        if (sym_is_constant(first) && first->value > axis->first)
            axis->first = first->value;
        if (sym_is_constant(last) && last->value < axis->last)
            axis->last = last->value;
        if (sym_is_constant(first) || sym_is_constant(last))
            return axis->first <= axis->last && axis->first <= WIDEST_MARGIN;
    }
    return false;
}

static bool read_guard(TnScalar guard, Axis *axes) {
    if (guard->op == TN_S_AND)
        return read_guard(guard->operands[0], axes) && read_guard(guard->operands[1], axes);
    return tn_is_true(guard) || (guard->op == TN_S_INDEX && read_bounds(guard->sym, axes));
}

bool tn_gpu_find_window(const TnKernel *kernel, TnTile tile, TnBulk *bulk, TnSym *images) {
    const TnConvolution *convolution = kernel->convolution;
    const TnGemmOperand *operand = tile.operand;
    TnScalar load = tn_padded_load(operand->value), offset = load->operands[1];
    TnIndex rows = operand->rows, k = operand->k;
    if (!convolution || convolution->kind == TN_CONVOLUTION_WEIGHT_GRADIENT || convolution->window.rank != 2 ||
        operand->value != kernel->matmul.lhs || rows.rank < 2 || rows.rank > 3 || (k.rank != 1 && k.rank != 3) ||
        !operand->is_along_k || tn_typical_numel(load->array) < LEAST_ELEMENTS)
        return false;
    TnSym zero = sym_int(offset->sym, 0), channel = index_at(k, -1), image = rows.rank > 2 ? rows.at[0] : zero;
    TnSym channels = tn_extent(k.graph, channel);
    Axis axes[2]; // across, and then down
    for (int i = 0; i < 2; i++)
        if (!open_axis(offset, index_at(rows, -1 - i), k.rank > 1 ? k.at[1 - i] : zero,
                       convolution->kind == TN_CONVOLUTION ? convolution->stride.at[1 - i] : sym_int(zero, 1),
                       &axes[i]))
            return false;
    if (!read_guard(load->operands[0], axes) || !sym_is_constant(channels) || channels->value % TN_PANEL)
        return false;
    int64_t stride = rows.rank > 2 ? constant_slope(offset, image) : axes[1].stride;
    *images = rows.rank > 2 ? tn_extent(rows.graph, image) : sym_int(zero, 1);
    *bulk = (TnBulk){
        {.lines = tile.rows, .along = {(int32_t)channels->value}, .stride = {(int32_t)stride}}, channel, image};
    TnSym expected = sym_add(channel, sym_mul(image, stride));
    for (int i = 0; i < 2; i++) {
        const Axis *axis = &axes[i];
        int64_t size = axis->last - axis->first + 1;
        int64_t upper = axis->step * (tn_extent(rows.graph, axis->output)->value - 1) - axis->last;
        if (axis->stride % (TN_ACCESS_BYTES / 2) || upper > WIDEST_MARGIN || upper < -WIDEST_MARGIN)
            return false;
        bulk->map.axes[i] = (TnCudaAxis){(int32_t)size, (int32_t)axis->stride, (int32_t)-axis->first, (int32_t)upper,
                                         (int32_t)axis->step};
        bulk->corner[i] = sym_sub(sym_mul(axis->output, axis->step), axis->first);
        bulk->taps[i] = sym_sub(axis->position, sym_mul(axis->output, axis->step));
        expected = sym_add(expected, sym_mul(sym_sub(axis->position, axis->first), axis->stride));
    }
    return expected == offset->sym && stride > 0 && stride % (TN_ACCESS_BYTES / 2) == 0;
}

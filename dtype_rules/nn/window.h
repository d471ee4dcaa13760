// The sliding window of convolutions, pools and im2col.
#pragma once

#include "dtype_rules/nn/operands.h"

// Each list has an item for each spatial dimension. Those are the last dimensions of a tensor.
typedef struct TnWindow {
    TnShape kernel, stride, padding, dilation;
    bool rounds_up; // a last position that overhangs the padding counts too
} TnWindow;

// Reads `stride`, `padding` and `dilation`. One that the schema lacks is 1, 0 and 1.
TnWindow arg_window(TnCall *call, TnShape kernel);
// How many elements the window spans along a spatial dimension.
TnSym window_extent(const TnWindow *window, int dim);
// The input's shape, with each spatial size replaced by the number of the window's positions. There must be some.
TnShape window_slide(const TnWindow *window, TnShape input, const char *name);

// A tensor of channels and `dims` spatial dimensions, with or without a batch.
static inline TnShape arg_image(TnCall *call, const char *name, int dims) {
    return arg_shape_in(call, name, dims + 1, dims + 2);
}
// The shape with its last sizes replaced.
static inline TnShape with_spatial(TnShape shape, TnShape sizes) {
    return shape_concat(shape_slice(shape, 0, shape.rank - sizes.rank), sizes);
}

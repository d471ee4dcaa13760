// What the layers and the linear algebra ops ask of their operands, beyond the common vocabulary.
#pragma once

#include "dtype_rules/shared.h"

// For a row whose rules work in any number of spatial dimensions.
#define SPATIAL(count) \
    .data = &(const int) { count }
static inline int spatial_dims(TnCall *call) { return *(const int *)row_data(call); }

// Whether the argument is a tensor of known rank: for checks that must not give up on the result.
bool is_ranked(TnCall *call, const char *name);
// Whether a size is known to be 0. PyTorch skips some checks on empty tensors.
bool is_empty(TnShape shape);

// Axes may count from the end.
void require_size(TnShape shape, const char *name, int axis, TnSym size);
void require_matching(TnShape shape, const char *name, int axis, TnShape other, const char *other_name, int other_axis);
// No size from `first_axis` on may be 0.
void require_filled(TnShape shape, const char *name, int first_axis);
// The tensor has `count` elements, in any shape. None passes.
void require_count(TnCall *call, const char *name, TnSym count);
// The tensor broadcasts to `target`. None passes.
void require_expands(TnCall *call, const char *name, TnShape target, const char *target_name);
void require_items_at_least(TnShape list, const char *name, int64_t minimum);

// An int of at least `minimum`.
TnSym arg_int_from(TnCall *call, const char *name, int64_t minimum);
// A list of `count` ints, each at least `minimum`.
TnShape arg_ints_from(TnCall *call, const char *name, int count, int64_t minimum);
// For ops where a list of one does not stand for `count` equal items.
TnShape arg_ints_exactly(TnCall *call, const char *name, int count);
// The `output_size` argument: exactly `count` ints, each at least `minimum`.
TnShape arg_output_sizes(TnCall *call, int count, int64_t minimum);
// Rejects a float or Scalar that is known to be negative, or unless `allows_zero`, to be 0.
void require_positive_real(TnCall *call, const char *name, bool allows_zero);
void require_dropout_rate(TnCall *call, const char *name);

// torch.promote_types, for tensors that the op reshapes first, so that being 0-dim makes no difference.
TnDtype promote_dtypes(TnCall *call, TnDtype a, TnDtype b);
// Rejects a tensor that an in-place op cannot combine into a result of this dtype. None passes.
void require_castable(TnCall *call, const char *name, TnDtype result);
// The dtype in which PyTorch accumulates: float32 for the narrower floats.
TnDtype widened(TnDtype dtype);

// For a value rule's results.
const TnInfo *tensor_info(TnDtype dtype, TnShape shape);

// The shape, or an absent result if that item of the bool list `mask` is false.
TnShape shape_if_wanted(const char *mask, int index, TnShape shape);

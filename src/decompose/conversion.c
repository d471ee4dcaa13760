// Ops that change at most a tensor's dtype. A value has no device, layout, memory format or gradient to change.
#include "decompose/table.h"

static TnTensor convert(TnRewrite *op) { return t_cast(t_arg(op, "#0"), t_result_dtype(op, 0)); }

// Inference has turned what it asserts into constraints.
static TnTerm assert_metadata(TnRewrite *op) { return t_none(op); }

static const TnDecomposition decompositions[] = {
    {"aten.to.dtype", convert},
    {"aten.to.dtype_layout", convert},
    {"aten.to.device", convert},
    {"aten.to.other", convert},
    {"aten.to.prim_Device", convert},
    {"aten.type_as.default", convert},
    {"aten._autocast_to_reduced_precision.default", convert},
    {"aten._autocast_to_full_precision.default", convert},
    {"prims.convert_element_type.default", convert},
    {"prim.NumToTensor.Scalar", convert},
    {"prim.NumToTensor.bool", convert},
    {"aten.to_dense.default", convert},
    {"aten.to_dense_backward.default", convert},
    {"aten.chalf.default", convert},
    {"aten._cast_Byte.default", convert},
    {"aten._cast_Char.default", convert},
    {"aten._cast_Short.default", convert},
    {"aten._cast_Int.default", convert},
    {"aten._cast_Long.default", convert},
    {"aten._cast_Half.default", convert},
    {"aten._cast_Float.default", convert},
    {"aten._cast_Double.default", convert},
    {"aten.detach_copy.default", t_unchanged},
    {"aten.data.default", t_unchanged},
    {"aten._lazy_clone.default", t_unchanged},
    {"aten.pin_memory.default", t_unchanged},
    {"aten._pin_memory.default", t_unchanged},
    {"aten.requires_grad_.default", t_unchanged},
    {"aten.positive.default", t_unchanged},
    {"prims.device_put.default", t_unchanged},
    {"prims.copy_strided.default", t_unchanged},
    {"aten.contiguous.default", t_unchanged},
    {"aten.detach.default", t_unchanged},
    {"aten.lift.default", t_unchanged},
    {"aten.lift_fresh.default", t_unchanged},
    {"aten.lift_fresh_copy.default", t_unchanged},
    {"aten.cpu.default", t_unchanged},
    {"aten.cuda.default", t_unchanged},
    {"aten.resolve_conj.default", t_unchanged},
    {"aten.resolve_neg.default", t_unchanged},
    {"aten._assert_tensor_metadata.default", assert_metadata},
};
DECOMPOSITIONS(conversion, decompositions);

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

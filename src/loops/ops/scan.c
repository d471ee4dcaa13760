// Cumulative ops.
#include "loops/lowering.h"

// As in PyTorch, sums and products of float32 accumulate in float64.
static TnScalar cumulate(TnElement *e) {
    TnCombine combine = e->row->variant;
    TnScalar x = s_cast(s_arg_uncast(e, "self"), e->result_dtype);
    if (e->result_dtype == TN_DTYPE_F32 && combine != TN_LOGSUMEXP)
        x = s_cast(x, TN_DTYPE_F64);
    return s_load(s_scan(e->index, e->result_dtype, x, s_axis(e, "dim", e->rank), combine), e->index);
}

static const TnLowering rows[] = {
    {"aten.cumsum.default", cumulate, .variant = TN_SUM},
    {"aten.cumprod.default", cumulate, .variant = TN_PRODUCT},
    {"aten.logcumsumexp.default", cumulate, .variant = TN_LOGSUMEXP},
    {"aten._logcumsumexp.default", cumulate, .variant = TN_LOGSUMEXP},
};
LOWERINGS(scan, rows);

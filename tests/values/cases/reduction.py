"""Reductions, moments, norms and differences."""

import torch
from notation import BOOL, F16, F64, I32, INF, NAN, U8, call, rand

TIES = torch.tensor([[1.0, 3.0, 3.0, -1.0, -1.0], [0.0, NAN, 5.0, NAN, -5.0]])

CASES = [
    *(
        call(op, rand(3, 37, 5), dims, keep)
        for op in ("sum.dim_IntList", "mean.dim", "amax", "amin")
        for dims, keep in [([1], False), ([0, 2], True), ([], False)]
    ),
    *(call(op, rand(4, 3, dtype=dtype)) for op in ("sum", "prod", "any") for dtype in (BOOL, U8, I32, F16)),
    *(call(op, rand(0, 3), [0]) for op in ("sum.dim_IntList", "mean.dim", "any.dims")),
    call("any.dims", rand(2, 3, dtype=I32), []),
    call("mean", rand(300, 700, dtype=F16, low=1, high=2)),
    call("mean.dim", rand(3, 4, dtype=I32), [1], dtype=F64),
    *(
        call("var.correction", rand(4, 9, low=100, high=101), [1], correction=correction)
        for correction in (None, 0, 2.5, 9)
    ),
    *(call("var.dim", rand(4, 9), [0], unbiased) for unbiased in (False, True)),
    *(call(op, TIES, 1) for op in ("argmax", "argmin", "max.dim", "min.dim")),
    call("argmax", rand(4, 50)),
    *(call(op, TIES, [1]) for op in ("nansum", "nanmean", "count_nonzero.dim_IntList", "all.dims")),
    *(call(op, rand(3, 4, dtype=I32)) for op in ("max", "min", "aminmax", "all")),
    *(
        call("logsumexp", x, [1])
        for x in (torch.tensor([[-INF, -INF], [INF, 1], [900, 901]]), rand(2, 0), rand(3, 40, dtype=F16))
    ),
    *(
        call(op, rand(4, 9), [1], correction=2, keepdim=True)
        for op in ("std.correction", "var_mean.correction", "std_mean.correction")
    ),
    *(call("linalg_vector_norm", rand(4, 9), order, [1]) for order in (0, 1, 2, 3.5, -1, INF, -INF)),
    call("dist", rand(3, 1), rand(4), 3),
    call("renorm", rand(4, 3, 2), 2, 1, 3),
    call("sum_to_size", rand(2, 3, 4), [3, 1]),
    call("diff", rand(3, 6), 2, 1, rand(3, 1)),
    *(call(op, rand(3, 6), rand(6)) for op in ("trapezoid.x", "cumulative_trapezoid.x")),
    call("gradient.scalarint", rand(4, 5), spacing=0.5),
    call("gradient.tensorarray", rand(4, 5), spacing=[torch.tensor([0, 1, 1.5, 4, 5])], dim=[1], edge_order=2),
    call("cov", rand(3, 6), fweights=rand(6, dtype=I32, low=1), aweights=rand(6, low=1)),
    call("corrcoef", rand(3, 6)),
]

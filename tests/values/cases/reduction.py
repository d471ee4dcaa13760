"""Core ATen's reductions."""

import torch
from notation import BOOL, F16, F64, I32, NAN, U8, call, rand

TIES = torch.tensor([[1.0, 3.0, 3.0, -1.0, -1.0], [0.0, NAN, 5.0, NAN, -5.0]])

CASES = [
    *(call(op, rand(3, 37, 5), dims, keep) for op in ("sum.dim_IntList", "mean.dim", "amax", "amin")
      for dims, keep in [([1], False), ([0, 2], True), ([], False)]),
    *(call(op, rand(4, 3, dtype=dtype)) for op in ("sum", "prod", "any") for dtype in (BOOL, U8, I32, F16)),
    *(call(op, rand(0, 3), [0]) for op in ("sum.dim_IntList", "mean.dim", "any.dims")),
    call("any.dims", rand(2, 3, dtype=I32), []),
    call("mean", rand(300, 700, dtype=F16, low=1, high=2)),
    call("mean.dim", rand(3, 4, dtype=I32), [1], dtype=F64),
    *(call("var.correction", rand(4, 9, low=100, high=101), [1], correction=correction) for correction in (None, 0, 2.5, 9)),
    *(call("var.dim", rand(4, 9), [0], unbiased) for unbiased in (False, True)),
    *(call(op, TIES, 1) for op in ("argmax", "argmin", "max.dim", "min.dim")),
    call("argmax", rand(4, 50)),
]

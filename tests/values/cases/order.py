"""Sorting, order statistics, searching, distinct elements and histograms."""

from itertools import cycle

import torch
from notation import BOOL, F16, F32, F64, I32, I64, INF, NAN, call, edges, rand

TIES = rand(4, 9, dtype=I32)
DISTINCT = torch.randperm(120).reshape(3, 40).float()
GAPS = torch.tensor([[3, NAN, 1, 2, NAN], [4, 1, 3, 2, 0], [NAN] * 5])
BOUNDS = torch.tensor([-1, 0, 0, 0.5, 1, INF])
# On both sides of the length at which the method changes, with keys that differ in no bit, a few, and all 64.
LONG_ROWS = [
    *(rand(length, dtype=I32) for length in (64, 65)),
    *(torch.cat([edges(dtype), rand(70, dtype=dtype), edges(dtype)]) for dtype in (F32, F32, F64, F16)),
    torch.tensor([2**63 - 1, -(2**63), 0, -1] * 20),
    rand(70, dtype=BOOL),
    torch.full([70], 3.0),
]

CASES = [
    *(
        call("sort.stable", x, stable=True, dim=0, descending=down)
        for x in (TIES, edges(F16))
        for down in (False, True)
    ),
    *(
        call("sort.stable", x, stable=True, dim=0, descending=down).static()
        for x, down in zip(LONG_ROWS, cycle((False, True)))
    ),
    call("sort", rand()),
    call("argsort", DISTINCT, 1, True),
    *(call("topk", DISTINCT, k, 1, largest) for k, largest in [(0, True), (3, True), (3, False), (40, True)]),
    call("kthvalue", DISTINCT, 2, 0, True),
    *(call(op, GAPS[:2], 1) for op in ("median.dim", "nanmedian.dim")),
    call("median", DISTINCT),
    call("mode", TIES),
    *(
        call("quantile", DISTINCT, torch.tensor([0, 0.3, 1]), 1, interpolation=way)
        for way in ("linear", "higher", "midpoint")
    ),
    call("nanquantile.scalar", GAPS, 0.4, 1, True),
    call("quantile", DISTINCT, torch.tensor(1.5)).refused("range"),
    *(call("bucketize.Tensor", edges(), BOUNDS, right=right) for right in (False, True)),
    call("bucketize.Tensor", rand(3), rand(0)),
    call("searchsorted.Tensor", DISTINCT, rand(3, 5, low=0, high=120), sorter=DISTINCT.argsort()),
    *(call("_unique2", x, True, True, True) for x in (TIES, rand(0), rand())),
    call("unique_consecutive", TIES, True, True),
    call("unique_dim", rand(20, 3, dtype=I64, low=0, high=1), 0, True, True, True).static(),
    call("bincount", rand(20, dtype=I64, low=0, high=9), rand(20, dtype=F64), 3).static(),
    call("bincount", torch.tensor([1, -1])).refused("non-negative"),
    *(call("histc", rand(50), 4, *ends) for ends in [(), (-1, 1)]),
    call("histogram.bin_ct", rand(50), 4, weight=rand(50, low=0), density=True),
    call("histogramdd", rand(50, 2), [2, 4], [-1, 1, -2, 2]).static(),
]

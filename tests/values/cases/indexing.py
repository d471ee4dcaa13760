"""Gathers, scatters, advanced indexing and masks."""

import torch
from notation import BOOL, F16, I32, call, index, rand

X = rand(4, 5, 6)
PERMUTATIONS = torch.stack([torch.randperm(5)[:3] for _ in range(4)])

CASES = [
    *(call("gather", X, dim, index(3, 2, 2, below=4)) for dim in (0, -1)),
    call("gather", rand(), 0, index(3, below=1)),
    call("gather", rand(3), 0, torch.tensor([3])).refused("out of bounds"),
    call("gather", rand(3), 0, torch.tensor([-1])).refused("out of bounds"),
    *(call("index_select", X, 1, index(*shape, below=5)) for shape in [(7,), (), (0,)]),
    call("embedding", rand(9, 20), index(2, 3, below=9)),
    call("index.Tensor", X, [index(3, 1, below=4) - 4, index(2, below=5)]),
    call("index.Tensor", X, [None, index(3, below=5), index(3, below=6)]),
    call("index.Tensor", X, [index(3, below=4), None, index(2, 1, below=6)]),
    call("index.Tensor", rand(2, 3, 4, 5), [None, index(7, below=3), None, index(7, below=5)]),
    call("index.Tensor", X, [torch.tensor([4])]).refused("out of bounds"),
    call("index.Tensor", X, [rand(4, 5, dtype=BOOL)]),
    call("index.Tensor", X, [None, rand(5, dtype=BOOL)]),
    call("index_put", X, [torch.tensor([2, 0])], rand(5, 1)),
    call("index_put", X, [None, index(9, below=5), index(9, below=6)], rand(4, 9), True),
    call("index_put", X, [rand(4, 5, dtype=BOOL)], rand()),
    call("index_put", rand(4, 3), [torch.tensor([True, False, True, False])], rand(2, 3)),
    call("scatter.src", rand(4, 5), 1, PERMUTATIONS, rand(4, 5)),
    call("scatter.value", rand(4, 5, dtype=I32), 1, PERMUTATIONS, 7),
    call("scatter_add", rand(4, 5), 0, index(6, 5, below=4), rand(6, 5)),
    *(
        call(
            "scatter_reduce.two",
            rand(7, dtype=dtype),
            0,
            index(9, below=5),
            rand(9, dtype=dtype),
            reduce,
            include_self=include,
        )
        for dtype in (I32, torch.float32)
        for reduce in ("sum", "prod", "mean", "amax", "amin")
        for include in (False, True)
    ),
    *(call("nonzero", rand(*shape, dtype=I32, low=-1, high=1)) for shape in [(), (0, 2), (9,), (3, 4, 5)]),
    call("masked_select", X, rand(5, 1, dtype=BOOL)),
    call("masked_scatter", X, rand(6, dtype=BOOL), rand(12, 10)),
    call("masked_fill.Scalar", rand(3, 4, dtype=F16), rand(4, dtype=BOOL), float("-inf")),
    call("index.Tensor", X, [None, index(2, below=5), torch.tensor(True)]),
    call("index_add", X, 1, index(7, below=5), rand(4, 7, 6), alpha=2),
    call("index_add", X, 1, torch.tensor([-1]), rand(4, 1, 6)).refused("out of bounds"),
    call("index_copy", X, -1, torch.tensor([5, 0]), rand(4, 5, 2)),
    call("index_reduce", X, 0, index(3, below=4), rand(3, 5, 6), "mean", include_self=False),
    call("index_fill.int_Scalar", X, 1, torch.tensor([-1, 2]), 7),
    call("scatter.value_reduce", rand(4, 5), 1, PERMUTATIONS, 3, reduce="multiply"),
    call("gather_backward", rand(3, 5), rand(4, 5), 0, index(3, 5, below=4), False),
    call("take", X, index(2, 3, below=100) - 50),
    call("put", X, index(9, below=7), rand(9), True),
    call("take_along_dim", X, index(1, 7, 6, below=5), 1),
    call("_unsafe_masked_index", rand(4), torch.tensor([True, False]), [torch.tensor([1, 99])], 5),
    call("masked_scatter_backward", rand(3, 4), rand(4, dtype=BOOL), [5, 3]),
    *(call("nonzero_static", rand(3, 4, dtype=I32), size=size) for size in (2, 14)),
    call("nonzero_numpy", rand(3, 4, dtype=I32)),
]

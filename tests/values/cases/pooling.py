"""Pooling and its gradients."""

import torch
from notation import I64, INF, NAN, call, index, rand

X, VOLUME = rand(2, 3, 7, 6), rand(2, 4, 5, 6)
TIES = torch.tensor([[[1, 1, NAN, 2, -INF, -INF], [1, 0, 3, NAN, -INF, -INF]]])
WINDOW = [3, 2], [2, 2], [1, 1]

CASES = [
    call("max_pool2d_with_indices", X, *WINDOW, [1, 2], True),
    call("max_pool2d_with_indices", TIES, [2, 2], [2, 2], [0, 0]),
    call("max_pool1d_with_indices", rand(2, 9, dtype=I64), [3], [], [1]),
    call("max_pool3d", VOLUME, [2, 2, 3]),
    call("max_pool2d_with_indices_backward", rand(2, 3, 4, 4), X, *WINDOW, [1, 1], False, index(2, 3, 4, 4, below=42)),
    *(call("avg_pool2d", X, [3, 3], [2, 2], [1, 1], True, counts) for counts in (False, True)),
    call("avg_pool3d", VOLUME, [2, 2, 2], [1, 2, 3], [1, 0, 1], False, True, 5),
    # A row of five int64 leaves a whole AVX register masked off.
    call("avg_pool3d", rand(1, 2, 4, 4, 4, dtype=I64), [2, 2, 2], [1, 1, 1], [1, 1, 1], True, False, 2),
    call("avg_pool2d_backward", rand(2, 3, 4, 4), X, *WINDOW, False, False, None),
    call("avg_pool3d_backward", rand(2, 2, 3, 3), VOLUME, [2, 2, 2], [], [0, 0, 0], True, True, None),
    *(call("adaptive_avg_pool2d", X, size) for size in ([1, 1], [4, 9])),
    call("_adaptive_avg_pool2d_backward", rand(2, 3, 4, 9), X),
    call("adaptive_max_pool2d", TIES, [1, 4]),
    call("adaptive_max_pool3d", VOLUME, [3, 2, 4]),
    call("fractional_max_pool2d", X, [2, 3], [4, 3], rand(2, 3, 2, low=0, high=0.99)),
    call("max_unpool2d", rand(1, 2, 2), torch.tensor([[[0, 3], [9, 14]]]), [4, 4]),
    call("max_unpool2d", rand(1, 1, 1), torch.tensor([[[16]]]), [4, 4]).refused("out of bounds"),
]

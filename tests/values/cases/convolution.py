"""Convolutions and their gradients, unfolding, and shuffles."""

import torch
from notation import BF16, F64, I64, call, rand


def with_gradients(x, weight, stride, padding, dilation, transposed=False, extra=0, groups=1):
    window = [[value] * (x.dim() - 2) for value in (stride, padding, dilation)]
    rest = [*window, transposed, [extra] * (x.dim() - 2), groups]
    shape = torch.convolution(x, weight, None, *rest).shape
    yield call("convolution", x, weight, rand(shape[1], dtype=x.dtype), *rest)
    yield call("convolution_backward", rand(*shape, dtype=x.dtype), x, weight, [shape[1]], *rest, [True] * 3)


CASES = [
    *with_gradients(rand(2, 4, 7, 6), rand(6, 2, 3, 2), 2, 1, 1, groups=2),
    *with_gradients(rand(1, 3, 9, dtype=F64), rand(3, 1, 3, dtype=F64), 2, 2, 2, groups=3),
    *with_gradients(rand(2, 4, 3, 4), rand(4, 3, 3, 4), 2, 1, 1, transposed=True, extra=1, groups=2),
    call("conv3d", rand(2, 3, 4, 5, dtype=BF16), rand(3, 2, 2, 2, 3, dtype=BF16), None, [1, 2, 1], [1, 0, 1]),
    call("conv2d.padding", rand(1, 2, 5, 5, dtype=I64), rand(3, 2, 2, 3, dtype=I64), None, [1], "same"),
    call("conv_transpose1d", rand(2, 5), rand(2, 3, 2), rand(3), [3], [1], [1], 1, [2]),
    call("conv1d", rand(0, 2, 5), rand(3, 2, 2)),
    call("conv_tbc", rand(6, 2, 3), rand(3, 3, 4), rand(4), 1),
    call("conv_tbc_backward", rand(6, 2, 4), rand(6, 2, 3), rand(3, 3, 4), rand(4), 1),
    call("im2col", rand(2, 3, 5, 6), [2, 3], [2, 1], [1, 1], [1, 2]),
    call("col2im", rand(2, 12, 15), [5, 6], [2, 3], [2, 1], [1, 1], [1, 2]),
    call("pixel_shuffle", rand(2, 8, 2, 3), 2),
    call("pixel_unshuffle", rand(2, 4, 6), 2),
    call("channel_shuffle", rand(2, 6, 3), 3),
]

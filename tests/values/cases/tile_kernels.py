"""The kernels of examples/tile, against PyTorch's own ops, at block sizes that divide the sizes and that do not."""

import torch
import torch.nn.functional as F
from notation import BF16, F16, F32, I32, Program, rand


def kernel(name, code, types, block_sizes, *inputs, errors=None):
    file = f"examples/tile/{name}.mlir"
    return Program(name, code, inputs, errors=errors or {}, file=file, types=types, block_sizes=block_sizes)


def softmax(x):
    weights = torch.exp(x - x.amax(1, keepdim=True))
    return weights / weights.sum(1, keepdim=True)


def matmul(x, y):
    return (x.float() @ y.float()).to(x.dtype)


def layer_norm(x, weight, bias):
    return F.layer_norm(x.float(), weight.shape, weight.float(), bias.float()).to(x.dtype)


def half(*shape):
    return rand(*shape, dtype=F16)


def norm_inputs(rows, columns, dtype):
    return [rand(rows, columns, dtype=dtype), rand(columns, dtype=dtype), rand(columns, dtype=dtype)]


CASES = [
    kernel("add", torch.add, ["x=f16[4, 8]", "y=f16[4, 8]"], [1, 2], [half(4, 8), half(4, 8)]),
    kernel("add", torch.add, ["x=f16[5, 1]", "y=f32[7]"], [2, 3], [half(5, 1), rand(7)]),
    kernel(
        "add",
        torch.add,
        ["x=i32[m, n]", "y=bf16[n]"],
        [4, 16],
        *([rand(m, n, dtype=I32), rand(n, dtype=BF16)] for m, n in ((9, 33), (1, 1), (0, 5))),
    ),
    kernel("softmax", softmax, ["x=f16[1024, 1024]"], [1], [half(1024, 1024)]),
    kernel("softmax", softmax, ["x=f32[m, n]"], [4], [rand(7, 33)], [rand(8, 1)], [rand(1, 100)]),
    *(
        kernel("matmul", matmul, ["x=f32[37, 50]", "y=f32[50, 21]"], blocks, [rand(37, 50), rand(50, 21)])
        for blocks in ([8, 8, 16], [1, 1, 1], [5, 64, 25], [64, 64, 64])
    ),
    kernel(
        "matmul",
        matmul,
        ["x=f16[m, k]", "y=f16[j, n]"],
        [16, 16, 32],
        *([half(m, k), half(j, n)] for m, k, j, n in ((33, 70, 70, 40), (2, 0, 0, 3), (1, 32, 32, 1), (4, 9, 8, 4))),
        errors={3: "must hold"},
    ),
    kernel(
        "layer_norm", layer_norm, ["x=f16[10, 768]", "weight=f16[768]", "bias=f16[768]"], [4], norm_inputs(10, 768, F16)
    ),
    kernel(
        "layer_norm",
        layer_norm,
        ["x=f32[m, n]", "weight=f32[n]", "bias=f32[n]"],
        [1],
        norm_inputs(5, 37, F32),
        norm_inputs(1, 8, F32),
    ),
]

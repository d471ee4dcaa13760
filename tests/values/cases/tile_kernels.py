"""The kernels of examples/tile, against PyTorch's own ops; and kernels that show their tiles, against Python loops."""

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


def tiles(size, block):
    return [slice(begin, begin + block) for begin in range(0, size, block)]


def tile_positions(x, height, width):
    out, sums = x.clone(), torch.zeros_like(x)
    for row, rows in enumerate(tiles(x.size(0), height)):
        for column, columns in enumerate(tiles(x.size(1), width)):
            values = x[rows, columns]
            out[rows, columns] = values.cumsum(1) - values.size(1) * values.mean() + rows.start
            sums[row, column] = values.sum()
    return out, sums


def tile_accumulators(x, start, height, width, second_height):
    peaks = start + sum(x[r, c].max() for r in tiles(x.size(0), height) for c in tiles(x.size(1), width))
    total, out, last = start, x.clone(), start
    for rows in tiles(x.size(0), second_height):
        out[rows] += total
        total, last = total + x[rows].mean(), x[rows].mean().expand(1)
    return peaks, total, out, last


def tile_call(x):
    once = x.cos() * x.cos().exp()
    return once.T * once.T.exp()


def tiled(code, block_sizes, *extras):
    """With fixed sizes and with symbols, on tensors that the blocks divide, that they do not, and that are empty."""
    for sizes, shapes in (("12, 10", [(12, 10)]), ("m, n", [(12, 10), (7, 23), (1, 1), (0, 3)])):
        yield Program(
            code.__name__,
            lambda *inputs: code(*inputs, *block_sizes),
            [[rand(*shape), *extras] for shape in shapes],
            types=[f"x=f32[{sizes}]", *["start=f32[1]"] * len(extras)],
            block_sizes=block_sizes,
        )


CASES = [
    *(case for blocks in ([1, 1], [3, 5], [5, 4], [16, 3]) for case in tiled(tile_positions, blocks)),
    *(case for blocks in ([1, 5, 1], [5, 3, 5], [4, 32, 4]) for case in tiled(tile_accumulators, blocks, rand(1))),
    Program("tile_call", tile_call, [[rand(5, 7)]], types=["x=f32[m, n]"], block_sizes=[3]),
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

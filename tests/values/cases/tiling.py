"""Sizes on both sides of the edges of register tiles, panels, cache blocks and vectors."""

from notation import BF16, BOOL, F16, F32, F64, I16, I64, Program, call, rand
from torch import nn
from torch.export import Dim


def small(*shape, dtype=F32):
    """Eighths, whose products add up exactly in any order."""
    return (rand(*shape, low=-1, high=1) * 8).round().div(8).to(dtype)


def with_small_weights(module):
    for parameter in module.parameters():
        parameter.data = small(*parameter.shape, dtype=parameter.dtype)
    return module


class SharedWeight(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(70, 70)

    def forward(self, x):
        y = self.layer(self.layer(x).clamp(-1, 1))
        return y + x, (self.layer.weight @ x.t()).relu(), y.view(-1, 7, 10).permute(1, 0, 2).contiguous()


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.wide = nn.Conv2d(3, 20, 3, stride=2, padding=1), nn.Conv2d(20, 20, 3, padding=1)
        self.each, self.grouped = nn.Conv2d(20, 20, 3, groups=20), nn.Conv2d(20, 24, 1, groups=2)

    def forward(self, x):
        x = self.stem(x).clamp(0, 1)
        x = nn.functional.max_pool2d(self.wide(x).clamp(-1, 1) + x, 3, 1, 1)
        x = self.each(nn.functional.pad(x, (1, 1, 2, 0)))
        return self.grouped(x), x.mean((2, 3)), x.flatten(1)


def attend(query, key, value):
    weights = (query @ key.transpose(-1, -2) / 4).softmax(-1)
    grouped = nn.functional.scaled_dot_product_attention(
        query, key[:, :2], value[:, :2], is_causal=True, enable_gqa=True
    )
    return weights @ value, grouped


ROWS = Dim("rows")
QUERIES, KEYS = {0: Dim("batch"), 2: Dim("queries")}, {0: Dim("batch"), 2: Dim("keys")}
CASES = [
    *(
        call("mm", small(m, k), small(k, n))
        for m, k, n in [
            (4, 9, 16),
            (13, 33, 47),
            (23, 201, 65),
            (271, 5, 130),
            (7, 1030, 24),
            (1, 300, 70),
            (50, 0, 20),
        ]
    ),
    *(call("mm", small(11, 37, dtype=dtype), small(37, 50, dtype=dtype)) for dtype in (F16, BF16, F64)),
    call("matmul", small(2, 1, 9, 17), small(3, 17, 40)),
    call("linear", small(3, 15, 130), small(67, 130), small(67)),
    *(
        call("t_copy", rand(*shape, dtype=dtype))
        for shape in [(70, 9), (65, 130)]
        for dtype in (BOOL, I16, F16, F32, I64)
    ),
    *(call("sum.dim_IntList", small(*shape), [dim]) for shape in [(300, 70), (3, 17000)] for dim in (0, 1)),
    Program(
        "shared_weight",
        with_small_weights(SharedWeight()),
        [[small(rows, 70)] for rows in (9, 0, 1, 6, 23, 300)],
        dynamic=[{0: ROWS}],
    ),
    Program("half_weight", with_small_weights(nn.Linear(40, 33, dtype=F16)), [[small(9, 40, dtype=F16)]]),
    Program(
        "transposed_product",
        lambda a, b: (a.t() @ b, a @ a.t()),
        [[small(k, m), small(k, n)] for k, m, n in [(20, 30, 40), (1, 1, 1), (130, 67, 5)]],
        dynamic=[{0: ROWS, 1: Dim("m")}, {0: ROWS, 1: Dim("n")}],
    ),
    Program(
        "channels_last_block",
        with_small_weights(Residual()),
        [[small(*shape)] for shape in [(2, 3, 12, 14), (1, 3, 41, 37)]],
        dynamic=[{0: Dim.AUTO, 2: Dim.AUTO, 3: Dim.AUTO}],
    ),
    Program(
        "chained_attention",
        attend,
        [
            [small(b, 4, q, 8), small(b, 4, k, 8), small(b, 4, k, 20)]
            for b, q, k in [(2, 5, 7), (1, 1, 70), (1, 290, 33)]
        ],
        dynamic=[QUERIES, KEYS, KEYS],
    ),
]

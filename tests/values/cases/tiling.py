"""Sizes on both sides of the edges of register tiles, panels, cache blocks and vectors."""

import torch
from notation import BF16, BOOL, F16, F32, F64, I16, I64, INF, NAN, Program, call, edges, rand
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


def attend_with_mask(query, key, value, mask):
    scores = query @ key.transpose(-1, -2) / 4 + mask
    return scores.softmax(-1) @ value, torch._safe_softmax(query @ key.flip(-1).mT + mask, -1) @ value


def masked_inputs(queries, keys, diagonal, spoiled=None, bad=NAN):
    """The last row or key of the spoiled input is bad, which shows in the output even where that is masked."""
    inputs = [small(1, 2, length, 4) for length in (queries, keys, keys)]
    if spoiled is not None:
        inputs[spoiled][0, 1, -1, 0] = bad
    return [*inputs, torch.full((queries, keys), -INF).triu(diagonal)]


class ProjectedHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.projection = nn.Linear(32, 20)

    def forward(self, x):
        heads = nn.functional.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], is_causal=True, enable_gqa=True)
        return self.projection(heads.transpose(1, 2).flatten(2))


WINDOWED = small(2, 8, 6, 19), small(20, 8, 3, 3)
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
            (25, 400, 128),
            (50, 0, 20),
        ]
    ),
    *(call("mm", small(11, 37, dtype=dtype), small(37, 50, dtype=dtype)) for dtype in (F16, BF16, F64)),
    call("matmul", small(2, 1, 9, 17), small(3, 17, 40)),
    call("bmm", small(3, 14, 20), small(3, 20, 128)),
    call("linear", small(5, 40), small(90, 40), small(90)),
    call("conv2d", small(1, 20, 12, 12), small(3, 20, 3, 3), None, [1], [1]),
    call("convolution_backward", small(2, 20, 6, 19), *WINDOWED, [20], *[[1, 1]] * 3, False, [0, 0], 1, [True] * 3),
    *(call("_softmax", rand(rows, length), 1, False) for rows, length in [(37, 19), (7, 700)]),
    *(call("logcumsumexp", x, dim) for x in (rand(5, 75), rand(5, 75, low=-30, high=30)) for dim in (0, 1)),
    call("logcumsumexp", torch.cat([edges()[:, None], rand(len(edges()), 40)], 1), 1),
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
    Program(
        "masked_attention",
        attend_with_mask,
        [
            masked_inputs(130, 140, 1),
            masked_inputs(70, 140, -65),
            masked_inputs(2, 140, 129),
            *(masked_inputs(3, 140, -3 if spoiled == 0 else 1, spoiled) for spoiled in range(3)),
            masked_inputs(3, 140, 1, 1, 3e38),
        ],
        dynamic=[{2: QUERIES[2]}, {2: KEYS[2]}, {2: KEYS[2]}, {0: QUERIES[2], 1: KEYS[2]}],
    ),
    Program(
        "any_key_heads_attention",
        lambda query, key: nn.functional.scaled_dot_product_attention(query, key, key, enable_gqa=True),
        [[small(2, 6, 5, 4), small(2, heads, 7, 4)] for heads in (2, 3)],
        dynamic=[None, {1: Dim.AUTO, 2: Dim.AUTO}],
    ),
    Program(
        "projected_heads_attention",
        with_small_weights(ProjectedHeads()),
        [[small(2, 4, length, 8)] for length in (9, 1, 131)],
        dynamic=[QUERIES],
    ),
]

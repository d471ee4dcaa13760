"""cumsum, cumprod and logcumsumexp, which share a lowering."""

import torch
from notation import ALL, BF16, F16, F32, FLOATS, INF, NAN, Program, call, rand
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx

RUNS = torch.tensor(
    [[-INF, -INF, -INF, 1, INF, INF, 2, -INF], [INF, INF, -INF, 0, 1, 2, 3, 4], [0, 1, NAN, 2, INF, 0, 0, 0]]
)


LONG_RUNS = RUNS.repeat_interleave(37, 1)
FACTORS = rand(6, 5).round()


def gradient(x, grad):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(torch.logcumsumexp(x, 1), x, grad)[0]


CASES = [
    *(call("logcumsumexp", rand(*shape), dim) for shape in [(16, 32), (20, 30), (100, 4000)] for dim in (0, 1)),
    *(call(op, rand(), dim) for op in ("logcumsumexp", "cumsum", "cumprod") for dim in (0, -1)),
    *(call("logcumsumexp", RUNS.to(dtype), dim) for dtype in FLOATS for dim in (0, 1)),
    *(call("logcumsumexp", rand(5, 33, dtype=dtype), dim) for dtype in (F16, BF16) for dim in (0, 1)),
    call("logcumsumexp", rand(3, 40, low=-120, high=120), 1),
    *(call("logcumsumexp", x, 1) for x in (LONG_RUNS, torch.arange(300.0).view(2, 150) * 0.3)),
    call("logcumsumexp", LONG_RUNS.t().repeat(1, 13), 0),
    call("logcumsumexp", rand(0, 4), 0),
    *(call(op, rand(3, 9, dtype=dtype), 1) for op in ("cumsum", "cumprod") for dtype in ALL),
    *(call("cumsum", rand(20, 3, 37), dim) for dim in range(3)),
    call("cumsum", rand(4, 5, dtype=torch.int32), 0, dtype=F32),
    Program(
        "logcumsumexp_dynamic",
        lambda x: (x.logcumsumexp(0), x.logcumsumexp(1)),
        [[rand(*shape)] for shape in [(16, 32), (1, 1), (0, 3), (3, 70)]],
        dynamic=[{0: Dim("rows"), 1: Dim("columns")}],
    ),
    Program(
        "logcumsumexp_backward",
        make_fx(gradient)(rand(20, 30), rand(20, 30)),
        [[rand(20, 30), rand(20, 30)], [rand(20, 30, low=-9, high=9), rand(20, 30, low=0, high=1)]],
    ),
    *(call(op, x, 1) for op in ("cummax", "cummin") for x in (RUNS, rand(3, 40, dtype=torch.int32))),
    call("cumprod_backward", rand(6, 5), FACTORS, 1, FACTORS.cumprod(1)),
]

"""Activations, the softmax family and their gradients."""

import torch
from notation import F16, F32, F64, FLOATS, INF, Program, call, edges, rand
from torch.export import Dim

aten = torch.ops.aten
MASKED = torch.tensor([[-INF, -INF, -INF], [0.0, -INF, 1.0]])


def softmax_by_hand(x):
    powers = (x - x.amax(1).view(-1, 1)).exp()
    return powers / powers.sum(1).reshape(-1, 1)


CASES = [
    *(call("glu", rand(4, 6, dtype=dtype), dim) for dtype in FLOATS for dim in (0, -1)),
    call("glu", rand(3, 5), 1).refused("even"),
    *(call("glu_backward", rand(4, 3, dtype=dtype), rand(4, 6, dtype=dtype), 1) for dtype in FLOATS),
    *(
        call(op, edges(dtype))
        for op in ("softshrink", "silu", "relu", "elu", "leaky_relu", "hardtanh")
        for dtype in (F16, F64)
    ),
    call("softshrink_backward", rand(37), rand(37), 0.5),
    *(call("gelu", rand(37, low=-6, high=6), approximate=kind) for kind in ("none", "tanh")),
    *(
        call(op, rand(5, 37, dtype=dtype), dim)
        for op in ("softmax.int", "log_softmax.int")
        for dtype in FLOATS
        for dim in (0, 1)
    ),
    call("softmax.int", rand(3, 4, dtype=F16), 1, F32),
    call("softmax.int", rand(), 0),
    call("softmax.int", rand(0, 3), 0),
    *(call(op, MASKED, 1) for op in ("softmax.int", "_safe_softmax")),
    *(
        call(op, rand(3, 2, 20), rand(3, 2, 20, low=0, high=1), dim, F32)
        for op in ("_softmax_backward_data", "_log_softmax_backward_data")
        for dim in (1, 2)
    ),
    Program(
        "softshrink_backward_of_cos",
        lambda grad, x: aten.softshrink_backward(grad, x.cos(), 0.5),
        [[rand(size), rand(size)] for size in (10, 0, 1, 1000)],
    ),
    Program(
        "softmax_by_hand",
        softmax_by_hand,
        [[rand(rows, 40, dtype=F16)] for rows in (3, 1, 0, 17)],
        dynamic=[{0: Dim("rows")}],
    ),
    *(
        call(op, edges())
        for op in [
            "relu6",
            "selu",
            "celu",
            "hardshrink",
            "hardsigmoid",
            "hardswish",
            "mish",
            "softplus",
            "log_sigmoid",
            "rrelu",
        ]
    ),
    call("softplus", rand(20, dtype=F16), 3, 2),
    call("threshold", edges(), 0.5, -7),
    call("prelu", rand(2, 3, 4), rand(3)),
    call("_prelu_kernel_backward", rand(2, 3), rand(2, 3), rand(1, 3)),
    *(
        call(f"{op}_backward", rand(21), rand(21, low=-4, high=4), *rest)
        for op, *rest in [
            *([name] for name in ["sigmoid", "tanh", "silu", "hardsigmoid", "hardswish", "mish", "gelu", "logit"]),
            ("logit", 0.2),
            ("threshold", 0.5),
            ("hardtanh", -1, 2),
            ("hardshrink", 1),
            ("softplus", 2, 3),
            ("leaky_relu", 0.1, False),
            ("log_sigmoid", rand(21, low=0, high=1)),
            ("rrelu_with_noise", rand(21), 0.1, 0.3, True, False),
        ]
    ),
    call("gelu_backward", rand(21), rand(21, low=-4, high=4), approximate="tanh"),
    *(call("elu_backward", rand(21), 1.5, 2, 0.5, is_result, rand(21)) for is_result in (False, True)),
    call("rrelu_with_noise_", rand(5), rand(5)),
    call("_masked_softmax", rand(2, 3, 4, 4), torch.tensor([[0, 1, 0, 1], [0, 0, 1, 0]]) > 0, 3, 1),
    call("_masked_softmax_backward", rand(3, 5), rand(3, 5), rand(3, 5) > 1, 1),
    call("_functional_assert_async.msg", torch.tensor(False), "no good", rand()).refused("no good"),
]

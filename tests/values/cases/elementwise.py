"""Arithmetic, comparisons and mathematical functions, with broadcasting and promotion."""

import torch
from notation import ALL, BF16, BOOL, F16, F32, F64, I8, I32, I64, INTS, U8, call, edges, rand

FUNCTIONS = "acos acosh asin asinh atan atanh cos cosh erf exp expm1 log log10 log1p log2 sin sinh tan tanh rsqrt sigmoid"
EXACT = "abs neg sqrt floor ceil trunc round reciprocal"
COMPARISONS = "eq ne lt le gt ge"
PAIRS = [(F32, F32), (I32, F16), (U8, I8), (BOOL, I64), (F16, BF16), (I64, F64)]
DIVIDENDS, DIVISORS = torch.tensor([[7], [-7], [0], [6]]), torch.tensor([2, -2, 3, -1])

CASES = [
    *(call("add.Tensor", rand(3, 1, 5, dtype=a), rand(4, 1, dtype=b)) for a, b in PAIRS),
    *(call("add.Tensor", rand(3, dtype=a), rand(dtype=b)) for a, b in PAIRS),
    *(call("add.Scalar", rand(3, dtype=dtype), number) for dtype in (BOOL, I8, F16) for number in (True, 3, 0.25)),
    call("add.Tensor", rand(2, 3), rand(3), alpha=-1.5),
    call("add.Tensor", rand(0, 3), rand(1, 3)),
    call("add.Tensor", rand(2, 3), rand(4)).refused("size"),
    *(call(op, edges(dtype)) for op in FUNCTIONS.split() for dtype in (F32, F64)),
    *(call(op, edges()).signed() for op in EXACT.split()),
    *(call(op, edges()) for op in ("sign", "isnan", "isinf", "logical_not")),
    *(call("sign", rand(9, dtype=dtype)) for dtype in (BOOL, U8, I32)),
    *(call(f"{op}.Tensor", edges()[:, None], edges()) for op in COMPARISONS.split()),
    *(call(f"{op}.Scalar", rand(9, dtype=I32), 0.5) for op in COMPARISONS.split()),
    *(call(op, edges()[:, None], edges()) for op in ("minimum", "maximum", "atan2", "pow.Tensor_Tensor", "logical_xor")),
    *(call(op, DIVIDENDS.to(dtype), DIVISORS.to(dtype)) for op in ("remainder.Tensor", "fmod.Tensor") for dtype in (I32, F32)),
    *(call("div.Tensor_mode", DIVIDENDS, DIVISORS, rounding_mode=mode) for mode in ("floor", "trunc")),
    call("div.Tensor_mode", DIVIDENDS, torch.tensor([0]), rounding_mode="floor").refused("zero"),
    *(call("pow.Tensor_Scalar", edges(), exponent) for exponent in (0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.7)),
    *(call("pow.Tensor_Tensor", rand(20, dtype=dtype, low=-3, high=3), rand(20, dtype=dtype, high=9)) for dtype in INTS),
    call("pow.Scalar", 2, rand(5)),
    *(call(f"bitwise_{op}.Tensor", rand(9, dtype=dtype), rand(9, dtype=dtype)) for op in ("and", "or", "xor") for dtype in (BOOL, I8)),
    call("clamp", edges(), -0.75, 2),
    call("clamp.Tensor", edges()[:, None], None, edges()),
    *(call("_to_copy", rand(9, low=0, high=100), dtype=dtype) for dtype in ALL),
]

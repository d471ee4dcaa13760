"""Arithmetic, comparisons and mathematical functions, with broadcasting and promotion."""

import torch
from notation import ALL, BF16, BOOL, F16, F32, F64, I8, I16, I32, I64, INTS, U8, call, edges, rand

FUNCTIONS = (
    "acos acosh asin asinh atan atanh cos cosh erf exp expm1 log log10 log1p log2 sin sinh tan tanh rsqrt sigmoid"
)
EXACT = "abs neg sqrt floor ceil trunc round reciprocal"
PAIRWISE = "fmax fmin hypot logaddexp logaddexp2 heaviside isclose floor_divide xlogy.Tensor special_xlog1py"
SHIFTED, COUNTS = (torch.tensor([[-100], [1], [77]]), torch.tensor([-1, 0, 3, 7, 8, 62, 63, 64]))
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
    *(
        call(op, edges()[:, None], edges())
        for op in ("minimum", "maximum", "atan2", "pow.Tensor_Tensor", "logical_xor")
    ),
    *(
        call(op, DIVIDENDS.to(dtype), DIVISORS.to(dtype))
        for op in ("remainder.Tensor", "fmod.Tensor")
        for dtype in (I32, F32)
    ),
    *(call("div.Tensor_mode", DIVIDENDS, DIVISORS, rounding_mode=mode) for mode in ("floor", "trunc")),
    call("div.Tensor_mode", DIVIDENDS, torch.tensor([0]), rounding_mode="floor").refused("zero"),
    *(call("pow.Tensor_Scalar", edges(), exponent) for exponent in (0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.7)),
    *(
        call("pow.Tensor_Tensor", rand(20, dtype=dtype, low=-3, high=3), rand(20, dtype=dtype, high=9))
        for dtype in INTS
    ),
    call("pow.Scalar", 2, rand(5)),
    *(
        call(f"bitwise_{op}.Tensor", rand(9, dtype=dtype), rand(9, dtype=dtype))
        for op in ("and", "or", "xor")
        for dtype in (BOOL, I8)
    ),
    call("clamp", edges(), -0.75, 2),
    call("clamp.Tensor", edges()[:, None], None, edges()),
    *(call("_to_copy", rand(9, low=0, high=100), dtype=dtype) for dtype in ALL),
    *(
        call(op, edges()).signed()
        for op in ["square", "exp2", "frac", "sgn", "deg2rad", "rad2deg", "nan_to_num", "angle", "positive"]
    ),
    *(call(op, edges()) for op in ["isfinite", "isposinf", "isneginf", "signbit", "sinc", "frexp.Tensor"]),
    *(call(op, edges()[:, None], edges()) for op in PAIRWISE.split()),
    call("copysign.Tensor", edges()[1:, None], edges()[1:]).signed(),
    *(call("nextafter", edges(dtype)[:, None], edges(dtype)).exact() for dtype in (F16, BF16, F32, F64)),
    call("ldexp.Tensor", torch.tensor([0.0, 1e-30, 3.0]), torch.tensor([300, 150, -2])),
    *(
        call(f"bitwise_{side}_shift.Tensor", SHIFTED.to(dtype), COUNTS.to(dtype))
        for side in ("left", "right")
        for dtype in (U8, I8, I64)
    ),
    *(call(op, rand(30, dtype=I64, low=-90, high=90), rand(30, dtype=I64, low=-20, high=20)) for op in ("gcd", "lcm")),
    call("gcd", torch.tensor([7540113804746346429]), torch.tensor([4660046610375530309])),  # Euclid's worst case
    call("rsub.Scalar", rand(3, dtype=I32), 1.5, 2),
    call("remainder.Scalar_Tensor", -7, DIVISORS),
    call("float_power.Tensor_Scalar", rand(3, dtype=I32), 3),
    *(call(op, rand(3, dtype=F16), rand(3, dtype=F16), rand(2, 3, low=1), value=-2) for op in ("addcmul", "addcdiv")),
    call("lerp.Tensor", rand(9), rand(9), rand(9)),
    *(call("round.decimals", rand(9, low=-90, high=90), decimals=decimals) for decimals in (-1, 1)),
    call("clamp_min", rand(5, dtype=I32), 0.5),
    call("where.Scalar", rand(5, dtype=BOOL), 1, 0.5),
    call("isin.Tensor_Tensor", rand(3, 4, dtype=I32), rand(2, dtype=I64), invert=True),
    *(
        call("view.dtype", rand(2, 8, dtype=a), b).exact()
        for a, b in [(F32, I32), (F16, U8), (BF16, I64), (I16, F16), (F64, F32)]
    ),
    call("_foreach_addcmul.ScalarList", [rand(3), rand()], [rand(3), rand()], [rand(3), rand()], [2, 0.5]),
    call("_foreach_norm.Scalar", [rand(3), rand(2, 2)], 3),
]

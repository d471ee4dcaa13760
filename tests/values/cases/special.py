"""Special functions, on both sides of each point where their method changes."""

import torch
from notation import F32, F64, INF, NAN, call

POINTS = [NAN, -40.3, -7.5, -6.5, -1.25, -0.3, 0, 1e-9, 0.4, 1, 1.9, 2.2, 4.9, 17.5, 18.5, 21, 70.5]
X = torch.tensor(POINTS, dtype=F64)
WAVES = torch.tensor([*POINTS, -INF, -5, -0.0, 2e-5, 5, 5.01, 6.3, 3e5, INF], dtype=F64)
SHARES = torch.tensor([-0.1, 0, 1e-30, 1e-5, 0.2, 0.5, 0.51, 0.9, 1 - 1e-12, 1, NAN], dtype=F64)
SHAPES = torch.tensor([0, 0.01, 0.5, 1, 1.5, 7, 30, 120, 2000, 2050, INF], dtype=F64)
DEGREES = torch.tensor([-1, 0, 1, 2, 5.5, 9, 20], dtype=F64)[:, None]
ARGUMENTS = torch.tensor([-1.5, -1, -0.3, 0, 0.5, 1, 2], dtype=F64)

FUNCTIONS = """erfc lgamma digamma i0 special_i0e special_i1 special_i1e special_erfcx special_ndtr special_log_ndtr
    special_entr special_airy_ai special_spherical_bessel_j0
    special_modified_bessel_k0 special_scaled_modified_bessel_k1"""
FAMILIES = """chebyshev_polynomial_t chebyshev_polynomial_u chebyshev_polynomial_v shifted_chebyshev_polynomial_w
    legendre_polynomial_p laguerre_polynomial_l hermite_polynomial_h hermite_polynomial_he"""

CASES = [
    *(call(op, X) for op in FUNCTIONS.split()),
    *(call(op, SHARES.to(dtype)) for op in ("erfinv", "special_ndtri", "logit") for dtype in (F32, F64)),
    *(call(f"special_bessel_{name}", WAVES.to(dtype)) for name in ("j0", "j1", "y0", "y1") for dtype in (F32, F64)),
    call("logit", SHARES, 0.3),
    *(call("polygamma", n, X) for n in (1, 4)),
    call("mvlgamma", X[9:] + 1, 3),
    call("special_zeta", torch.tensor([0.5, 1, 1.01, 2, 3, 7.5], dtype=F64)[:, None], X[1:]),
    *(call(op, SHAPES[:, None], SHAPES) for op in ("igamma", "igammac")),
    *(call(f"special_{family}", ARGUMENTS, DEGREES) for family in FAMILIES.split()),
    call("special_chebyshev_polynomial_t.n_scalar", torch.tensor([1.0, -1.0, 3.0]), 10**6 + 1),
]

"""Upsampling and grid sampling, and their gradients."""

from notation import F64, U8, call, rand

X, GRID = rand(2, 2, 5, 4), rand(2, 3, 2, 2)
BYTES = rand(1, 2, 5, 7, dtype=U8, high=255)

CASES = [
    *(call("upsample_nearest2d.vec", X, None, factors) for factors in ([2.0, 2.0], [1.7, 0.6])),
    call("_upsample_nearest_exact1d", rand(1, 2, 7), [5]),
    call("upsample_nearest2d_backward", rand(2, 2, 10, 7), [10, 7], [2, 2, 5, 4]),
    *(call("upsample_bilinear2d", X, [8, 3], aligns) for aligns in (False, True)),
    call("upsample_bilinear2d", BYTES, [8, 3], False),
    call("upsample_trilinear3d.vec", rand(1, 2, 2, 3, 2, dtype=F64), None, False, [1.5, 1.2, 2.0]),
    call("upsample_bicubic2d", X, [7, 9], False),
    call("upsample_bicubic2d_backward", rand(2, 2, 7, 3), [7, 3], [2, 2, 5, 4], True),
    *(call(f"_upsample_{kind}2d_aa", rand(1, 2, 9, 4), [4, 6], False) for kind in ("bilinear", "bicubic", "lanczos")),
    *(call("grid_sampler_2d", X, GRID, mode, padding, mode == 1) for mode, padding in [(0, 0), (1, 1), (2, 2)]),
    call("grid_sampler", rand(1, 2, 3, 4, 2), rand(1, 2, 2, 2, 3), 0, 2, True),
    call("grid_sampler_2d_backward", rand(2, 2, 3, 2), X, GRID, 0, 2, False, [True, True]),
    call("affine_grid_generator", rand(2, 2, 3), [2, 1, 3, 4], False),
    call("affine_grid_generator_backward", rand(2, 3, 4, 2), [2, 1, 3, 4], True),
]

"""Joining, padding, repeating and rearranging, and new tensors."""

import torch
from notation import BOOL, F16, F64, I32, call, rand

X, IMAGE = rand(3, 5), rand(2, 4, 6, 4)
PAIR = [rand(3), rand(3, dtype=I32)]

CASES = [
    call("cat", [X, rand(0), rand(3, 2, dtype=F64)], -1),
    *(call(op, PAIR) for op in ["stack", "hstack", "vstack", "dstack", "column_stack", "flatten_dense_tensors"]),
    call("block_diag", [X, rand(2), rand()]),
    call("_chunk_cat", [X, rand(4)], 0, 2),
    call("pad_sequence", [rand(2, 3), rand(4, 3)], False, 9, "left"),
    call("meshgrid.indexing", [rand(2), rand(3), rand(4)], indexing="xy"),
    *(call("cartesian_prod", [rand(count), rand(3)]) for count in (2, 0)),
    *(call("combinations", rand(4), 3, repeats) for repeats in (False, True)),
    *(call("pad", IMAGE, [2, -1, 0, 3], mode) for mode in ("constant", "reflect", "replicate", "circular")),
    call("constant_pad_nd", rand(0, 2, dtype=I32), [1, 1, 2, 0], 7),
    call("replication_pad1d", X, [7, 1]),
    call("reflection_pad3d", IMAGE, [1, 2, 3, 0, 1, 1]),
    *(call(f"{edge}_pad1d_backward", rand(3, 10), X, [3, 2]) for edge in ("reflection", "replication")),
    call("roll", X, [-7, 1], [1, 0]),
    call("roll", X, [4]),
    *(call("rot90", X, turns) for turns in (-1, 1, 2)),
    *(call(op, IMAGE, 2) for op in ("pixel_shuffle", "pixel_unshuffle")),
    call("repeat", X, [2, 1, 3]),
    call("tile", X, [2]),
    call("repeat_interleave.self_int", X, 2, 0),
    call("repeat_interleave.self_Tensor", X, torch.tensor([2, 0, 3]), 0),
    call("repeat_interleave.Tensor", torch.tensor([2, -1])).refused("negative"),
    *(call(op, IMAGE, offset) for op in ("tril", "triu") for offset in (-2, 1)),
    *(call(op, 4, 3, -1) for op in ("tril_indices", "triu_indices")),
    *(call("diag", x, -1) for x in (X, rand(3))),
    call("diag_embed", X, 1, 2, 0),
    call("trace", X),
    call("eye.m", 2, 3, dtype=BOOL),
    call("arange.start_step", 5, -1.5, -0.7),
    call("range.step", 1, 7, 2),
    *(call("linspace", 1.5, -8, steps, dtype=dtype) for steps in (1, 6) for dtype in (F16, I32)),
    call("logspace", -1, 2, 5, 3),
    *(call(f"{name}_window.periodic", 7, False) for name in ("hann", "hamming", "blackman", "bartlett", "kaiser")),
    call("hann_window", 1),
    call("_shape_as_tensor", X),
]

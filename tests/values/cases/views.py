"""Views, which decompose by their descriptions."""

import torch
from notation import call, rand

X = rand(4, 6, 5)

CASES = [
    *(call(op, X, 0, -1) for op in ("transpose.int", "swapaxes", "movedim.int")),
    call("movedim.intlist", rand(2, 3, 4, 5), [3, 0], [1, 2]),
    *(call("t", rand(*shape)) for shape in [(), (3,), (3, 4)]),
    *(call(op, X) for op in ("mT", "ravel", "atleast_3d")),
    call("reshape", X, [3, -1, 2]),
    call("flatten.using_ints", X, 1),
    call("unflatten.int", X, 1, [2, -1]),
    call("squeeze", rand(1, 3, 1)),
    call("narrow", X, 1, -4, 3),
    call("expand_as", rand(6, 1), X),
    call("broadcast_tensors", [rand(3, 1), rand(4), rand()]),
    call("split.Tensor", X, 4, 1).static(),
    call("split_with_sizes", X, [1, 0, 4], -1),
    call("chunk", X, 3, 2).static(),
    call("tensor_split.sections", X, 4, 1),
    call("tensor_split.indices", X, [4, 2, -1], 1),
    call("hsplit.int", X, 3),
    call("unbind.int", X, 1).static(),
    call("as_strided", X, [3, 4], [7, 2], 5),
    call("diagonal", X, -1, 2, 0),
    call("unfold", X, 1, 3, 2),
    call("narrow.Tensor", X, 1, torch.tensor(-4), 3),
    call("tensor_split.tensor_indices_or_sections", X, torch.tensor([1, 4]), 1).static(),
    call("slice_scatter", X, rand(4, 2, 5), 1, 1, -1, 2),
    call("diagonal_scatter", X, rand(6, 3), 2, 0, 2),
    call("as_strided_scatter", X, rand(3, 4), [3, 4], [9, 2], 5),
    call("select_backward", rand(4), [3, 4], 0, -1),
    call("slice_backward", rand(2, 4), [5, 4], 0, 1, 5, 2),
    call("diagonal_backward", rand(2), [3, 4], -1, 0, 1),
    call("unfold_backward", rand(3, 4, 3), [3, 6], 1, 3, 1),
]

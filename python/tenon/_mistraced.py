"""Decompositions that steer clear of the calls for which PyTorch traces other sizes than it computes."""

from __future__ import annotations

import functools
from typing import Any

import torch

_aten = torch.ops.aten


def _unique_consecutive(x: Any, return_inverse: bool = False, return_counts: bool = False, dim: Any = None) -> Any:
    """The fake kernel gives a `dim` of -1 the wrong rank."""
    if dim != -1 or not x.dim():
        return NotImplemented
    return _aten.unique_consecutive.default(x, return_inverse, return_counts, x.dim() - 1)


def _finding_bags_again(op: Any, position: int, grad: Any, *rest: Any) -> Any:
    """In bfloat16 the CPU leaves `offset2bag` empty, and its fake kernel does not. An empty one is always accepted."""
    bags = rest[position]
    if not grad.is_cpu or grad.dtype != torch.bfloat16 or (type(bags.numel()) is int and not bags.numel()):
        return NotImplemented
    return op(grad, *rest[:position], bags.new_empty(0), *rest[position + 1 :])


DECOMPOSITIONS: dict[Any, Any] = {
    _aten.unique_consecutive.default: _unique_consecutive,
    **{
        op: functools.partial(_finding_bags_again, op, position)
        for op, position in (
            (_aten._embedding_bag_backward.default, 2),
            (_aten._embedding_bag_per_sample_weights_backward.default, 3),
        )
    },
}

"""Steers how AOTAutograd traces a graph for a GPU."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import GraphModule, Node

from ._strides import hint_of

_aten = torch.ops.aten


def _nll_loss_backward(grad: Any, x: Any, target: Any, weight: Any, reduction: int, ignored: int, total: Any) -> Any:
    """Unlike the op, it does not keep `x` alive."""
    if x.dim() != 2 or weight is not None:
        return NotImplemented
    grad = grad / total if reduction == 1 else grad  # the mean
    is_hit = (torch.arange(x.size(1), device=x.device) == target[:, None]) & (target[:, None] != ignored)
    return torch.where(is_hit, -grad.reshape(-1, 1), 0)


def training_decompositions() -> dict[Any, Any]:
    """PyTorch only recomputes what feeds ops that it knows to fuse. With these, a step keeps an activation's input and
    a loss's logits, and not also the wider results."""
    names = "detach tanh_backward sigmoid_backward _log_softmax _log_softmax_backward_data nll_loss_forward"
    table = torch._decomp.get_decompositions([getattr(_aten, name).default for name in names.split()])
    return {**table, _aten.nll_loss_backward.default: _nll_loss_backward}


def _argument(call: Node, position: int, name: str) -> Any:
    return call.args[position] if len(call.args) > position else call.kwargs.get(name)


def _example(argument: Any) -> Any:
    return argument.meta.get("example_value") if isinstance(argument, Node) else None


def _fix_heads(call: Node) -> None:
    """The fused kernels need the heads' width, and how many share their keys. Reading a size has Dynamo guard on it."""
    for position, name in enumerate(("query", "key", "value")):
        sizes = _example(_argument(call, position, name)).shape
        for size in (sizes[-1], *(sizes[-3:-2] if call.kwargs.get("enable_gqa") else ())):
            if hint_of(size) is not None:
                int(size)


def _make_mask_dense(module: GraphModule, call: Node) -> None:
    """Given a mask that repeats along the keys, PyTorch would trace attention as float32 matmuls."""
    mask = _argument(call, 3, "attn_mask")
    example = _example(mask)
    if example is not None and example.dim() and hint_of(example.stride(-1)) != 1:
        with module.graph.inserting_before(call):
            call.replace_input_with(mask, module.graph.call_method("contiguous", (mask,)))
        module.recompile()


def prepare_attention(module: GraphModule) -> None:
    for call in module.graph.find_nodes(op="call_function", target=torch.nn.functional.scaled_dot_product_attention):
        if getattr(_example(call), "is_cuda", False):
            _fix_heads(call)
            _make_mask_dense(module, call)

"""Compiles one stage of a graph. Tensors are declared in the order that they have in memory, so none is copied."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import sympy
import torch
from torch.fx import Node

from . import _tensors
from ._graph import GraphWriter, Json, expression_of, number_kind, reference, value_of
from ._library import Context
from ._partition import Stage


def _hints(sizes: Any) -> list[Any]:
    return [size.node.hint if isinstance(size, torch.SymInt) else size for size in sizes]


def layout_of(value: Any) -> tuple[tuple[int, ...] | None, bool]:
    """The order of a tensor's dimensions in memory, or None for row-major; and whether it has no gaps or overlaps."""
    if not isinstance(value, torch.Tensor):
        return None, True
    sizes, strides = _hints(value.shape), _hints(value.stride())
    if None in sizes or None in strides or 0 in sizes:
        return None, True
    order = sorted(range(len(sizes)), key=lambda dim: (-strides[dim], sizes[dim] == 1))
    long = [dim for dim in order if sizes[dim] != 1]
    expected = 1
    for dim in reversed(long):
        if strides[dim] != expected:
            return None, False
        expected *= sizes[dim]
    return (None if long == sorted(long) else tuple(order)), True


class _StageWriter(GraphWriter):
    def __init__(self, inputs: list[Node]) -> None:
        super().__init__()
        self.layouts: list[_tensors.Layout] = []
        self.specs: list[Json] = []
        self.ranges: dict[Any, Any] = {}
        self._given = {expression_of(size) for node in inputs for size in _sizes_of(value_of(node))}
        self._stand_ins: dict[Any, Any] = {}

    def _declared(self, size: Any) -> Any:
        """A size that a call could not check, for want of one of its symbols, becomes a symbol itself."""
        expression = expression_of(size)
        if isinstance(expression, int):
            return expression
        if expression.free_symbols <= self._given:
            known = size.node.shape_env.var_to_range
            self.ranges.update({symbol: known[symbol] for symbol in expression.free_symbols if symbol in known})
            return expression
        symbol = self._stand_ins.setdefault(expression, sympy.Symbol(f"size{len(self._stand_ins)}"))
        self.ranges[symbol] = size.node.shape_env.bound_sympy(expression)
        return symbol

    def _view(self, name: str, op: str, source: Json, **arguments: Any) -> Json:
        result = {"as_tensor": {"name": name}}
        given = [("self", source), *((key, self.argument(value)) for key, value in arguments.items())]
        self.add_call(name, f"torch.ops.aten.{op}.default", given, [result])
        return result

    def add_weight(self, node: Node, tensor: torch.Tensor) -> None:
        self.references[node] = self.record(node.name, tensor)
        self.graph["inputs"].append(self.references[node])
        self.specs.append({"parameter": {"parameter_name": node.name}})

    def add_input(self, node: Node) -> None:
        value = value_of(node)
        order, is_dense = layout_of(value)
        # Only a placeholder is sure to have the strides that it was traced with.
        is_flat = (
            not is_dense and node.op == "placeholder" and all(type(n) is int for n in value.shape + value.stride())
        )
        name = f"{node.name}.memory" if order or is_flat else node.name
        given = self.references[node] = reference(name, value)
        self.graph["inputs"].append(given)
        self.specs.append({"user_input": {}})
        self.layouts.append(list(value.stride()) if is_flat else order)
        if is_flat:
            span = 1 + sum((size - 1) * stride for size, stride in zip(value.shape, value.stride(), strict=True))
            self.record_tensor(name, value, [span])
            self.references[node] = self._view(node.name, "as_strided", given, size=value.shape, stride=value.stride())
        elif isinstance(value, torch.Tensor):
            self.record_tensor(name, value, [self._declared(value.shape[dim]) for dim in order or range(value.dim())])
            if order:
                self.references[node] = self._view(
                    node.name, "permute", given, dims=[order.index(d) for d in sorted(order)]
                )
        elif number_kind(value) == "int":
            self.record_int(name, self._declared(value))

    def add_output(self, node: Node) -> None:
        order, _ = layout_of(value_of(node))
        result = self.references[node]
        self.graph["outputs"].append(
            self._view(f"{node.name}.result", "permute", result, dims=order) if order else result
        )
        self.layouts.append(order)


def _sizes_of(value: Any) -> list[Any]:
    return list(value.shape) if isinstance(value, torch.Tensor) else [value] if number_kind(value) == "int" else []


def _symbol_sources(graph: torch.fx.Graph, inputs: list[Node]) -> list[Node]:
    """The placeholders of the symbols that the inputs' sizes mention but do not give."""
    sizes = {expression_of(size) for node in inputs for size in _sizes_of(value_of(node))}
    missing = {symbol for size in sizes for symbol in getattr(size, "free_symbols", ())} - sizes
    numbers = (node for node in graph.find_nodes(op="placeholder") if isinstance(value_of(node), torch.SymInt))
    return [node for node in numbers if expression_of(value_of(node)) in missing]


def compile_stage(
    context: Context, stage: Stage, frozen: Mapping[Node, torch.Tensor], device: torch.device, options: str
) -> tuple[Callable[..., tuple[Any, ...]], list[Node]]:
    """A function that gives the stage's outputs, a number as a 0-dim tensor; and the nodes to call it with."""
    weights = {node: frozen[node] for node in stage.inputs if node in frozen}
    weights |= {
        node: value_of(node) for node in stage.nodes if node.op == "get_attr" and _tensors.tensors_of(value_of(node))
    }
    inputs = [node for node in stage.inputs if node not in weights]
    inputs += _symbol_sources(stage.nodes[0].graph, inputs)
    writer = _StageWriter(inputs)
    for node in inputs:
        writer.add_input(node)
    for node, tensor in weights.items():
        writer.add_weight(node, tensor)
    for node in stage.nodes:
        if node not in weights:
            writer.add_node(node)
    for node in stage.outputs:
        writer.add_output(node)
    text = writer.program(writer.specs, [{"user_output": {}}] * len(stage.outputs), writer.ranges)
    module = context.parse("<torch.compile>", text)
    for node, tensor in weights.items():
        _tensors.set_weight(module, node.name, tensor)
    return _tensors.bind(_tensors.compile_on(module, device, options), writer.layouts), inputs

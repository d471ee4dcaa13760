"""Compiles one stage of a graph. Its inputs and outputs keep the strides that they have in eager PyTorch."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

import sympy
import torch
from torch.fx import Node

from . import _tensors
from ._graph import GraphWriter, Json, expression_of, number_kind, reference, value_of
from ._library import Context, Error, Program
from ._partition import Stage
from ._strides import declare_strides, hint_of, layout_of
from ._tiles.kernel import TEXTS


def is_tile_kernel(node: Node) -> bool:
    return node.target is torch.ops.tenon.kernel.default and bool(value_of(node))


class _StageWriter(GraphWriter):
    def __init__(self, inputs: list[Node]) -> None:
        super().__init__()
        self.orders: list[_tensors.Order] = []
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

    def add_weight(self, node: Node, tensor: torch.Tensor) -> None:
        self.references[node] = self.record(node.name, tensor)
        self.graph["inputs"].append(self.references[node])
        self.specs.append({"parameter": {"parameter_name": node.name}})

    def add_input(self, node: Node) -> None:
        value = value_of(node)
        self.references[node] = reference(node.name, value)
        self.graph["inputs"].append(self.references[node])
        self.specs.append({"user_input": {}})
        if isinstance(value, torch.Tensor):
            self.record_tensor(node.name, value, [self._declared(size) for size in value.shape])
        elif number_kind(value) == "int":
            self.record_int(node.name, self._declared(value))

    def add_size(self, node: Node, tensor: Node, dim: int) -> None:
        self.references[node] = self.record(node.name, value_of(node))
        arguments = [("self", self.argument(tensor)), ("dim", self.argument(dim))]
        self.add_call(node.name, "torch.ops.aten.sym_size.int", arguments, [self.references[node]])

    def add_node(self, node: Node) -> None:
        if not is_tile_kernel(node):
            super().add_node(node)
            return
        tensors, name = node.args
        results = self._items(node.name, [node], value_of(node))
        raw = [{"as_tensor": {"name": f"{node.name}.raw{i}"}} for i in range(len(results))]
        arguments = [("", self.argument(x)) for x in (TEXTS[name], value_of(node)[0].device, tensors)]
        self.add_call(node.name, "tenon.tile_kernel", arguments, raw)
        # Like those of the custom op, its results are new and row-major.
        for i, pair in enumerate(zip(raw, results, strict=True)):
            arguments = [("self", pair[0]), ("memory_format", self.argument(torch.contiguous_format))]
            self.add_call(f"{node.name}.copy{i}", "torch.ops.aten.clone.default", arguments, [pair[1]])

    def add_output(self, node: Node) -> None:
        """The program gives it with its dimensions in the order of memory."""
        order, _ = layout_of(value_of(node))
        result = self.references[node]
        if order:
            name, arguments = f"{node.name}.result", [("self", result), ("dims", self.argument(order))]
            result = {"as_tensor": {"name": name}}
            self.add_call(name, "torch.ops.aten.permute.default", arguments, [result])
        self.graph["outputs"].append(result)
        self.orders.append(order)


def _sizes_of(value: Any) -> list[Any]:
    return list(value.shape) if isinstance(value, torch.Tensor) else [value] if number_kind(value) == "int" else []


def _symbol_sources(graph: torch.fx.Graph, inputs: list[Node]) -> list[Node]:
    """The placeholders of the symbols that the inputs' sizes mention but do not give."""
    sizes = {expression_of(size) for node in inputs for size in _sizes_of(value_of(node))}
    missing = {symbol for size in sizes for symbol in getattr(size, "free_symbols", ())} - sizes
    numbers = (node for node in graph.find_nodes(op="placeholder") if isinstance(value_of(node), torch.SymInt))
    return [node for node in numbers if expression_of(value_of(node)) in missing]


def _numbers_among_sizes(inputs: list[Node]) -> dict[Node, tuple[Node, int]]:
    """A tensor and a dimension for each such input. Passing it as a number would make a GPU's run wait."""
    tensors = [node for node in inputs if isinstance(value_of(node), torch.Tensor)]
    places = {expression_of(size): (node, dim) for node in tensors for dim, size in enumerate(value_of(node).shape)}
    symbols = {node: expression_of(value_of(node)) for node in inputs if isinstance(value_of(node), torch.SymInt)}
    return {node: places[symbol] for node, symbol in symbols.items() if symbol.is_Symbol and symbol in places}


def _check_sizes(program: Program, outputs: list[Node], orders: list[_tensors.Order]) -> None:
    """Tenon's sizes are those for row-major tensors on a CPU. Some helper results, as of embedding_bag, have others."""
    for port, node, order in zip(program.outputs, outputs, orders, strict=True):
        traced = [hint_of(size) for size in getattr(value_of(node), "shape", ())]
        expected, sizes = [traced[dim] for dim in order or range(len(traced))], port.shape[: port.ndim]
        pairs = zip(sizes, expected, strict=False)
        if len(sizes) != len(expected) or any(size >= 0 and hint not in (None, size) for size, hint in pairs):
            message = f"a result has the sizes {expected} here, and not {sizes}"
            source = node.args[0] if node.target is operator.getitem else node
            raise Error(message, [{"message": message, "location": {"origin": {"node": source.name}}}])


def compile_stage(
    context: Context, stage: Stage, frozen: Mapping[Node, torch.Tensor], device: torch.device, options: str
) -> tuple[Callable[..., tuple[Any, ...]], list[Node]]:
    """A function that gives the stage's outputs, a number as a 0-dim tensor; and the nodes to call it with.

    It may be given those in one list, and then drops each once it has served.
    """
    weights = {node: frozen[node] for node in stage.inputs if node in frozen}
    weights |= {
        node: value_of(node) for node in stage.nodes if node.op == "get_attr" and _tensors.tensors_of(value_of(node))
    }
    inputs = [node for node in stage.inputs if node not in weights]
    inputs += _symbol_sources(stage.nodes[0].graph, inputs)
    sizes = _numbers_among_sizes(inputs)
    inputs = [node for node in inputs if node not in sizes]
    writer = _StageWriter(inputs)
    for node in inputs:
        writer.add_input(node)
    for node, tensor in weights.items():
        writer.add_weight(node, tensor)
    for node, place in sizes.items():
        writer.add_size(node, *place)
    for node in stage.nodes:
        if node not in weights:
            writer.add_node(node)
    for node in stage.outputs:
        writer.add_output(node)
    text = writer.program(writer.specs, [{"user_output": {}}] * len(stage.outputs), writer.ranges)
    module = context.parse("<torch.compile>", text)
    for node, tensor in weights.items():
        _tensors.set_weight(module, node.name, tensor)
    for node in inputs:
        # An op that eager PyTorch runs may give other strides than it was traced with.
        declare_strides(module, node.name, value_of(node), is_sure=node.op == "placeholder")
    program = _tensors.compile_on(module, device, options)
    _check_sizes(program, stage.outputs, writer.orders)
    return _tensors.bind(program, writer.orders, takes_list=True), inputs

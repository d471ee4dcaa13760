"""Loads an exported program from memory, and gives compiled code the signature of the model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.utils import _pytree

from . import _tensors
from ._library import Context, Error, Module, Program
from ._strides import declare_strides

_WEIGHTS = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)


def _spec(spec: Any) -> dict[str, Any]:
    kind = "tensor_constant" if spec.kind is InputKind.CONSTANT_TENSOR else spec.kind.name.lower()
    return {kind: {f"{kind.removesuffix('_mutation')}_name": spec.target}}


def load_exported(context: Context, exported: torch.export.ExportedProgram, weights: bool) -> Module:
    from ._graph import GraphWriter

    signature = exported.graph_signature
    writer = GraphWriter()
    constants = {spec.arg.name: spec.arg for spec in signature.input_specs if isinstance(spec.arg, ConstantArgument)}
    writer.add_graph(exported.graph, {name: argument.value for name, argument in constants.items()})
    text = writer.program(
        [_spec(spec) for spec in signature.input_specs],
        [_spec(spec) for spec in signature.output_specs],
        exported.range_constraints,
        getattr(exported, "_guards_code", ()),
        exported.module_call_graph[0].signature.forward_arg_names or (),
    )
    module = context.parse("<exported program>", text)
    state = {**exported.state_dict, **exported.constants} if weights else {}
    for spec in signature.input_specs:
        if weights and spec.kind in _WEIGHTS:
            _tensors.set_weight(module, spec.target, state[spec.target])
    return module


def declare_traced_strides(module: Module, exported: torch.export.ExportedProgram) -> None:
    names = set(exported.graph_signature.user_inputs)
    for node in exported.graph.find_nodes(op="placeholder"):
        if node.name in names:
            declare_strides(module, node.name, node.meta.get("val"), is_sure=False)


def _bind(program: Program) -> Callable[..., tuple[Any, ...]]:
    run, written = _tensors.bind(program), program.written

    def run_and_tell_autograd(*inputs: Any) -> tuple[Any, ...]:
        results = run(*inputs)
        torch.autograd.graph.increment_version([inputs[i] for i in written])
        return results

    return run_and_tell_autograd if written else run


def _in_order(names: list[str], kwargs: dict[str, Any]) -> list[Any]:
    if set(names) != set(kwargs):
        raise TypeError(f"expected the keyword arguments {names}, but got {list(kwargs)}")
    return [kwargs[name] for name in names]


def by_ports(program: Program) -> Callable[..., Any]:
    """Takes the inputs by position or by name, and returns the one output or a tuple."""
    run, names, is_single = _bind(program), program.input_names, len(program.outputs) == 1

    def compiled(*args: Any, **kwargs: Any) -> Any:
        results = run(*args, *_in_order(names[len(args) :], kwargs)) if kwargs else run(*args)
        return results[0] if is_single else results

    return compiled


def _flattener(exported: torch.export.ExportedProgram) -> Callable[[tuple[Any, ...], dict[str, Any]], list[Any]]:
    """From a call's arguments to the program's inputs. It checks those that tracing made constants."""
    positional, keywords = exported.call_spec.in_spec.children()
    trees = [*positional.children(), *keywords.children()]
    names = list(exported.module_call_graph[0].signature.forward_arg_names or ())[: positional.num_children]
    names += [f"#{i}" for i in range(len(names), positional.num_children)] + list(keywords.context)
    leaves = [spec.arg for spec in exported.graph_signature.input_specs if spec.kind is InputKind.USER_INPUT]
    is_flat = all(tree.is_leaf() for tree in trees)
    has_constants = any(isinstance(leaf, ConstantArgument) for leaf in leaves)

    def flatten(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        values = [*args, *_in_order(names[len(args) :], kwargs)]
        if len(values) != len(names):
            raise TypeError(f"expected the arguments {names}, but got {len(values)}")
        if not is_flat:
            values = [leaf for tree, value in zip(trees, values, strict=True) for leaf in tree.flatten_up_to(value)]
        if not has_constants:
            return values
        inputs = []
        for leaf, value in zip(leaves, values, strict=True):
            if not isinstance(leaf, ConstantArgument):
                inputs.append(value)
            elif isinstance(value, torch.Tensor) or (value != leaf.value and repr(value) != repr(leaf.value)):
                raise Error(f"input '{leaf.name}' was traced as the constant {leaf.value!r}, but is {value!r}")
        return inputs

    return flatten


def by_signature(exported: torch.export.ExportedProgram, program: Program) -> Callable[..., Any]:
    """Takes and returns what the model does."""
    run, flatten, tree = _bind(program), _flattener(exported), exported.call_spec.out_spec
    returned = zip(exported.graph_signature.output_specs, exported.graph.output_node().args[0], strict=True)
    leaves = [leaf for spec, leaf in returned if spec.kind in (OutputKind.USER_OUTPUT, OutputKind.LOSS_OUTPUT)]
    values = [leaf.meta.get("val") if isinstance(leaf, torch.fx.Node) else leaf for leaf in leaves]
    kinds = [None if value is None else isinstance(value, torch.Tensor) for value in values]
    has_only_tensors, is_single = all(kinds), tree.is_leaf()

    def compiled(*args: Any, **kwargs: Any) -> Any:
        results: Any = run(*flatten(args, kwargs))
        if not has_only_tensors:
            rest = iter(results)
            results = [None if kind is None else next(rest) if kind else next(rest).item() for kind in kinds]
        return results[0] if is_single else _pytree.tree_unflatten(results, tree)

    return compiled

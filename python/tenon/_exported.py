"""Loads an exported program from memory, and gives compiled code the signature of the model."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.utils import _pytree
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from . import _tensors
from ._graph import GraphWriter, Json
from ._library import Context, Error, InputError, Module, Program, State
from ._source import WhatIf
from ._state import Binder
from ._strides import declare_strides
from ._transforms import has_transforms

# By their targets in the export: the name that Tenon is to know each by, and its value.
Weights: TypeAlias = Mapping[str, tuple[str, torch.Tensor]]

_WEIGHTS = (InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR)


class _KeepCopies(torch.overrides.TorchFunctionMode):
    """Where `contiguous()` returns its argument, an export takes the two for one, which other strides make untrue."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        may_copy = func is torch.Tensor.contiguous or (func is torch.Tensor.to and "memory_format" in kwargs)
        if may_copy and not torch.compiler.is_dynamo_compiling():
            args = (torch.ops.aten.alias.default(args[0]), *args[1:])
            func = func if func is torch.Tensor.to else torch.ops.aten.contiguous.default
        return func(*args, **kwargs)


def _changes_layout(node: torch.fx.Node) -> bool:
    return torch.Tag.inplace_view in getattr(node.target, "tags", ())


def export_module(module: torch.nn.Module, args: Any, kwargs: Any, *, dynamic_shapes: Any) -> ExportedProgram:
    export = functools.partial(torch.export.export, module, args, kwargs, dynamic_shapes=dynamic_shapes)
    with _KeepCopies():
        exported = export()
    # An op such as `t_` tells a tensor from its alias.
    nodes = (node for node in exported.graph.nodes if node.target is not torch.ops.aten.detach_.default)
    return export() if any(map(_changes_layout, nodes)) else exported


def weights_of(exported: ExportedProgram) -> Weights:
    state = {**exported.state_dict, **exported.constants}
    targets = [spec.target for spec in exported.graph_signature.input_specs if spec.kind in _WEIGHTS]
    return {target: (target, state[target]) for target in targets}


def with_plain_ops(exported: ExportedProgram) -> ExportedProgram:
    """Replaces each weight that wraps other tensors, as torchao's do, by those and the ops that it stands for.

    That also turns a vmap into batched ops, which are faster than the loop that Tenon would make of it.
    """
    is_plain = not any(is_traceable_wrapper_subclass(tensor) for _, tensor in weights_of(exported).values())
    return exported if is_plain and not has_transforms(exported.graph) else exported.run_decompositions({})


def storages_of(weights: Weights) -> dict[str, tuple[str, int]]:
    """By each weight's name: a name for the storage that it lies in, and its offset there."""
    dense = {name: tensor for name, tensor in weights.values() if tensor.layout == torch.strided}
    return {name: (str(tensor.untyped_storage()._cdata), tensor.storage_offset()) for name, tensor in dense.items()}


def _spec(spec: Any, name: str | None) -> Json:
    kind = "tensor_constant" if spec.kind is InputKind.CONSTANT_TENSOR else spec.kind.name.lower()
    return {kind: {f"{kind.removesuffix('_mutation')}_name": name}}


def _tree(spec: Any) -> Json:
    """As an archive has it. PyTorch's own writer refuses a class that was registered without a name."""
    if spec.is_leaf():
        return {}
    context = spec.context[1] if spec.type.__name__ == "defaultdict" else spec.context
    keys = json.dumps(getattr(context, "_fields", context), default=str)
    return {"type": spec.type.__name__, "context": keys, "children_spec": [*map(_tree, spec.children())]}


def load_exported(
    context: Context,
    exported: ExportedProgram,
    weights: Weights | None,
    state: Collection[str] = (),
    storages: Mapping[str, tuple[str, int]] | None = None,
    examples: Sequence[Any] = (),
    can_trace_again: bool = False,
) -> Module:
    """The weights that `state` names become inputs, after the model's own and in that order.

    `storages` is for weights that are copies, and `examples` gives the inputs other strides than the traced ones.
    """
    signature = exported.graph_signature
    writer = GraphWriter()
    constants = {spec.arg.name: spec.arg for spec in signature.input_specs if isinstance(spec.arg, ConstantArgument)}
    writer.add_graph(exported.graph, {name: argument.value for name, argument in constants.items()})
    for node, example in zip(user_inputs(exported), examples, strict=False):
        writer.record_layout(node.name, example)
    storages = storages_of(weights or {}) if storages is None else storages
    names = {target: name for target, (name, _) in (weights or {}).items()}
    kept: list[tuple[Json, Json]] = []
    lifted: dict[str, tuple[Json, Json]] = {}
    nodes = exported.graph.find_nodes(op="placeholder")
    for spec, argument, node in zip(signature.input_specs, writer.graph["inputs"], nodes, strict=True):
        name = names.get(spec.target, spec.target)
        if name in storages:
            storage, offset = storages[name]
            writer.graph["tensor_values"][node.name] |= {"storage": storage, "storage_offset": {"as_int": offset}}
        if name not in state:
            kept.append((_spec(spec, name), argument))
        elif node.users or name not in lifted:  # of a tensor with two names, the graph uses one
            lifted[name] = ({"user_input": {}}, argument)
    inputs = kept + [lifted[name] for name in state]
    writer.graph["inputs"] = [argument for _, argument in inputs]

    def output_spec(spec: Any) -> Json:
        name = spec.target if spec.kind is OutputKind.USER_INPUT_MUTATION else names.get(spec.target, spec.target)
        if spec.kind is not OutputKind.USER_INPUT_MUTATION and name in lifted:
            return {"user_input_mutation": {"user_input_name": lifted[name][1]["as_tensor"]["name"]}}
        return _spec(spec, name)

    text = writer.program(
        [spec for spec, _ in inputs],
        [*map(output_spec, signature.output_specs)],
        exported.range_constraints,
        getattr(exported, "_guards_code", ()),
        {
            "forward_arg_names": exported.module_call_graph[0].signature.forward_arg_names,
            "in_spec": json.dumps([1, _tree(exported.call_spec.in_spec)]),
        },
        can_trace_again,
    )
    module = context.parse("<exported program>", text)
    for name, tensor in dict((weights or {}).values()).items():
        if name not in state:
            _tensors.set_weight(module, name, tensor)
    return module


def user_inputs(exported: ExportedProgram) -> list[torch.fx.Node]:
    """Those that are not constants, in the order of a program's inputs."""
    specs = zip(exported.graph_signature.input_specs, exported.graph.find_nodes(op="placeholder"), strict=True)
    return [
        node for spec, node in specs if spec.kind is InputKind.USER_INPUT and not isinstance(spec.arg, ConstantArgument)
    ]


@dataclass(frozen=True)
class Compiler:
    context: Context
    device: Any
    options: str
    can_trace_again: bool = False  # there is a module behind the programs

    def compile(
        self,
        exported: ExportedProgram,
        weights: Weights,
        what_if: WhatIf,
        state: Collection[str] = (),
        sharing: Program | None = None,
        storages: Mapping[str, tuple[str, int]] | None = None,
        examples: Sequence[Any] = (),
    ) -> Program:
        module = load_exported(self.context, exported, weights, state, storages, examples, self.can_trace_again)
        what_if.apply(module)
        for i, node in enumerate(user_inputs(exported)):
            example = examples[i] if examples and examples[i] is not None else node.meta.get("val")
            declare_strides(module, node.name, example, is_sure=False)
        return _tensors.compile_on(module, self.device, self.options, sharing)


def _bind(program: Program, state: State | None) -> Callable[..., tuple[Any, ...]]:
    run, written = _tensors.bind(program, state=state), program.written

    def run_and_tell_autograd(*inputs: Any) -> tuple[Any, ...]:
        results = run(*inputs)
        torch.autograd.graph.increment_version([inputs[i] for i in written])
        return results

    return run_and_tell_autograd if written else run


def _in_order(names: list[str], kwargs: dict[str, Any]) -> list[Any]:
    if set(names) != set(kwargs):
        raise TypeError(f"expected the keyword arguments {names}, but got {list(kwargs)}")
    return [kwargs[name] for name in names]


def by_ports(program: Program, state: State | None) -> Callable[..., Any]:
    """Takes the inputs by position or by name, and returns the one output or a tuple."""
    if program.reshapes_input:
        raise Error(
            "the program changes an input's sizes or strides in place, as x.t_() does, which cannot be done from a "
            "file; compile torch.export.load(path) instead"
        )
    run, names, is_single = _bind(program, state), program.input_names, len(program.outputs) == 1

    def compiled(*args: Any, **kwargs: Any) -> Any:
        results = run(*args, *_in_order(names[len(args) :], kwargs)) if kwargs else run(*args)
        return results[0] if is_single else results

    return compiled


def _is_same_constant(value: Any, traced: Any) -> bool:
    """1, 1.0 and True are equal, but give results of different dtypes. So are 0.0 and -0.0, and a NaN is not."""
    if isinstance(traced, float):
        return isinstance(value, float) and value.hex() == traced.hex()
    return isinstance(value, type(traced)) and isinstance(value, bool) == isinstance(traced, bool) and value == traced


def flattener(exported: ExportedProgram) -> Callable[[tuple[Any, ...], dict[str, Any]], list[Any]]:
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
            elif not _is_same_constant(value, leaf.value):
                raise InputError(f"input '{leaf.name}' was traced as the constant {leaf.value!r}, but is {value!r}")
        return inputs

    return flatten


def unflattener(exported: ExportedProgram) -> Callable[[list[Any]], Any]:
    """From the program's inputs to a call's `args` and `kwargs`."""
    leaves = [spec.arg for spec in exported.graph_signature.input_specs if spec.kind is InputKind.USER_INPUT]
    tree = exported.call_spec.in_spec

    def unflatten(inputs: list[Any]) -> Any:
        rest = iter(inputs)
        return tree.unflatten([leaf.value if isinstance(leaf, ConstantArgument) else next(rest) for leaf in leaves])

    return unflatten


def _changes_of_layout(exported: ExportedProgram) -> list[tuple[int, torch.fx.Node]]:
    """The calls such as `x.t_()` that change an input's sizes or strides, each with that input's position."""
    position_of = {node: i for i, node in enumerate(user_inputs(exported))}
    changes = []
    for node in exported.graph.nodes:
        first = node.args[0] if node.args and isinstance(node.args[0], torch.fx.Node) else None
        if first not in position_of or not isinstance(node.target, torch._ops.OpOverload):
            continue
        written = node.target._schema.arguments[0].alias_info
        if written and written.is_write:
            position_of[node] = position_of[first]
        if _changes_layout(node):
            if len(node.all_input_nodes) > 1:
                raise Error(f"cannot compile {node.target} on an input: its new layout depends on other values")
            changes.append((position_of[first], node))
    return changes


def with_results_of(exported: ExportedProgram) -> Binder:
    """The function takes the program's inputs, and returns what the model does."""
    tree = exported.call_spec.out_spec
    returned = zip(exported.graph_signature.output_specs, exported.graph.output_node().args[0], strict=True)
    leaves = [leaf for spec, leaf in returned if spec.kind in (OutputKind.USER_OUTPUT, OutputKind.LOSS_OUTPUT)]
    values = [leaf.meta.get("val") if isinstance(leaf, torch.fx.Node) else leaf for leaf in leaves]
    kinds = [None if value is None or isinstance(value, str) else isinstance(value, torch.Tensor) for value in values]
    constants = [value if kind is None else None for kind, value in zip(kinds, values, strict=True)]
    has_only_tensors, is_single = all(kinds), tree.is_leaf()
    changes = [(i, node.target, node.args[1:], node.kwargs) for i, node in _changes_of_layout(exported)]

    def compiled(run: Callable[..., Any], *inputs: Any) -> Any:
        results: Any = run(*inputs)
        for i, change, args, kwargs in changes:
            change(inputs[i], *args, **kwargs)
        if not has_only_tensors:
            rest = iter(results)
            results = [
                constant if kind is None else next(rest) if kind else next(rest).item()
                for kind, constant in zip(kinds, constants, strict=True)
            ]
        return results[0] if is_single else _pytree.tree_unflatten(results, tree)

    return lambda program, state: functools.partial(compiled, _bind(program, state))


def by_signature(exported: ExportedProgram) -> Binder:
    """The function takes and returns what the model does."""
    bind_results, flatten = with_results_of(exported), flattener(exported)

    def bind(program: Program, state: State | None) -> Callable[..., Any]:
        run = bind_results(program, state)
        return lambda *args, **kwargs: run(*flatten(args, kwargs))

    return bind

"""The back end of torch.compile(model, backend="tenon")."""

from __future__ import annotations

import collections
import functools
import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx import GraphModule, Node

from . import _dtypes, _mistraced, _tensors
from ._freezing import Frozen
from ._gpu_tracing import prepare_attention, training_decompositions
from ._graph import number_kind, target_name, value_of
from ._library import Context, Error
from ._partition import Stage, is_mutation, is_size_arithmetic, is_view, packet_of, partition
from ._stage import compile_stage, is_tile_kernel
from ._strides import hint_of, layout_of

__all__ = ["FallbackWarning", "compile_graph", "fallbacks"]

_HIGHER_ORDER = [
    f"torch.ops.higher_order.{name}"
    for name in ("cond", "while_loop", "out_dtype", "associative_scan", "flex_attention")
]
_SIZE_OPERATORS = {
    *(operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod, operator.neg, operator.truediv),
    *(operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge, operator.and_, operator.or_),
    *(torch.sym_min, torch.sym_max, torch.sym_float, torch.sym_not),
}
_aten = torch.ops.aten
# These see more of a tensor than its values.
_STORAGE_OPS = {
    *(_aten.as_strided, _aten.as_strided_, _aten.as_strided_copy, _aten.as_strided_scatter, _aten.set, _aten.set_),
    *(_aten._reshape_alias, _aten._reshape_alias_copy, _aten.sym_stride, _aten.sym_storage_offset),
    *(_aten.resize_, _aten.resize_as_),
}
# Tenon computes these by Jacobi's method.
_BY_ROTATIONS = {_aten._linalg_svd, _aten._linalg_eigh, _aten.linalg_pinv, _aten.linalg_lstsq}
_MOST_ROTATED_ROWS = 64
_RAISE_LINALG_ERRORS = {_aten._linalg_check_errors, *_BY_ROTATIONS}


class FallbackWarning(UserWarning):
    """An op runs in eager PyTorch."""


# For each op, how many of its calls in the graphs compiled so far run in eager PyTorch.
fallbacks: collections.Counter[str] = collections.Counter()


_context = functools.cache(Context)


@functools.cache
def _check_compiler(device: torch.device, options: str) -> None:
    """Fails where nothing can be compiled, which must not look like ops that fall back."""
    _tensors.compile_on(_context().parse("<empty>", "func.func @f() { return }"), device, options)


@functools.cache
def _decompositions() -> dict[Any, Any]:
    """PyTorch's own, for the ops that Tenon lacks."""
    table = torch._decomp.core_aten_decompositions()
    return {op: formula for op, formula in table.items() if not _context().can_compile(str(op))}


class _LinAlgError(Error, torch.linalg.LinAlgError):
    """A failed factorisation, which callers catch as they would eager's."""


def _with_eager_errors(run: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*inputs: Any) -> Any:
        try:
            return run(*inputs)
        except Error as error:
            if any(f"{packet}." in str(error) for packet in _RAISE_LINALG_ERRORS):
                raise _LinAlgError(str(error)) from None
            raise

    return checked


def _unwrap_checks(graph: torch.fx.Graph) -> None:
    """A wrapper keeps an op with a side effect in order, by a token. One that only checks needs no order."""
    for node in list(graph.nodes):
        is_wrapper = target_name(node.target) == "torch.ops.higher_order.with_effects"
        if is_wrapper and node.args[1] is _aten._linalg_check_errors.default:
            for user in list(node.users):
                user.replace_all_uses_with(node.args[0] if user.args[1] == 0 else None)
                graph.erase_node(user)
            node.target, node.args, node.meta["val"] = node.args[1], node.args[2:], None


def _use_constants_directly(graph: torch.fx.Graph) -> None:
    """`x[i] = 1` on a GPU copies a constant on the CPU. As an input, that copy would make each call wait."""
    for node in graph.find_nodes(op="call_function", target=_aten.lift_fresh_copy.default):
        feeds_gpu = all(getattr(value_of(user), "is_cuda", False) for user in node.users)
        if feeds_gpu and value_of(node).is_cpu and node.all_input_nodes[0].op == "get_attr":
            node.replace_all_uses_with(node.all_input_nodes[0])
            graph.erase_node(node)


def _is_small(matrices: torch.Tensor) -> bool:
    return min(hint_of(size) or 0 for size in matrices.shape[-2:]) <= _MOST_ROTATED_ROWS


def _is_plain(value: Any, devices: Sequence[torch.device]) -> bool:
    return all(
        tensor.dtype in _dtypes.COMPILED
        and tensor.layout == torch.strided
        and tensor.device in devices
        and not tensor.is_neg()
        for tensor in _tensors.tensors_of(value)
    )


class _Compilation:
    """Turns one graph of ATen ops into a Python function that calls compiled stages and the ops between them."""

    def __init__(self, module: GraphModule, frozen: Mapping[Node, torch.Tensor], options: str, consumes: bool) -> None:
        """A function that `consumes` its inputs takes a list of them and empties it, so that they are freed early."""
        self._module, self._frozen, self._options, self._consumes = module, frozen, options, consumes
        self._device = _tensors.device_of(module.graph)
        self._refused: dict[Any, str] = {}  # by target: what the compiler said
        self._has_storage_ops = any(packet_of(node) in _STORAGE_OPS for node in module.graph.nodes)

    def _obstacle(self, node: Node) -> str | None:
        """Why eager PyTorch must run the node; "" if that is nothing to warn of."""
        name = str(node.target)
        if node.target in self._refused:
            return self._refused[node.target]
        if is_tile_kernel(node) and _is_plain([*map(value_of, [node, *node.all_input_nodes])], [self._device]):
            return None
        if getattr(node.target, "namespace", None) in ("tenon", "profiler"):
            return ""
        if packet_of(node) in _STORAGE_OPS:
            return "it depends on how a tensor is stored"
        if not isinstance(node.target, torch._ops.OperatorBase):
            return None if node.target in _SIZE_OPERATORS and is_size_arithmetic(node) else "it is not an ATen op"
        if not _context().can_compile(name) and target_name(node.target) not in _HIGHER_ORDER:
            return "Tenon has no lowering for it"
        sources = [value_of(source) for source in node.all_input_nodes]
        if not _is_plain(value_of(node), [self._device]) or not _is_plain(sources, [self._device, torch.device("cpu")]):
            return "a tensor of it is sparse, quantized or on another device"
        if any(tensor.is_conj() for tensor in _tensors.tensors_of(value_of(node))) and not is_view(node):
            return "its result is a conjugated view"
        if packet_of(node) in _BY_ROTATIONS and not _is_small(value_of(node.args[0])):
            return "LAPACK is faster for a large matrix"
        if any(isinstance(value, (list, tuple)) for value in sources):
            return "it takes another op's list of results"
        # A compiled stage may overwrite an input only if none of its other inputs can be a view of it.
        if is_mutation(node) and (self._has_storage_ops or self._refused or not self._is_overwritable(node.args[0])):
            return ""
        return None

    def _is_overwritable(self, node: Any) -> bool:
        is_placeholder = isinstance(node, Node) and node.op == "placeholder"
        return (
            is_placeholder
            and layout_of(value_of(node))[1]
            and _is_plain(value_of(node), [self._device])
            and not value_of(node).is_conj()
        )

    def _compile(self, stage: Stage) -> tuple[Callable[..., Any], list[Node]]:
        return compile_stage(_context(), stage, self._frozen, self._device, self._options)

    def _fails_alone(self, node: Node) -> bool:
        results = [user for user in node.users if user.target is operator.getitem]
        constants = [source for source in node.all_input_nodes if source.op == "get_attr"]
        inputs = [source for source in node.all_input_nodes if source.op != "get_attr"]
        outputs = [result for result in [node, *results] if isinstance(value_of(result), torch.Tensor)]
        try:
            self._compile(Stage(True, [*constants, node], inputs, outputs))
        except Error:
            return True
        return False

    def _refuse(self, stage: Stage, error: Error) -> None:
        """Blames the ops that the error names, or else those that fail alone, or else all."""
        calls = [node for node in stage.nodes if node.op == "call_function" and node.target is not operator.getitem]
        messages = [message for first in error.diagnostics for message in (first, *first.get("notes", ()))]
        named = {message.get("location", {}).get("origin", {}).get("node"): message["message"] for message in messages}
        blamed = [node for node in calls if node.name in named] or list(filter(self._fails_alone, calls)) or calls
        self._refused.update({node.target: named.get(node.name, str(error).splitlines()[0]) for node in blamed})

    def _warn(self, node: Node) -> None:
        is_call = node.op == "call_function" and node.target is not operator.getitem
        if is_call and not is_view(node) and not number_kind(value_of(node)) and (obstacle := self._obstacle(node)):
            # An op with side effects is the argument of a wrapper.
            op = next((given for given in node.args if isinstance(given, torch._ops.OpOverload)), node.target)
            name = target_name(op).removeprefix("torch.ops.")
            fallbacks[name] += 1
            if fallbacks[name] == 1:
                warnings.warn(f"tenon: {name} runs in eager PyTorch: {obstacle}", FallbackWarning, stacklevel=1)

    def _link(self, stages: list[Stage], compiled: Mapping[int, Any]) -> Callable[..., Any]:
        graph = torch.fx.Graph()
        copies: dict[Node, Node] = {}
        if self._consumes:
            given = graph.placeholder("given")
            for i, node in enumerate(self._module.graph.find_nodes(op="placeholder")):
                copies[node] = graph.call_function(operator.getitem, (given, i))
            graph.call_method("clear", (given,))
        for i, stage in enumerate(stages):
            if not stage.is_compiled:
                for node in (node for node in stage.nodes if node not in copies):
                    copies[node] = graph.node_copy(node, copies.__getitem__)
                    self._warn(node)
                continue
            run, inputs = compiled[i]
            if any(packet_of(node) in _RAISE_LINALG_ERRORS for node in stage.nodes):
                run = _with_eager_errors(run)
            arguments = tuple(copies[node] for node in inputs)
            results = graph.call_function(
                run, (graph.call_function(list, (arguments,)),) if self._consumes else arguments
            )
            for k, node in enumerate(stage.outputs):
                copies[node] = graph.call_function(operator.getitem, (results, k))
                if number_kind(value_of(node)):
                    copies[node] = graph.call_method("item", (copies[node],))
        return GraphModule(self._module, graph).forward

    def function(self) -> Callable[..., Any]:
        _check_compiler(self._device, self._options)
        while True:
            stages = partition(self._module.graph, lambda node: self._obstacle(node) is None)
            compiled = {}
            try:
                for i, stage in enumerate(stages):
                    if stage.is_compiled:
                        compiled[i] = self._compile(stage)
            except Error as error:
                self._refuse(stage, error)
            else:
                return self._link(stages, compiled)


def _compile(
    module: GraphModule, frozen: Mapping[Node, torch.Tensor], options: str, consumes: bool = False
) -> Callable[..., Any]:
    _unwrap_checks(module.graph)
    _use_constants_directly(module.graph)
    with unset_fake_temporarily():
        return _Compilation(module, frozen, options, consumes).function()


def _boxed(function: Callable[[list[Any]], Any]) -> Callable[[list[Any]], Any]:
    function._boxed_call = True  # type: ignore[attr-defined]
    return function


def _compile_plain(module: GraphModule, _: Sequence[Any], options: str) -> Callable[[list[Any]], Any]:
    run = _compile(module, {}, options)
    return _boxed(lambda arguments: run(*arguments))


def _compile_backward(module: GraphModule, _: Sequence[Any], options: str) -> Callable[[list[Any]], Any]:
    return _boxed(functools.partial(_compile(module, {}, options, True)))


def _compile_frozen(module: GraphModule, examples: Sequence[Any], options: str) -> Callable[[list[Any]], Any]:
    """Waits for the first call, which brings the real weights."""
    placeholders = module.graph.find_nodes(op="placeholder")
    tracing = torch._guards.TracingContext.try_get()
    static = tracing.fw_metadata.static_input_indices if tracing and tracing.fw_metadata else []
    written = {node.args[0] for node in module.graph.nodes if is_mutation(node)}
    values = {i: value_of(placeholders[i]) for i in static if placeholders[i] not in written}
    candidates = [
        i
        for i, value in values.items()
        if isinstance(value, torch.Tensor)
        and _is_plain(value, [value.device])
        and all(type(n) is int for n in value.shape)
    ]
    if not candidates:
        return _compile_plain(module, examples, options)
    state: tuple[Frozen, Callable[..., Any]] | None = None

    def call(arguments: list[Any]) -> Any:
        nonlocal state
        current = state
        if current is None or not current[0].still_holds(arguments):
            # Weights that have changed once will do so again.
            positions = candidates if current is None else []
            constants = {placeholders[i]: arguments[i] for i in positions}
            current = state = Frozen(arguments, positions), _compile(module, constants, options)
        return current[1](*arguments)

    return _boxed(call)


def compile_graph(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Compiles one of Dynamo's graphs. The options are "freeze", "cpu", "no-fusion" and "check-finite"."""
    settings = dict(options or {})
    freeze = settings.pop("freeze", False)
    words = [f"cpu={settings.pop('cpu')}"] if "cpu" in settings else []
    words += [flag for flag in ("no-fusion", "check-finite") if settings.pop(flag, False)]
    if settings or mode not in (None, "default"):
        raise Error(
            f"tenon has no modes, and its options are freeze, cpu, no-fusion and check-finite: got {settings or mode}"
        )
    text = " ".join(words)
    prepare_attention(module)
    trains_on_gpu = torch.is_grad_enabled() and any(x.is_cuda for x in _tensors.tensors_of(example_inputs))
    return aot_autograd(
        fw_compiler=functools.partial(_compile_plain, options=text),
        bw_compiler=functools.partial(_compile_backward, options=text),
        inference_compiler=functools.partial(_compile_frozen if freeze else _compile_plain, options=text),
        partition_fn=min_cut_rematerialization_partition,
        decompositions=_decompositions()
        | _mistraced.DECOMPOSITIONS
        | (training_decompositions() if trains_on_gpu else {}),
        keep_inference_input_mutations=True,
    )(module, example_inputs)

"""Hands PyTorch's tensors to the library, as weights and as the inputs of a call."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from . import _call, _cuda
from ._dtypes import BY_DLPACK, FACTS
from ._library import DLTensor, Error, InputError, Module, Program, State
from ._results import Reuse

# The dimensions of a result, outermost in memory first, which is how the program gives it. None for row-major.
Order: TypeAlias = tuple[int, ...] | None

_CPU, _CUDA = 1, 2


def set_weight(module: Module, name: str, tensor: torch.Tensor) -> None:
    """The module reads the tensor when it is compiled, and the program keeps its own copy."""
    dtype = FACTS.get(tensor.dtype)
    if not dtype or not dtype.bits or tensor.is_meta or isinstance(tensor, torch._subclasses.FakeTensor):
        raise Error(f"the weight {name} has no data, or a dtype that cannot be compiled")
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    extents = ctypes.c_int64 * tensor.dim()
    described = DLTensor(tensor.data_ptr(), _CPU, 0, tensor.dim(), dtype.code, dtype.bits, 1)
    described.shape, described.strides = extents(*tensor.shape), extents(*tensor.stride())
    module.set_weight(name, described, tensor)


def tensors_of(value: Any) -> list[torch.Tensor]:
    if isinstance(value, (tuple, list)):
        return [tensor for item in value for tensor in tensors_of(item)]
    return [value] if isinstance(value, torch.Tensor) else []


def device_of(graph: torch.fx.Graph) -> torch.device:
    """The first GPU that the graph uses, or else the CPU."""
    devices = (tensor.device for node in graph.nodes for tensor in tensors_of(node.meta.get("val")))
    return next((device for device in devices if device.type == "cuda"), torch.device("cpu"))


def compile_on(module: Module, device: Any, options: str, sharing: Program | None = None) -> Program:
    device = torch.device(device)
    is_visible = device.type == "cuda" and torch.cuda.is_available()
    with torch.cuda.device(device) if is_visible else contextlib.nullcontext():
        if is_visible:
            torch.cuda.synchronize()  # which makes the device's context the thread's
        if device.type == "cuda" and torch.backends.cuda.matmul.fp32_precision == "tf32":
            options += " fast-matmuls"
        return module.compile(f"target={device.type} {options}", sharing)


def _draw_seed() -> int:
    return torch.empty((), dtype=torch.int64, device="cpu").random_().item()


def fits(tensor: torch.Tensor, port: DLTensor) -> bool:
    """Whether it has the port's dtype, rank and static sizes."""
    sizes = port.shape[: port.ndim]
    is_alike = tensor.dtype == BY_DLPACK[port.code, port.bits] and tensor.dim() == len(sizes)
    return is_alike and all(size in (-1, given) for size, given in zip(sizes, tensor.shape, strict=True))


def _allocator(reuse: Reuse, port: DLTensor) -> Callable[..., torch.Tensor]:
    device = torch.device("cuda", port.device_id) if port.device_type == _CUDA else torch.device("cpu")
    return reuse.allocator(BY_DLPACK[port.code, port.bits], device, port.shape[: port.ndim])


def bind(
    program: Program, orders: Sequence[Order] = (), state: State | None = None, *, takes_list: bool = False
) -> Callable[..., tuple[Any, ...]]:
    """A function from the program's inputs to a tuple of its outputs.

    One that `takes_list` also accepts its inputs in one list, from which it may drop those that have served.
    """
    table = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    if table is None:
        raise Error(f"running needs PyTorch 2.11 or newer, and this is {torch.__version__}")
    gpu = next((port.device_id for port in program.inputs + program.outputs if port.device_type == _CUDA), None)
    draw_seed = None if not program.is_random else _draw_seed if gpu is None else _cuda.seed_address
    is_deterministic = None if gpu is None else torch.are_deterministic_algorithms_enabled
    allocators = map(functools.partial(_allocator, Reuse()), program.outputs)
    results = tuple(zip(allocators, orders or [None] * len(program.outputs), strict=True))
    run = _call.bind(
        program.handle,
        state.handle if state else None,
        (program, state),
        table,
        torch.Tensor,
        (Error, InputError),
        torch.get_num_threads,
        draw_seed,
        is_deterministic,
        None if gpu is None else functools.partial(torch.empty, dtype=torch.uint8, device=torch.device("cuda", gpu)),
        results,
        takes_list,
    )
    return _cuda.with_seed(run, gpu) if program.is_random and gpu is not None else run

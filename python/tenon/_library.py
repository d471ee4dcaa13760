"""The C API as Python objects. Nothing here imports PyTorch."""

from __future__ import annotations

import ctypes
import importlib.util
import json
import os
import threading
import warnings
import weakref
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint8, c_uint16, c_uint64, c_void_p
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _call

if TYPE_CHECKING:
    from ._rules import Rule

SUMMARY, JSON, HTML = 2, 3, 4
_SKIP_WEIGHTS = 1
_ANY_ADDRESS = 1


class Error(RuntimeError):
    """Tenon refused a program or its inputs. `diagnostics` has the messages as data, unless a run failed."""

    def __init__(self, message: str, diagnostics: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(message)
        self.diagnostics = list(diagnostics)


class InputError(Error):
    """The inputs' types or sizes were refused, before anything ran."""


class ProgramWarning(UserWarning):
    """What Tenon warned of while it read or compiled a program."""


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int),
        ("device_id", c_int),
        ("ndim", c_int),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Dtype(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("short_name", c_char_p),
        ("safetensors_name", c_char_p),
        ("bytes", c_int),
        ("scalar_type", c_int),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("can_compile", c_bool),
    )


class Location(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("line", c_int), ("column", c_int), ("module_path", c_char_p), ("node", c_char_p))


RULE_FUNCTION = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)

# The result's type, then the parameters'.
_PROTOTYPES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "dtype_at": (c_bool, c_int, POINTER(Dtype)),
    "context_new": (c_void_p,),
    "context_free": (None, c_void_p),
    "messages": (c_char_p, c_void_p),
    "messages_json": (c_char_p, c_void_p),
    "add_rules": (c_bool, c_void_p, c_char_p),
    "add_rule_function": (c_bool, c_void_p, c_char_p, RULE_FUNCTION, c_void_p),
    "add_formula": (c_bool, c_void_p, c_char_p, c_char_p),
    "call_parameter": (c_char_p, c_void_p, c_int),
    "call_result_count": (c_int, c_void_p),
    "call_kind": (c_int, c_void_p, c_char_p),
    "call_dtype": (c_char_p, c_void_p, c_char_p),
    "call_length": (c_int, c_void_p, c_char_p),
    "call_size": (c_char_p, c_void_p, c_char_p, c_int),
    "call_value": (c_char_p, c_void_p, c_char_p),
    "call_data_size": (c_char_p, c_void_p, c_char_p),
    "call_holds": (c_bool, c_void_p, c_char_p),
    "call_require": (c_bool, c_void_p, c_char_p, c_char_p),
    "call_give": (c_bool, c_void_p, c_char_p),
    "can_compile": (c_bool, c_void_p, c_char_p),
    "module_open": (c_void_p, c_void_p, c_char_p, c_uint),
    "module_parse": (c_void_p, c_void_p, c_char_p, c_char_p, c_size_t, c_uint),
    "module_free": (None, c_void_p),
    "set_weight": (c_bool, c_void_p, c_char_p, POINTER(DLTensor)),
    "set_strides": (c_bool, c_void_p, c_char_p, POINTER(c_int64), c_int, c_uint),
    "specialize": (c_bool, c_void_p, POINTER(c_char_p), POINTER(c_char_p)),
    "infer": (c_bool, c_void_p),
    "print": (c_char_p, c_void_p, c_int),
    "memory": (c_char_p, c_void_p, c_char_p),
    "explain": (c_char_p, c_void_p, c_char_p),
    "input": (c_void_p, c_void_p, c_int),
    "result": (c_void_p, c_void_p, c_int),
    "find_value": (c_void_p, c_void_p, c_char_p),
    "next_value": (c_void_p, c_void_p, c_void_p),
    "value_name": (c_char_p, c_void_p, c_void_p),
    "value_type": (c_char_p, c_void_p, c_void_p),
    "value_dtype": (c_char_p, c_void_p, c_void_p),
    "value_rank": (c_int, c_void_p, c_void_p),
    "value_size_text": (c_char_p, c_void_p, c_void_p, c_int),
    "value_stride_text": (c_char_p, c_void_p, c_void_p, c_int),
    "value_device": (c_char_p, c_void_p, c_void_p),
    "value_requires_grad": (c_int, c_void_p, c_void_p),
    "value_storage": (c_void_p, c_void_p, c_void_p),
    "entry": (c_void_p, c_void_p),
    "value_op": (c_void_p, c_void_p, c_void_p),
    "op_next": (c_void_p, c_void_p, c_void_p),
    "op_name": (c_char_p, c_void_p, c_void_p),
    "op_schema": (c_char_p, c_void_p, c_void_p),
    "op_operand": (c_void_p, c_void_p, c_void_p, c_int),
    "op_result": (c_void_p, c_void_p, c_void_p, c_int),
    "op_attribute_name": (c_char_p, c_void_p, c_void_p, c_int),
    "op_attribute": (c_char_p, c_void_p, c_void_p, c_char_p),
    "op_region_count": (c_int, c_void_p, c_void_p),
    "op_location": (c_bool, c_void_p, c_void_p, POINTER(Location)),
    "region_argument": (c_void_p, c_void_p, c_void_p, c_int, c_int),
    "region_first_op": (c_void_p, c_void_p, c_void_p, c_int),
    "build_constant": (c_void_p, c_void_p, c_char_p),
    "build_list": (c_void_p, c_void_p, POINTER(c_void_p), c_int),
    "builder_finish": (c_void_p, c_void_p, POINTER(c_void_p), c_int),
    "trace_new": (c_void_p, c_void_p, c_char_p, c_uint),
    "trace_locate": (None, c_void_p, c_char_p, c_int, c_char_p, c_char_p, c_bool),
    "trace_symbol": (c_bool, c_void_p, c_char_p, c_int64, c_int64, c_int64),
    "trace_input": (c_void_p, c_void_p, c_char_p, c_char_p),
    "trace_weight": (c_void_p, c_void_p, c_char_p, c_char_p, c_char_p, c_bool),
    "trace_has_rule": (c_bool, c_void_p, c_char_p),
    "trace_op": (c_char_p, c_void_p, c_char_p, c_char_p, POINTER(c_void_p), c_int),
    "trace_describe": (c_char_p, c_void_p, c_void_p),
    "trace_observe": (None, c_void_p, c_void_p, c_int, c_int64),
    "trace_decide": (c_bool, c_void_p, c_void_p, c_char_p),
    "trace_assume": (c_bool, c_void_p, c_void_p),
    "trace_backward": (c_bool, c_void_p, c_void_p, c_bool),
    "trace_release": (None, c_void_p, POINTER(c_void_p), c_int),
    "trace_relate": (None, c_void_p, c_int, c_char_p, c_int, c_char_p, c_char_p),
    "trace_note_size": (None, c_void_p, c_char_p, c_void_p, c_int),
    "trace_name_size": (None, c_void_p, c_void_p, c_int, c_char_p),
    "traced_type": (c_char_p, c_void_p, c_void_p),
    "trace_begin_branch": (None, c_void_p),
    "trace_end_branch": (None, c_void_p, POINTER(c_void_p), c_int),
    "trace_if": (c_char_p, c_void_p, c_void_p),
    "trace_checkpoint": (None, c_void_p, c_bool),
    "trace_report": (None, c_void_p, c_int, c_char_p, c_void_p),
    "compile": (c_void_p, c_void_p, c_char_p),
    "compile_sharing": (c_void_p, c_void_p, c_char_p, c_void_p),
    "program_free": (None, c_void_p),
    "program_input": (POINTER(DLTensor), c_void_p, c_int),
    "program_output": (POINTER(DLTensor), c_void_p, c_int),
    "program_input_name": (c_char_p, c_void_p, c_int),
    "program_writes_input": (c_bool, c_void_p, c_int),
    "program_state_name": (c_char_p, c_void_p, c_int),
    "program_guards_layout": (c_bool, c_void_p),
    "program_reshapes_input": (c_bool, c_void_p),
    "program_is_random": (c_bool, c_void_p),
    "program_block_size": (c_int64, c_void_p, c_char_p),
    "runner_new": (c_void_p, c_void_p),
    "runner_free": (None, c_void_p),
    "runner_error": (c_char_p, c_void_p),
    "runner_set_state": (c_bool, c_void_p, c_void_p),
    "state_new": (c_void_p, c_void_p),
    "state_copy": (c_void_p, c_void_p),
    "state_reset": (c_bool, c_void_p),
    "state_free": (None, c_void_p),
}

# The extension links libtenon, so the two cannot find different copies.
api = ctypes.CDLL(_call.__file__)
api_with_gil = ctypes.PyDLL(_call.__file__)  # for a handle that threads share
for _name, (_result, *_parameters) in _PROTOTYPES.items():
    for _function in (getattr(api, f"tenon_{_name}"), getattr(api_with_gil, f"tenon_{_name}")):
        _function.restype, _function.argtypes = _result, _parameters


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def dtypes() -> list[Dtype]:
    found: list[Dtype] = []
    while api.tenon_dtype_at(len(found), dtype := Dtype()):
        found.append(dtype)
    return found


def _strings(items: Sequence[str]) -> Any:
    return (c_char_p * (len(items) + 1))(*(item.encode() for item in items), None)


# A fork waits for the contexts that other threads are in, which the child could otherwise never use.
_fork_lock = threading.RLock()
_locks: weakref.WeakSet[Any] = weakref.WeakSet()
_held_for_fork: list[Any] = []


def _before_fork() -> None:
    _fork_lock.acquire()
    for lock in list(_locks):
        lock.acquire()
        _held_for_fork.append(lock)


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().release()
    _fork_lock.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)


class Context:
    """Calls into the library release the GIL, so threads take turns through `lock`."""

    def __init__(self, rules: Sequence[str | os.PathLike[str] | Rule] = ()) -> None:
        self.lock = threading.RLock()
        with _fork_lock:
            _locks.add(self.lock)
        self.handle = api.tenon_context_new()
        self._free = api.tenon_context_free
        self.callbacks: list[object] = []  # which the library borrows
        for rule in rules:
            if isinstance(rule, (str, os.PathLike)):
                self.call(api.tenon_add_rules, self.handle, Path(rule).read_bytes())
            else:
                rule.add_to(self)

    def __del__(self) -> None:
        self._free(self.handle)

    def messages(self) -> Error:
        text = decode(api.tenon_messages(self.handle)).removeprefix("error: ").rstrip()
        return Error(text, json.loads(api.tenon_messages_json(self.handle)))

    def call(self, function: Any, *arguments: Any) -> Any:
        with self.lock:
            result = function(*arguments)
            if result is None or result is False:
                raise self.messages()
            return result

    def call_and_warn(self, function: Any, *arguments: Any) -> Any:
        with self.lock:
            result = self.call(function, *arguments)
            diagnostics = self.messages().diagnostics
        for diagnostic in diagnostics:
            warnings.warn(f"tenon: {diagnostic['message']}", ProgramWarning, stacklevel=1)
        return result

    def can_compile(self, op: str) -> bool:
        with self.lock:
            return api.tenon_can_compile(self.handle, op.encode())

    def open(self, path: str | os.PathLike[str], *, weights: bool) -> Module:
        flags = 0 if weights else _SKIP_WEIGHTS
        return Module(self, self.call_and_warn(api.tenon_module_open, self.handle, os.fsencode(path), flags))

    def parse(self, name: str, text: str) -> Module:
        data = text.encode()
        return Module(self, self.call_and_warn(api.tenon_module_parse, self.handle, name.encode(), data, len(data), 0))


class Module:
    def __init__(self, context: Context, handle: int) -> None:
        self.context = context
        self.handle: int | None = handle
        self._owners: list[object] = []
        self._free = api.tenon_module_free

    def __del__(self) -> None:
        self._free(self.handle)

    def call(self, function: Any, *arguments: Any) -> Any:
        return self.context.call(function, self.handle, *arguments)

    def specialize(self, inputs: Sequence[str], assumptions: Sequence[str]) -> None:
        self.context.call_and_warn(api.tenon_specialize, self.handle, _strings(inputs), _strings(assumptions))

    def set_weight(self, name: str, tensor: DLTensor, owner: object) -> None:
        self.call(api.tenon_set_weight, name.encode(), tensor)
        self._owners.append(owner)

    def set_strides(self, name: str, strides: Sequence[int], *, is_at_any_address: bool) -> None:
        flags = _ANY_ADDRESS if is_at_any_address else 0
        self.call(api.tenon_set_strides, name.encode(), (c_int64 * len(strides))(*strides), len(strides), flags)

    def compile(self, options: str, sharing: Program | None = None) -> Program:
        """Uses up the module. `sharing` is another graph of the same model, which lends its weights."""
        if "target=cuda" in options:
            _find_libdevice()
        handle, self.handle = self.handle, None
        function, lender = (api.tenon_compile_sharing, [sharing.handle]) if sharing else (api.tenon_compile, [])
        program = Program(self.context, self.context.call_and_warn(function, handle, options.encode(), *lender))
        self._owners.clear()
        return program


class Program:
    def __init__(self, context: Context, handle: int) -> None:
        self.context = context
        self.handle = handle
        self._free = api.tenon_program_free
        self.inputs = self._ports(api.tenon_program_input)
        self.outputs = self._ports(api.tenon_program_output)
        self.input_names = [decode(api.tenon_program_input_name(handle, i)) for i in range(len(self.inputs))]
        self.written = [i for i in range(len(self.inputs)) if api.tenon_program_writes_input(handle, i)]
        self.is_random: bool = api.tenon_program_is_random(handle)
        self.guards_layout: bool = api.tenon_program_guards_layout(handle)
        self.reshapes_input: bool = api.tenon_program_reshapes_input(handle)
        self.state_names: list[str] = []
        while name := api.tenon_program_state_name(handle, len(self.state_names)):
            self.state_names.append(decode(name))

    def __del__(self) -> None:
        self._free(self.handle)

    def _ports(self, port_at: Any) -> list[DLTensor]:
        ports: list[DLTensor] = []
        while port := port_at(self.handle, len(ports)):
            ports.append(port.contents)
        return ports


class State:
    """A set of the weights that a program overwrites. With no handle, it is the program's own."""

    def __init__(self, program: Program, handle: int | None = None) -> None:
        self.program, self.handle = program, handle
        self._free = api.tenon_state_free

    def __del__(self) -> None:
        self._free(self.handle)

    def _call(self, function: Any) -> Any:
        runner = api.tenon_runner_new(self.program.handle)
        try:
            if result := api.tenon_runner_set_state(runner, self.handle) and function(runner):
                return result
            raise Error(decode(api.tenon_runner_error(runner)).removeprefix("error: ").rstrip())
        finally:
            api.tenon_runner_free(runner)

    def new(self) -> State:
        return State(self.program, self._call(api.tenon_state_new))

    def copy(self) -> State:
        return State(self.program, self._call(api.tenon_state_copy))

    def reset(self) -> None:
        self._call(api.tenon_state_reset)


def _find_libdevice() -> None:
    """PyTorch's CUDA wheels come with Triton, which carries NVIDIA's maths library."""
    triton = importlib.util.find_spec("triton")
    if triton and triton.origin:
        for path in Path(triton.origin).parent.glob("backends/nvidia/lib/libdevice.*.bc"):
            os.environ.setdefault("TENON_LIBDEVICE", str(path))

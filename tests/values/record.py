#!/usr/bin/env python3
"""Records PyTorch's answers to tests/values/cases/NAME.py in tests/values/recorded. Usage: record.py [NAME...]"""

import copy
import gzip
import io
import json
import math
import runpy
import sys
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from notation import PERIOD, Call, Program
from torch.utils._pytree import tree_leaves, tree_map_only

HERE = Path(__file__).parent
KEPT_ELEMENTS = 400  # of each result
Json = dict[str, Any]


def number(value: float, digits: int = 17) -> float | int | str:
    if not isinstance(value, float):
        return int(value)
    return float(f"{value:.{digits}g}") if math.isfinite(value) else str(value)


def tensor_json(tensor: torch.Tensor, elements: torch.Tensor, digits: int = 17) -> Json:
    data = [number(value, digits) for value in elements.tolist()]
    return {"dtype": str(tensor.dtype).removeprefix("torch."), "shape": list(tensor.shape), "data": data}


def argument_json(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        flat = value.flatten()
        repeats = len(flat) > PERIOD and torch.equal(flat[PERIOD:], flat[:-PERIOD])
        return tensor_json(value, flat[:PERIOD] if repeats else flat)
    if isinstance(value, list | tuple):
        return [argument_json(item) for item in value]
    if isinstance(value, torch.dtype | torch.memory_format | torch.layout | torch.device):
        return str(value).removeprefix("torch.")
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def result_json(tensor: torch.Tensor, is_exact: bool) -> Json:
    step = tensor.numel() // KEPT_ELEMENTS + 1
    while math.gcd(step, max(tensor.numel(), 1)) > 1:  # so that the samples fall in every row and column
        step += 1
    digits = 17 if is_exact else 15 if tensor.dtype == torch.float64 else 7
    return tensor_json(tensor, tensor.detach().flatten()[::step], digits) | ({"step": step} if step > 1 else {})


def results_json(results: Any, is_exact: bool = False) -> list[Json]:
    return [result_json(leaf, is_exact) for leaf in tree_leaves(results) if isinstance(leaf, torch.Tensor)]


def describe(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> str:
    args, kwargs = tree_map_only(torch.Tensor, lambda t: f"{t.dtype}{list(t.shape)}", (list(args), kwargs))
    text = ", ".join([*map(str, args), *(f"{key}={value}" for key, value in kwargs.items())])
    return f"{name}({text})".replace("torch.", "").replace("'", "")


def record_call(case: Call) -> Json:
    record = {
        "text": describe(case.op, case.args, case.kwargs),
        "op": case.op,
        "args": argument_json(case.args),
        "kwargs": {key: argument_json(value) for key, value in case.kwargs.items()},
    } | case.flags
    _, name, overload = case.op.split(".")
    args, kwargs = tree_map_only(torch.Tensor, torch.clone, (list(case.args), case.kwargs))
    try:
        results = results_json(
            case.answer or getattr(getattr(torch.ops.aten, name), overload)(*args, **kwargs), "exact" in case.flags
        )
    except (RuntimeError, IndexError, ValueError) as error:
        if "error" not in case.flags:
            sys.exit(f"{record['text']}: {error}")
        return record
    if "error" in case.flags:
        sys.exit(f"{record['text']}: PyTorch does not refuse it")
    strictness = {flag: True for flag in ("signed", "exact") if flag in case.flags}
    return record | {"types": [result | strictness for result in results]}


class Wrapper(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*inputs)


def without_metadata(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: {} if key == "metadata" else without_metadata(item) for key, item in value.items()}
    return [without_metadata(item) for item in value] if isinstance(value, list) else value


def save_small(exported: torch.export.ExportedProgram, path: Path) -> None:
    """Deflated, and without the sample inputs or the stack traces, which name the recording machine's files."""
    saved = io.BytesIO()
    torch.export.save(exported, saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if "/models/" in name:
                data = json.dumps(without_metadata(json.loads(data))).encode()
            if "sample_inputs" not in name and "serialization_id" not in name:
                target.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def export(case: Program, module: torch.nn.Module, path: Path) -> None:
    shapes: Any = tuple(case.dynamic) if case.dynamic else None
    shapes = (shapes,) if shapes and isinstance(module, Wrapper) else shapes
    examples = tuple(tensor.clone() for tensor in case.inputs[0])
    exported = torch.export.export(copy.deepcopy(module), examples, dynamic_shapes=shapes)
    save_small(exported.run_decompositions() if case.core else exported, path)


def record_program(case: Program) -> Json:
    module = case.code if isinstance(case.code, torch.nn.Module) else Wrapper(case.code)
    file = f"../../{case.file}" if case.file else f"programs/{case.name}.mlir"
    if not (HERE / file).exists():
        file = f"recorded/{case.name}.pt2"
        export(case, module, HERE / file)
    runs = []
    for position, given in enumerate(case.inputs):
        run: Json = {"text": describe(case.name, given, {}), "inputs": argument_json(given)}
        inputs = [tensor.clone() for tensor in given]
        if position in case.errors:
            run["error"] = case.errors[position]
        else:
            run["types"] = results_json([module(*inputs), [tensor for tensor in inputs if tensor._version > 0]])
        runs.append(run)
    options = {"input_types": case.types, "block_sizes": case.block_sizes}
    return {"program": case.name, "file": file, "runs": runs} | {key: value for key, value in options.items() if value}


def main() -> None:
    torch.set_num_threads(1)
    for name in sys.argv[1:] or sorted(path.stem for path in (HERE / "cases").glob("*.py")):
        torch.manual_seed(0)
        cases = runpy.run_path(str(HERE / "cases" / f"{name}.py"))["CASES"]
        records = [record_call(case) if isinstance(case, Call) else record_program(case) for case in cases]
        text = json.dumps(records, separators=(",", ":"))
        (HERE / "recorded" / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
        print(f"{name}: {len(records)} cases")


if __name__ == "__main__":
    main()

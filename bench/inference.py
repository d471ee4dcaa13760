"""Times inference beside its peers: python bench/inference.py [--tenon PATH] [models] [scale] [cliffs]

models  BERT-base and Llama-7B with dynamic sizes, against FakeTensorProp. Needs torch and transformers. The weights are
        holes in a sparse archive, so they take no disk or memory.
scale   A module of a million ops, against mlir-opt parsing and printing as many.
cliffs  Time for each symbol, constraint and nested call, at two sizes.

Times are the best of several runs; those of a process are its CPU time. Memory is measured by GNU time.
The exit status is 1 if a target is missed.
"""

import argparse
import io
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REPEATS = 5
ZEROS = bytes(1 << 24)
TENSOR = "!torch.vtensor"


@dataclass
class Run:
    seconds: float
    megabytes: float
    messages: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


@dataclass
class Result:
    name: str
    figures: str
    target: str
    is_met: bool


def run_once(*command: str | Path) -> Run:
    # A child's peak memory starts at its parent's, which PyTorch makes large, so GNU time stands between them.
    with tempfile.NamedTemporaryFile("r") as peak:
        timed = ["time", "--format=%M", f"--output={peak.name}", *command]
        with subprocess.Popen(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr
            messages = process.stderr.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{command[0]} failed: {messages[:2000]}")
        return Run(usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024 / 1e6, messages)


def best_run(*command: str | Path, repeats: int = REPEATS) -> Run:
    return min((run_once(*command) for _ in range(repeats)), key=lambda run: run.seconds)


class SparseFile(io.FileIO):
    def write(self, data: Any) -> int:
        if not (isinstance(data, memoryview) and data.obj is ZEROS):
            return super().write(data)
        self.seek(len(data), os.SEEK_CUR)
        return len(data)


def save_with_zero_weights(program: Any, path: Path) -> None:
    """PyTorch saves all fake weights as one empty file. Here each gets a file of its full size."""
    import torch

    saved = io.BytesIO()
    torch.export.save(program, saved)
    with zipfile.ZipFile(saved) as source, SparseFile(path, "w") as file, zipfile.ZipFile(file, "w") as target:
        config_name = next(name for name in source.namelist() if name.endswith("weights_config.json"))
        config = json.loads(source.read(config_name))
        for name, entry in config["config"].items():
            entry["path_name"], size = name, program.state_dict[name].nbytes
            with target.open(str(Path(config_name).with_name(name)), "w", force_zip64=True) as member:
                for start in range(0, size, len(ZEROS)):
                    member.write(memoryview(ZEROS)[: size - start])
        for name in source.namelist():
            target.writestr(name, json.dumps(config) if name == config_name else source.read(name))


def export_model(name: str) -> Any:
    import torch
    import transformers
    from torch._subclasses.fake_tensor import FakeTensorMode

    library: Any = transformers
    with FakeTensorMode(allow_non_fake_inputs=True):
        if name == "BERT-base":
            model = library.BertModel(library.BertConfig())
        else:
            model = library.AutoModel.from_config(library.LlamaConfig(use_cache=False), dtype=torch.bfloat16)
    inputs = {key: torch.ones(3, 37, dtype=torch.long) for key in ("input_ids", "attention_mask")}
    sizes = {key: {0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO} for key in inputs}
    program: Any = torch.export.export(model.eval(), (), inputs, dynamic_shapes=sizes)
    program.example_inputs = None
    return program


def time_fake_tensor_prop(program: Any) -> float:
    """With PyTorch's caches warm, which is its best case."""
    from torch.fx.passes.fake_tensor_prop import FakeTensorProp

    inputs = [node.meta["val"] for node in program.graph.nodes if node.op == "placeholder"]
    propagation: Any = FakeTensorProp(program.graph_module, inputs[-1].fake_mode)
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        propagation.propagate_dont_convert_inputs(*inputs)
        times.append(time.process_time() - start)
    return min(times)


def models(tenon: Path, folder: Path) -> Iterator[Result]:
    for name in ("BERT-base", "Llama-7B"):
        program, path = export_model(name), folder / f"{name}.pt2"
        save_with_zero_weights(program, path)
        peer = time_fake_tensor_prop(program) * 1e3
        runs = [run_once(tenon, "infer", "--json", "--timing", path) for _ in range(4 * REPEATS)]
        alone = min(json.loads(run.messages.splitlines()[-1])["infer_ms"] for run in runs)
        whole = min(run.seconds for run in runs) * 1e3
        for part, ours, wanted in (("inference", alone, 100), ("whole process", whole, 4)):
            figures = f"{ours:.2f} ms; FakeTensorProp {peer:.0f} ms; {peer / ours:.0f}x"
            yield Result(f"{name}, {part}", figures, f"{wanted}x", peer / ours >= wanted)
        stored, resident = path.stat().st_size / 1e6, max(run.megabytes for run in runs)
        figures = f"{resident:.0f} MB resident for an archive of {stored:,.0f} MB"
        yield Result(f"{name}, memory", figures, "no weights", resident < 100)


def torch_layers(op_count: int) -> Iterator[str]:
    """Only the arguments' types are written, so every result has to be inferred."""
    x, w = f"{TENSOR}<[?,64],f32>", f"{TENSOR}<[64,64],f32>"
    yield f"func.func @main(%x: {x}, %w: {w}) -> {TENSOR} {{"
    yield f"  %one = torch.constant.int 1\n  %0 = torch.aten.relu %x : {x} -> {TENSOR}"
    for i in range(0, op_count, 4):
        yield f"  %{i + 1} = torch.aten.mm %{i}, %w : {TENSOR}, {w} -> {TENSOR}"
        yield f"  %{i + 2} = torch.aten.tanh %{i + 1} : {TENSOR} -> {TENSOR}"
        yield f"  %{i + 3} = torch.aten.mul.Tensor %{i + 2}, %{i + 1} : {TENSOR}, {TENSOR} -> {TENSOR}"
        yield f"  %{i + 4} = torch.aten.add.Tensor %{i + 3}, %{i}, %one : {TENSOR}, {TENSOR}, !torch.int -> {TENSOR}"
    yield f"  return %{op_count} : {TENSOR}\n}}"


def tosa_layers(op_count: int) -> Iterator[str]:
    """The same layers in a dialect that mlir-opt knows."""
    x, w = "tensor<1x?x64xf32>", "tensor<1x64x64xf32>"
    yield f"func.func @main(%x: {x}, %w: {w}) -> {x} {{\n  %0 = tosa.abs %x : ({x}) -> {x}"
    for i in range(0, op_count, 4):
        yield f"  %{i + 1} = tosa.matmul %{i}, %w : ({x}, {w}) -> {x}"
        yield f"  %{i + 2} = tosa.tanh %{i + 1} : ({x}) -> {x}"
        yield f"  %{i + 3} = tosa.maximum %{i + 2}, %{i + 1} : ({x}, {x}) -> {x}"
        yield f"  %{i + 4} = tosa.add %{i + 3}, %{i} : ({x}, {x}) -> {x}"
    yield f"  return %{op_count} : {x}\n}}"


def write_lines(path: Path, lines: Iterator[str]) -> Path:
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def scale(tenon: Path, folder: Path) -> Iterator[Result]:
    mlir_opt = shutil.which("mlir-opt") or shutil.which("mlir-opt-19")
    if not mlir_opt:
        sys.exit("scale needs mlir-opt (Debian: mlir-19-tools)")
    peer = best_run(
        mlir_opt, "--mlir-disable-threading", write_lines(folder / "tosa.mlir", tosa_layers(10**6)), repeats=2
    )
    path = write_lines(folder / "torch.mlir", torch_layers(10**6))
    for command in (["infer", "--json"], ["opt", "--torch-shape-refinement-pipeline"]):
        ours = best_run(tenon, *command, path, repeats=2)
        ratio = peer.seconds / ours.seconds
        figures = f"{ours}; mlir-opt {peer}; {ratio:.1f}x"
        yield Result(f"a million ops, {command[0]}", figures, "3x, 600 MB", ratio >= 3 and ours.megabytes < 600)


def joined_inputs(count: int, op: str) -> Iterator[str]:
    """Each input has a size of its own, which `cat` sums and `mul.Tensor` broadcasts."""
    x = f"{TENSOR}<[?,8],f32>"
    yield f"func.func @main({', '.join(f'%x{i}: {x}' for i in range(count))}) {{"
    yield f"  %zero = torch.constant.int 0\n  %0 = torch.aten.relu %x0 : {x} -> {TENSOR}"
    for i in range(1, count):
        if op == "cat":
            yield f"  %l{i} = torch.prim.ListConstruct %{i - 1}, %x{i} : ({TENSOR}, {x}) -> !torch.list<vtensor>"
            yield f"  %{i} = torch.aten.cat %l{i}, %zero : !torch.list<vtensor>, !torch.int -> {TENSOR}"
        else:
            yield f"  %{i} = torch.aten.{op} %{i - 1}, %x{i} : {TENSOR}, {x} -> {TENSOR}"
    yield "  return\n}"


def matrix_chain(count: int) -> Iterator[str]:
    """Each product equates two symbols."""
    x = f"{TENSOR}<[?,?],f32>"
    yield f"func.func @main({', '.join(f'%x{i}: {x}' for i in range(count))}) {{"
    yield f"  %0 = torch.aten.relu %x0 : {x} -> {TENSOR}"
    for i in range(1, count):
        yield f"  %{i} = torch.aten.mm %{i - 1}, %x{i} : {TENSOR}, {x} -> {TENSOR}"
    yield "  return\n}"


def nested_calls(count: int) -> Iterator[str]:
    """Each function calls the next twice, so inlining them would take 2**count steps."""
    for i in range(count):
        x = TENSOR if i else f"{TENSOR}<[?,8],f32>"
        yield f"func.func @f{i}(%x: {x}) -> {TENSOR} {{\n  %0 = torch.aten.relu %x : {x} -> {TENSOR}"
        for call in range(2):
            step = (
                f"func.call @f{i + 1}(%{call}) : ({TENSOR})" if i + 1 < count else f"torch.aten.neg %{call} : {TENSOR}"
            )
            yield f"  %{call + 1} = {step} -> {TENSOR}"
        yield f"  return %2 : {TENSOR}\n}}"


def cliffs(tenon: Path, folder: Path) -> Iterator[Result]:
    writers: dict[str, Callable[[int], Iterator[str]]] = {
        "symbols, equated": matrix_chain,
        "symbols, summed": lambda count: joined_inputs(count, "cat"),
        "symbols, broadcast": lambda count: joined_inputs(count, "mul.Tensor"),
        "nested calls": nested_calls,
    }
    for name, writer in writers.items():
        small, large = (
            best_run(tenon, "infer", "--json", write_lines(folder / "cliff.mlir", writer(count))).seconds
            for count in (250, 1000)
        )
        # The types of a running sum are themselves quadratic in size.
        growth = math.log(large / small, 4)
        figures = f"{large * 1e3:.0f} ms; 250 take {small * 1e3:.0f} ms; growth n^{growth:.1f}"
        yield Result(f"1,000 {name}", figures, "1 s", large < 1)


def main() -> None:
    parts = {part.__name__: part for part in (models, scale, cliffs)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tenon", type=Path, default=Path("build/bin/tenon"))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the generated programs there")
    parser.add_argument("parts", nargs="*", metavar="PART", help="models, scale or cliffs; all by default")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part called {unknown.pop()}")
    are_met = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.parts or parts:
            for result in parts[name](options.tenon, options.keep or Path(scratch)):
                verdict = "met" if result.is_met else "MISSED"
                print(f"{result.name:28}{result.figures:62}target {result.target}: {verdict}", flush=True)
                are_met &= result.is_met
    sys.exit(0 if are_met else 1)


if __name__ == "__main__":
    main()

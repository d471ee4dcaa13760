"""Times programs on a GPU beside PyTorch's eager mode and torch.compile: python bench/gpu.py [NAME_PATTERN]

Each time is the median of single runs on inputs that are already on the GPU, from the call until the GPU has finished.
BERT-base is also compiled with mode="reduce-overhead", which uses CUDA graphs, and the better of the two counts. A cold
compile starts with empty caches, and ends with the first result. Needs torch, safetensors and transformers.
The exit status is 1 if a target is missed or a result differs from eager's.
"""

import argparse
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

REPEATS = 200
SIZES = {"small": (128, 1024), "large": (16384, 4096)}
DTYPES = {"f32": torch.float32, "f16": torch.float16}
BERT_TARGETS = {"bert_1x128": 1.0, "bert_32x128": 0.7}


class Program(torch.nn.Module):
    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *x: Tensor) -> Tensor:
        return self.function(*x)


class Bert(torch.nn.Module):
    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        self.model = BertModel(BertConfig(), add_pooling_layer=False).eval().half()

    def forward(self, *x: Tensor) -> Any:
        return self.model(input_ids=x[0], attention_mask=x[1]).last_hidden_state


# A function, and for each input whether it is a matrix or a row.
OPERATIONS: dict[str, tuple[Callable[..., Tensor], Sequence[int]]] = {
    "cos_softshrink_backward": (lambda grad, x: torch.ops.aten.softshrink_backward(grad, x.cos(), 0.5), (2, 2)),
    "glu": (functional.glu, (2,)),
    "add": (torch.add, (2, 2)),
    "softmax": (lambda x: x.softmax(1), (2,)),
    "layer_norm": (lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias), (2, 1, 1)),
    "logcumsumexp": (lambda x: x.logcumsumexp(1), (2,)),
}
NAMES = [f"{name}-{dtype}-{size}" for size in SIZES for name in OPERATIONS for dtype in DTYPES] + list(BERT_TARGETS)


def make(name: str, device: str) -> tuple[torch.nn.Module, list[Tensor]]:
    torch.manual_seed(0)
    if name in BERT_TARGETS:
        shape = [int(size) for size in name.removeprefix("bert_").split("x")]
        mask = torch.arange(shape[1]) < torch.randint(shape[1] // 2, shape[1], (shape[0], 1))
        inputs = [torch.randint(30000, shape), mask.long()]
        return Bert().to(device), [x.to(device) for x in inputs]
    operation, dtype, size = name.split("-")
    function, ranks = OPERATIONS[operation]
    return Program(function), [torch.randn(SIZES[size][-rank:], dtype=DTYPES[dtype], device=device) for rank in ranks]


def modes(name: str) -> list[str]:
    return ["default", "reduce-overhead"] if name in BERT_TARGETS else ["default"]


def prepare(folder: Path, job: tuple[str, str]) -> float:
    """Exports a program, or fills Inductor's cache for it. Returns the seconds that compiling took."""
    name, task = job
    module, inputs = make(name, "cpu" if task == "export" else "cuda")
    with torch.no_grad():
        if task == "export":
            program = torch.export.export(module, tuple(inputs))
            program.example_inputs = None
            torch.export.save(program, folder / f"{name}.pt2")
            save_file({f"x_{i}": x for i, x in enumerate(inputs)}, folder / f"{name}.safetensors")
            return 0
        if task == "cold":
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = str(folder / "cold")
        torch.compiler.reset()
        torch.cuda.synchronize()
        start = time.perf_counter()
        torch.compile(module, dynamic=False, mode="default" if task == "cold" else task)(*inputs)
        torch.cuda.synchronize()
        return time.perf_counter() - start


def median_ms(function: Callable[..., Any], inputs: Sequence[Tensor], repeats: int = REPEATS) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + 0.5
    while len(times) < 10 or (len(times) < repeats and time.perf_counter() < deadline):
        start = time.perf_counter()
        function(*inputs)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


@dataclass
class Timing:
    tenon: float
    eager: float
    compiled: float
    compile_ms: float
    bytes_moved: int
    share_wrong: float

    @property
    def ratio(self) -> float:
        return min(self.eager, self.compiled) / self.tenon


def run_tenon(options: argparse.Namespace, folder: Path, name: str) -> dict[str, float]:
    command = [options.tenon, "run", "--target=cuda", folder / f"{name}.pt2", f"--repeat={REPEATS}"]
    command += ["--inputs", folder / f"{name}.safetensors", "-o", folder / "out.safetensors"]
    printed = subprocess.check_output(command, text=True, env=os.environ | {"CUDA_CACHE_DISABLE": "1"})
    return dict(json.loads(printed.splitlines()[-1]))


@torch.no_grad()
def measure(options: argparse.Namespace, folder: Path, name: str) -> Timing:
    times = run_tenon(options, folder, name)
    module = make(name, "cuda")[0]
    inputs = [x for _, x in sorted(load_file(folder / f"{name}.safetensors", "cuda").items())]
    # A bare function has less overhead than a module.
    function = module.function if isinstance(module, Program) else module
    result = load_file(folder / "out.safetensors", "cuda")["output0"]
    # On a GPU, eager's scans accumulate in float16.
    expected = function(*(x.float() if x.is_floating_point() else x for x in inputs))
    tolerance = 2e-2 if result.dtype == torch.float16 else 1e-4
    wrong = ~torch.isclose(result.float(), expected.float(), rtol=tolerance, atol=tolerance)
    compiled = [float("inf")]
    for mode in [] if options.eager_only else modes(name):
        torch.compiler.reset()
        compiled.append(median_ms(torch.compile(module, dynamic=False, mode=mode), inputs))
    moved = sum(x.nbytes for x in [*inputs, result])
    eager = median_ms(function, inputs)
    return Timing(times["median_ms"], eager, min(compiled), times["compile_ms"], moved, float(wrong.float().mean()))


def peak_bandwidth() -> float:
    """In bytes a millisecond, from the memory's clock and width."""
    card: Any = torch.cuda.get_device_properties(0)
    return float(2 * card.memory_clock_rate * card.memory_bus_width / 8)


def targets(timings: dict[str, Timing], cold_seconds: float | None) -> Iterator[tuple[str, float, float]]:
    ratios = [timing.ratio for name, timing in timings.items() if name not in BERT_TARGETS]
    if ratios:
        yield "operations, geometric mean", statistics.geometric_mean(ratios), 1.1
        yield "operations, the worst", min(ratios), 0.9
    if large := [timing.bytes_moved / timing.tenon for name, timing in timings.items() if name.endswith("large")]:
        yield "large operations, the least share of the bandwidth", min(large) / peak_bandwidth(), 0.8
    for name in BERT_TARGETS.keys() & timings.keys():
        yield name, timings[name].ratio, BERT_TARGETS[name]
    if cold_seconds:
        own = timings["bert_32x128"].compile_ms / 1e3
        yield f"cold compile, {own:.2f} s against {cold_seconds:.1f} s", cold_seconds / own, 10


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default=".*", help="a regular expression for whole names")
    parser.add_argument("--tenon", default="build/bin/tenon")
    parser.add_argument("--eager-only", action="store_true", help="leave out torch.compile")
    parser.add_argument("--keep", type=Path, help="a folder to leave the exports in")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    names = [name for name in NAMES if re.fullmatch(options.only, name)]
    tasks = {name: ["export", *([] if options.eager_only else modes(name))] for name in reversed(names)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        cold_seconds = None
        with ProcessPoolExecutor(min(14, os.cpu_count() or 1), multiprocessing.get_context("spawn")) as pool:
            list(pool.map(partial(prepare, folder), [(name, task) for name in tasks for task in tasks[name]]))
        if "bert_32x128" in names and not options.eager_only:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as alone:
                cold_seconds = alone.submit(prepare, folder, ("bert_32x128", "cold")).result()
        print(f"{torch.cuda.get_device_name()}, {peak_bandwidth() / 1e6:.0f} GB/s, PyTorch {torch.__version__}")
        print(f"{'microseconds':36}{'tenon':>9}{'eager':>9}{'compile':>9}{'ratio':>7}{'bandwidth':>10}")
        timings = {}
        for name in names:
            timing = timings[name] = measure(options, folder, name)
            share = f"{timing.bytes_moved / timing.tenon / peak_bandwidth():.0%}" if name.endswith("large") else ""
            times = "".join(f"{1e3 * ms:9.1f}" for ms in (timing.tenon, timing.eager, timing.compiled))
            note = f"  {timing.share_wrong:.1e} of the elements differ" if timing.share_wrong else ""
            print(f"{name:36}{times}{timing.ratio:7.2f}{share:>10}{note}", flush=True)
    results = list(targets(timings, cold_seconds))
    for name, figure, target in results:
        print(f"{'met   ' if figure >= target else 'MISSED'} {name}: {figure:.2f} (target {target})")
    # Where a cosine is within rounding of softshrink's threshold, either side is right.
    is_wrong = any(timing.share_wrong > 2e-3 for timing in timings.values())
    return int(is_wrong or any(figure < target for _, figure, target in results))


if __name__ == "__main__":
    sys.exit(main())

"""Compares programs on a GPU with PyTorch on the CPU: python tests/against_pytorch/check_gpu.py [NAME_PATTERN]

It also runs a compiled library on tensors in the GPU's memory, and checks the messages of runs that must fail.
Needs torch and safetensors.
"""

import argparse
import ctypes
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import torch
from gpu_cases import CASES, Case, normal
from safetensors.torch import load_file, save_file
from torch import Tensor

sys.path.append(str(Path(__file__).parents[2] / "bench"))
from library import Library, describe

TOLERANCE = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float32: 1e-4, torch.float64: 1e-9}


class Program(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *x: Tensor) -> Any:
        return self.function(*x)


def export(function: Callable[..., Any], runs: Sequence[Sequence[Tensor]], path: Path) -> None:
    varying = tuple(
        {dim: torch.export.Dim.DYNAMIC for dim in range(x[0].dim()) if len({t.shape[dim] for t in x}) > 1}
        for x in zip(*runs, strict=True)
    )
    program = torch.export.export(Program(function), tuple(runs[0]), dynamic_shapes=(varying,))
    program.example_inputs = None
    torch.export.save(program, path)


def run(options: argparse.Namespace, folder: Path, inputs: Sequence[Tensor], *flags: str) -> str:
    """Returns what Tenon says if it fails."""
    save_file({f"x_{i}": x for i, x in enumerate(inputs)}, folder / "in.safetensors")
    command = [options.tenon, "run", "--target=cuda", f"--cpu={options.gpu}", folder / "program.pt2", *flags]
    command += ["--inputs", folder / "in.safetensors", "-o", folder / "out.safetensors"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=options.timeout)
    return f"status {done.returncode}: {done.stderr.strip()[:600]}" if done.returncode else ""


def difference(got: Tensor, want: Tensor, slack: float = 1) -> str:
    if got.dtype != want.dtype or got.shape != want.shape:
        return f"is {got.dtype} {list(got.shape)}, not {want.dtype} {list(want.shape)}"
    tolerance = slack * TOLERANCE.get(want.dtype, 0)
    wrong = ~torch.isclose(got.double(), want.double(), rtol=tolerance, atol=tolerance, equal_nan=True)
    if not wrong.any():
        return ""
    at = tuple(wrong.nonzero()[0].tolist())
    return f"has {int(wrong.sum())} of {wrong.numel()} wrong: at {at} it is {got[at]}, not {want[at]}"


def check_values(options: argparse.Namespace, folder: Path, case: Case) -> str:
    runs = [make() for make in (case.inputs, *case.others)]
    export(case.function, runs, folder / "program.pt2")
    for number, inputs in enumerate(runs):
        if problem := run(options, folder, inputs):
            return problem
        outputs, expected = load_file(folder / "out.safetensors"), case.function(*inputs)
        for i, want in enumerate([expected] if isinstance(expected, Tensor) else expected):
            if problem := difference(outputs[f"output{i}"], want, case.slack):
                return f"run {number}: output {i} {problem}"
    return ""


def check_refusal(
    options: argparse.Namespace, folder: Path, function: Callable[..., Any], inputs: list[Tensor], message: str
) -> str:
    export(function, [inputs], folder / "program.pt2")
    said = run(options, folder, inputs)
    return "" if said.startswith("status 1") and re.search(message, said) else f"expected '{message}', got '{said}'"


def load_library(options: argparse.Namespace, folder: Path) -> Library:
    command = [options.tenon, "compile", "--target=cuda", f"--cpu={options.gpu}", folder / "program.pt2"]
    subprocess.run([*command, "-o", folder / "libmodel.so"], check=True)
    return Library(folder)


def check_recorded_library(options: argparse.Namespace, folder: Path) -> str:
    """A graph draws new numbers at each replay, also after a larger run. Differences undo the sums."""
    export(
        lambda x: (x + torch.rand_like(x)).cumsum(1).cumsum(0),
        [[torch.ones(n, 8)] for n in (4, 9)],
        folder / "program.pt2",
    )
    library, graph = load_library(options, folder), torch.cuda.CUDAGraph()
    x, y, large, large_result = (torch.zeros(n, 8, device="cuda") for n in (4, 4, 50000, 50000))
    with torch.cuda.graph(graph):
        library.run_into(describe(x), describe(y), ctypes.c_void_p(torch.cuda.current_stream().cuda_stream))
    library.run_into(describe(large), describe(large_result))
    noises = []
    for level in range(3):
        x.fill_(level)
        graph.replay()
        noises.append(y.diff(dim=0).diff(dim=1).cpu() - level)
    library.close()
    if not all(noise.min() > -1e-3 and noise.max() < 1.001 for noise in noises):
        return f"a replay gives the noise {noises}"
    return (
        "a replay repeats its numbers" if any((noises[i] - noises[i - 1]).abs().max() < 0.1 for i in range(3)) else ""
    )


def check_determinism(options: argparse.Namespace, folder: Path) -> str:
    """With --deterministic, a scatter has the bits of the CPU's, which adds in order."""
    inputs = [torch.zeros(9), torch.randint(9, (100000,)), torch.randn(100000)]
    export(lambda x, index, values: x.scatter_add(0, index, values), [inputs], folder / "program.pt2")
    if problem := run(options, folder, inputs, "--deterministic"):
        return problem
    return difference(load_file(folder / "out.safetensors")["output0"], inputs[0].scatter_add(0, *inputs[1:]), slack=0)


def check_library(options: argparse.Namespace, folder: Path) -> str:
    """Each placement runs several times with new values, so that the later runs replay a CUDA graph."""
    weight = torch.randn(96, 96) / 10

    def function(x: Tensor) -> Tensor:
        return ((x @ weight).softmax(1) @ weight).cumsum(1)

    export(function, [[torch.randn(40, 96)]], folder / "program.pt2")
    library = load_library(options, folder)
    for device, skipped, is_transposed in [
        ("cpu", 0, False),
        ("cuda", 0, False),
        ("cuda", 1, False),
        ("cuda", 1, True),
    ]:
        x, y = (torch.empty(40 * 96 + skipped, device=device)[skipped:].view(40, 96) for _ in range(2))
        x = x.view(96, 40).t() if is_transposed else x
        for _ in range(4):
            x.normal_()
            library.run_into(describe(x), describe(y))
            if problem := difference(y.cpu(), function(x.cpu())):
                return f"on {device} at offset {skipped} with strides {x.stride()}, the output {problem}"
    library.close()
    return ""


CHECKS: dict[str, Callable[[argparse.Namespace, Path], str]] = {
    "library": check_library,
    "recorded_library": check_recorded_library,
    "determinism": check_determinism,
    "bad_index": partial(
        check_refusal, function=lambda x, i: x[i] + 1, inputs=[torch.ones(5), torch.tensor([1, 77])], message="77"
    ),
    "out_of_memory": partial(
        check_refusal,
        function=lambda x: x[:, None] * x,
        inputs=list(normal(torch.float32, (1 << 19,))()),
        message="not enough GPU memory",
    ),
    **{name: partial(check_values, case=case) for name, case in CASES.items()},
}


def check(options: argparse.Namespace, name: str) -> bool:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        try:
            problem = CHECKS[name](options, Path(folder))
        except Exception as error:  # one case must not hide the others
            problem = f"{type(error).__name__}: {str(error)[:300]}"
    if problem:
        print(f"{name}: {problem}", flush=True)
    return not problem


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default=".*", help="a regular expression for whole names")
    parser.add_argument("--tenon", default="build/bin/tenon")
    parser.add_argument("--gpu", default="native", help="the kind of GPU to compile for, such as sm_80")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--timeout", type=float, default=120, help="seconds after which a run counts as hung")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    names = [name for name in CHECKS if re.fullmatch(options.only, name)]
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        verdicts = list(pool.map(partial(check, options), names))
    print(f"{sum(verdicts)} of {len(verdicts)} match")
    return int(not verdicts or not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())

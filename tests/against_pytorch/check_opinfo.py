"""Runs PyTorch's OpInfo samples through torch.compile(backend="tenon"), and compares results and gradients with eager.

    PYTHONPATH=build/python python tests/against_pytorch/check_opinfo.py [NAME...]

It needs torch, numpy and expecttest. A sample that matches while some op of it ran in eager PyTorch counts as a
fallback, not as a pass. The status is 1 if a sample is wrong or fails.
"""

import argparse
import collections
import multiprocessing
import random
import signal
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import torch
from tenon import backend
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree

VERDICTS = ("pass", "fallback", "wrong", "error", "skipped")
CPU_SECONDS_AN_OP = 120
# Their vectors are not unique, so the samples say which function of the results to compare.
UP_TO_SIGNS = ("svd", "linalg.svd", "linalg.eigh")
TOLERANCES = {torch.float16: 2e-2, torch.bfloat16: 1e-1}

Outcome = tuple[str, str, str]  # the direction, a verdict and its cause


def tensors_in(tree: Any) -> list[Any]:
    return [leaf for leaf in _pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def is_of(value: Any, dtype: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype == dtype


def brief(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:240]}"


def evaluate(op: Any, sample: Any, compiler: Any) -> Iterator[Any]:
    """Yields the results, and then the gradients if there are any. It works on a copy of the sample."""

    def copy(tensor: Any) -> Any:
        plain = tensor.detach()
        has_gaps = (
            plain.layout == torch.strided and plain.clone().stride() != plain.stride() and 0 not in plain.stride()
        )
        if not has_gaps:
            return plain.clone().requires_grad_(tensor.requires_grad)
        twin = plain.new_empty_strided(plain.shape, plain.stride())
        twin.untyped_storage().fill_(0)  # as_strided reads the gaps
        return twin.copy_(plain).requires_grad_(tensor.requires_grad)

    def function(args: Any, kwargs: Any) -> Any:
        return op.op(*args, **kwargs)

    given = (sample.input, *sample.args), sample.kwargs
    inputs = _pytree.tree_map_only(torch.Tensor, copy, given, is_leaf=lambda item: isinstance(item, torch.Size))
    torch.compiler.reset()
    results = (torch.compile(function, backend=compiler, fullgraph=True) if compiler else function)(*inputs)
    yield sample.output_process_fn_grad(results) if op.name in UP_TO_SIGNS else results
    roots = [tensor for tensor in tensors_in(sample.output_process_fn_grad(results)) if tensor.requires_grad]
    leaves = [tensor for tensor in tensors_in(inputs) if tensor.requires_grad]
    if roots and leaves:
        generator = torch.Generator().manual_seed(0)
        seeds = [torch.randn(root.shape, generator=generator).to(root) for root in roots]
        yield torch.autograd.grad(roots, leaves, seeds, materialize_grads=True)


def mismatch(actual: Any, expected: Any, dtype: Any) -> str | None:
    tolerance = TOLERANCES.get(dtype, 1e-4) if dtype.is_floating_point else 1e-5
    try:
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)
    except (AssertionError, TypeError) as error:
        return brief(error)
    return None


def is_beyond_pytorch(op: Any, sample: Any, expected: list[Any], dtype: Any) -> bool:
    """Whether the sample also fails with PyTorch's own kernels behind AOTAutograd."""
    try:
        pairs = zip(evaluate(op, sample, "aot_eager"), expected, strict=False)
        return any(mismatch(actual, wanted, dtype) for actual, wanted in pairs)
    except Exception:
        return True


def is_eagers_rounding(op: Any, sample: Any, position: int, actual: Any, wanted: Any, dtype: Any) -> bool:
    """Eager rounds some intermediate values to 16 bits. A result may instead match float32's, in eager's dtypes."""
    if dtype not in TOLERANCES or [x.dtype for x in tensors_in(actual)] != [x.dtype for x in tensors_in(wanted)]:
        return False
    wide = sample.transform(lambda x: x.float().requires_grad_(x.requires_grad) if is_of(x, dtype) else x)
    try:
        exact = tensors_in(list(evaluate(op, wide, None))[position])
    except Exception:
        return False
    got = tensors_in(actual)
    return not mismatch(got, [x.to(like.dtype) for x, like in zip(exact, got, strict=True)], dtype)


def check_sample(op: Any, sample: Any, dtype: Any) -> Iterator[Outcome]:
    expected = []
    try:
        for results in evaluate(op, sample, None):
            expected.append(results)
    except Exception as error:
        yield "gradient" if expected else "forward", "skipped", f"eager fails: {brief(error)}"
    graphs = []

    def compiler(graph: Any, inputs: Any) -> Any:
        graphs.append(backend.compile_graph(graph, inputs))
        return graphs[-1]

    backend.fallbacks.clear()
    steps = evaluate(op, sample, compiler)
    for count, (direction, wanted) in enumerate(zip(("forward", "gradient"), expected, strict=False), 1):
        try:
            actual = next(steps)
            verdict, cause = "wrong", mismatch(actual, wanted, dtype)
            cause = None if cause and is_eagers_rounding(op, sample, count - 1, actual, wanted, dtype) else cause
        except Exception as error:
            verdict, cause = "error", brief(error)
        if cause and is_beyond_pytorch(op, sample, expected[:count], dtype):
            verdict, cause = "skipped", "aot_eager fails too"
        elif not cause and not graphs:
            verdict, cause = "skipped", "Dynamo captures no graph"
        elif not cause:
            verdict = "fallback" if backend.fallbacks else "pass"
        yield direction, verdict, cause or ", ".join(backend.fallbacks)


def with_gaps(sample: Any) -> Any:
    tensors = tensors_in((sample.input, sample.args, sample.kwargs))
    return sample.noncontiguous() if all(tensor.layout == torch.strided for tensor in tensors) else sample


def check_op(index: int, options: argparse.Namespace) -> list[Outcome]:
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_AN_OP)
    op, dtype = op_db[index], getattr(torch, options.dtype)
    is_undefined = getattr(op, "has_nondeterministic_output", "empty" in op.name)  # PyTorch 2.11 does not say
    if is_undefined or "wrapper_set_seed" in getattr(getattr(op.op, "__code__", 0), "co_names", ()):
        return [("forward", "skipped", "its values are random")]
    is_differentiable = op.supports_autograd and dtype in op.supported_backward_dtypes(options.device)
    samples = list(op.sample_inputs(options.device, dtype, requires_grad=is_differentiable))
    # The first samples tend to be the trivial ones.
    random.Random(options.seed).shuffle(samples)
    samples.sort(key=lambda sample: any(tensor.numel() <= 1 for tensor in tensors_in(sample.input)))
    chosen = [with_gaps(sample) if i % 2 else sample for i, sample in enumerate(samples[: options.samples])]
    sizes = torch._dynamo.config.patch(assume_static_by_default=not options.dynamic)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False), sizes:
        return [outcome for sample in chosen for outcome in check_sample(op, sample, dtype)]


def start_worker() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="such as nn.functional.gelu; by default, all")
    parser.add_argument("--samples", type=int, default=1, help="for each op; every second one is given gaps")
    parser.add_argument("--seed", type=int, default=0, help="chooses the samples")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--dynamic", action="store_true", help="compile with symbols for the sizes")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=multiprocessing.cpu_count())
    options = parser.parse_args()
    # A fork cannot use CUDA once its parent has, and listing the ops does.
    processes = multiprocessing.get_context("fork" if options.device == "cpu" else "spawn")
    dtype = getattr(torch, options.dtype)
    supported = [i for i, op in enumerate(op_db) if dtype in op.supported_dtypes(options.device)]
    pending = [i for i in supported if not options.names or op_db[i].full_name in options.names]
    if not pending:
        parser.error("no op has that name and dtype")
    counts: collections.Counter[tuple[str, str]] = collections.Counter()

    def work(_: int) -> None:
        """A worker that dies fails its op, and is replaced."""
        while pending:
            with ProcessPoolExecutor(1, processes, start_worker) as worker:
                is_alive = True
                while is_alive and pending:
                    index = pending.pop(0)
                    try:
                        outcomes = worker.submit(check_op, index, options).result()
                    except Exception as error:
                        outcomes, is_alive = (
                            [("forward", "error", brief(error))],
                            not isinstance(error, BrokenProcessPool),
                        )
                    for direction, verdict, cause in outcomes:
                        counts[direction, verdict] += 1
                        if verdict != "pass":
                            print(f"{verdict}: {op_db[index].full_name}, {direction}: {cause}", flush=True)

    with ThreadPoolExecutor(options.jobs) as threads:
        list(threads.map(work, range(options.jobs)))
    print(f"\n| | {' | '.join(VERDICTS)} |\n|{' --- |' * (len(VERDICTS) + 1)}")
    for direction in ("forward", "gradient"):
        print(f"| {direction} | {' | '.join(str(counts[direction, verdict]) for verdict in VERDICTS)} |")
    return any(count for (_, verdict), count in counts.items() if verdict in ("wrong", "error"))


if __name__ == "__main__":
    sys.exit(main())

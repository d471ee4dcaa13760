#!/usr/bin/env python3
"""Measures what a call costs beyond its kernels, on a sum of two 8-element tensors.

Dynamo's own cost is that of a back end which returns a result that it has ready.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch


class Add(torch.nn.Module):
    def forward(self, x: Any, y: Any) -> Any:
        return x + y


def microseconds(calls: dict[str, Callable[..., Any]], inputs: tuple[Any, ...]) -> dict[str, float]:
    """The best of many short rounds, taken in turns."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(60):
        for name, call in calls.items():
            start = time.perf_counter()
            for _ in range(100):
                call(*inputs)
            best[name] = min(best[name], (time.perf_counter() - start) * 1e4)
            if inputs[0].is_cuda:
                torch.cuda.synchronize()
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenon", type=Path, help="the program of a build tree whose package to use")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--inductor", action="store_true", help="measure Inductor too")
    options = parser.parse_args()
    if options.tenon:
        sys.path.insert(0, str(options.tenon.resolve().parent.parent / "python"))
    import tenon

    inputs = torch.randn(8, device=options.device), torch.randn(8, device=options.device)
    ready = (torch.add(*inputs),)
    calls = {
        "eager": torch.add,
        "tenon.compile": tenon.compile(Add(), inputs),
        "Dynamo alone": torch.compile(lambda x, y: x + y, backend=lambda *_: lambda *_: ready),
        "torch.compile, tenon": torch.compile(lambda x, y: x + y, backend="tenon"),
    }
    if options.inductor:
        calls["torch.compile, inductor"] = torch.compile(lambda x, y: x + y)
    for call in calls.values():
        torch.testing.assert_close(call(*inputs), ready[0])
    times = microseconds(calls, inputs)
    for name, cost in times.items():
        beyond = f"  {cost - times['Dynamo alone']:6.2f} beyond Dynamo" if name.startswith("torch.compile") else ""
        print(f"{name:24} {cost:6.2f} us{beyond}")


if __name__ == "__main__":
    main()

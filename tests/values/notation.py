"""How a file in cases/ states calls and programs. Its CASES lists them, and record.py asks PyTorch for the answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

BOOL, U8, I8, I16, I32, I64 = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
F16, BF16, F32, F64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
FLOATS = [F16, BF16, F32, F64]
INTS = [U8, I8, I16, I32, I64]
ALL = [BOOL, *INTS, *FLOATS]
INF, NAN = math.inf, math.nan
PERIOD = 251  # a larger tensor repeats its first elements, which keeps the record small


def rand(*shape: int, dtype: torch.dtype = F32, low: float = -2, high: float = 2) -> torch.Tensor:
    """Uniform from low to high; integers include both ends."""
    count = math.prod(shape)
    if dtype.is_floating_point:
        run = torch.randint(round(low * 256), round(high * 256), (PERIOD,)) / 256
    else:
        run = torch.randint(
            int(low if dtype.is_signed else max(low, 0)), 2 if dtype == BOOL else int(high) + 1, (PERIOD,)
        )
    return run.repeat(count // PERIOD + 1)[:count].to(dtype).reshape(shape)


def index(*shape: int, below: int) -> torch.Tensor:
    return rand(*shape, dtype=I64, low=0, high=below - 1)


def edges(dtype: torch.dtype = F32) -> torch.Tensor:
    """The values at which formulas tend to go wrong."""
    return torch.tensor([NAN, INF, -INF, 0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 2.5, -30.0, 90.0], dtype=dtype)


@dataclass
class Call:
    op: str
    args: Sequence[Any]
    kwargs: dict[str, Any]
    flags: dict[str, Any] = field(default_factory=dict)
    answer: Any = None

    def static(self) -> "Call":
        """It cannot be compiled with symbols for its sizes."""
        self.flags["static"] = True
        return self

    def signed(self) -> "Call":
        """The sign of each zero must match."""
        self.flags["signed"] = True
        return self

    def exact(self) -> "Call":
        """The bits of a float must match, and not only its value within a tolerance."""
        self.flags["exact"] = True
        return self

    def giving(self, answer: Any) -> "Call":
        """For an op that has no CPU kernel: its results, as other ops of PyTorch compute them."""
        self.answer = answer
        return self

    def refused(self, message_part: str) -> "Call":
        """PyTorch raises, and Tenon's error must say this."""
        self.flags["error"] = message_part
        return self


def call(op: str, /, *args: Any, **kwargs: Any) -> Call:
    """`op` is "add.Tensor" or "relu"."""
    return Call(f"aten.{op}" if "." in op else f"aten.{op}.default", args, kwargs)


@dataclass
class Program:
    """Exported on the first inputs, and run on each in turn. Its name picks its tolerance.

    If there is a programs/NAME.mlir, Tenon compiles that instead, and the code only says what it must compute.
    """

    name: str
    code: torch.nn.Module | Callable[..., Any]
    inputs: Sequence[Sequence[torch.Tensor]]
    dynamic: Sequence[dict[int, Any] | None] | None = None  # for each input, its dimensions' torch.export.Dim
    core: bool = False  # after run_decompositions()
    errors: dict[int, str] = field(default_factory=dict)  # by run: what Tenon's error must say
    file: str | None = None  # an MLIR file, from the repository's root, to compile instead
    types: Sequence[str] = ()  # for its inputs, as --input gives them
    block_sizes: Sequence[int] = ()

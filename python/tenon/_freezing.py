"""Makes a model's weights constants of its compiled code, for as long as they do not change.

A version counter misses a write through `.data`. So each weight gets a twin that shares its memory until either is
written. A write then moves the weight to a new address, which a call can see, and the compiled code keeps the twin.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import torch

from ._tensors import address_of

# Some of PyTorch's ops ask to write what they only read, which moves a weight that has not changed.
_FALSE_ALARMS = 3


def _twin(tensor: torch.Tensor) -> torch.Tensor | None:
    # Memory that is not resizable is a file's or is shared with NumPy, and can change unseen.
    is_private = tensor.is_cpu and tensor.untyped_storage().resizable() and not tensor.is_shared()
    if is_private and hasattr(tensor, "const_data_ptr"):
        with contextlib.suppress(RuntimeError):  # pinned memory cannot have a twin
            return tensor.detach()._lazy_clone()
    return None


def _have_same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    bits = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[a.itemsize]
    return torch.equal(a.view(bits), b.detach().view(bits))


class Frozen:
    """The constants by position among the arguments. With `is_promised`, also those whose changes cannot be seen."""

    def __init__(self, arguments: Sequence[Any], candidates: Sequence[int], is_promised: bool) -> None:
        self.constants: dict[int, torch.Tensor] = {}
        for i in candidates:
            twin = _twin(arguments[i])
            if twin is not None or is_promised:
                self.constants[i] = arguments[i].detach() if twin is None else twin
        self._positions = list(self.constants)
        self._twins = list(self.constants.values())
        self._addresses = [address_of(twin) for twin in self._twins]
        self._address_of = getattr(torch.Tensor, "const_data_ptr", torch.Tensor.data_ptr)
        self._alarms = 0

    def still_holds(self, arguments: Sequence[Any]) -> bool:
        addresses = [*map(self._address_of, map(arguments.__getitem__, self._positions))]
        if addresses == self._addresses:
            return True
        self._alarms += 1
        for k, i in enumerate(self._positions):
            if addresses[k] != self._addresses[k]:
                twin = _twin(arguments[i]) if self._alarms <= _FALSE_ALARMS else None
                if twin is None or not _have_same_bits(self.constants[i], twin):
                    return False
                self._twins[k], self._addresses[k] = twin, addresses[k]
        return True

"""The forms in which a user gives a program."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ._library import Context, Module

if TYPE_CHECKING:
    import torch

Source: TypeAlias = "torch.nn.Module | torch.export.ExportedProgram | str | os.PathLike[str]"
Paths: TypeAlias = Sequence[str | os.PathLike[str]]


def export(source: Source, args: Sequence[Any] | None, kwargs: Mapping[str, Any] | None, dynamic_shapes: Any) -> Any:
    """The source as an exported program, or None if it is a path."""
    is_path = isinstance(source, (str, os.PathLike))
    if not is_path:
        import torch

        if isinstance(source, torch.nn.Module):
            if args is None and kwargs is None:
                raise TypeError("a module needs example inputs to be traced with, such as args=(x,)")
            args = (args,) if isinstance(args, torch.Tensor) else tuple(args or ())
            return torch.export.export(source, args, dict(kwargs or {}), dynamic_shapes=dynamic_shapes)
        if not isinstance(source, torch.export.ExportedProgram):
            raise TypeError(f"expected a module, an exported program or a path, not {type(source).__name__}")
    if args is not None or kwargs is not None or dynamic_shapes is not None:
        raise TypeError("args, kwargs and dynamic_shapes are for tracing a module; to change types, use inputs=")
    return None if is_path else source


def load(
    source: Source, exported: Any, inputs: Mapping[str, str] | None, assume: Sequence[str], rules: Paths, weights: bool
) -> Module:
    context = Context(rules)
    if isinstance(source, (str, os.PathLike)):
        module = context.open(source, weights=weights)
    else:
        from ._exported import load_exported

        module = load_exported(context, exported, weights)
    overrides = [f"{name}={text}" for name, text in (inputs or {}).items()]
    module.specialize(overrides, [assume] if isinstance(assume, str) else assume)
    return module

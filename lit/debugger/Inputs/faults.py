"""Exports the models of docs/debugging.md into this folder: python faults.py

Each is one small encoder with a different activation: a sound one, and three with a fault.
"""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import torch
from torch import Tensor, nn

HERE = Path(__file__).resolve().parent


class Sound(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.relu()


class Baked(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        heads = x.view(8, -1, 4, 16)
        return heads.softmax(-1).flatten(2)


class Promoted(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.decay = nn.Buffer(torch.from_numpy(numpy.linspace(1, 0, 64)))

    def forward(self, x: Tensor) -> Tensor:
        return x.relu() * self.decay


@torch.library.custom_op("mylib::swiglu", mutates_args=())
def swiglu(x: Tensor) -> Tensor:
    return x * nn.functional.silu(x.flip(-1))


swiglu.register_fake(torch.empty_like)


class Custom(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = swiglu(x)
        return y


class Layer(nn.Module):
    def __init__(self, activation: nn.Module) -> None:
        super().__init__()
        self.up, self.act, self.down = nn.Linear(16, 64), activation, nn.Linear(64, 16)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x + self.down(self.act(self.up(x)))
        return y


class Encoder(nn.Module):
    def __init__(self, activation: Callable[[], nn.Module]) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(Layer(activation()) for _ in range(3)))

    def forward(self, x: Tensor) -> Tensor:
        pooled: Tensor = self.layers(x).mean(1)
        return pooled


def write(name: str, program: Any) -> None:
    """Only the graph, which is all that inference reads, and without absolute paths."""
    saved = io.BytesIO()
    torch.export.save(program, saved)
    with zipfile.ZipFile(saved) as source:
        graph = source.read(next(member for member in source.namelist() if member.endswith("models/model.json")))
    for folder in (HERE, Path(torch.__file__).parent.parent):
        graph = graph.replace(f"{folder}/".encode(), b"")
    (HERE / f"{name}.json").write_bytes(graph)


def main() -> None:
    example = (torch.randn(8, 10, 16),)
    dynamic = ({0: torch.export.Dim.AUTO, 1: torch.export.Dim.AUTO},)
    for activation in (Sound, Baked, Promoted):
        write(activation.__name__.lower(), torch.export.export(Encoder(activation), example, dynamic_shapes=dynamic))
    write("custom", torch.export.export(Encoder(Custom), example))


if __name__ == "__main__":
    main()

"""tenon.infer, tenon.explain and the command."""

import html
import subprocess
import sys
from pathlib import Path

import pytest
import tenon
import torch
from torch.export import Dim

ATTENTION = Path(__file__).parents[2] / "examples" / "attention.mlir"


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(8, 6)

    def forward(self, x):
        first, second = self.layer(x).chunk(2, -1)
        return torch.cat([first, second]), x.argmax(1)


@pytest.fixture(scope="module")
def exported():
    return torch.export.export(Model(), (torch.randn(4, 8),), dynamic_shapes=({0: Dim("n")},))


def test_a_module_has_the_types_of_its_results():
    x = torch.randn(4, 8)
    found = tenon.infer(Model(), (x,))
    assert [(f"torch.{value.dtype}", value.shape) for value in found.outputs] == [
        (str(y.dtype), y.shape) for y in Model()(x)
    ]
    assert str(found["linear"]) == "f32[4, 6]" and "absent" not in found
    assert "layer" in repr(found)
    with pytest.raises(TypeError, match="example inputs"):
        tenon.infer(Model())


def test_memory_and_a_file_agree(exported, tmp_path):
    torch.export.save(exported, tmp_path / "model.pt2")
    settings = {"inputs": {"x": "f32[batch, 8]"}, "assume": ["batch % 4 == 0"]}
    direct, saved = tenon.infer(exported, **settings), tenon.infer(tmp_path / "model.pt2", **settings)
    assert direct.outputs[0].shape == ("2*batch", 3)
    assert dict(direct) == dict(saved)
    assert direct.constraints == ["batch % 4 == 0"]


def test_an_error_points_at_the_model(exported):
    with pytest.raises(tenon.Error, match=r"(?s)test_infer.py.*self.layer\(x\)") as caught:
        tenon.infer(exported, inputs={"x": "f32[4, 9]"})
    assert caught.value.diagnostics[0]["location"]["origin"]["module"] == "layer"
    assert repr(tenon.explain(exported, inputs={"x": "f32[4, 9]"})).startswith("error: ")
    with pytest.raises(tenon.Error, match="absent.pt2"):
        tenon.infer("absent.pt2")


def test_a_notebook_gets_the_view(exported):
    explanation = tenon.explain(exported, "linear[1]")
    assert "weight" in explanation.text
    shown = explanation._repr_html_()
    assert "<script" not in shown
    assert html.unescape(shown.split('srcdoc="')[1].split('"')[0]) == explanation.inference.to_html()


def test_files_need_no_pytorch():
    code = "import sys, tenon; print(tenon.infer(sys.argv[1])['query'].shape[1], 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, ATTENTION], text=True) == "32 False\n"


def test_the_command():
    assert tenon.__version__ in subprocess.check_output([sys.executable, "-m", "tenon", "--version"], text=True)

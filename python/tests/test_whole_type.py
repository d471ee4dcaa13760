"""Devices, strides, aliases, gradients, the default dtype and autocast are eager PyTorch's."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
import tenon
import torch
from tenon.backend import compile_graph
from torch import nn
from torch.testing import assert_close


class Function(nn.Module):
    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, x):
        return self.function(self, x)


def exported(function, x, **members):
    return torch.export.export(Function(function, **members), (x.clone(),))


def from_file(program, folder):
    torch.export.save(program, folder / "model.pt2")
    return tenon.compile(folder / "model.pt2")


@pytest.fixture
def float64_by_default():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


def test_values_have_the_strides_and_gradients_of_eager():
    def run(m, x):
        h = m.conv(x)
        return h, h.mT * 2, h.flatten(2), h.detach()[:, 1::2], h.argmax(1), torch.linalg.inv(h)

    x = torch.randn(2, 3, 5, 5).contiguous(memory_format=torch.channels_last)
    model = Function(run, conv=nn.Conv2d(3, 4, 3))
    found = tenon.infer(torch.export.export(model, (x,))).outputs
    assert [(v.strides, v.requires_grad, v.device) for v in found] == [
        (y.stride(), y.requires_grad, "cpu") for y in model(x)
    ]
    assert found[0].storage == found[2].storage == found[3].storage != found[1].storage


def test_two_devices_are_an_error_that_shows_both_origins():
    program = exported(lambda _, x: x * torch.tensor(2.0) + torch.ones(3), torch.ones(3))
    error = str(tenon.infer(program, inputs={"x": "f32[3] cuda"}, check=False).error)
    assert "aten.add" in error
    assert "aten.mul" not in error
    assert "is on cuda because the input `x` is" in error
    assert "aten.ones" in error


def test_a_view_that_the_strides_forbid():
    def function(_, x):
        return (x + 1).view(-1)

    with pytest.raises(RuntimeError, match="view size is not compatible"):
        function(None, torch.ones(4, 3).t())
    error = tenon.infer(exported(function, torch.ones(3, 4)), inputs={"x": "f32[3, 4][1, 3]"}, check=False).error
    assert "the strides come from `x`" in str(error)


@pytest.mark.parametrize("op", [torch.sigmoid, torch.sin, torch.exp, torch.neg])
def test_overwriting_a_result_warns_if_backward_fails(op):
    def function(m, x):
        return op(m.layer(x))[0].add_(1)

    model, x = Function(function, layer=nn.Linear(3, 3)), torch.ones(2, 3)
    try:
        model(x).sum().backward()
        fails = False
    except RuntimeError:
        fails = True
    diagnostics = tenon.infer(torch.export.export(model, (x,))).diagnostics
    assert any("saved for the backward pass" in found["message"] for found in diagnostics) == fails


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("mul.strides", "`t`, from aten.t, has the strides [1, 3], which are not contiguous"),
        ("t.aliases", "is a view of `linear`"),
        ("mul.aliases", "has a storage of its own"),
        ("mul.grad", "the weight `layer.weight` requires a gradient"),
        ("mul.device", "is on cpu because the input `x` is"),
    ],
)
def test_explanations(query, words):
    program = exported(lambda m, x: m.layer(x).t() * 2, torch.ones(2, 3), layer=nn.Linear(3, 3))
    assert words in tenon.explain(program, query).text


def test_buffers_that_share_a_storage_stay_one(tmp_path):
    def step(m, x):
        m.first.add_(x)
        return m.cache * 1

    cache = torch.zeros(2, 3)
    model = Function(step, cache=nn.Buffer(cache), first=nn.Buffer(cache[0]))
    eager, x = copy.deepcopy(model), torch.arange(3.0)
    compiled = from_file(torch.export.export(model, (x,)), tmp_path)
    for _ in range(2):
        assert_close(compiled(x), eager(x))


def test_a_contiguous_that_the_example_does_not_need():
    def run(_, x):
        y = x * 2
        y.contiguous().add_(1)
        return torch.cond(x.sum() > 0, lambda y: y.contiguous() + 1, lambda y: y.contiguous() - 1, (y,))

    compiled = tenon.compile(Function(run), (torch.ones(2, 3),))
    for x in (torch.ones(2, 3), torch.ones(3, 2).t()):
        assert_close(compiled(x), run(None, x))


def test_the_first_row_of_a_dynamic_batch_can_be_squeezed():
    def function(_, x):
        return x[:1].squeeze(0) + x.diagonal(0, 0, 2).squeeze(1).sum()

    x = torch.randn(3, 2, 1)
    program = torch.export.export(Function(function), (x,), dynamic_shapes=[{0: torch.export.Dim.AUTO}])
    assert_close(tenon.compile(program)(x), function(None, x))


def test_an_input_takes_its_new_layout():
    def function(_, x):
        return x.t_().mul_(2) + 1

    ours = torch.randn(2, 3)
    theirs = ours.clone()
    assert_close(tenon.compile(exported(function, ours))(ours), function(None, theirs))
    assert_close(ours, theirs, check_stride=True)


@pytest.mark.parametrize("change", [torch.Tensor.t_, lambda x: x.contiguous().t_()])
def test_a_file_that_reshapes_an_input_is_refused(change, tmp_path):
    torch.export.save(exported(lambda _, x: change(x) + 1, torch.randn(2, 3)), tmp_path / "model.pt2")
    with pytest.raises(tenon.Error, match="sizes or strides in place"):
        tenon.compile(tmp_path / "model.pt2")


@pytest.mark.parametrize("change", [lambda x: x.t_().t_(), lambda x: x[:].t_(), lambda x: x.clone().t_()])
def test_a_file_may_reshape_what_the_caller_does_not_see(change, tmp_path):
    x = torch.randn(2, 3)
    torch.export.save(exported(lambda _, x: change(x) + 1, x), tmp_path / "model.pt2")
    assert_close(tenon.compile(tmp_path / "model.pt2")(x), change(x) + 1)


def test_a_weight_that_is_reshaped_in_place_is_refused():
    class Turning(torch.nn.Linear):
        def forward(self, x):
            return x @ self.weight.t_()

    with pytest.raises(tenon.Error, match="weight's sizes or strides"):
        tenon.compile(Turning(2, 2).requires_grad_(False), (torch.ones(2),))


@pytest.mark.usefixtures("float64_by_default")
def test_the_default_dtype(tmp_path):
    def function(_, x):
        return x / 3 + torch.linspace(0, 1, 3)

    x = torch.arange(3)
    program = exported(function, x)
    for compiled in (from_file(program, tmp_path), torch.compile(Function(function), backend=compile_graph)):
        assert_close(compiled(x), function(None, x), rtol=1e-15, atol=0)


def test_an_export_under_autocast(tmp_path):
    model = Function(lambda m, x: torch.cat([m.layer(x), x]).prod(0), layer=nn.Linear(4, 4))
    x = torch.rand(2, 4)
    with torch.autocast("cpu"), torch.no_grad():
        program, wanted = torch.export.export(model, (x,)), model(x)
    assert_close(from_file(program, tmp_path)(x), wanted, rtol=0.02, atol=0.01)


def test_a_branch_inside_autocast():
    def run(_, x):
        with torch.autocast("cpu"):
            y = torch.cond(x.sum() > 0, lambda x: x @ x, lambda x: x.t() @ x, (x,))
        return y, x @ x

    x = torch.rand(4, 4)
    compiled = tenon.compile(exported(run, x))
    assert_close(compiled(x), run(None, x))
    assert_close(compiled(-x), run(None, -x))


def test_a_16_bit_norm_trains(device):
    model = nn.Sequential(nn.LayerNorm(8), nn.BatchNorm1d(8)).to(device, torch.bfloat16)
    ours, x = copy.deepcopy(model), torch.randn(16, 8, device=device, dtype=torch.bfloat16)
    torch.compile(ours, backend=compile_graph)(x).exp().sum().backward()
    model(x).exp().sum().backward()
    assert_close(ours[1].weight.grad, model[1].weight.grad, rtol=0.05, atol=0.5)


def test_random_programs_of_views_and_writes():
    script = Path(__file__).parents[2] / "tests/against_pytorch/fuzz_aliasing.py"
    done = subprocess.run([sys.executable, script, "--count", "40"], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.split()[:2]) == (0, ["40", "right"]), done.stdout + done.stderr

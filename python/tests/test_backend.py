"""torch.compile(backend="tenon"), against eager PyTorch. An op that falls back unexpectedly fails its test."""

import contextlib
import copy
import warnings

import pytest
import tenon
import torch
from tenon import _stage, backend
from torch.testing import assert_close


@pytest.fixture(autouse=True)
def stages(monkeypatch):
    """The number of inputs of each stage that gets compiled."""
    counts = []

    def compile_stage(*arguments):
        run, inputs = _stage.compile_stage(*arguments)
        counts.append(len(inputs))
        return run, inputs

    monkeypatch.setattr(backend, "compile_stage", compile_stage)
    torch.compiler.reset()
    backend.fallbacks.clear()
    with warnings.catch_warnings():
        warnings.simplefilter("error", backend.FallbackWarning)
        yield counts
    assert counts


def compiled(function, **settings):
    return torch.compile(function, backend="tenon", fullgraph=True, **settings)


def test_one_compilation_serves_every_size(device, stages):
    def function(x, k):
        return torch.cat([x, x * k]).softmax(0).reshape(x.size(0), -1) + x.size(1), x.size(0) * 2

    run = compiled(function, dynamic=True)
    for rows, columns, k in ((3, 5, 2), (7, 4, 9), (40, 33, 4)):
        x = torch.randn(rows, columns, device=device)
        assert_close(run(x, k), function(x, k))
    assert len(stages) == 1


def test_mutation_and_aliasing(device):
    def function(x, y, z):
        x.t().mul_(2)
        z.add_(1)
        total = x + y
        return y[1], total, total[0]

    given = [torch.randn(3, 4, device=device).t(), torch.randn(4, 3, device=device), torch.randn(8, device=device)[::2]]
    twins = copy.deepcopy(given)
    row, total, first = results = compiled(function)(*given)
    assert_close((results, given), (function(*twins), twins))
    assert row.data_ptr() == given[1][1].data_ptr() and first.data_ptr() == total.data_ptr()


@pytest.mark.parametrize("dynamic", [False, True])
def test_training(device, dynamic):
    layers = (
        torch.nn.Conv2d(2, 4, 3),
        torch.nn.BatchNorm2d(4),
        torch.nn.ReLU(),
        torch.nn.Flatten(),
        torch.nn.Linear(64, 3),
    )
    model = torch.nn.Sequential(*layers).double().to(device)
    twin = copy.deepcopy(model)
    for module, run in ((model, compiled(model, dynamic=dynamic)), (twin, twin)):
        optimizer = torch.optim.SGD(module.parameters(), 0.1)
        torch.manual_seed(1)
        for batch in (5, 7 if dynamic else 5):
            optimizer.zero_grad()
            run(torch.randn(batch, 2, 6, 6, device=device).double()).square().mean().backward()
            optimizer.step()
    assert_close(model.state_dict(), twin.state_dict())


@torch.library.custom_op("tests::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return x * 2


double.register_fake(torch.empty_like)


def test_an_op_falls_back_alone_with_one_warning(device, stages):
    def function(x):
        return double(double(x.sin().t()).cos()[1:]) + x.size(0)

    x = torch.randn(3, 4, device=device)
    with pytest.warns(backend.FallbackWarning, match="tests.double") as caught:
        assert_close(compiled(function, dynamic=True)(x), function(x))
    assert [warning.category for warning in caught].count(backend.FallbackWarning) == 1
    assert len(stages) == 3 and backend.fallbacks == {"tests.double.default": 2}


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_op_falls_back_where_strides_change_its_sizes(device, dynamic):
    def function(weight, indices, offsets):
        return torch.nn.functional.embedding_bag(indices, weight, offsets, mode="sum").square().sum()

    weight = torch.randn(5, 9, device=device).t().requires_grad_()
    inputs = weight, torch.tensor([1, 8, 1, 3, 0, 2], device=device), torch.tensor([0, 2, 4], device=device)
    warns = pytest.warns(backend.FallbackWarning, match="_embedding_bag.*has the sizes")
    with warns if device == "cpu" else contextlib.nullcontext():  # on a GPU, the sizes do not depend on strides
        loss = compiled(function, dynamic=dynamic)(*inputs)
    assert_close(torch.autograd.grad(loss, weight), torch.autograd.grad(function(*inputs), weight))


@pytest.mark.filterwarnings("ignore::tenon.backend.FallbackWarning")
@pytest.mark.parametrize("dynamic", [False, True])
def test_the_gradients_of_a_bfloat16_embedding_bag(dynamic):
    def function(weight, scales):
        indices, offsets = torch.tensor([1, 8, 1, 3, 0, 2]), torch.tensor([0, 2, 4])
        return torch.nn.functional.embedding_bag(indices, weight, offsets, mode="sum", per_sample_weights=scales).sum()

    inputs = [torch.randn(size, dtype=torch.bfloat16, requires_grad=True) for size in ((9, 5), 6)]
    loss = compiled(function, dynamic=dynamic)(*inputs)
    assert_close(torch.autograd.grad(loss, inputs), torch.autograd.grad(function(*inputs), inputs))


def test_unique_consecutive_along_the_last_dimension():
    def function(x):
        return torch.unique_consecutive(x, return_inverse=True, return_counts=True, dim=-1)

    x = torch.tensor([[1.0, 1, 2], [3, 3, 4]])
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_close(compiled(function)(x), function(x))


def test_sizes_that_depend_on_data(device):
    def function(x):
        return x[x > 0] * 2

    x = torch.randn(20, device=device)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_close(compiled(function)(x), function(x))


def test_a_failed_check_raises(device):
    run = compiled(lambda x, index: x[index])
    with pytest.raises(tenon.Error, match="test_backend.py"):
        run(torch.randn(3, device=device), torch.tensor([3], device=device))


@pytest.mark.parametrize(
    ("change", "freeze"),
    [(change, False) for change in ("in place", "data", "replaced", "numpy", "other model")]
    + [(change, True) for change in ("in place", "replaced", "other model")],
)
@torch.no_grad()
def test_a_change_of_weights_is_seen(change, freeze, stages):
    model, x = torch.nn.Linear(8, 8), torch.randn(2, 8)
    run = compiled(lambda model, x: model(x), options={"freeze": freeze})
    for _ in range(2):
        assert_close(run(model, x), model(x))
    assert stages == ([1] if freeze else [3])
    if change == "in place":
        model.weight.add_(1)
    elif change == "data":
        model.weight.data.add_(1)
    elif change == "replaced":
        model.weight.data = torch.randn(8, 8)
    elif change == "numpy":
        model.weight.detach().numpy()[0] = 5
    else:
        model = torch.nn.Linear(8, 8)
    assert_close(run(model, x), model(x))
    assert stages == ([1, 3] if freeze else [3])


@torch.no_grad()
def test_weights_are_frozen_only_on_request(device, stages):
    model, x = torch.nn.Linear(8, 8).share_memory().to(device), torch.randn(2, 8, device=device)
    for options in ({}, {"freeze": True}):
        assert_close(compiled(model, options=options)(x), model(x))
    assert stages == [3, 1]
    with pytest.raises(Exception, match="its options are"):
        compiled(model, options={"fast": True})(x)


@torch.no_grad()
def test_a_write_by_compiled_code_thaws_a_weight():
    model, x = torch.nn.BatchNorm1d(3), torch.randn(5, 3)
    twin, run = copy.deepcopy(model), compiled(model, options={"freeze": True})
    for is_training in (False, True, False):
        model.train(is_training)
        assert_close(run(x), twin.train(is_training)(x))


def test_control_flow_autocast_and_inference_mode(device):
    def function(x, weight):
        with torch.autocast(device, torch.bfloat16):
            y = x @ weight
        return torch.cond(y.sum() > 0, torch.sin, torch.cos, (y.float(),))

    with torch.inference_mode():
        x, weight = torch.ones(2, 4, device=device), torch.full((4, 3), 0.5, device=device)
        for sign, branch in ((1, torch.sin), (-1, torch.cos)):
            assert_close(compiled(function)(x * sign, weight), branch(x * sign @ weight))


def test_arguments_that_a_lowering_refuses_fall_back(monkeypatch):
    """The op is claimed to have a lowering, so only compiling shows that it has none."""
    monkeypatch.setattr(backend._context(), "can_compile", lambda op: True)
    x = torch.randn(3)
    with pytest.warns(backend.FallbackWarning, match="does not know it"):
        assert_close(compiled(lambda x: double(x.sin()).cos())(x), (x.sin() * 2).cos())
    assert list(backend.fallbacks) == ["tests.double.default"]


@torch.library.custom_op("tests::increment", mutates_args=["x"])
def increment(x: torch.Tensor) -> None:
    x.add_(1)


def test_a_wrapped_op_is_named():
    def function(x):
        increment(x)
        return x * 2

    x = torch.zeros(3)
    with pytest.warns(backend.FallbackWarning, match="tests.increment"):
        assert compiled(function)(x).tolist() == [2, 2, 2]
    assert x.tolist() == [1, 1, 1]

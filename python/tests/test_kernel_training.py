"""Gradients, tuning and fusion of tile kernels, against the same maths in eager PyTorch."""

import pytest
import tenon
import torch
from tenon import _tensors
from test_kernel import add, matmul, online_softmax, softmax
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("error::tenon.backend.FallbackWarning")


@pytest.fixture(autouse=True)
def fresh():
    torch.compiler.reset()


@tenon.kernel(block_size=4)
def sums_within_tiles(x):
    out = torch.empty_like(x)
    for t in tenon.tile(x.size(0)):
        out[t, :] = (x[t, :] * x[t, :]).cumsum(0) * t.id
    return out


@tenon.kernel
def squares_in_place(x, table, ids):
    for t in tenon.tile(x.size(0)):
        x[t, :] = x[t, :] * x[t, :] + table[ids[t]] * t.index[:, None]
    return x.argmax(1), x.T


def eager_sums(x):
    return torch.cat([(part * part).cumsum(0) * i for i, part in enumerate(x.split(4))])


def ids_of(x):
    return torch.arange(len(x), device=x.device) % 3


CASES = {
    "broadcast": (add, torch.add, [(5, 1), (7,)]),
    "rows": (softmax, lambda x: x.softmax(1), [(300, 9)]),
    "accumulator": (tenon.kernel(matmul, block_sizes=[2, 2, 4]), torch.matmul, [(5, 11), (11, 6)]),
    "online": (tenon.kernel(online_softmax, block_sizes=[2, 3, 5]), lambda x: x.softmax(1), [(5, 8)]),
    "tiling shows": (sums_within_tiles, eager_sums, [(10, 3)]),
    "many tiles": (sums_within_tiles, eager_sums, [(290, 2)]),
    "written argument": (
        lambda x, table: squares_in_place(y := x.clone(), table, ids_of(x))[1].T + y,
        lambda x, table: 2 * (x * x + table[ids_of(x)] * torch.arange(len(x), device=x.device)[:, None]),
        [(6, 4), (3, 4)],
    ),
}


def with_gradients(function, inputs):
    result = function(*inputs)
    weights = torch.linspace(-1, 1, result.numel(), device=result.device).view(result.shape)
    return result, *torch.autograd.grad(result, inputs, weights)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_gradients(device, name, is_compiled):
    kernel, eager, shapes = CASES[name]
    inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    if is_compiled:
        kernel = torch.compile(lambda *x: CASES[name][0](*x), backend="tenon", fullgraph=True)
    assert_close(with_gradients(kernel, inputs), with_gradients(eager, inputs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("backend", ["tenon", "aot_eager"])
def test_one_graph_trains_at_every_size(backend):
    run = torch.compile(lambda x: sums_within_tiles(softmax(x)), backend=backend, fullgraph=True, dynamic=True)
    for rows, stance in ((9, "default"), (14, "fail_on_recompile")):
        x = [torch.randn(rows, 5, requires_grad=True)]
        with torch.compiler.set_stance(stance):
            assert_close(with_gradients(run, x), with_gradients(lambda x: eager_sums(x.softmax(1)), x))


def test_a_gradient_has_a_gradient():
    x = torch.randn(6, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: sums_within_tiles(softmax(x)), [x])


def test_random_numbers_have_no_gradient():
    @tenon.kernel
    def noisy(x):
        return x * torch.rand_like(x)

    with pytest.raises(tenon.Error, match="draws random numbers"):
        noisy(torch.ones(3, requires_grad=True)).sum().backward()


@pytest.mark.parametrize("dynamic", [False, True])
def test_kernels_are_compiled_with_their_neighbours(device, dynamic, monkeypatch):
    product, programs, bind = tenon.kernel(matmul), [], _tensors.bind
    monkeypatch.setattr(_tensors, "bind", lambda *given, **named: programs.append(given[0]) or bind(*given, **named))
    monkeypatch.setattr("tenon._tiles.kernel.Traced.run", None)

    def function(x, y):
        return softmax(add(product(x.cos(), y.T), y[:, 0]).T).view(-1) * 2

    x, y = torch.randn(6, 300, device=device), torch.randn(7, 300, device=device)
    got = torch.compile(function, backend="tenon", fullgraph=True, dynamic=dynamic)(x, y)
    assert_close(got, (x.cos() @ y.T + y[:, 0]).T.softmax(1).flatten() * 2, rtol=1e-3, atol=1e-4)
    assert len(programs) == 1


@pytest.fixture
def larger_is_faster(monkeypatch):
    """In place of a clock, which a test must not depend on."""

    def seconds(run, _):
        sizes = run.func.__self__.trace.block_sizes
        return 1 + 100 / sizes[-1]

    monkeypatch.setattr("tenon._tiles.tuning.best_seconds", seconds)


@pytest.mark.usefixtures("larger_is_faster")
def test_tuning_keeps_the_fastest_sizes(device):
    product, x = tenon.kernel(matmul, block_size=2), torch.randn(12, 12, device=device)
    assert product.autotune(x, x, seconds=600)[2] == 16
    assert "block_sizes [16]" in product.mlir(x, x)
    assert "block_sizes [2]" in product.mlir(x[1:], x)
    assert_close(product(x, x), x @ x)


@pytest.mark.usefixtures("larger_is_faster")
def test_tuning_keeps_the_results():
    assert sums_within_tiles.autotune(torch.randn(9, 2), seconds=600) == [4]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_first_call_may_tune(device, is_compiled):
    product, x = tenon.kernel(matmul, autotune=True), torch.randn(4, 4, device=device)
    run = torch.compile(lambda x, y: product(x, y), backend="tenon", fullgraph=True) if is_compiled else product
    assert_close(run(x, x), x @ x)
    assert "block_sizes" in product.mlir(x, x)

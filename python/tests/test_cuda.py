"""Streams, threads and CUDA graphs."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import tenon
import torch
from conftest import NEEDS_GPU
from torch.testing import assert_close

pytestmark = NEEDS_GPU
SPIN_CYCLES = 50_000_000


class Scans(torch.nn.Module):
    """It takes several kernels, and so a workspace."""

    def forward(self, x):
        return x.cumsum(0).cumsum(1).cumsum(0).softmax(1)


def example():
    return torch.randn(33, 70, device="cuda", dtype=torch.float64) / 100


def test_work_waits_its_turn_on_the_current_stream():
    x, late = torch.zeros_like(example()), example()
    run = tenon.compile(Scans(), (x,))
    for _ in range(4):
        x.zero_()
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(SPIN_CYCLES)
            x.copy_(late)
            assert_close(run(x), Scans()(late))


def test_threads_with_streams_of_their_own_share_a_program():
    run = tenon.compile(Scans(), (example(),))

    def work(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            inputs = [example().t().contiguous().t() if i % 2 else example() for i in range(20)]
            assert_close([run(x) for x in inputs], [Scans()(x) for x in inputs])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_call_can_be_recorded_in_a_graph(is_transposed):
    run, graph = tenon.compile(Scans(), (example(),)), torch.cuda.CUDAGraph()
    x = example().t().contiguous().t() if is_transposed else example()
    run(x)
    with torch.cuda.graph(graph):
        y = run(x)
    x.copy_(example())
    graph.replay()
    assert_close(y, Scans()(x))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.float32, torch.int64])
def test_an_input_of_another_layout_is_copied_and_written_back(dtype):
    class Increment(torch.nn.Module):
        def forward(self, x):
            return x.add_(1) * 2

    base = torch.randint(50, (7, 6, 11), device="cuda").to(dtype)
    twin, run = base.clone(), tenon.compile(Increment(), (torch.zeros(3, 5, 4, device="cuda", dtype=dtype),))
    results = [call(x[1:6, 1:5, ::4].permute(2, 0, 1)) for call, x in ((run, base), (Increment(), twin))]
    assert_close((results[0], base), (results[1], twin))


@pytest.mark.filterwarnings("ignore::tenon.backend.FallbackWarning")
@pytest.mark.parametrize("shape", [(), (5,)])
def test_a_helper_result_may_have_another_rank_than_on_a_cpu(shape):
    x = torch.randn(shape, device="cuda", requires_grad=True)
    run = torch.compile(lambda x: torch.nn.functional.logsigmoid(x), backend="tenon", dynamic=False)
    assert_close(*(torch.autograd.grad(call(x).sum(), x) for call in (run, torch.nn.functional.logsigmoid)))


@pytest.mark.parametrize("dynamic", [False, True])
def test_half_products_of_slices(dynamic):
    """Tensor cores load aligned pieces where they can."""
    run = torch.compile(lambda a, b: a @ b.t(), backend="tenon", dynamic=dynamic)
    for start, pitch in ((0, 256), (1, 256), (8, 257)):
        a, b = (torch.randn(200, pitch, device="cuda").half()[:, start : start + 192] for _ in range(2))
        assert_close(run(a, b), (a.float() @ b.float().t()).half(), rtol=2e-3, atol=2e-3)

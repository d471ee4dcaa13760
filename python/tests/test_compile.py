"""tenon.compile, against eager PyTorch."""

import resource
import sys
import threading
import time

import pytest
import tenon
import torch
from torch.export import Dim
from torch.testing import assert_close


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def test_a_model_runs_at_other_sizes_and_strides(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.GELU(), torch.nn.LayerNorm(16)).eval()
    exported = torch.export.export(model, (torch.randn(4, 8),), dynamic_shapes=({0: Dim("n")},))
    torch.export.save(exported, tmp_path / "model.pt2")
    for compiled in (tenon.compile(exported), tenon.compile(tmp_path / "model.pt2")):
        for x in (torch.randn(1, 8), torch.randn(0, 8), torch.randn(8, 33).t(), torch.randn(5, 20)[1:, 3:19:2]):
            assert_close(compiled(x), model(x).detach())
        assert_close(compiled(input=x), model(x).detach())
        with pytest.raises(tenon.Error, match="float64"):
            compiled(x.double())
        with pytest.raises(tenon.Error, match="input"):
            compiled(torch.randn(2, 9))
        with pytest.raises(TypeError):
            compiled(x, x)
        with pytest.raises(TypeError, match="str"):
            compiled("x")


def test_a_program_runs_where_its_tensors_are(device):
    model, x = torch.nn.Linear(8, 4).to(device), torch.randn(8, 5, device=device).t()
    compiled = tenon.compile(model, (x,), dynamic_shapes=({0: Dim("n")},))
    for rows in (5, 0, 3):
        assert_close(compiled(x[:rows]), model(x[:rows]).detach())


def test_arguments_and_results_keep_their_structure():
    def function(pair, scale, *, mask):
        top = pair["a"].max(0)
        return {"sum": (pair["a"] + pair["b"]) * scale * mask, "rest": [None, top.indices, pair["a"].shape[0]]}

    pair, mask = {"a": torch.randn(3), "b": torch.randn(3)}, torch.tensor([True, False, True])
    compiled = tenon.compile(Function(function), (pair, 2), {"mask": mask})
    assert_close(compiled({"b": pair["b"], "a": pair["a"]}, mask=mask, scale=2), function(pair, 2, mask=mask))
    with pytest.raises(tenon.Error, match="constant 2"):
        compiled(pair, 3, mask=mask)


def test_guards_and_indices_are_checked():
    def function(x, index):
        return (x * 2 if x.size(0) % 2 == 0 else x)[index]

    index = torch.tensor([1])
    compiled = tenon.compile(Function(function), (torch.randn(4), index), dynamic_shapes=({0: Dim.AUTO}, None))
    assert_close(compiled(torch.arange(6.0), index), torch.tensor([2.0]))
    with pytest.raises(tenon.Error, match="% 2"):
        compiled(torch.randn(5), index)
    with pytest.raises(tenon.Error, match="index 4 is out of bounds"):
        compiled(torch.randn(4), torch.tensor([4]))


def test_control_flow_and_sizes_that_depend_on_data():
    def function(x):
        return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))[x > 0]

    compiled = tenon.compile(Function(function), (torch.randn(4),))
    for x in (torch.tensor([1.0, 2, -1, 3]), torch.tensor([1.0, -2, -1, -3])):
        assert_close(compiled(x), (x.sin() if x.sum() > 0 else x.cos())[x > 0])


@pytest.mark.parametrize("is_functional", [False, True])
def test_inputs_are_overwritten_and_state_is_the_program_s_own(is_functional):
    class Counter(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("count", torch.zeros(2))

        def forward(self, x):
            return x.add_(self.count.add_(1)) * 2

    model, x = Counter(), torch.zeros(2)
    exported = torch.export.export(model, (torch.zeros(2),))
    compiled = tenon.compile(exported.run_decompositions() if is_functional else exported)
    assert [compiled(x)[0].item() for _ in range(2)] == [2, 6]
    assert x.tolist() == [3, 3] and x._version == 2 and model.count.tolist() == [0, 0]


def test_random_ops_follow_the_seed():
    compiled = tenon.compile(Function(lambda x: torch.rand_like(x)), (torch.zeros(16),))
    torch.manual_seed(1)
    first, second = compiled(torch.zeros(16)), compiled(torch.zeros(16))
    torch.manual_seed(1)
    assert torch.equal(first, compiled(torch.zeros(16))) and not torch.equal(first, second)


def test_large_outputs_reuse_memory_but_never_each_other_s():
    x = torch.ones(10 << 20)
    compiled = tenon.compile(Function(lambda x: x + 1), (x,))
    kept = compiled(x)
    addresses = {compiled(x * 2).data_ptr()}
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    addresses |= {compiled(x).data_ptr() for _ in range(10)}
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults < 100
    assert len(addresses) == 1
    compiled(x * 5)
    del compiled
    assert kept[-1] == 2


@pytest.mark.parametrize("dtype", [torch.int8, torch.float32, torch.int64])
def test_a_scan_across_rows_covers_rows_of_several_pages(dtype):
    model = Function(lambda x: x.cumsum(0, dtype=dtype))
    sizes = ({0: Dim("rows"), 1: Dim("columns")},)
    compiled = tenon.compile(torch.export.export(model, (torch.ones(4, 5, dtype=dtype),), dynamic_shapes=sizes))
    for columns in (511, 1024, 1025, 9001):
        x = torch.randint(-3, 4, (200, columns)).to(dtype)
        assert torch.equal(compiled(x), model(x))


def test_other_threads_run_meanwhile():
    """With so long a switch interval, this thread only runs when the other gives up the GIL."""
    x = torch.randn(768, 768)
    compiled = tenon.compile(Function(lambda x: x @ x @ x @ x), (x,))
    is_running, ticks = False, 0

    def work():
        nonlocal is_running
        is_running = True
        compiled(x)
        is_running = False

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker = threading.Thread(target=work)
        worker.start()
        while worker.is_alive():
            ticks += is_running
            time.sleep(1e-4)
    finally:
        sys.setswitchinterval(interval)
    assert ticks > 0

"""Streams, threads, CUDA graphs, seeds, determinism, and what only a GPU trains or speeds up."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import tenon
import torch
from conftest import NEEDS_GPU
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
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


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def by_tenon(function, *inputs):
    return tenon.compile(Function(function), inputs)


def by_dynamo(function, *_):
    torch.compiler.reset()  # or Dynamo would give up on this one lambda, and run it eagerly
    return torch.compile(lambda *inputs: function(*inputs), backend="tenon", dynamic=False, fullgraph=True)


def noisy(x):
    return (x + torch.rand_like(x)).cumsum(0)


def recorded(run, *inputs):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = run(*inputs)

    def replay():
        graph.replay()
        return result.clone()

    return replay


def test_dynamic_sizes_need_no_waiting():
    """A run that waited could not be recorded."""
    run, x = torch.compile(lambda x: x.view(-1, x.size(0)).cumsum(0), backend="tenon", dynamic=True), example()
    run(x)
    assert_close(recorded(run, x)(), x.view(-1, len(x)).cumsum(0))


def test_a_graph_outlives_larger_calls_and_other_graphs():
    x, large = example(), torch.randn(3000, 70, device="cuda", dtype=torch.float64) / 1e4
    run = tenon.compile(Scans(), (x,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},))
    replay, replay_large = recorded(run, x), recorded(run, large)
    assert_close(run(large), Scans()(large))
    x.copy_(example())
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        others = [replay_large() for _ in range(20)]
    results = [replay() for _ in range(20)]
    torch.cuda.synchronize()
    assert_close((results, others), ([Scans()(x)] * 20, [Scans()(large)] * 20))


@pytest.mark.parametrize("compiler", [by_tenon, by_dynamo])
@pytest.mark.parametrize("is_recorded", [False, True])
def test_the_gpu_s_generator_decides_random_numbers(compiler, is_recorded):
    x = example()
    run = compiler(noisy, x)
    run(x)
    draw = recorded(run, x) if is_recorded else lambda: run(x)
    cpu_state, rounds = torch.get_rng_state(), []
    for seed in (1, 1, 2):
        torch.cuda.manual_seed(seed)
        rounds.append([draw() for _ in range(3)])
    assert_close(rounds[0], rounds[1], rtol=0, atol=0)
    assert len({y.sum().item() for y in rounds[1] + rounds[2]}) == 6
    assert torch.equal(torch.get_rng_state(), cpu_state)


@pytest.mark.parametrize("compiler", [by_tenon, by_dynamo])
@pytest.mark.parametrize("columns", [(), (100,)])
def test_determinism_may_be_asked_for_after_compiling(compiler, columns):
    def add_up(base, index, values):
        return base.index_add(0, index, values)

    inputs = torch.zeros(7, *columns), torch.randint(7, (20000,)), torch.randn(20000, *columns)
    on_gpu = [x.cuda() for x in inputs]
    run = compiler(add_up, *on_gpu)
    assert_close(run(*on_gpu).cpu(), add_up(*inputs), rtol=1e-3, atol=1e-2)
    torch.use_deterministic_algorithms(True)
    try:
        results = [run(*on_gpu).cpu() for _ in range(5)]
    finally:
        torch.use_deterministic_algorithms(False)
    assert_close(results, [by_tenon(add_up, *inputs)(*inputs)] * 5, rtol=0, atol=0)


def test_a_kernel_may_have_any_number_of_operands():
    def add_pairwise(*terms):
        while len(terms) > 1:
            terms = (*terms[2:], terms[0] + terms[1])
        return terms[0]

    inputs = [torch.randn(1024, device="cuda") for _ in range(700)]
    run = by_tenon(add_pairwise, *inputs)
    results = [run(*inputs) for _ in range(3)] + [recorded(run, *inputs)()]
    assert_close(results, [add_pairwise(*inputs)] * 4)


def test_an_empty_result_is_on_the_gpu():
    x = torch.zeros(5, device="cuda")
    assert_close(by_tenon(lambda x: (x[:0] + 1, x.nonzero()), x)(x), (x[:0], x.nonzero()))


def relative_error(got, want):
    return float((got.double() - want.double()).norm() / want.double().norm())


@pytest.mark.parametrize(
    ("kernel", "heads", "shared_heads", "length", "width", "is_causal"),
    [
        (SDPBackend.CUDNN_ATTENTION, 12, 12, 1000, 64, True),
        (SDPBackend.FLASH_ATTENTION, 16, 4, 512, 128, True),
        (SDPBackend.CUDNN_ATTENTION, 16, 4, 1001, 128, True),
        (SDPBackend.CUDNN_ATTENTION, 12, 12, 900, 96, False),
        (SDPBackend.CUDNN_ATTENTION, 4, 4, 1100, 256, True),
        (SDPBackend.EFFICIENT_ATTENTION, 2, 2, 77, 40, False),
    ],
)
def test_attention_trains_as_it_does_in_float64(kernel, heads, shared_heads, length, width, is_causal):
    def attend(*given):
        q, k, v = (x.transpose(1, 2) for x in given)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal, enable_gqa=heads > shared_heads)
        return mixed.transpose(1, 2).flatten(2)

    def results(function, dtype):
        given = [x.to(dtype).requires_grad_() for x in inputs]
        result = function(*given)
        return result.detach(), *torch.autograd.grad(result, given, result.detach())

    sizes = [(2, length, count, width) for count in (heads, shared_heads, shared_heads)]
    inputs = [torch.randn(size, device="cuda").half().float() for size in sizes]
    with sdpa_kernel(kernel):
        got = results(torch.compile(attend, backend="tenon", dynamic=False), torch.float16)
    for own, want in zip(got, results(attend, torch.float64), strict=True):
        assert relative_error(own, want) < 3e-3


@pytest.mark.parametrize(("queries", "keys", "shared_heads"), [(1024, 1024, 2), (1100, 1500, 8), (1, 5000, 2)])
def test_attention_passes_over_what_a_mask_hides(queries, keys, shared_heads):
    def attend(q, k, v, starts):
        distance = torch.arange(queries, device="cuda")[:, None] + starts - torch.arange(keys, device="cuda")
        mask = (distance >= 0) & (distance < 333)
        return functional.scaled_dot_product_attention(q, k, v, mask, enable_gqa=shared_heads < 8)

    def results(function, dtype, starts):
        given = [x.to(dtype).requires_grad_(queries > 1) for x in inputs]
        result = function(*given, torch.tensor(starts, device="cuda").view(2, 1, 1, 1))
        return result.detach(), *(torch.autograd.grad(result, given, result.detach()) if queries > 1 else ())

    sizes = (2, 8, queries, 64), *[(2, shared_heads, keys, 64)] * 2
    inputs, run = [torch.randn(size, device="cuda").half().float() for size in sizes], by_dynamo(attend)
    for starts in ([0, 200], [keys - queries, 7]):
        for own, want in zip(results(run, torch.float16, starts), results(attend, torch.float64, starts), strict=True):
            assert relative_error(own, want) < 3e-3


def test_a_query_that_sees_nothing_under_a_finite_mask():
    q, k, v = torch.randn(3, 1, 8, 1024, 64, device="cuda").half()
    mask = torch.full((1024, 1024), -65504.0, device="cuda").triu(-299).half()
    mask[:300] = -65504
    want = functional.scaled_dot_product_attention(q.double(), k.double(), v.double(), mask.double())
    assert relative_error(by_dynamo(functional.scaled_dot_product_attention)(q, k, v, mask), want) < 1e-2


def test_a_mask_that_repeats_along_the_keys():
    def attend(q, rows):
        return functional.scaled_dot_product_attention(q, q, q, rows.expand(2, 1, 197, 197))

    q, rows = torch.randn(2, 3, 197, 64, device="cuda").half(), torch.ones(197, 1, device="cuda", dtype=torch.bool)
    assert relative_error(by_dynamo(attend)(q, rows), attend(q.double(), rows)) < 2e-3


def test_a_classifier_with_an_odd_number_of_classes_trains():
    def loss(table, ids):
        x = functional.rms_norm(table[ids], [256]) + functional.embedding(ids, table).tanh()
        return functional.cross_entropy((x.bfloat16() @ table.bfloat16().t()).float(), ids.roll(1))

    table, ids = (
        (torch.randn(3001, 256, device="cuda") / 16).requires_grad_(),
        torch.randint(3001, (700,), device="cuda"),
    )
    run = by_dynamo(loss)
    assert relative_error(*(torch.autograd.grad(call(table, ids), table)[0] for call in (run, loss))) < 2e-2
    with pytest.raises(tenon.Error, match="bounds|range"):
        run(table, ids + 3001)


def test_float32_matmuls_follow_the_precision_setting():
    a, b = torch.randn(2, 500, 500, device="cuda")
    a[0, 0] = torch.inf
    run, want = torch.compile(lambda x, y: x @ y, backend="tenon"), a.double() @ b.double()
    assert relative_error(run(a, b)[1:], want[1:]) < 1e-6
    torch.set_float32_matmul_precision("high")
    try:
        got = run(a, b)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert 1e-6 < relative_error(got[1:], want[1:]) < 3e-5
    assert torch.equal(got[0], want[0].float())


def test_an_early_check_is_reported_by_its_own_call():
    table = example()
    run = torch.compile(lambda rows: Scans()(table[rows]), backend="tenon")
    rows = torch.arange(20, device="cuda")
    for _ in range(3):
        assert_close(run(rows), Scans()(table[rows]))
        with pytest.raises(tenon.Error, match="bounds|range"):
            run(rows + 20)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy_trains(reduction):
    x, labels = torch.randn(300, 1001, device="cuda", requires_grad=True), torch.randint(1001, (300,), device="cuda")
    labels[::7] = 3

    def loss(x):
        return functional.cross_entropy(x, labels, ignore_index=3, reduction=reduction).square().sum()

    assert_close(*(torch.autograd.grad(call(x), x) for call in (by_dynamo(loss), loss)), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("rows", [1, 700])
def test_kernels_that_overlap_see_each_other_s_latest_results(rows):
    """Whole numbers keep each sum exact, so that one stale element shows."""

    def layers(x, weights, scales):
        for (a, b, c), scale in zip(weights, scales, strict=True):
            x = ((x @ a.t()) * (x @ b.t()).sign() + (x @ c.t()) + (scale * scale - scale) ** 2).remainder(3) - 1
        return x

    def draw(*shape):
        return torch.randint(-1, 2, shape, device="cuda").half()

    x, weights = draw(rows, 1024), [[draw(1024, 1024) for _ in range(3)] for _ in range(6)]
    scales, run = [draw(1024) for _ in weights], by_dynamo(layers)
    for _ in range(100):
        for changed in (x, *scales):
            changed.copy_(draw(*changed.shape))
        assert torch.equal(run(x, weights, scales), layers(x, weights, scales))


def test_a_check_that_several_kernels_share_is_reported():
    def write(a, b, position):
        a[:, position], b[:, position] = a[:, :2] + 1, b[:, :2] + 2
        return a.cumsum(1) + b.cumsum(0)

    run, given = by_dynamo(write), [example(), example()]
    twins, position = [x.clone() for x in given], torch.tensor([4, 69], device="cuda")
    assert_close((run(*given, position), *given), (write(*twins, position), *twins))
    with pytest.raises(tenon.Error, match="bounds|range"):
        run(*given, position + 1)


@pytest.mark.parametrize("dynamic", [False, True])
def test_gradients_take_the_place_of_saved_activations(dynamic):
    layers = torch.nn.Sequential(*(part for _ in range(16) for part in (torch.nn.Linear(2048, 2048), torch.nn.Tanh())))
    layers, x = layers.cuda(), torch.randn(2048, 2048, device="cuda")

    def step(model):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        gradients = torch.autograd.grad(model(x).square().sum(), list(layers.parameters()))
        return gradients, torch.cuda.max_memory_allocated() - before

    step(layers)  # cuBLAS keeps a workspace
    expected, eagers_peak = step(layers)
    run = torch.compile(layers, backend="tenon", dynamic=dynamic)
    for _ in range(4):
        got, peak = step(run)
        assert max(map(relative_error, got, expected)) < 1e-4
    assert peak < 1.25 * eagers_peak


def test_a_check_in_a_backward_pass_is_reported_after_activations_were_freed():
    x, rows = torch.randn(2, 4096, 4096, device="cuda", requires_grad=True), torch.arange(2, device="cuda")
    loss = by_dynamo(lambda x, rows: x[rows].cumsum(1).sin().cumsum(2).cos().sum())(x, rows)
    rows.data += 5
    with pytest.raises(tenon.Error, match="bounds|range"):
        loss.backward()


def test_a_retained_graph_keeps_its_activations():
    x = torch.randn(4096, 4096, device="cuda", requires_grad=True)
    with torch._functorch.config.patch(donated_buffer=False):
        loss = by_dynamo(lambda x: (x.cumsum(0).sin().cumsum(1) / 64).cos().sum())(x)
        first, second = (torch.autograd.grad(loss, x, retain_graph=True)[0] for _ in range(2))
    assert torch.equal(first, second)


def test_workspace_goes_back_to_pytorch():
    x = torch.randn(2048, 2048, device="cuda") / 1e4
    run = tenon.compile(Scans(), (x,))
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    assert_close(run(x).sum(1), torch.ones(2048, device="cuda"))
    assert torch.cuda.max_memory_allocated() - before >= 2 * x.nbytes
    assert torch.cuda.memory_allocated() == before


def test_a_workspace_that_does_not_fit_raises_as_in_pytorch():
    run = torch.compile(lambda x: (x[:, None] * x).cumsum(0).cumsum(1)[-1].sum(), backend="tenon", dynamic=True)
    with pytest.raises(torch.OutOfMemoryError):
        run(torch.ones(1 << 19, device="cuda"))
    assert run(torch.ones(4, device="cuda")) == 40


@pytest.mark.parametrize("rows", [1, 2, 3, 7, 16])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_byte_is_decoded_exactly(rows, dtype):
    def products(x, codes, scales):
        nibbles = torch.stack([codes & 15, codes >> 4], -1).flatten(1).to(dtype) - 8
        weights = codes.to(dtype), codes.to(torch.int8).to(dtype) * scales + scales
        return functional.linear(x, nibbles * scales), *(functional.linear(x[:, :1024], w) for w in weights)

    codes = (torch.arange(1024, device="cuda") * 5 + torch.arange(256, device="cuda")[:, None]).to(torch.uint8)
    x = functional.one_hot(torch.randint(1024, (rows,), device="cuda"), 2048).to(dtype)
    scales = torch.randn(256, 1, device="cuda", dtype=dtype)
    assert_close(by_dynamo(products)(x, codes, scales), products(x, codes, scales), rtol=0, atol=0)


def test_a_number_that_is_assigned_can_be_recorded():
    def marked(x):
        y = x * 2
        y[1:3] = 5
        return y

    x, run, graph = torch.randn(6, 6, device="cuda"), by_dynamo(marked), torch.cuda.CUDAGraph()
    run(x)
    with torch.cuda.graph(graph):
        y = run(x)
    graph.replay()
    assert_close(y, marked(x))


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize(("groups", "stride"), [(1, 1), (1, 2), (2, 1), (16, 1), (32, 2), (128, 1), (128, 2)])
def test_convolutions_train_as_they_do_in_float64(groups, stride, layout):
    def convolve(x, w):
        return functional.conv2d(x, w, stride=stride, padding=(1, 2), groups=groups)

    def results(function, dtype):
        given = [x.to(dtype, memory_format=layout).requires_grad_() for x in inputs]
        result = function(*given)
        return result.detach(), *torch.autograd.grad(result, given, result.detach())

    inputs = torch.randn(5, 128, 19, 22, device="cuda").half(), torch.randn(128, 128 // groups, 3, 5).half().cuda() / 32
    for own, want in zip(results(by_dynamo(convolve), torch.float16), results(convolve, torch.float64), strict=True):
        assert relative_error(own, want) < 2e-3


@pytest.mark.parametrize("dynamic", [False, True])
def test_training_attention_never_stores_its_weights(dynamic):
    def attend(q, k):
        return functional.scaled_dot_product_attention(q, k, k, is_causal=True, enable_gqa=True)

    def results(function):
        result = function(*inputs)
        return result.detach(), *torch.autograd.grad(result, inputs, result.detach())

    torch.compiler.reset()
    run = torch.compile(attend, backend="tenon", dynamic=dynamic)
    for length, width in ((8000, 64), (7001, 64), (6000, 128)):
        inputs = [torch.randn(2, length, heads, width, device="cuda").half().transpose(1, 2) for heads in (8, 4)]
        inputs = [x.requires_grad_() for x in inputs]
        expected = results(attend)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        assert max(map(relative_error, results(run), expected)) < 3e-3
        assert torch.cuda.max_memory_allocated() - before < 20 * inputs[0].nbytes

"""`cake.ops` against the contracts' oracles, `torch.library.opcheck` and `torch.compile`.

On the CPU the kernels run in the simulator.
"""

import contextlib
from pathlib import Path

import numpy as np
import pytest

from cake import UsageError
from cake.harness import corpus
from cake.harness.arrays import NumpyArrays
from cake.harness.contract import load_contract
from cake.harness.problem import Instance, Problem

torch = pytest.importorskip("torch")
ops = pytest.importorskip("cake.ops")

ROOT = Path(__file__).parents[3]
PACKED = {"Tq": 70, "Tk": 70, "B1": 3, "H": 2, "G": 1, "D": 64, "causal": 1}
CLUSTERS = {"B": 1, "N": 70, "K": 5, "D": 32}
# By workload: its function, a shape, and the further arguments of the function.
WORKLOADS = {
    "gemm_bf16": ("gemm", {"M": 3, "N": 16, "K": 64}, {}),
    "gemm_stream_k": ("gemm_stream_k", {"M": 3, "N": 16, "K": 320}, {}),
    "tiny_gemm": ("tiny_gemm", {"M": 3, "N": 11, "K": 64}, {}),
    "grouped_gemm": ("grouped_gemm", {"T": 21, "G": 3, "N": 16, "K": 64}, {}),
    "sparse_gemm": ("sparse_gemm", {"M": 3, "N": 8, "K": 32, "Kh": 16, "Mt": 1, "Kt": 1}, {}),
    "rmsnorm": ("rmsnorm", {"M": 2, "N": 72}, {}),
    "layernorm": ("layernorm", {"M": 2, "N": 73}, {}),
    "softmax": ("softmax", {"M": 2, "N": 73}, {}),
    "topk": ("topk", {"M": 2, "N": 72, "K": 1}, {"k": 1}),
    "quantize_fp8": ("quantize_fp8", {"M": 2, "N": 136, "Nt": 2}, {}),
    "gemm_fp8": ("gemm_fp8", {"M": 3, "N": 8, "K": 32, "Nt": 1, "Kt": 1}, {}),
    "moe_fused": ("moe_fused", {"T": 2, "E": 2, "top": 1}, {}),
    "attention_fwd": ("attention_fwd", PACKED, {"causal": True}),
    "attention_bwd": ("attention_bwd", PACKED, {"causal": True}),
    "sparse_attention": ("sparse_attention", {"H": 1, "S": 70, "Q": 1, "W": 1}, {}),
    "attention_decode": ("attention_decode", {"B": 1, "H": 2, "G": 1, "P": 3, "W": 2}, {}),
    "mla_decode": ("mla_decode", {"B": 1, "H": 16, "P": 2, "W": 1}, {}),
    "mqa_logits": ("mqa_logits", {"T": 2, "N": 40}, {}),
    "mqa_logits_paged": ("mqa_logits_paged", {"B": 1, "P": 2, "W": 1, "N": 64}, {}),
    "kmeans_assign": ("kmeans_assign", CLUSTERS, {}),
    "kmeans_update": ("kmeans_update", CLUSTERS, {}),
    "kmeans": ("kmeans_step", CLUSTERS, {}),
    "knn_search": ("knn_search", {"Q": 3, "N": 70, "D": 32, "K": 4}, {"k": 4}),
    "knn_build": ("knn_build", {"N": 9, "D": 32, "K": 4}, {"k": 4}),
    "gemm_mxfp8": ("gemm_mxfp8", {"M": 3, "N": 8, "K": 32, "Mt": 1, "Nt": 1, "Kt": 1}, {}),
}
LINEAR_ATTENTION = {f"{rule}_{phase}" for rule in ("kda", "gdn") for phase in ("prefill", "decode")}


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    torch.manual_seed(0)
    torch._dynamo.reset()
    with ops.simulated() if request.param == "cpu" else contextlib.nullcontext():
        yield request.param


def compiled(function, device, **options):
    backend = "inductor" if device == "cuda" else "aot_eager"
    return torch.compile(function, fullgraph=True, backend=backend, **options)


class Workload:
    """A contract's problem, as a call of its function."""

    def __init__(self, name, device):
        if (
            name == "gemm_mxfp8"
            and device == "cuda"
            and torch.cuda.get_device_capability()[0] != 10
        ):
            pytest.skip("needs Blackwell")
        self.name, shape, self.options = WORKLOADS[name]
        path = next(each for each in corpus.workloads() if each.name == name).contract_path
        contract = load_contract(path)
        instance = Instance(path, contract.complete(shape), contract.types, 0)
        self.problem = problem = Problem(instance, NumpyArrays(0))
        inputs = [t.name for t in contract.tensors if t.is_input and t.name != "norms"]
        self.inputs = tuple(self._tensor(problem.buffers[n].array).to(device) for n in inputs)
        self.options = self.options | problem.scalars

    @staticmethod
    def _tensor(array):
        bits = torch.from_numpy(array.view(f"i{array.itemsize}").copy())
        return bits.view(getattr(torch, array.dtype.name))

    def __call__(self, *inputs):
        return getattr(ops, self.name)(*inputs, **self.options)

    def judge(self, results):
        results = results if isinstance(results, tuple) else (results,)
        outputs = {
            buffer.tensor.name: result.cpu().view(torch.uint8).numpy().view(buffer.dtype)
            for buffer, result in zip(self.problem.outputs, results, strict=True)
        }
        assert [x.shape for x in outputs.values()] == [b.shape for b in self.problem.outputs]
        assert self.problem.output_faults(outputs) == []


def test_the_whole_corpus_has_functions():
    assert {each.name for each in corpus.workloads()} == set(WORKLOADS) | LINEAR_ATTENTION


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_function_agrees_with_its_contract(name, device):
    workload = Workload(name, device)
    if device == "cpu":
        workload.judge(workload(*workload.inputs))
        return
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = workload(*workload.inputs)
    graph.replay()
    workload.judge(results)


@pytest.mark.parametrize("name", WORKLOADS)
def test_opcheck_and_torch_compile(name, device):
    workload = Workload(name, device)
    inputs = workload.inputs
    if name == "attention_fwd":
        inputs = tuple(x.clone().requires_grad_(x.is_floating_point()) for x in inputs)
    # Sums that arrive in no fixed order may round to the neighbouring bf16.
    close = {"rtol": 2**-6, "atol": 2**-8}
    if name == "quantize_fp8":
        close = {"rtol": 0, "atol": 0}
    # The check of the schema does arithmetic on the inputs, which PyTorch lacks for FP8.
    inputs = tuple(x.view(torch.uint8) if x.dtype == torch.float8_e4m3fn else x for x in inputs)
    torch.library.opcheck(getattr(torch.ops.cake, workload.name), inputs, workload.options, **close)
    workload.judge(compiled(workload, device)(*workload.inputs))


def normal(device, *shape, dtype=torch.bfloat16):
    return torch.randn(shape).to(device, dtype)


def test_sparsify_keeps_the_larger_two_of_four(device):
    sizes = torch.rand(21, 20, 4).argsort(-1).flatten(1)
    a = (sizes * (-1) ** torch.arange(80)).to(device, torch.bfloat16)
    product = ops.sparse_gemm(*ops.sparsify(a), torch.eye(80).to(a))
    assert torch.equal(product, a * (a.abs() >= 2))
    with pytest.raises(UsageError, match="multiple of 16 columns, but has 72"):
        ops.sparsify(a[:, :72])


def test_quantised_rows_feed_the_fp8_products(device):
    x = torch.randn(3, 128).to(device, torch.bfloat16)
    rows, scales = ops.quantize_fp8(x)
    identity, one = torch.eye(128, device=device).to(rows.dtype), scales.new_ones(1, 1)
    torch.testing.assert_close(ops.gemm_fp8(rows, identity, scales, one), x, rtol=0.07, atol=1e-4)

    up = torch.eye(128, device=device).repeat(1, 2, 1).to(rows.dtype)
    experts = torch.tensor([[0], [-1], [0]], dtype=torch.int32, device=device)
    layer = up, scales.new_ones(1, 2, 1), identity[None], one, experts, scales.new_ones(3, 1)
    restored = rows.float() * scales.T
    expected = torch.nn.functional.silu(restored) * restored * (experts == 0)
    torch.testing.assert_close(ops.moe_fused(rows, scales, *layer), expected, rtol=0.07, atol=1e-3)
    with pytest.raises(UsageError, match="multiple of 128 columns, up to 10240, but has 64"):
        ops.moe_fused(rows[:, :64], scales, *layer)
    with pytest.raises(UsageError, match="`residual` needs to be f32"):
        ops.moe_fused(rows, scales, *layer, x)


def test_a_compiled_block_takes_any_length(device):
    weight, projection = normal(device, 72), normal(device, 16, 72)

    def block(x):
        return ops.gemm(ops.rmsnorm(x, weight), projection)

    traced = compiled(block, device, dynamic=True)
    for length in (3, 5):
        # Scattered rows, which start off their alignment.
        x = normal(device, 2, length, 75)[..., 1:73]
        with torch.compiler.set_stance("fail_on_recompile" if length == 5 else "default"):
            result = traced(x)
        rows = torch.nn.functional.rms_norm(x.float(), (72,), weight.float(), 1e-6)
        torch.testing.assert_close(result.float(), rows @ projection.float().T, atol=0.2, rtol=0.02)


def test_attention_has_gradients(device):
    q, k, v = (normal(device, 2, 20, heads, 64).requires_grad_() for heads in (2, 1, 1))
    exact = [x.detach().double().requires_grad_() for x in (q, k, v)]
    expected = torch.nn.functional.scaled_dot_product_attention(
        *(x.transpose(1, 2) for x in exact), is_causal=True, enable_gqa=True
    ).transpose(1, 2)
    o = compiled(ops.attention, device)(q, k, v, causal=True)
    do = torch.randn_like(o)
    results = o, *torch.autograd.grad(o, (q, k, v), do)
    references = expected, *torch.autograd.grad(expected, exact, do.double())
    for result, reference in zip(results, references, strict=True):
        assert (result - reference).norm() <= 0.01 * reference.norm()


def blobs(device, count, each, D):
    """Points around centres that lie far apart, and the centre of each."""
    truth = torch.arange(count * each) % count
    points = 40 * torch.eye(count, D)[truth] + torch.randint(-1, 2, (count * each, D))
    return points.to(device, torch.float16), truth.to(device)


def test_kmeans_finds_blobs(device):
    x, truth = blobs(device, 4, 16, 5)
    options = {"iterations": 2, "init": "k-means++", "seed": 1}
    labels, centroids = compiled(ops.kmeans, device)(x, 4, **options)
    assert len(labels.unique()) == 4
    assert torch.equal(labels, labels[:4][truth])
    means = x.float().view(16, 4, 5).mean(0)
    torch.testing.assert_close(centroids[labels[:4].long()].float(), means, atol=0.02, rtol=0)
    torch.library.opcheck(torch.ops.cake.kmeans, (x, 4), options | {"iterations": 0})


@pytest.mark.parametrize("tolerance", [None, 1e9])
def test_kmeans_is_lloyds_algorithm(device, tolerance):
    x = torch.randint(-20, 20, (2, 40, 8)).to(device, torch.float16)
    start = x[:, :3].clone()
    labels, centroids = ops.kmeans(x, 3, 2, start, tolerance=tolerance)
    expected = start
    for _ in range(2 if tolerance is None else 0):
        nearest = torch.cdist(x.double(), expected.double()).argmin(-1)
        members = torch.nn.functional.one_hot(nearest, 3).double().mT
        expected = (members @ x.double() / members.sum(-1, keepdim=True)).half()
    torch.testing.assert_close(centroids, expected)
    assert torch.equal(labels.long(), torch.cdist(x.double(), centroids.double()).argmin(-1))
    assert torch.equal(start, x[:, :3])


def test_the_seed_picks_different_points_evenly():
    x = torch.zeros(1, 8, 1)
    picks = torch.cat([ops.seeding.at_random(x, 3, seed) for seed in range(800)])
    assert (picks.sort().values.diff() > 0).all()
    assert (picks.flatten().bincount() - 300).abs().max() < 60
    assert torch.equal(picks[5], ops.seeding.at_random(x, 3, 5)[0])


def test_kmeans_plus_plus_weighs_by_squared_distance():
    x = torch.tensor([0.0, 1.0, 3.0]).view(1, 3, 1).expand(6000, 3, 1)
    picks = ops.seeding.far_apart(x, 2, 0)
    after_first = picks[picks[:, 0] == 0, 1].bincount(minlength=3)
    np.testing.assert_allclose(after_first / after_first.sum(), [0, 0.1, 0.9], atol=0.03)


@pytest.mark.parametrize("own", [False, True])
def test_a_large_search_goes_in_blocks(device, own, monkeypatch):
    monkeypatch.setattr(ops.clustering, "_MOST_PAIRS", 4 * 9)
    points = torch.randint(-9, 9, (9, 3)).to(device, torch.bfloat16)
    queries = points if own else points[:6] + 1
    found, distances = ops.knn(points, 2, None if own else queries)
    every = (queries.float()[:, None] - points.float()).square().sum(-1)
    assert torch.equal(distances, every.topk(2, largest=False).values)
    assert torch.equal(distances, every.gather(1, found.long()))


def test_topk_takes_odd_rows_and_counts_a_nan_as_the_largest(device):
    x = normal(device, 2, 1, 101, dtype=torch.float32)
    x[0, 0, 7], x[1, 0, 100] = torch.nan, -torch.tensor(torch.nan)
    values, columns = ops.topk(x, 5)
    assert torch.equal(columns.sort().values.long(), x.topk(5).indices.sort().values)
    torch.testing.assert_close(values, x.gather(-1, columns.long()), rtol=0, atol=0, equal_nan=True)


def test_empty_batches_give_empty_results(device):
    x = normal(device, 0, 72)
    assert ops.gemm(x, normal(device, 16, 72)).shape == (0, 16)
    assert ops.rmsnorm(x, normal(device, 72)).shape == (0, 72)
    assert ops.softmax(x).shape == (0, 72) and ops.softmax(x.T).shape == (72, 0)
    assert ops.topk(x.float(), 1)[1].shape == (0, 1)
    assert ops.topk(normal(device, 3, 72).float(), 0)[0].shape == (3, 0)
    assert ops.knn_search(x, normal(device, 5, 72), 2)[0].shape == (0, 2)


def zeros(*shape, dtype=torch.bfloat16):
    return torch.zeros(shape, dtype=dtype)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.gemm(zeros(2, 8).float(), zeros(8, 8)), "`a` needs to be bf16"),
        (lambda: ops.gemm(zeros(2, 8), zeros(8)), r"`b` needs shape \[N, K\]"),
        (lambda: ops.gemm(zeros(2, 16), zeros(8, 8)), "`b` has K=8, but `a` has K=16"),
        (lambda: ops.gemm(zeros(2, 8).requires_grad_(), zeros(8, 8)), "no gradients"),
        (lambda: ops.attention(*[zeros(1, 2, 1, 32)] * 3), "64 or 128 channels"),
        (lambda: ops.kmeans(zeros(4, 8), 5), "from 1 to the 4 points"),
        (lambda: ops.kmeans(zeros(4, 8), 2, init="best"), "`init` needs"),
        (lambda: ops.kmeans(zeros(4, 8), 2, centroids=zeros(3, 8)), r"needs shape \[2, 8\]"),
        (lambda: ops.kmeans(zeros(4, 8).float(), 2), "bf16 or f16"),
        (lambda: ops.kmeans(zeros(4, 520), 2), "but got .*D=520"),
        (lambda: ops.knn(zeros(99, 8), 65), "but got .*K=65"),
        (lambda: ops.topk(zeros(2, 8).float(), 9), "from 0 to 8, but is 9"),
        (lambda: ops.topk(zeros(2, 72), 1), "`x` needs to be f32"),
        (lambda: ops.layernorm(zeros(2, 73), zeros(73), zeros(8)), "`bias`"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(UsageError, match=message), ops.simulated():
        call()


def test_tensors_on_the_cpu_need_the_simulator():
    with pytest.raises(UsageError, match="needs tensors on a CUDA device"):
        ops.gemm(zeros(2, 8), zeros(8, 8))


def delta_rule_calls(device):
    """One call for each op beneath the functions of linear attention."""
    tokens = [normal(device, 1, 2, 1, 128) for _ in range(4)] + [normal(device, 1, 2, 1)]
    weights = {
        "A_log": normal(device, 1, dtype=torch.float32),
        "dt_bias": normal(device, 128, dtype=torch.float32),
    }
    fused = {f"use_{what}_in_kernel": True for what in ("gate", "qk_l2norm", "beta_sigmoid")}
    fused |= weights | {"output_final_state": True}
    slots = torch.tensor([[1, 0]], dtype=torch.int32, device=device)

    def prefill(pool):
        return ops.chunk_kda(*tokens, lower_bound=-5.0, state_v_first=True, **fused)

    def in_place(pool):
        out = torch.empty_like(tokens[0])
        bias, state = weights["dt_bias"].view(1, 128), pool[:1]
        ops.flash_kda.fwd(*tokens, 0.1, out, weights["A_log"], bias, -5.0, state, state)
        return out

    def step(pool):
        gates = tokens[3][..., 0], tokens[4]
        options = fused | {"dt_bias": weights["dt_bias"][:1], "initial_state": pool[:1]}
        return ops.fused_recurrent_gated_delta_rule(*tokens[:3], gates[0], beta=gates[1], **options)

    def decode(pool):
        return ops.kda_decode(*tokens, pool, slots, lower_bound=-5.0, **weights)

    return {"prefill": prefill, "in_place": in_place, "step": step, "decode": decode}


class Recorder(torch.utils._python_dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "cake":
            self.calls.append((op, args))
        return op(*args, **kwargs or {})


@pytest.mark.parametrize("name", ["prefill", "in_place", "step", "decode"])
def test_linear_attention_under_opcheck_and_torch_compile(name, device):
    call = delta_rule_calls(device)[name]
    pool = normal(device, 2, 1, 128, 128, dtype=torch.float32)
    traced_pool = pool.clone()
    with Recorder() as recorder:
        expected = call(pool)
    torch.testing.assert_close(compiled(call, device)(traced_pool), expected, rtol=0, atol=0)
    assert torch.equal(pool, traced_pool)
    ((op, arguments),) = recorder.calls
    if name != "in_place":
        torch.library.opcheck(op, arguments)

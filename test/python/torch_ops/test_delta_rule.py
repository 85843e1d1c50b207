"""`cake.ops` agrees with the fp64 recurrence: in the simulator, and on a GPU under graph replay."""

import inspect
import re
from itertools import pairwise
from pathlib import Path

import pytest

from cake import UsageError

torch = pytest.importorskip("torch")
ops = pytest.importorskip("cake.ops")

D = 128
FUSED = {
    "use_gate_in_kernel": True,
    "use_qk_l2norm_in_kernel": True,
    "use_beta_sigmoid_in_kernel": True,
}


class Place:
    """Where the kernels run. `check(call, judge)` tries a call on fresh random inputs."""

    def __init__(self, device):
        self.device, self.draws = device, []
        torch.manual_seed(0)

    def drawn(self, draw):
        tensor = draw().to(self.device)
        self.draws.append(lambda: tensor.copy_(draw()))
        return tensor

    def normal(self, *shape, dtype=torch.bfloat16, mean=0.0, spread=1.0):
        return self.drawn(lambda: (mean + spread * torch.randn(shape)).to(dtype))

    def states(self, N, H, dtype=torch.float32):
        return self.normal(N, H, D, D, dtype=dtype, spread=0.25)

    def tokens(self, B, T, G, H, channels):
        # As a fused projection leaves them.
        q, k, v = self.normal(B, T, 2 * G + H, D).split([G, G, H], 2)
        return [q, k, v, self.normal(B, T, H, *channels), self.normal(B, T, H)]

    def weights(self, H, channels):
        return {
            "A_log": self.normal(H, dtype=torch.float32, mean=1, spread=0.5),
            "dt_bias": self.normal(H * (D if channels else 1), dtype=torch.float32, mean=-3),
        }

    def check(self, call, expect, bound=0.01):
        if self.device == "cpu":
            with ops.simulated():
                return assert_close(expect(), call(), bound)
        # The very first call is captured.
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            results = call()
        for _ in range(3):
            for redraw in self.draws:
                redraw()
            expected = expect()
            graph.replay()
            assert_close(expected, results, bound)
        return None


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def place(request):
    return Place(request.param)


def assert_close(expected, results, bound):
    for reference, result in zip(expected, results, strict=True):
        assert result.shape == reference.shape
        error = result.cpu().double() - reference
        assert error.norm() <= bound * reference.norm()
        assert (error.abs() <= 10 * bound * reference.abs().amax()).all()


def recur(tokens, state, A_log=None, dt_bias=None, lower_bound=None, fused=True):
    """One sequence, from a state of [H, K, V]: the outputs, and every state on the way."""
    q, k, v, g, beta = (x.cpu().double() for x in tokens)
    g, H = g if g.ndim == 3 else g[..., None], v.shape[1]
    if A_log is not None:
        rate, x = A_log.cpu().double().exp()[:, None], g + dt_bias.cpu().double().view(H, -1)
        g = lower_bound * (rate * x).sigmoid() if lower_bound else -rate * x.exp().log1p()
    if fused:
        q, k = (x / (x.square().sum(-1, keepdim=True) + 1e-6).sqrt() for x in (q, k))
        beta = beta.sigmoid()
    q, k = (x.repeat_interleave(H // x.shape[1], 1) for x in (q, k))
    o, states = torch.zeros_like(v), [state.cpu().double()]
    for t in range(len(v)):
        decayed = g[t].exp()[..., None] * states[-1]
        update = beta[t, :, None] * (v[t] - torch.einsum("hkv,hk->hv", decayed, k[t]))
        states.append(decayed + k[t, :, :, None] * update[:, None])
        o[t] = torch.einsum("hkv,hk->hv", states[-1], q[t]) * D**-0.5
    return o, states


def reference(tokens, initial, offsets=None, value_first=False, **options):
    B, T, H = tokens[-1].shape
    flat = [x.flatten(0, 1) for x in tokens]
    outputs, finals = [], []
    spans = pairwise(range(0, B * T + 1, T) if offsets is None else offsets.tolist())
    for n, (start, end) in enumerate(spans):
        state = torch.zeros(H, D, D) if initial is None else initial[n]
        o, states = recur(
            [x[start:end] for x in flat], state.mT if value_first else state, **options
        )
        outputs.append(o)
        finals.append(states[-1].mT if value_first else states[-1])
    return torch.cat(outputs).view(B, T, H, D), torch.stack(finals)


def changing_offsets(place, N, T):
    def draw():
        return torch.cat([torch.tensor([0, T]), torch.randint(T + 1, [N - 1])]).sort().values

    return place.drawn(draw)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_flash_kda_over_packed_sequences(place, dtype):
    tokens, weights = place.tokens(1, 90, 2, 2, [D]), place.weights(2, [D])
    initial, offsets = place.states(4, 2, dtype), changing_offsets(place, 4, 90)
    out, final = torch.empty_like(tokens[3]), torch.empty_like(initial)

    def call():
        ops.flash_kda.fwd(*tokens, D**-0.5, out, *weights.values(), -5.0, initial, final, offsets)
        return out, final

    place.check(call, lambda: reference(tokens, initial, offsets, True, **weights, lower_bound=-5))


def test_flash_kda_updates_a_batch_of_states_in_place(place):
    tokens, weights, state = (
        place.tokens(2, 20, 1, 1, [D]),
        place.weights(1, [D]),
        place.states(2, 1),
    )
    out = torch.empty_like(tokens[3])

    def call():
        ops.flash_kda.fwd(*tokens, D**-0.5, out, *weights.values(), -2.0, state, state)
        return out, state

    place.check(call, lambda: reference(tokens, state, None, True, **weights, lower_bound=-2))


@pytest.mark.parametrize(
    ("function", "T", "value_first", "gate"),
    [
        ("chunk_kda", 40, False, {"lower_bound": -5.0}),
        ("chunk_gated_delta_rule", 40, True, {}),
        ("fused_recurrent_kda", 3, False, {}),
        ("fused_recurrent_kda", 1, True, {"lower_bound": -5.0}),
        ("fused_recurrent_gated_delta_rule", 2, False, {}),
    ],
)
def test_fla_with_grouped_heads(place, function, T, value_first, gate):
    channels = [D] if "kda" in function else []
    *qkvg, beta = tokens = place.tokens(2, T, 1, 2, channels)
    gate, initial = gate | place.weights(2, channels), place.states(2, 2)
    states = {"initial_state": initial, "output_final_state": True, "state_v_first": value_first}
    place.check(
        lambda: getattr(ops, function)(*qkvg, beta=beta, **FUSED, **gate, **states),
        lambda: reference(tokens, initial, None, value_first, **gate),
    )


def test_fla_defaults_fuse_nothing(place):
    q, k, v = (place.normal(1, 35, 1, D, spread=0.07) for _ in range(3))
    g = place.drawn(lambda: -(torch.rand(1, 35, 1, D) ** 4))
    tokens = [q, k, v, g, place.drawn(lambda: torch.rand(1, 35, 1))]

    def call():
        o, final = ops.chunk_kda(*tokens)
        assert final is None
        return [o]

    place.check(call, lambda: reference(tokens, None, fused=False)[:1])


@pytest.mark.parametrize(("function", "T"), [("kda_decode", 3), ("gdn_decode", 1), ("fla", 3)])
def test_decoding_over_a_pool(place, function, T):
    channels, B = [] if function == "gdn_decode" else [D], 4
    tokens, weights = place.tokens(B, T, 1, 2, channels), place.weights(2, channels)
    # The pool of `kda_decode` may share its pages with something else.
    pool = place.states(B * T, 3 if channels else 2)[:, :2]
    slots = place.drawn(lambda: (torch.randperm(B * T) - T - 1).clip(-1).view(B, T).int())
    accepted = place.drawn(lambda: torch.randint(1, T + 1, [B]).int())

    def call():
        if function != "fla":
            return getattr(ops, function)(*tokens, pool, slots, accepted, **weights), pool
        indices = {"ssm_state_indices": slots, "num_accepted_tokens": accepted}
        return ops.fused_recurrent_kda_fwd(
            *tokens, **weights, **FUSED, **indices, initial_state=pool, state_v_first=True
        )

    def expect():
        o, after = torch.zeros(B, T, 2, D).double(), pool.cpu().double()
        for b, places in enumerate(slots.tolist()):
            if (source := places[accepted[b] - 1]) >= 0:
                o[b], states = recur([x[b] for x in tokens], pool[source].mT, **weights)
                for slot, state in zip(places, states[1:], strict=True):
                    if slot >= 0:
                        after[slot] = state.mT
        return o, after

    place.check(call, expect, bound=0.004)


@pytest.mark.gpu
def test_a_pool_beyond_2_to_the_31_elements():
    place = Place("cuda")
    tokens, weights, state = (
        place.tokens(1, 1, 1, 2, [D]),
        place.weights(2, [D]),
        place.states(1, 2),
    )
    pool = torch.zeros(2**16 + 2, 2, D, D, dtype=torch.bfloat16, device="cuda")
    pool[-1:] = state
    expected = reference(tokens, pool[-1:], None, True, **weights)
    o = ops.kda_decode(*tokens, pool, torch.tensor([len(pool) - 1], device="cuda"), **weights)
    assert_close(expected, [o, pool[-1:]], 0.004)


def test_the_manual_s_example():
    page = (Path(__file__).parents[3] / "docs/linear-attention.md").read_text()
    (code,) = re.findall(r"```python\n(.*?)```", page, re.S)
    with ops.simulated():
        exec(code.replace('"cuda"', '"cpu"'), scope := {})
    assert scope["o"].shape == (2, 1, 2, D) and scope["o"].isfinite().all()


def test_no_tokens_leave_the_state():
    place = Place("cpu")
    state = place.states(2, 1)
    o, final = ops.chunk_kda(*place.tokens(2, 0, 1, 1, [D]), None, state, True)
    assert o.shape == (2, 0, 1, D) and torch.equal(final, state)


def zeros(*shape, dtype=torch.bfloat16):
    return torch.zeros(shape, dtype=dtype)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"allow_neg_eigval": True}, "`allow_neg_eigval` is not supported"),
        ({"return_intermediate_states": True}, "`return_intermediate_states` is not supported"),
        ({"cp_context": object()}, "`cp_context` is not supported"),
        ({"head_first": True}, "`head_first` is not supported"),
        ({"ssm_state_indices": zeros(2)}, "`ssm_state_indices` is not supported"),
        ({"use_gate_in_kernel": True}, "needs `A_log`"),
        ({"use_gate_in_kernel": True, "A_log": zeros(2)}, r"`A_log` needs \[1\] elements"),
        ({"use_gate_in_kernel": True, "A_log": zeros(1), "lower_bound": 1.0}, "at most 0"),
        ({"q": zeros(2, 4, 1, D, dtype=torch.float16)}, "`q` needs to be bf16"),
        ({"v": zeros(2, 4, 1, 64)}, r"`v` needs shape \[B, T, heads, 128\]"),
        ({"q": zeros(2, 4, 2, D)}, "multiples of its 2 key heads"),
        ({"g": zeros(2, 4, 1)}, "`g` needs shape"),
        ({"beta": zeros(2, 4, 1, D)}, "`beta` needs shape"),
        ({"initial_state": zeros(3, 1, D, D)}, "`initial_state` needs shape"),
        ({"cu_seqlens": torch.tensor([0, 8])}, "a batch of 1"),
        ({"v": zeros(2, 4, 1, D).requires_grad_()}, "no gradients"),
        ({"beta": zeros(2, 4, 1, dtype=torch.float32).requires_grad_()}, "no gradients"),
    ],
)
def test_what_is_not_supported_is_refused(change, message):
    names = ["q", "k", "v", "g", "beta"]
    arguments = dict(zip(names, Place("cpu").tokens(2, 4, 1, 1, [D]), strict=True))
    with pytest.raises(UsageError, match=message), ops.simulated():
        ops.chunk_kda(**arguments | change)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("flash_kda", "fwd"),
        ("fla.ops.kda", "chunk_kda"),
        ("fla.ops.kda", "fused_recurrent_kda"),
        ("fla.ops.kda.fused_recurrent", "fused_recurrent_kda_fwd"),
        ("fla.ops.gated_delta_rule", "chunk_gated_delta_rule"),
        ("fla.ops.gated_delta_rule", "fused_recurrent_gated_delta_rule"),
    ],
)
def test_arguments_are_those_of_the_original(module, name):
    def arguments(owner):
        parameters = inspect.signature(getattr(owner, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters]

    ours = ops.flash_kda if module == "flash_kda" else ops
    assert arguments(ours) == arguments(pytest.importorskip(module))

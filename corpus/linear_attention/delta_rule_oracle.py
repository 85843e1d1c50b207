"""What the linear attention contracts share: the delta rule in float64, and ways to draw inputs.

Kimi Delta Attention has a decay for each key channel, and Gated DeltaNet one for each head.
A state is stored value by key.
"""

from math import log

from cake.harness import Input, Scalar

D = 128
EPSILON = 1e-6
OPTIONS = {"sigmoid": True, "normalize": True}


def logistic(x, xp):
    return xp.exp(-softplus(-x, xp))


def softplus(x, xp):
    return xp.logaddexp(x, xp.zeros_like(x))


def unit(x):
    return x / ((x * x).sum(-1)[..., None] + EPSILON) ** 0.5


def log_decay(g, A_log, dt_bias, lower_bound, gate, xp):
    """With a last dimension of channels, or of 1."""
    if dt_bias.ndim == 1:
        g, dt_bias = g[..., None], dt_bias[:, None]
    rate = xp.exp(A_log)[:, None]
    if gate == "bounded":
        return lower_bound * logistic(rate * (g + dt_bias), xp)
    return {"softplus": lambda: -rate * softplus(g + dt_bias, xp), "given": lambda: g}[gate]()


def operands(q, k, v, beta, log_decays, scale, sigmoid, normalize, xp):
    """What `step` takes for every token, as rows and columns."""
    if normalize:
        q, k = unit(q), unit(k)
    strength = (logistic(beta, xp) if sigmoid else beta)[..., None]
    columns = [x[..., None] for x in (scale * q, k, v)]
    return [*columns, (strength * k)[..., None, :], xp.exp(log_decays)[..., None, :]]


def step(state, q, k, v, written_key, decay):
    """Advances states by one token, in place, and returns the outputs."""
    state *= decay
    state += (v - state @ k) * written_key
    return (state @ q)[..., 0]


def recurrence(state, offsets, tokens, xp):
    """The outputs and final states of packed sequences, token by token and side by side."""
    lengths = (offsets[1:] - offsets[:-1]).tolist()
    # With the longest first, those that have a t-th token are the first `live[t]`.
    order = sorted(range(len(lengths)), key=lambda n: -lengths[n])
    live = [sum(length > t for length in lengths) for t in range(max(lengths))]
    starts = offsets[order].tolist()
    rows = [start + t for t, count in enumerate(live) for start in starts[:count]]
    rows = xp.asarray(rows, device=offsets.device)
    tokens, running = [x[rows] for x in tokens], state[order]
    outputs, first = [], 0
    for count in live:
        outputs.append(step(running[:count], *(x[first : first + count] for x in tokens)))
        first += count
    in_turn = xp.concatenate(outputs)
    o, final = xp.empty_like(in_turn), xp.empty_like(running)
    o[rows], final[order] = in_turn, running
    return o, final


def decay_rates(random, shape, xp):
    return xp.log(1 + 15 * random.uniform(shape))


def time_step_biases(random, shape, xp):
    """Their softplus is log-uniform from 0.001 to 0.1."""
    return xp.log(xp.expm1(xp.exp(log(0.001) + log(100) * random.uniform(shape))))


def gates(random, shape, A_log, dt_bias, gate, xp):
    """Logits, or where the gate is given, the log-decays that the unbounded form makes of them."""
    g = random.normal(shape)
    return (
        log_decay(g, A_log, dt_bias, None, "softplus", xp).reshape(shape) if gate == "given" else g
    )


def strengths(random, shape, sigmoid, xp):
    return random.normal(shape) if sigmoid else logistic(random.normal(shape), xp)


def keys(random, shape, normalize):
    return random.normal(shape) if normalize else unit(random.normal(shape))


def states(random, shape):
    """About as large as a state becomes, so that neither it nor the tokens hide the other."""
    return 0.25 * random.normal(shape)


def around(centre, spread):
    return lambda random, shape: centre + spread * random.normal(shape)


def parallel_keys(random, shape):
    return random.normal(shape[-2:]) + 0.1 * random.normal(shape)


def token_inputs(tokens, key_heads, channels):
    """The first arguments of every kernel. `channels` is the gate's shape within a head."""
    return [
        Input("q", "bf16", *tokens, key_heads, D, value=keys),
        Input("k", "bf16", *tokens, key_heads, D, value=keys),
        Input("v", "bf16", *tokens, "H", D),
        Input("g", "decay", *tokens, "H", *channels, value=gates),
        Input("beta", "bf16", *tokens, "H", value=strengths),
        Input("A_log", "f32", "H", value=decay_rates),
        Input("dt_bias", "f32", "H", *channels, value=time_step_biases),
    ]


SCALARS = [Scalar("scale", D**-0.5), Scalar("lower_bound", -5.0)]

# Inputs that are hard on the arithmetic, by name.
STRESS = {
    "saturated gate": {"g": around(30, 1)},
    "flickering gate": {"g": around(0, 8)},
    "slow decay": {"g": around(-8, 1)},
    "parallel keys": {"k": parallel_keys, "g": around(-8, 1), "beta": around(4, 1)},
    "tiny keys": {"q": around(0, 1e-4), "k": around(0, 1e-4)},
}

# The forms of a call that libraries and models use, as compile-time parameters.
GIVEN = {"gate": "given", "decay": "f32", "sigmoid": False}
PLAIN = {"gate": "given", "sigmoid": False, "normalize": False}

"""A layer of gated experts of width 128, in e4m3 with a scale for each 128 depths, added to `y`.

For each token and each of its experts, h = silu(gate x) * (up x). `up` holds the gate's 128 rows
and then the up projection's. `h` is quantised as `quantize_fp8` does it, and weight * (down h) is
added to the token's row of `y`. An expert of -1 is none. Weights have a scale for each 128x128
block.
"""

from cake.harness import Bandwidth, Case, Contract, InOutput, Input

WIDTH = 128
# Hopper keeps about 13 bits of a running sum of FP8 products. This bounds a whole product's error.
SUM_ERROR = 2**-10


def to_e4m3(values, xp):
    spacing = 2 ** (xp.floor(xp.log2(abs(values).clip(2.0**-6))) - 3)
    return ((values / spacing).round() * spacing).clip(-448, 448)


def rms(values):
    return (values * values).mean(-1)[..., None] ** 0.5


def hidden_values(gate, value, xp):
    """The quantised values and their doubt: one near a tie may have been rounded either way."""
    silu = gate * (0.5 + 0.5 * xp.tanh(gate / 2))
    exact = silu * value
    error = SUM_ERROR * (rms(gate) * abs(value) + rms(value) * abs(silu))
    largest = xp.amax(abs(exact), -1)[:, None].clip(2.0**-100)
    drift = xp.amax(error * (abs(exact) == largest), -1)[:, None] / largest
    error, scale = error + drift * abs(exact), largest / 448
    low, high = (to_e4m3((exact + side * error) / scale, xp) * scale for side in (-1, 1))
    return (high + low) / 2, (high - low) / 2, drift


def oracle(x, x_scales, up, up_scales, down, down_scales, experts, weights, y, T, K, xp):
    block = xp.arange(K, device=x.device) // 128
    x = x * x_scales[block].T
    expected, bound = 1 * y, 1e-6 * abs(y)
    for t in range(T):
        chosen, share = experts[t].clip(0), (weights[t] * (experts[t] >= 0))[:, None]
        scaled = (up_scales[chosen][:, :, block] * x[t])[..., None]
        both = (up[chosen].reshape(-1, 2, WIDTH, K) @ scaled)[..., 0]
        hidden, doubt, drift = hidden_values(both[:, 0], both[:, 1], xp)
        matrix = down[chosen] * (down_scales[chosen][:, block] * share)[..., None]
        parts = (matrix @ hidden[..., None])[..., 0]
        expected[t] += parts.sum(0)
        rounding = drift * abs(parts) + 2 * SUM_ERROR * rms(parts)
        bound[t] += ((abs(matrix) @ doubt[..., None])[..., 0] + rounding).sum(0)
    return lambda y: abs(y - expected) <= bound


def touched(T, E, top):
    """How many experts uniform routing reaches on average."""
    return round(E * (1 - (1 - top / E) ** T))


def routing(random, T, E, top, xp):
    """Random, but it reaches exactly `touched` experts, so that the traffic is known."""
    pool = random.uniform((E,)).argsort()[: touched(T, E, top)]
    tokens, members = (xp.arange(length, device=pool.device) for length in (T, len(pool)))
    scores = random.uniform((T, len(pool))) + (members % T == tokens[:, None])
    return pool[(-scores).argsort(-1)[:, :top]]


def traffic(T, K, E, top):
    return touched(T, E, top) * 3 * WIDTH * K


def around(size):
    return lambda random, shape: size * (0.5 + random.uniform(shape))


def for_unit_sums(random, shape, K):
    return (0.5 + random.uniform(shape)) / K**0.5


def same_for_all(random, shape, top):
    return random.integers(0, 1, shape) + random.uniform((top,)).argsort()


def some_absent(random, shape, E):
    return random.integers(-E, E, shape).clip(-1)


def some_zero(random, shape):
    return random.integers(0, 2, shape)


def tokens_of_every_scale(random, Kt, T):
    return (0.5 + random.uniform((Kt, T))) * 10 ** (8 * random.uniform((T,)) - 6)


def sizes(T, E, top=2, K=256):
    return {"T": T, "K": K, "Kt": K // 128, "E": E, "top": top}


contract = Contract(
    arguments=[
        Input("x", "f8e4m3", "T", "K"),
        Input("x_scales", "f32", "Kt", "T", value=around(1)),
        Input("up", "f8e4m3", "E", 2 * WIDTH, "K"),
        Input("up_scales", "f32", "E", 2, "Kt", value=for_unit_sums),
        Input("down", "f8e4m3", "E", "K", WIDTH),
        Input("down_scales", "f32", "E", "Kt", value=around(WIDTH**-0.5)),
        Input("experts", "i32", "T", "top", value=routing),
        Input("weights", "f32", "T", "top", value=around(0.3)),
        # The experts' results are added in any order.
        InOutput("y", "f32", "T", "K", repeatable=False),
    ],
    oracle=oracle,
    small=sizes(20, 2),
    shapes=[sizes(T, 512, 10, 2048) for T in (32, 64, 128, 8, 1)],
    cases=[
        Case("one token", sizes(1, 3)),
        Case("one expert", sizes(5, 1, top=1)),
        Case("idle experts", sizes(13, 40)),
        Case("full depth", sizes(13, 2, K=2048)),
        Case("one token at full depth", sizes(1, 2, K=2048)),
        Case("odd depth", sizes(13, 2, K=384)),
        Case("few tokens at an odd depth", sizes(2, 2, K=384)),
        Case("ten experts each", sizes(3, 12, top=10)),
        Case("a whole group", sizes(16, 3), {"experts": same_for_all}),
        Case("one over a group", sizes(17, 3), {"experts": same_for_all}),
        Case("all tokens on one expert", sizes(128, 1, top=1)),
        Case("over 128 tokens", sizes(131, 5)),
        Case("absent and repeated experts", sizes(21, 3), {"experts": some_absent}),
        Case("few tokens, some absent", sizes(9, 3), {"experts": some_absent}),
        Case("no experts", sizes(13, 3), {"experts": -1}),
        Case("zero blocks", sizes(13, 3), {"x_scales": some_zero}),
        Case("extreme scales", sizes(13, 3), {"x_scales": tokens_of_every_scale, "y": 0}),
        Case("few extreme tokens", sizes(9, 3), {"x_scales": tokens_of_every_scale, "y": 0}),
    ],
    baseline=Bandwidth(),
    traffic=traffic,
    target="sm_90a",
)

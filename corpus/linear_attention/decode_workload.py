"""The contract of `kda_decode` and of `gdn_decode`, which differ in the shape of the gate.

Sequence b starts from the state in slot `slots[b, accepted[b] - 1]` of the pool, and leaves its
state after token t in `slots[b, t]`. A negative slot keeps nothing. A sequence that would start
from one is padding: its outputs are zero, whatever its inputs hold, and it writes no state.
"""

from math import nan

from delta_rule_oracle import (
    GIVEN,
    OPTIONS,
    PLAIN,
    SCALARS,
    STRESS,
    D,
    log_decay,
    operands,
    states,
    step,
    token_inputs,
)

from cake.harness import Case, Contract, InOutput, Input, Output


def oracle(
    q, k, v, g, beta, A_log, dt_bias, slots, accepted, pool, scale, lower_bound,
    gate, sigmoid, normalize, B, T, G, H, xp,
):  # fmt: skip
    key_heads = [h * G // H for h in range(H)]
    log_decays = log_decay(g, A_log, dt_bias, lower_bound, gate, xp)
    q, k = q[:, :, key_heads], k[:, :, key_heads]
    tokens = operands(q, k, v, beta, log_decays, scale, sigmoid, normalize, xp)
    sources = slots[list(range(B)), accepted - 1]
    live = sources >= 0
    state, o, pool = pool[sources[live]], xp.zeros_like(v), xp.asarray(pool, copy=True)
    for t in range(T):
        o[live, t] = step(state, *(x[live, t] for x in tokens))
        places = slots[live, t]
        pool[places[places >= 0]] = state[places >= 0]
    return {"o": o, "pool": pool}


def shuffled_slots(random, B, T, P):
    if P < B * T:
        raise ValueError(f"needs a slot for each of {B * T} tokens, but P is {P}")
    return random.uniform((P,)).argsort()[: B * T].reshape(B, T)


def sizes(B, T, G, H):
    return {"B": B, "T": T, "G": G, "H": H, "P": B * T + 1}


def padded_values(random, shape):
    """For the case `padding`, whose odd sequences hold NaN."""
    values = random.normal(shape)
    values[1::2] = nan
    return values


PADDING = {
    "slots": lambda: [[4, 0, 7], [-1, -1, -1], [-1, 2, -1], [5, -1, 6], [-1, -1, 9]],
    "accepted": lambda: [2, 1, 2, 2, 3],
    "v": padded_values,
}
CASES = [
    Case("one token", sizes(3, 1, 1, 1)),
    Case("six tokens", sizes(1, 6, 2, 6)),
    Case("padding", sizes(5, 3, 1, 1), PADDING),
    Case("all padding", sizes(2, 1, 1, 1), {"slots": -1}),
    *(Case(name, {}, inputs) for name, inputs in STRESS.items()),
    Case("bf16 states", settings={"state": "bf16"}),
    Case("given gate", settings=GIVEN),
    Case("nothing fused", settings=PLAIN),
]


def decode_contract(channels, gate, other_gate, shapes, baseline):
    def traffic(B, T, G, H):
        """With fp32 states: each is read once, and written for every token."""
        tokens = 2 * B * T * (2 * G * D + H * (2 * D + (D if channels else 1) + 1))
        return tokens + 4 * B * H * D * D * (1 + T)

    return Contract(
        arguments=[
            *token_inputs(["B", "T"], "G", channels),
            Input("slots", "i32", "B", "T", value=shuffled_slots),
            Input(
                "accepted", "i32", "B", value=lambda random, B, T: random.integers(1, T + 1, [B])
            ),
            InOutput("pool", "state", "P", "H", D, D, value=states),
            Output("o", "bf16", "B", "T", "H", D),
            *SCALARS,
        ],
        types={"decay": "bf16", "state": "f32"},
        options={**OPTIONS, "gate": gate},
        oracle=oracle,
        small=sizes(2, 2, 1, 2),
        shapes=shapes,
        cases=[*CASES, Case(f"{other_gate} gate", settings={"gate": other_gate})],
        baseline=baseline,
        traffic=traffic,
        target="sm_90a",
    )

"""The contract of `kda_prefill` and of `gdn_prefill`, which differ in the shape of the gate."""

from itertools import accumulate

from delta_rule_oracle import (
    GIVEN,
    OPTIONS,
    PLAIN,
    SCALARS,
    STRESS,
    D,
    log_decay,
    operands,
    recurrence,
    states,
    token_inputs,
)

from cake.harness import Case, Contract, Input, Output, Tolerance

# A chunked kernel rounds keys, updates and the state to bf16 before each product, which leaves an
# error of 0.4% of a row's RMS, and of 1% where the keys are alike; this allows ten times that.
OUTPUT_TOLERANCE = Tolerance(2**-6, 0.1, per_row=True, floor=0.5)
# Along a direction that many keys share, the error of a state's row gathers in a few channels.
STATE_TOLERANCE = Tolerance(2**-6, 0.16, per_row=True, floor=0.5)
UNEVEN = [1300, 547, 2048, 963, 271, 3063]


def oracle(
    q, k, v, g, beta, A_log, dt_bias, cu_seqlens, initial, scale, lower_bound,
    gate, sigmoid, normalize, has_initial, has_final, N1, H, xp,
):  # fmt: skip
    log_decays = log_decay(g, A_log, dt_bias, lower_bound, gate, xp)
    tokens = operands(q, k, v, beta, log_decays, scale, sigmoid, normalize, xp)
    if not has_initial:
        initial = xp.zeros((N1 - 1, H, D, D), dtype=q.dtype, device=q.device)
    o, final = recurrence(initial, cu_seqlens, tokens, xp)
    return {"o": o, "final": final if has_final else final[:0]}


def usual_offsets(T, N1):
    """The uneven batch that FlashKDA is timed on, at its size; otherwise equal lengths."""
    if (sum(UNEVEN), len(UNEVEN) + 1) == (T, N1):
        return [0, *accumulate(UNEVEN)]
    return [T * n // (N1 - 1) for n in range(N1)]


def sizes(T, N, H):
    return {"T": T, "H": H, "N1": N + 1, "Ni": N, "Nf": N}


def packed(name, lengths, inputs=None, H=1, large=False, **settings):
    shape = sizes(sum(lengths), len(lengths), H)
    shape["Ni"] *= settings.get("has_initial", True)
    shape["Nf"] *= settings.get("has_final", True)
    inputs = {"cu_seqlens": lambda: [0, *accumulate(lengths)], **(inputs or {})}
    return Case(name, shape, inputs, settings, large)


def steep(random, shape):
    """Log-decays that no bounded gate gives, between tokens that forget almost nothing."""
    return -40 * random.uniform(shape) ** 4


CASES = [
    packed("one token", [1]),
    packed("ragged and empty", [0, 70, 0, 0, 1, 129, 15, 0]),
    packed("many heads", [17, 3], H=7),
    *(Case(name, sizes(200, 1, 1), inputs) for name, inputs in STRESS.items()),
    packed("bf16 states and 64-bit offsets", [65, 0, 20], state="bf16", index="i64"),
    packed("no initial state", [33, 0, 64], has_initial=False),
    packed("no final state", [33, 64], has_final=False),
    packed("no states", [97], has_initial=False, has_final=False),
    packed("given gate", [130, 9], **GIVEN),
    packed("steep given gate", [130], {"g": steep}, **GIVEN),
    packed("nothing fused", [80], **PLAIN),
    packed("long and slow", [4096], STRESS["slow decay"], H=2, large=True),
    packed("many sequences", [n * 37 % 101 for n in range(300)], H=5, large=True),
]


def prefill_contract(channels, gate, other_gate, shapes, baseline):
    return Contract(
        arguments=[
            *token_inputs(["T"], "H", channels),
            Input("cu_seqlens", "index", "N1", value=usual_offsets),
            Input("initial", "state", "Ni", "H", D, D, value=states),
            Output("o", "bf16", "T", "H", D, tolerance=OUTPUT_TOLERANCE),
            Output("final", "state", "Nf", "H", D, D, tolerance=STATE_TOLERANCE),
            *SCALARS,
        ],
        types={"decay": "bf16", "state": "f32", "index": "i32"},
        options={**OPTIONS, "gate": gate, "has_initial": True, "has_final": True},
        oracle=oracle,
        small=sizes(400, 2, 2),
        shapes=shapes,
        cases=[*CASES, packed(f"{other_gate} gate", [130, 9], gate=other_gate)],
        baseline=baseline,
        target="sm_90a",
    )

"""The logits of a multi-query indexer in FP8, over a range of keys for each query."""

from math import inf

from attention_oracle import LOGIT_TOLERANCE, count_up, index_logits, positive_scales

from cake.harness import Case, Contract, Input, Output, Rate

HEADS, D, SIDE = 64, 128, 8192


def oracle(q, k, scales, weights, starts, ends, T, N, xp):
    blocks = [slice(t, t + 64) for t in range(0, T, 64)]
    logits = xp.concatenate([index_logits(q[t], k, scales, weights[t]) for t in blocks])
    keys = count_up(N, q, xp)
    return xp.where((keys >= starts[:, None]) & (keys < ends[:, None]), logits, -inf)


def cublas_fp8():
    import torch

    a, b = (torch.randn(SIDE, SIDE, device="cuda").to(torch.float8_e4m3fn) for _ in range(2))
    one = torch.ones((), device="cuda")

    def configuration(fast):
        return lambda: torch._scaled_mm(
            a, b.T, one, one, out_dtype=torch.bfloat16, use_fast_accum=fast
        )

    return {"fast accumulation": configuration(True), "promoted": configuration(False)}


def anywhere(random, T, N):
    return random.integers(0, N + 1, (T,))


def every_third_empty(T, N):
    return [N if t % 3 else 0 for t in range(T)]


contract = Contract(
    arguments=[
        Input("q", "f8e4m3", "T", HEADS, D),
        Input("k", "f8e4m3", "N", D),
        Input("scales", "f32", "N", value=positive_scales),
        Input("weights", "f32", "T", HEADS),
        Input("starts", "i32", "T", value=lambda T: [0] * T),
        # Causal, with the queries at the end of the keys.
        Input("ends", "i32", "T", value=lambda T, N: [max(N - T + t + 1, 0) for t in range(T)]),
        Output("logits", "f32", "T", "N", tolerance=LOGIT_TOLERANCE),
    ],
    oracle=oracle,
    small={"T": 24, "N": 704},
    shapes=[{"T": 4096, "N": 8192}, {"T": 4096, "N": 32768}],
    cases=[
        Case("one key", {"T": 1, "N": 1}),
        Case("tails", {"T": 13, "N": 131}),
        Case("more queries than keys", {"T": 70, "N": 33}),
        Case("any ranges", {"T": 41, "N": 333}, {"starts": anywhere, "ends": anywhere}),
        Case("late ranges", {"T": 9, "N": 400}, {"starts": 300}),
        Case("all empty", {"T": 9, "N": 100}, {"starts": 70, "ends": 70}),
        Case("one query", {"T": 1, "N": 515}),
        Case("whole tiles", {"T": 16, "N": 256}, {"ends": 256}),
        Case("one key past a tile", {"T": 5, "N": 257}, {"ends": 257}),
        Case("only the last key", {"T": 9, "N": 300}, {"starts": 299, "ends": 300}),
        Case("ranges that end before they start", {"T": 9, "N": 300}, {"starts": 290, "ends": 3}),
        Case("a sliding window", {"T": 17, "N": 400}, {"starts": lambda ends: ends - 130}),
        Case("some queries empty", {"T": 19, "N": 140}, {"ends": every_third_empty}),
        Case("no product above zero", {"T": 3, "N": 70}, {"q": 1, "k": -1}),
    ],
    baseline=Rate(
        "cuBLAS's FP8 rate",
        configurations=cublas_fp8,
        flops=2 * SIDE**3,
        packages=["nvidia-cublas"],
    ),
    flops=lambda T, N: T * (2 * N - T + 1) * HEADS * D,
    flop_bits=8,
    target="sm_90a",
)

"""y = x w[g]^T for the rows of each group g, accumulated in fp32.

Group g has the rows from `ends[g - 1]`, or from 0, to `ends[g]`, and may be empty. The last ends
with `x`. N and K are multiples of 8.
"""

from itertools import accumulate, pairwise

from gemm_bf16_contract import positive, small_integers

from cake.harness import Baseline, Case, Contract, Input, Output, Tolerance


def oracle(x, w, ends, xp):
    spans = pairwise([0, *ends.tolist()])
    return xp.concatenate([x[start:end] @ w[g].T for g, (start, end) in enumerate(spans)])


def grouped_mm(x, w, ends):
    """With the weights as they are, and transposed beforehand."""
    import torch

    as_given, transposed = w.mT, w.mT.contiguous()
    return {
        "NxK": lambda: {"y": torch._grouped_mm(x, as_given, offs=ends)},
        "KxN": lambda: {"y": torch._grouped_mm(x, transposed, offs=ends)},
    }


def ragged(T, G):
    """Every eighth group is empty, and the others differ in length by up to 23 times."""
    shares = list(accumulate(0 if g % 8 == 2 else 1 + 37 * g % 23 for g in range(G)))
    return [T * share // shares[-1] for share in shares]


def traffic(T, G, N, K):
    used = sum(start < end for start, end in pairwise([0, *ragged(T, G)]))
    return 2 * (T * K + used * N * K + T * N) + 4 * G


def groups(name, lengths, N=64, K=64, **inputs):
    shape = {"T": sum(lengths), "G": len(lengths), "N": N, "K": K}
    return Case(name, shape, {"ends": lambda: list(accumulate(lengths)), **inputs})


def groups_of_every_scale(random, shape):
    return random.normal(shape) * 10 ** (50 * random.uniform((shape[0], 1, 1)) - 25)


contract = Contract(
    arguments=[
        Input("x", "bf16", "T", "K"),
        Input("w", "bf16", "G", "N", "K"),
        Input("ends", "i32", "G", value=ragged),
        # Half a unit in the last place, and the error of a long sum in fp32.
        Output("y", "bf16", "T", "N", tolerance=Tolerance(2**-8, 5e-4, per_row=True)),
    ],
    oracle=oracle,
    small={"T": 400, "G": 4, "N": 512, "K": 192},
    shapes=[
        {"T": 16384, "G": 8, "N": 4096, "K": 4096},
        {"T": 16384, "G": 32, "N": 2048, "K": 2048},
        {"T": 8192, "G": 64, "N": 1536, "K": 2048},
    ],
    cases=[
        groups("one row", [1], N=8, K=8),
        groups("one group", [300]),
        groups("tails", [131, 7, 65], N=264, K=72),
        groups("whole tiles", [128, 256, 64, 16]),
        groups("empty at both ends", [0, 0, 150, 30, 0]),
        groups("all in one of many", [0] * 40 + [140] + [0] * 23, N=8, K=8),
        groups("a row each", [1] * 20, N=16, K=16),
        groups("around a warp's rows", [15, 16, 17, 63, 1, 127, 129], N=8),
        groups("long sum", [33, 0, 40], N=72, K=2056),
        groups("wide", [3, 2], N=2056, K=16),
        groups("integers", [70, 59], x=small_integers, w=small_integers),
        groups("extreme scales", [5, 70, 9, 20], w=groups_of_every_scale),
        groups("no cancellation", [40, 24], K=1024, x=positive, w=positive),
        Case("several waves", {"T": 20011, "G": 61, "N": 776, "K": 136}, large=True),
    ],
    baseline=Baseline("torch._grouped_mm", grouped_mm),
    flops=lambda T, N, K: 2 * T * N * K,
    traffic=traffic,
    target="sm_90a",
)

"""c = a b^T in e4m3, with a scale for each 1x128 block of `a` and each 128x128 block of `b`.

The scale of row r of `a` and block j is at [j, r], as cuBLAS has it. M is free, N is a multiple of
8 and K of 16, so the last blocks may be short.
"""

from cake.harness import Baseline, Case, Contract, Input, Output, Tolerance


def oracle(a, b, a_scales, b_scales, N, K, xp):
    n, k = (xp.arange(length, device=a.device) // 128 for length in (N, K))
    return (a * a_scales[k].T) @ (b * b_scales[n][:, k]).T


def cublas(a, b, a_scales, b_scales, c):
    import torch

    return lambda: torch._scaled_mm(a, b.T, a_scales.T, b_scales.T, out_dtype=c.dtype, out=c)


def positive(random, shape):
    return 0.5 + random.uniform(shape)


def small_integers(random, shape):
    return random.integers(-2, 3, shape)


def whole_range(random, shape):
    return (150 * random.normal(shape)).clip(-448, 448)


def of_every_size(random, shape):
    return 10 ** (20 * random.uniform(shape) - 10)


def some_zero(random, shape):
    return random.integers(0, 2, shape)


def sizes(M, N, K):
    return {"M": M, "N": N, "K": K, "Nt": -(-N // 128), "Kt": -(-K // 128)}


contract = Contract(
    arguments=[
        Input("a", "f8e4m3", "M", "K"),
        Input("b", "f8e4m3", "N", "K"),
        Input("a_scales", "f32", "Kt", "M", value=positive),
        Input("b_scales", "f32", "Nt", "Kt", value=positive),
        # Half a unit in the last place, and the 13 bits that Hopper keeps of a sum of FP8 products.
        Output("c", "bf16", "M", "N", tolerance=Tolerance(2**-8, 2**-8, per_row=True)),
    ],
    oracle=oracle,
    small=sizes(264, 136, 768),
    shapes=[sizes(4096, 7168, 16384), sizes(4096, 4096, 7168), sizes(128, 7168, 16384)],
    cases=[
        Case("one row", sizes(1, 8, 16)),
        Case("tails", sizes(131, 264, 144)),
        Case("whole tiles", sizes(256, 256, 256)),
        Case("tails of a full card", sizes(132, 8456, 144)),
        Case("odd rows of a full card", sizes(131, 8456, 16)),
        Case("several waves", sizes(4100, 4104, 1040), large=True),
        Case("several waves of odd rows", sizes(4099, 4104, 1040), large=True),
        Case("odd tile counts", sizes(513, 328, 272)),
        Case("long sum", sizes(65, 72, 2064)),
        Case("many tiles", sizes(17537, 8, 16)),
        Case("wide", sizes(3, 8712, 16)),
        Case("integers", sizes(129, 64, 256), {"a": small_integers, "b": small_integers}),
        Case("whole range", sizes(65, 136, 256), {"a": whole_range, "b": whole_range}),
        Case("extreme scales", sizes(65, 136, 384), {"a_scales": of_every_size}),
        Case("zero scales", sizes(65, 136, 256), {"a_scales": some_zero}),
        Case("no cancellation", sizes(64, 64, 1024), {"a": positive, "b": positive}),
    ],
    baseline=Baseline("cuBLAS", cublas, packages=["nvidia-cublas"]),
    flops=lambda M, N, K: 2 * M * N * K,
    flop_bits=8,
    target="sm_90a",
)

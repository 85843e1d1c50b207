"""c = a b^T, where each 32 elements along K share a power of two as their scale.

A scale is a byte that holds its exponent plus 127, and is never 255. Scales are stored in tiles for
128 rows and 128 depths: that of row r and block j is at
[r // 128, j // 4, r % 32, r % 128 // 32 * 4 + j % 4].
"""

from cake.harness import Baseline, Case, Contract, Input, Output, Tolerance


def scaled(values, tiles, xp):
    rows, depth = values.shape
    r = xp.arange(rows, device=values.device)[:, None]
    j = xp.arange(depth, device=values.device) // 32
    exponents = tiles[r // 128, j // 4, r % 32, r % 128 // 32 * 4 + j % 4] % 256 - 127
    return values * (xp.zeros_like(values) + 2) ** exponents


def oracle(a, b, a_scales, b_scales, xp):
    return scaled(a, a_scales, xp) @ scaled(b, b_scales, xp).T


def cublas(a, b, a_scales, b_scales, c):
    """cuBLAS keeps its scales in the same tiles."""
    import torch

    scales = [tiles.view(torch.float8_e8m0fnu).flatten() for tiles in (a_scales, b_scales)]
    return lambda: torch._scaled_mm(a, b.T, *scales, out_dtype=c.dtype, out=c)


def exponents(least, most):
    """Biased, as signed bytes."""
    return lambda random, shape: (random.integers(least, most + 1, shape) + 255) % 256 - 128


def sizes(M, N, K):
    return {"M": M, "N": N, "K": K, "Mt": -(-M // 128), "Nt": -(-N // 128), "Kt": -(-K // 128)}


contract = Contract(
    arguments=[
        Input("a", "f8e4m3", "M", "K"),
        Input("b", "f8e4m3", "N", "K"),
        Input("a_scales", "i8", "Mt", "Kt", 32, 16, value=exponents(-3, 3)),
        Input("b_scales", "i8", "Nt", "Kt", 32, 16, value=exponents(-3, 3)),
        # Half a unit in the last place, and the error of a long sum in fp32.
        Output("c", "bf16", "M", "N", tolerance=Tolerance(2**-8, 5e-4, per_row=True)),
    ],
    oracle=oracle,
    small=sizes(256, 256, 384),
    shapes=[sizes(4096, 4096, 4096), sizes(8192, 8192, 8192)],
    cases=[
        Case("one row", sizes(1, 8, 32)),
        Case("tails", sizes(131, 264, 160)),
        Case("long sum", sizes(65, 72, 2080)),
        Case("many tiles", sizes(17537, 8, 32)),
        Case(
            "far scales",
            sizes(129, 64, 128),
            {"a_scales": exponents(60, 70), "b_scales": exponents(-70, -60)},
        ),
    ],
    baseline=Baseline("cuBLAS", cublas, packages=["nvidia-cublas"]),
    flops=lambda M, N, K: 2 * M * N * K,
    flop_bits=8,
    target="sm_100a",
)

"""c = a b^T, where two of every four elements along a row of `a` are zero.

`values` holds the other two. Four bits of `places` say where they stand, the first in the low two
bits. Those for row r and columns 4j to 4j + 3 start at bit r % 16 // 8 * 16 + j % 4 * 4 of the word
at [r // 16, j // 16, r % 8 * 4 + j % 16 // 4]. Each four bits name two different places, even past
the edges of `a`. M is free, N is a multiple of 8 and K of 16.
"""

import functools

from gemm_bf16_contract import positive, small_integers

from cake.harness import Baseline, Case, Contract, Input, Output, Tolerance

RISING = [first | second << 2 for second in range(4) for first in range(second)]


def spread(values, places, xp):
    rows, depth = values.shape
    r = xp.arange(rows, device=values.device)[:, None]
    j = xp.arange(depth // 2, device=values.device)
    bits = places[r // 16, j // 16, r % 8 * 4 + j % 16 // 4] >> (r % 16 // 8 * 16 + j % 4 * 4)
    first, second = values[:, 0::2], values[:, 1::2]
    columns = [first * (bits & 3 == at) + second * (bits >> 2 & 3 == at) for at in range(4)]
    return xp.stack(columns, -1).reshape(rows, 2 * depth)


def cusparselt(values, places, b):
    """The library's own choice for each layout of `c`, and each algorithm. Packing is not timed."""
    import torch

    packed = torch._cslt_compress(spread(values, places, torch))

    def multiply(transposed, *choice):
        c = torch._cslt_sparse_mm(packed, b.T, None, None, None, transposed, *choice)
        return {"c": c.T if transposed else c}

    calls = {}
    for label, transposed in ("searched, transposed", True), ("searched", False):
        *choice, count = torch._C._cusparselt.mm_search(packed, b.T, None, None, None, transposed)
        calls[label] = functools.partial(multiply, transposed, *choice)
    return calls | {f"algorithm {n}": functools.partial(multiply, False, n) for n in range(count)}


def drawn_from(patterns):
    def draw(random, shape):
        words = 0
        for position in range(8):
            choice = random.integers(0, len(patterns), shape)
            bits = sum((choice == n) * pattern for n, pattern in enumerate(patterns))
            words = words + (bits << 4 * position)
        return (words + 2**31) % 2**32 - 2**31

    return draw


def rows_of_every_scale(random, shape):
    return random.normal(shape) * 10 ** (50 * random.uniform((shape[0], 1)) - 25)


def mostly_zero(random, shape):
    return random.normal(shape) * (random.uniform(shape) < 0.2)


def sizes(M, N, K):
    return {"M": M, "N": N, "K": K, "Kh": K // 2, "Mt": -(-M // 16), "Kt": -(-K // 64)}


contract = Contract(
    arguments=[
        Input("values", "bf16", "M", "Kh"),
        Input("places", "i32", "Mt", "Kt", 32, value=drawn_from(RISING)),
        Input("b", "bf16", "N", "K"),
        # Half a unit in the last place, and the error of a long sum in fp32.
        Output("c", "bf16", "M", "N", tolerance=Tolerance(2**-8, 5e-4, per_row=True)),
    ],
    oracle=lambda values, places, b, xp: spread(values, places, xp) @ b.T,
    small=sizes(256, 512, 384),
    shapes=[sizes(8192, 8192, 8192)],
    cases=[
        Case("one row", sizes(1, 8, 16)),
        Case("tails", sizes(131, 264, 80)),
        Case("odd tile counts", sizes(401, 520, 144)),
        Case("odd steps", sizes(64, 64, 192)),
        Case("long sum", sizes(65, 72, 2064)),
        Case("many tiles", sizes(1553, 8, 16)),
        Case("wide", sizes(3, 2056, 32)),
        Case("first two places", sizes(70, 64, 64), {"places": drawn_from([0b0100])}),
        Case("last two places", sizes(70, 64, 64), {"places": drawn_from([0b1110])}),
        Case("sparser than 2:4", sizes(70, 64, 256), {"values": mostly_zero}),
        Case("integers", sizes(129, 64, 64), {"values": small_integers, "b": small_integers}),
        Case("extreme scales", sizes(129, 64, 64), {"values": rows_of_every_scale}),
        Case("no cancellation", sizes(64, 64, 1024), {"values": positive, "b": positive}),
        Case("several waves", sizes(5003, 3080, 272), large=True),
    ],
    baseline=Baseline("cuSPARSELt", cusparselt, packages=["nvidia-cusparselt-cu13"]),
    # The products with zeros are not counted.
    flops=lambda M, N, K: M * N * K,
    target="sm_90a",
)

"""y = x / scale, rounded to the nearest e4m3, with a scale for each block of 128 columns.

A scale is the block's largest magnitude, but at least 2^-100, over 448. That of row r and block j
is at [j, r]. A row's last block may be short.
"""

from row_workload import outliers, rows_of_every_scale, some_rows_zero

from cake.harness import Bandwidth, Case, Contract, Input, Output, Tolerance


def is_nearest(y, exact, xp):
    spacing = 2 ** (xp.floor(xp.log2(abs(exact).clip(2.0**-6))) - 3)
    # A quotient in fp32 may fall on the other side of a tie.
    return abs(y - exact) <= spacing * (0.5 + 1e-5)


def oracle(x, N, xp):
    blocks = [slice(first, first + 128) for first in range(0, N, 128)]
    scales = xp.stack([xp.amax(abs(x[:, block]), -1) for block in blocks]).clip(2.0**-100) / 448

    def judge(y):
        pairs = zip(blocks, scales, strict=True)
        return xp.hstack([is_nearest(y[:, j], x[:, j] / scale[:, None], xp) for j, scale in pairs])

    return {"y": judge, "scales": scales}


def blocks_of_every_scale(random, M, N, Nt, xp):
    factors = 10 ** (70 * random.uniform((M, Nt)) - 35)
    return random.normal((M, N)) * factors[:, xp.arange(N, device=factors.device) // 128]


def sizes(M, N):
    return {"M": M, "N": N, "Nt": -(-N // 128)}


contract = Contract(
    arguments=[
        Input("x", "bf16", "M", "N"),
        Output("y", "f8e4m3", "M", "N"),
        Output("scales", "f32", "Nt", "M", tolerance=Tolerance(1e-6, 0)),
    ],
    oracle=oracle,
    small=sizes(16, 8192),
    shapes=[sizes(32768, 8192), sizes(32768, 8191), sizes(32768, 5001)],
    cases=[
        Case("one element", sizes(1, 1)),
        Case("one row", sizes(1, 8192)),
        Case("narrow", sizes(67, 7)),
        Case("short last block", sizes(9, 1000)),
        Case("odd width", sizes(9, 8191)),
        Case("another odd width", sizes(9, 5001)),
        Case("many rows", sizes(2200, 7)),
        Case("extreme rows", sizes(9, 1000), {"x": rows_of_every_scale}),
        Case("extreme blocks", sizes(9, 5001), {"x": blocks_of_every_scale}),
        Case("zero rows", sizes(9, 1000), {"x": some_rows_zero}),
        Case("all zero", sizes(3, 1000), {"x": 0}),
        Case("all negative", sizes(9, 1000), {"x": lambda random, shape: -random.uniform(shape)}),
        Case("outliers", sizes(9, 8191), {"x": outliers}),
    ],
    baseline=Bandwidth(),
    target="sm_90a",
)

"""`gemm_bf16`, at shapes whose tiles leave much of the card idle."""

from dataclasses import replace

import gemm_bf16_contract
from gemm_bf16_contract import positive, rows_of_every_scale, small_integers

from cake.harness import Case


def sizes(M, N, K):
    return {"M": M, "N": N, "K": K}


contract = replace(
    gemm_bf16_contract.contract,
    small=sizes(72, 264, 392),
    shapes=[
        sizes(512, 512, 16384),
        sizes(1024, 1024, 8192),
        sizes(1024, 1024, 32768),
        sizes(256, 4096, 14336),
        sizes(1536, 1536, 4096),
        sizes(2304, 2304, 4096),
    ],
    cases=[
        Case("one row", sizes(1, 8, 8)),
        Case("tails", sizes(131, 264, 328)),
        Case("one whole tile", sizes(129, 72, 256)),
        Case("a last share of one step", sizes(65, 72, 520)),
        Case("shares that span tiles", sizes(17, 776, 320)),
        Case("whole tiles between parts", sizes(9, 1288, 192)),
        Case("several tiles in a share", sizes(3, 2056, 16)),
        Case("an idle second CTA", sizes(257, 8, 392)),
        Case("long sum", sizes(65, 72, 2056)),
        Case("narrow tiles", sizes(131, 136, 328), settings={"tile_n": 128, "cluster": 1}),
        Case("integers", {"N": 64}, {"a": small_integers, "b": small_integers}),
        Case("extreme scales", {"N": 64}, {"a": rows_of_every_scale}),
        Case("no cancellation", sizes(64, 64, 1024), {"a": positive, "b": positive}),
        Case("even cuts that pass K", sizes(500, 760, 5000), large=True),
        Case("several waves", sizes(4000, 3000, 1000), large=True),
    ],
)

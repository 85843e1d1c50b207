"""`gemm_bf16`, at shapes whose tiles leave much of the card idle."""

from dataclasses import replace

import gemm_bf16_contract
from gemm_bf16_contract import positive, rows_of_every_scale, small_integers

from cake.harness import Case


def sizes(M, N, K):
    return {"M": M, "N": N, "K": K}


contract = replace(
    gemm_bf16_contract.contract,
    small=sizes(72, 104, 3080),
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
        Case("whole tiles with tails", sizes(131, 264, 328)),
        Case("cut tiles with tails", sizes(131, 120, 3080)),
        Case("long sum", sizes(65, 72, 2824)),
        Case("a wave and a cut tile", sizes(641, 8, 3080)),
        Case("shares that span tiles", sizes(9, 376, 5768)),
        Case("no cluster", sizes(3, 8584, 16)),
        Case("whole tiles of 176", sizes(131, 360, 72), settings={"tile_n": 176}),
        Case("cut tiles of 176", sizes(19, 168, 2568), settings={"tile_n": 176}),
        Case("whole tiles of 256", sizes(131, 264, 72), settings={"tile_n": 256}),
        Case("cut tiles of 256", sizes(19, 200, 2056), settings={"tile_n": 256}),
        Case("integers", {"N": 64}, {"a": small_integers, "b": small_integers}),
        Case("extreme scales", {"N": 64}, {"a": rows_of_every_scale}),
        Case("no cancellation", sizes(64, 64, 3072), {"a": positive, "b": positive}),
        Case("cut without a cluster", sizes(100, 4000, 4104), large=True),
        Case("many shares that span tiles", sizes(760, 744, 8200), large=True),
        Case("a cut last wave", sizes(2300, 3960, 4104), large=True),
        Case("several waves", sizes(4000, 3000, 1000), large=True),
    ],
)

"""y = exp(x) / sum(exp(x)), along each row.

Each warp works from its own maximum, so the warps meet only once, to agree on a factor for each.
"""

from math import e, inf, log2
from operator import add

from rows import pieces_of, warps_for

import cake
from cake.lang import (
    In,
    Out,
    bf16,
    divide,
    exp2,
    f32,
    lane_id,
    load,
    maximum,
    minimum,
    smem,
    store,
    sync_cta,
    vector,
    warp_id,
    warp_reduce,
    where,
)

LOG2_E, LOWEST = log2(e), -3.4e38


@cake.kernel(target="sm_90a", warps=warps_for, grid=lambda M: M, space={"depth": (1, 2, 4, 8, 16)})
def softmax(x: In[bf16, "M", "N"], y: Out[bf16, "M", "N"], *, N: int = 8192, depth: int = 4):
    warps = warps_for(N, depth)
    scratch, pieces = smem(f32, warps, 2), pieces_of(N, warps)
    held = [where(piece.inside, piece.of_row(x), -inf) for piece in pieces]
    # A warp that sees only minus infinity must not subtract that.
    largest = warp_reduce(maximum, maximum(max(max(values) for values in held).to(f32), LOWEST))
    powers = [exp2((values.to(f32) - largest) * LOG2_E) for values in held]
    total = warp_reduce(add, sum(sum(values) for values in powers))
    store(scratch, vector([largest, total]), at=(warp_id(), 0), mask=lane_id() == 0)
    sync_cta()

    others = load(scratch, at=(minimum(lane_id(), warps - 1), 0), width=2)
    overall = warp_reduce(maximum, others[0])
    rescaled = others[1] * exp2((others[0] - overall) * LOG2_E)
    total = warp_reduce(add, where(lane_id() < warps, rescaled, 0.0))
    factor = divide(exp2((largest - overall) * LOG2_E), total, approximate=True)
    for piece, values in zip(pieces, powers, strict=True):
        piece.put(y, values * factor)

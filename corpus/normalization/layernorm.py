"""y = (x - mean) / sqrt(variance + eps) * weight + bias, along each row.

The variance is taken about the mean, in a second reduction, so a large mean costs no precision.
"""

from operator import add

from rows import pieces_of, warps_for

import cake
from cake.lang import (
    In,
    Out,
    bf16,
    f32,
    fma,
    rsqrt,
    smem,
    team_reduce,
    where,
)


@cake.kernel(
    target="sm_90a",
    warps=warps_for,
    grid=lambda M: M,
    occupancy=lambda N, depth: min(32 // warps_for(N, depth), 24),
    space={"depth": (1, 2, 4, 8, 16)},
)
def layernorm(
    x: In[bf16, "M", "N"],
    weight: In[bf16, "N"],
    bias: In[bf16, "N"],
    y: Out[bf16, "M", "N"],
    eps: f32,
    *,
    N: int = 8192,
    depth: int = 4,
):
    warps = warps_for(N, depth)
    scratch, pieces = smem(f32, 2, warps), pieces_of(N, warps, shifted=True)
    held = [piece.of_row(x) for piece in pieces]
    total = sum(sum(values.to(f32)) for values in held)
    mean = team_reduce(add, total, scratch[0], reuse=False) / N
    squares = 0.0
    for piece, values in zip(pieces, held, strict=True):
        part = 0.0
        for value in values.to(f32) - mean:
            part = fma(value, value, part)
        squares += where(piece.inside, part, 0.0)
    scale = rsqrt(team_reduce(add, squares, scratch[1], reuse=False) * (1 / N) + eps)

    for piece, values in zip(pieces, held, strict=True):
        weights, biases = piece.of_columns(weight), piece.of_columns(bias)
        piece.put(y, fma((values.to(f32) - mean) * scale, weights.to(f32), biases.to(f32)))

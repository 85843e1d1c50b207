"""y = x / sqrt(mean(x^2) + eps) * weight, along each row."""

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
)


@cake.kernel(target="sm_90a", warps=warps_for, grid=lambda M: M, space={"depth": (1, 2, 4, 8, 16)})
def rmsnorm(
    x: In[bf16, "M", "N"],
    weight: In[bf16, "N"],
    y: Out[bf16, "M", "N"],
    eps: f32,
    *,
    N: int = 8192,
    depth: int = 4,
):
    warps = warps_for(N, depth)
    scratch, pieces = smem(f32, warps), pieces_of(N, warps)
    held = [piece.of_row(x) for piece in pieces]
    squares = 0.0
    for values in held:
        for value in values.to(f32):
            squares = fma(value, value, squares)
    scale = rsqrt(team_reduce(add, squares, scratch, reuse=False) * (1 / N) + eps)

    for piece, values in zip(pieces, held, strict=True):
        weights = piece.of_columns(weight)
        piece.put(y, values.to(f32) * scale * weights.to(f32))

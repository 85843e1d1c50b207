"""y = x / sqrt(mean(x^2) + eps) * weight, along each row.

One CTA holds a row in registers, so memory is read once and written once, 16 bytes at a time. Rows
of an odd width do not start on 16 bytes: the few elements before the row's first whole cache line,
and after its last whole vector, go one to a thread.
"""

from operator import add

import cake
from cake.lang import (
    In,
    Out,
    bf16,
    cdiv,
    cta_id,
    f32,
    fma,
    load,
    minimum,
    rsqrt,
    smem,
    store,
    team_reduce,
    thread_id,
    vector,
    where,
)

VECTOR, LINE = 8, 64


def warps_for(N, depth):
    """Enough warps for `depth` vectors in each thread, and for the odd elements."""
    return min(max(cdiv(N, 32 * VECTOR * depth), 1 if N % VECTOR == 0 else 3), 32)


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
    scratch = smem(f32, warps)
    row, thread = cta_id(), thread_id()
    odd = N % VECTOR != 0

    head = minimum(row % LINE * (-N % LINE) % LINE, N) if odd else 0
    columns = [head + VECTOR * (first + thread) for first in range(0, N // VECTOR, 32 * warps)]
    pieces = [(column, VECTOR, column + VECTOR <= N) for column in columns]
    if odd:
        column = where(thread < head, thread, thread + (N - head) // VECTOR * VECTOR)
        pieces.append((column, 1, column < N))

    held = [load(x, at=(row, column), width=width, mask=inside) for column, width, inside in pieces]
    squares = 0.0
    for values in held:
        for value in values.to(f32):
            squares = fma(value, value, squares)
    scale = rsqrt(team_reduce(add, squares, scratch, reuse=False) * (1 / N) + eps)

    for (column, width, inside), values in zip(pieces, held, strict=True):
        if odd:
            weights = vector([load(weight, at=(column + i,), mask=inside) for i in range(width)])
        else:
            weights = load(weight, at=(column,), width=width, mask=inside)
        result = values.to(f32) * scale * weights.to(f32)
        store(y, result.to(bf16), at=(row, column), mask=inside)

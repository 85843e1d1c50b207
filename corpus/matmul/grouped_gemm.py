"""y = x w[g]^T for the rows of each group g, on a persistent grid.

Each CTA walks through the groups, and the CTAs take turns over all their tiles. So no table of
tiles is made first, and an empty group costs one load.

A group's last tile also covers rows of the next. A warpgroup with no row of its own only passes
the slots on, and the one warp that straddles the end stores with a mask.
"""

from products import sum_products
from staged import finish_stores, store_rows

import cake
from cake.lang import (
    In,
    Out,
    align,
    bf16,
    cdiv,
    cta_id,
    grid,
    grid_size,
    i32,
    maximum,
    minimum,
    persistent_tiles,
    pipeline,
    precondition,
    resident_ctas,
    role,
    size,
    smem,
    store_fragment,
    tma_load,
    where,
)

TILE_M, TILE_K = 128, 64


@cake.kernel(
    target="sm_90a", space={"tile_n": (128, 192, 256), "stages": (3, 4, 5, 6), "group": (4, 8, 16)}
)
def grouped_gemm(
    x: In[bf16, "T", "K"],
    w: In[bf16, "G", "N", "K"],
    ends: In[i32, "G", align(4)],
    y: Out[bf16, "T", "N"],
    *,
    tile_n: int = 256,
    stages: int = 4,
    group: int = 16,
):
    T, G = size("T", max=2**20), size("G", max=2**12)
    N = size("N", max=2**16, multiple_of=8)
    K = size("K", multiple_of=8)
    precondition(ends, min=0, max=T, sorted=True)
    columns, steps = cdiv(N, tile_n), cdiv(K, TILE_K)
    grid(minimum(resident_ctas(), (T // TILE_M + G) * columns))

    x_tiles = smem(bf16, TILE_M, TILE_K, swizzle=128, stages=stages)
    w_tiles = smem(bf16, tile_n, TILE_K, swizzle=128, stages=stages)
    y_tiles = smem(bf16, 8, 2, 16, 64, swizzle=128)
    ring = pipeline(stages, producer="load", consumer="math")

    def tiles():
        """Yields a tile's group, its first row, its first column and the end of the group."""
        start, turn = 0, cta_id()
        for g in range(G):
            end = where(g == G - 1, T, ends[g])
            rows = maximum(end - start, 0)
            count = cdiv(rows, TILE_M) * columns
            mine = range(turn, count, grid_size())
            for m, n in persistent_tiles((rows, N), (TILE_M, tile_n), group=group, numbers=mine):
                yield g, start + m, n, end
                turn += grid_size()
            start, turn = end, maximum(turn - count, 0)

    with role("load", warps=1, registers=40):
        for g, m, n, _ in tiles():
            for k in range(0, K, TILE_K):
                slot = ring.acquire()
                tma_load(x_tiles[slot], x, at=(m, k), signal=slot)
                tma_load(w_tiles[slot], w, at=(g, n, k), signal=slot)
                slot.commit()

    with role("math", warps=4, instances=2, registers=232) as me:

        def operands(slot):
            return x_tiles[slot].rows(64 * me.index, 64), w_tiles[slot].T

        warp = 4 * me.index + me.warp
        for _, m, n, end in tiles():
            top, row = m + 64 * me.index, m + 16 * warp
            if top >= end:
                for _ in range(steps):
                    ring.wait().release()
                continue
            result = sum_products(ring, operands, steps)
            if row + 16 <= end:
                store_rows(y, y_tiles[warp], result, row, n)
            elif row < end:
                inside = result.row_index() < end - top
                store_fragment(y, result.to(bf16), at=(top, n), mask=inside)
        finish_stores()

"""y = x w[g]^T for the rows of each group g, on the persistent grid of `gemm_bf16`.

Each CTA walks through the groups, and the clusters take turns over all their tiles. So no table of
tiles is made first, and an empty group costs one load. The CTAs of a cluster share rows of `x`,
since pairing along the rows would double the waste at each group's end.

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
    cluster_rank,
    cta_id,
    grid,
    grid_size,
    i32,
    maximum,
    minimum,
    party,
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


def banded(index, rows, columns, band):
    band_index, offset = divmod(index, band * columns)
    first = band_index * band
    column, row = divmod(offset, maximum(minimum(rows - first, band), 1))
    return first + row, column


@cake.kernel(
    target="sm_90a",
    cluster=lambda cluster: cluster,
    space={"tile_n": (128, 256), "stages": (3, 4, 5, 6), "cluster": (1, 2), "group": (4, 8, 16)},
)
def grouped_gemm(
    x: In[bf16, "T", "K"],
    w: In[bf16, "G", "N", "K"],
    ends: In[i32, "G", align(4)],
    y: Out[bf16, "T", "N"],
    *,
    tile_n: int = 256,
    stages: int = 4,
    cluster: int = 2,
    group: int = 16,
    stack: bool = True,
    cache: str = "",
):
    T, G = size("T", max=2**20), size("G", max=2**12)
    N = size("N", max=2**20, multiple_of=8)
    K = size("K", multiple_of=8)
    precondition(ends, min=0, max=T, sorted=True)
    width, steps = tile_n * cluster, cdiv(K, TILE_K)
    grid(minimum(resident_ctas(), (T // TILE_M + G) * cdiv(N, width) * cluster))

    x_tiles = smem(bf16, TILE_M, TILE_K, swizzle=128, stages=stages)
    w_tiles = smem(bf16, tile_n, TILE_K, swizzle=128, stages=stages)
    y_tiles = smem(bf16, 8, 2, 16, 64, swizzle=128)
    ring = pipeline(stages, producer="load", consumer=party("math", source="cluster"))

    def tiles():
        """Yields a tile's group, its origin, the group's end, and whether the CTAs are stacked."""
        start, turn, clusters = 0, cta_id() // cluster, grid_size() // cluster
        for g in range(G):
            end = where(g == G - 1, T, ends[g])
            rows = cdiv(maximum(end - start, 0), TILE_M)
            stacks = rows // cluster if stack else 0
            stacked = stacks * cdiv(N, tile_n)
            left = rows - stacks * cluster
            count = stacked + left * cdiv(N, width)
            while turn < count:
                is_stacked = turn < stacked if stack else False
                index = maximum(where(is_stacked, turn, turn - stacked), 0)
                i, j = banded(
                    index,
                    where(is_stacked, stacks, left),
                    where(is_stacked, cdiv(N, tile_n), cdiv(N, width)),
                    group // cluster if stack else group,
                )
                across = j * cluster + cluster_rank()
                i = where(is_stacked, i * cluster + cluster_rank(), stacks * cluster + i)
                yield g, start + i * TILE_M, where(is_stacked, j, across) * tile_n, end, is_stacked
                turn += clusters
            start, turn = end, turn - count

    with role("load", warps=1, registers=40):
        for g, m, n, _, is_stacked in tiles():

            def fetch(x_shared, w_shared):
                for k in range(0, K, TILE_K):
                    slot = ring.acquire()
                    tma_load(x_tiles[slot], x, at=(m, k), signal=slot, multicast=x_shared)
                    tma_load(
                        w_tiles[slot],
                        w,
                        at=(g, n, k),
                        signal=slot,
                        multicast=w_shared,
                        cache=cache or None,
                    )
                    slot.commit()

            if stack and is_stacked:
                fetch(None, "cluster")
            else:
                fetch("cluster", None)
        ring.drain()

    with role("math", warps=4, instances=2, registers=232) as me:

        def operands(slot):
            return x_tiles[slot].rows(64 * me.index, 64), w_tiles[slot].T

        warp = 4 * me.index + me.warp
        for _, m, n, end, _ in tiles():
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

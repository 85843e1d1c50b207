"""The nearest centroid, on Blackwell. Simulated and assembled, but not yet run on hardware.

One warp multiplies two tiles of points by each tile of centroids, into tensor memory, which holds
the products of two steps. A thread of the search has one point's whole row of them, so it needs no
shuffle. As on Hopper, it keeps a copy of the best span so far, and looks for the winner at the end.
"""

from math import inf

from nearest import point_tiles

import cake
from cake.lang import (
    In,
    Out,
    align,
    bf16,
    cdiv,
    f32,
    fma,
    fragment,
    grid,
    i32,
    lane_id,
    load_fragment,
    minimum,
    party,
    pipeline,
    resident_ctas,
    role,
    smem,
    store_fragment,
    tma_load,
    tmem,
    tmem_load,
    tmem_mma,
    unroll,
    where,
)

ROWS = TILE = 128


@cake.kernel(target="sm_100a", space={"span": (16, 32), "stages": (2, 3)})
def kmeans_assign(
    x: In["dtype", "B", "N", "D"],
    c: In["dtype", "B", "K", "D"],
    norms: In[f32, "B", "K", align(4)],
    labels: Out[i32, "B", "N", align(4)],
    *,
    D: int = 128,
    dtype=bf16,
    span: int = 32,
    stages: int = 3,
):
    B, N, _ = x.shape
    K = c.shape[1]
    # TMA fills the columns past D with zeros. Wide points leave room for fewer tiles.
    width = cdiv(D, 64) * 64
    teams, stages = (2, stages) if width <= 128 else (1, min(stages, 2))
    points = teams * ROWS
    grid(minimum(resident_ctas(), B * cdiv(N, points)))

    x_tile = smem(dtype, points, width, swizzle=128, stages=1)
    c_tiles = smem(dtype, TILE, width, swizzle=128, stages=stages)
    norm_tiles = smem(f32, TILE, stages=stages + 2)
    dots = tmem(f32, ROWS, teams * TILE, stages=2)
    issuer = party("mma", by="mma")
    new_points = pipeline(1, producer="load", consumer=issuer)
    centroids = pipeline(stages, producer="load", consumer=issuer)
    new_norms = pipeline(stages + 2, producer="load", consumer="search")
    products = pipeline(2, producer=issuer, consumer="search")

    with role("load", warps=1):
        for batch, first in point_tiles(x, points):
            slot = new_points.acquire()
            tma_load(x_tile[slot], x, at=(batch, first, 0), signal=slot, cache="evict_first")
            slot.commit()
            for k in range(0, K, TILE):
                slot = centroids.acquire()
                tma_load(c_tiles[slot], c, at=(batch, k, 0), signal=slot)
                slot.commit()
                # Rows of `norms` need not be aligned for TMA. Past the end, nothing can be nearest.
                slot = new_norms.acquire()
                for left in unroll(0, TILE, 32):
                    column = left + lane_id()
                    value = norms[batch, minimum(k + column, K - 1)]
                    norm_tiles[slot][column] = where(k + column < K, value, inf)
                slot.commit()

        new_points.drain()

    with role("mma", warps=1):
        for _ in point_tiles(x, points):
            held = new_points.wait()
            for _ in range(0, K, TILE):
                slot, product = centroids.wait(), products.acquire()
                for team in unroll(teams):
                    mine = x_tile[held].rows(ROWS * team, ROWS)
                    into = dots[product].columns(TILE * team, TILE)
                    tmem_mma(mine, c_tiles[slot].T, into=into, accumulate=False)
                slot.release()
                product.commit()
            held.release()

    with role("search", warps=4, instances=teams) as me:
        for batch, first in point_tiles(x, points):
            kept = fragment(inf, f32, ROWS, span, "tmem")
            best = fragment(inf, f32, ROWS, 1, "tmem")
            start = fragment(0, i32, ROWS, 1, "tmem")
            for k in range(0, K, TILE):
                slot, product = new_norms.wait(), products.wait()
                for left in unroll(0, TILE, span):
                    loading = tmem_load(dots[product].columns(TILE * me.index + left, span))
                    norm = load_fragment(
                        norm_tiles[slot].columns(left, span), 1, span, layout="tmem"
                    )
                    part = fma(loading.wait(), -2.0, norm)
                    least = part.min(axis=1)
                    better = least < best
                    kept = where(better, part, kept)
                    best = where(better, least, best)
                    start = where(better, k + left, start)
                product.release()
                slot.release()

            position = where(kept == best, kept.column_index(), span).min(axis=1)
            store_fragment(labels, start + position, at=(batch, first + ROWS * me.index))

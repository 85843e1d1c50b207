"""The nearest centroid of each point, written plainly: a start for `cake evolve kmeans_assign`.

Each CTA takes one tile of points past all the centroids, and keeps a running argmin. The defaults
are the smallest that work; `space` says what else may be tried.
"""

from math import inf

import cake
from cake.lang import (
    In,
    Out,
    align,
    bf16,
    cdiv,
    cta_id,
    f32,
    fma,
    fragment,
    grid,
    i32,
    lane_id,
    load_fragment,
    minimum,
    pipeline,
    reduce,
    role,
    size,
    smem,
    store_fragment,
    tma_load,
    wgmma,
    where,
)

STAGES = 2


def nearer(left, right):
    """Of two (distance, label) pairs, the nearer one, or else the one with the lower label."""
    wins = (right[0] < left[0]) | ((right[0] == left[0]) & (right[1] < left[1]))
    return where(wins, right[0], left[0]), where(wins, right[1], left[1])


@cake.kernel(target="sm_90a", space={"teams": (1, 2, 3, 4), "tile": (32, 64, 96, 128)})
def kmeans_assign(
    x: In["dtype", "B", "N", "D"],
    c: In["dtype", "B", "K", "D"],
    norms: In[f32, "B", "K", align(4)],
    labels: Out[i32, "B", "N", align(4)],
    *,
    D: int = 128,
    dtype=bf16,
    teams: int = 1,
    tile: int = 32,
):
    B, N, K = size("B", max=65535), size("N"), size("K")
    grid(cdiv(N, 64 * teams), B)
    batch, first = cta_id(1), 64 * teams * cta_id()

    x_tile = smem(dtype, 64 * teams, D, swizzle=128)
    c_tiles = smem(dtype, tile, D, swizzle=128, stages=STAGES)
    norm_tiles = smem(f32, tile, stages=STAGES)
    points = pipeline(1, producer="load", consumer="math")
    centroids = pipeline(STAGES, producer="load", consumer="math")

    with role("load", warps=1):
        slot = points.acquire()
        tma_load(x_tile, x, at=(batch, first, 0), signal=slot)
        slot.commit()
        for k in range(0, K, tile):
            columns = [left + lane_id() for left in range(0, tile, 32)]
            values = [norms[batch, minimum(k + column, K - 1)] for column in columns]
            slot = centroids.acquire()
            tma_load(c_tiles[slot], c, at=(batch, k, 0), signal=slot)
            for column, value in zip(columns, values, strict=True):
                # Past the end, nothing can be nearest.
                norm_tiles[slot][column] = where(k + column < K, value, inf)
            slot.commit()

    with role("math", warps=4, instances=teams) as me:
        held = points.wait()
        best = fragment(inf, f32, 64, 1, partial=True), fragment(0, i32, 64, 1, partial=True)
        for k in range(0, K, tile):
            slot = centroids.wait()
            dots = wgmma(x_tile.rows(64 * me.index, 64), c_tiles[slot].T).wait()
            distances = fma(dots, -2.0, load_fragment(norm_tiles[slot], 1, tile))
            slot.release()
            least = distances.min(axis=1, partial=True)
            places = where(distances == least, distances.column_index(), tile)
            best = nearer(best, (least, k + places.min(axis=1, partial=True)))
        held.release()
        _, label = reduce(nearer, best, axis=1)
        store_fragment(labels, label, at=(batch, first + 64 * me.index))

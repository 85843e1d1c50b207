"""The nearest centroid of each point, without ever storing the distances.

A CTA keeps a tile of points in shared memory while all the centroids stream past it. Tensor cores
give x.c, and |c|^2 - 2 x.c ranks the centroids. Four warpgroups of 64 points take turns at the
tensor cores, so that three search their products while the fourth multiplies.

The search is what limits the kernel, so it is two instructions an element where a running argmin
takes three: a thread finds only the least distance of each span of centroids, keeps a copy of the
best span so far, and looks for the winner in that copy once, at the end.
"""

from math import inf

import cake
from cake.lang import (
    In,
    Out,
    Turns,
    align,
    bf16,
    cdiv,
    cta_id,
    f32,
    fma,
    fragment,
    grid,
    grid_size,
    i32,
    lane_id,
    load_fragment,
    minimum,
    pipeline,
    reduce,
    resident_ctas,
    role,
    smem,
    store_fragment,
    tma_load,
    unroll,
    wgmma,
    where,
)

TEAMS = 4
POINTS = 64 * TEAMS


def point_tiles(x):
    """Yields (batch, first point), without a count of all tiles, which could overflow."""
    per_batch = cdiv(x.shape[1], POINTS)
    batch, tile = divmod(cta_id(), per_batch)
    while batch < x.shape[0]:
        yield batch, tile * POINTS
        skipped, tile = divmod(tile + grid_size(), per_batch)
        batch += skipped


def nearer(left, right):
    """Of two (distance, label) pairs, the nearer one, or else the one with the lower label."""
    wins = (right[0] < left[0]) | ((right[0] == left[0]) & (right[1] < left[1]))
    return where(wins, right[0], left[0]), where(wins, right[1], left[1])


@cake.kernel(
    target="sm_90a", space={"tile": (64, 96, 128), "span": (8, 16, 32), "stages": (2, 3, 4, 5)}
)
def kmeans_assign(
    x: In["dtype", "B", "N", "D"],
    c: In["dtype", "B", "K", "D"],
    norms: In[f32, "B", "K", align(4)],
    labels: Out[i32, "B", "N", align(4)],
    *,
    D: int = 128,
    dtype=bf16,
    tile: int = 128,
    span: int = 16,
    stages: int = 3,
):
    B, N, _ = x.shape
    K = c.shape[1]
    grid(minimum(resident_ctas(), B * cdiv(N, POINTS)))

    x_tiles = smem(dtype, POINTS, D, swizzle=128, stages=2)
    c_tiles = smem(dtype, tile, D, swizzle=128, stages=stages)
    norm_tiles = smem(f32, tile, stages=stages)
    points = pipeline(2, producer="load", consumer="math")
    centroids = pipeline(stages, producer="load", consumer="math")
    turns = Turns("math", TEAMS)

    with role("load", warps=1, registers=32):
        for batch, first in point_tiles(x):
            slot = points.acquire()
            tma_load(x_tiles[slot], x, at=(batch, first, 0), signal=slot, cache="evict_first")
            slot.commit()
            for k in range(0, K, tile):
                # Rows of `norms` need not be aligned for TMA. Past the end, nothing can be nearest.
                columns = [first_column + lane_id() for first_column in range(0, tile, 32)]
                values = [norms[batch, minimum(k + column, K - 1)] for column in columns]
                slot = centroids.acquire()
                tma_load(c_tiles[slot], c, at=(batch, k, 0), signal=slot)
                for column, value in zip(columns, values, strict=True):
                    norm_tiles[slot][column] = where(k + column < K, value, inf)
                slot.commit()

    with role("math", warps=4, instances=TEAMS, registers=112) as me:
        turns.begin(me)
        for batch, first in point_tiles(x):
            held = points.wait()
            mine = x_tiles[held].rows(64 * me.index, 64)
            kept = fragment(inf, f32, 64, span)
            best = fragment(inf, f32, 64, 1, partial=True)
            start = fragment(0, i32, 64, 1, partial=True)
            for k in range(0, K, tile):
                slot = centroids.wait()
                turns.take(me)
                product = wgmma(mine, c_tiles[slot].T)
                turns.hand_on(me)
                dots = product.wait()
                for left in unroll(0, tile, span):
                    norm = load_fragment(norm_tiles[slot][left : left + span], 1, span)
                    if left + span == tile:
                        slot.release()
                    distances = fma(dots[:, left : left + span], -2.0, norm)
                    least = distances.min(axis=1, partial=True)
                    better = least < best
                    kept = where(better, distances, kept)
                    best = where(better, least, best)
                    start = where(better, k + left, start)
            held.release()

            position = where(kept == best, kept.column_index(), span).min(axis=1, partial=True)
            _, label = reduce(nearer, (best, start + position), axis=1)
            store_fragment(labels, label, at=(batch, first + 64 * me.index))
        turns.end(me)

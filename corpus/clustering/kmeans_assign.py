"""The nearest centroid of each point, without ever storing the distances.

A CTA keeps a tile of points in shared memory while all the centroids stream past it. Tensor cores
give x.c, and |c|^2 - 2 x.c ranks the centroids. Four warpgroups of 64 points take turns at the
tensor cores, so that three search their products while the fourth multiplies. Fewer `teams` spread
a small problem over more of the device. Wider points take the schedule of `assign_wide`.
"""

from assign_wide import assign_wide
from nearest import Nearest, Norms, point_tiles

import cake
from cake.lang import (
    In,
    Out,
    Turns,
    align,
    bf16,
    cdiv,
    f32,
    grid,
    i32,
    minimum,
    pipeline,
    resident_ctas,
    role,
    smem,
    store_fragment,
    tma_load,
    wgmma,
)


def assign_narrow(x, c, norms, labels, *, width, teams, tile, span, stages):
    (B, N, _), K, points = x.shape, c.shape[1], 64 * teams
    grid(minimum(resident_ctas(), B * cdiv(N, points)))

    swizzle = min(2 * width, 128)
    x_tiles = smem(x.dtype, points, width, swizzle=swizzle, stages=2)
    c_tiles = smem(x.dtype, tile, width, swizzle=swizzle, stages=stages)
    norm_tiles = smem(f32, tile, stages=stages)
    held_points = pipeline(2, producer="load", consumer="math", name="points")
    centroids = pipeline(stages, producer="load", consumer="math")
    turns = Turns("math", teams)

    with role("load", warps=1, registers=32 if teams == 4 else None):
        for batch, first in point_tiles(x, points):
            slot = held_points.acquire()
            tma_load(x_tiles[slot], x, at=(batch, first, 0), signal=slot, cache="evict_first")
            slot.commit()
            for k in range(0, K, tile):
                fetched, slot = Norms(norms, batch, k, tile), centroids.acquire()
                tma_load(c_tiles[slot], c, at=(batch, k, 0), signal=slot)
                fetched.put(norm_tiles, slot)
                slot.commit()

    with role("math", warps=4, instances=teams, registers=112 if teams == 4 else None) as me:
        turns.begin(me)
        for batch, first in point_tiles(x, points):
            held = held_points.wait()
            mine, nearest = x_tiles[held].rows(64 * me.index, 64), Nearest(span)
            for k in range(0, K, tile):
                slot = centroids.wait()
                turns.take(me)
                product = wgmma(mine, c_tiles[slot].T)
                turns.hand_on(me)
                nearest.search(product.wait(), k, norm_tiles, slot)
            held.release()
            store_fragment(labels, nearest.labels(), at=(batch, first + 64 * me.index))
        turns.end(me)


def assign(x, c, norms, labels, *, width, teams, tile=128, span=16, stages=3):
    """`width` is the points' columns, padded to 32 or to a multiple of 64."""
    assert width <= 512, f"a point has at most 512 columns, but got {width}"
    if width <= 128:
        assign_narrow(
            x, c, norms, labels, width=width, teams=teams, tile=tile, span=span, stages=stages
        )
    else:
        assign_wide(x, c, norms, labels, width=width, span=span)


@cake.kernel(
    target="sm_90a",
    space={"tile": (64, 96, 128), "span": (8, 16, 32), "stages": (2, 3, 4, 5)},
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
    teams: int = 4,
):
    width = 32 if D <= 32 else cdiv(D, 64) * 64
    assign(
        x,
        c,
        norms,
        labels,
        width=width,
        teams=teams,
        tile=tile,
        span=span,
        stages=stages,
    )

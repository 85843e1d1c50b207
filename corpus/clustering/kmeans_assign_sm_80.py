"""The nearest centroid of each point, with `cp.async` and `mma.sync`.

Each math warp keeps 32 points in registers, or 16 wide ones, while a loader streams the centroids
past it through a ring. Tensor cores give x.c, and |c|^2 - 2 x.c ranks the centroids.
"""

from math import inf

from nearest import nearer

import cake
from cake.lang import (
    In,
    Out,
    align,
    async_load,
    bf16,
    cdiv,
    cta_id,
    f32,
    fma,
    fragment,
    grid,
    i32,
    ldmatrix,
    load_fragment,
    minimum,
    mma,
    pipeline,
    reduce,
    role,
    size,
    smem,
    store_fragment,
    unroll,
    where,
)

WARPS, TILE, SPAN, STEP = 8, 64, 32, 16


@cake.kernel(target="sm_80", space={"stages": (2, 3, 4)})
def kmeans_assign(
    x: In["dtype", "B", "N", "D"],
    c: In["dtype", "B", "K", "D"],
    norms: In[f32, "B", "K", align(4)],
    labels: Out[i32, "B", "N", align(4)],
    *,
    D: int = 128,
    dtype=bf16,
    stages: int = 2,
):
    B, N, K = size("B", max=65535), size("N"), size("K")
    # The copies fill the columns past D with zeros.
    width = cdiv(D, 64) * 64
    each = 32 if width <= 128 else 16
    grid(cdiv(N, WARPS * each), B)
    batch, first = cta_id(1), cta_id(0) * (WARPS * each)

    x_tile = smem(dtype, WARPS * each, width, swizzle=128, stages=1)
    c_tiles = smem(dtype, TILE, width, swizzle=128, stages=stages)
    norm_tiles = smem(f32, TILE, stages=stages)
    points = pipeline(1, producer="load", consumer="math")
    centroids = pipeline(stages, producer="load", consumer="math")

    with role("load", warps=4) as me:
        slot = points.acquire()
        async_load(x_tile[slot], x, at=(batch, first, 0), signal=slot)
        slot.commit()
        for k in range(0, K, TILE):
            norm = norms[batch, minimum(k + me.thread, K - 1)]
            slot = centroids.acquire()
            async_load(c_tiles[slot], c, at=(batch, k, 0), signal=slot)
            # Past the end, nothing can be nearest.
            if me.thread < TILE:
                norm_tiles[slot][me.thread] = where(k + me.thread < K, norm, inf)
            slot.commit()
        # A thread outlives its copies.
        centroids.drain()

    with role("math", warps=WARPS) as me:
        rows = x_tile[points.wait()].rows(each * me.warp, each)
        mine = [ldmatrix(rows.columns(d, STEP), "mma_a") for d in range(0, width, STEP)]
        best = fragment(inf, f32, each, 1, "mma_acc", partial=True)
        label = fragment(0, i32, each, 1, "mma_acc", partial=True)
        for k in range(0, K, TILE):
            slot = centroids.wait()
            for left in unroll(0, TILE, SPAN):
                span, dots = c_tiles[slot].rows(left, SPAN), None
                for step in unroll(width // STEP):
                    theirs = ldmatrix(span.columns(STEP * step, STEP).T, "mma_b")
                    dots = mma(mine[step], theirs, into=dots)
                squares = norm_tiles[slot][left : left + SPAN]
                distances = fma(dots, -2.0, load_fragment(squares, 1, SPAN, layout="mma_acc"))
                least = distances.min(axis=1, partial=True)
                positions = where(distances == least, distances.column_index(), SPAN)
                label = where(least < best, k + left + positions.min(axis=1, partial=True), label)
                best = minimum(least, best)
            slot.release()
        _, label = reduce(nearer, (best, label), axis=1)
        store_fragment(labels, label, at=(batch, first + each * me.warp))

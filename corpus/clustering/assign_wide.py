"""The schedule of `kmeans_assign` for points of more than 128 columns.

Two warpgroups hold 64 points each in registers, which leaves all of shared memory to one ring of
slices, 128 rows by 64 columns. First the points pass through it, and then the centroids.
"""

from nearest import Nearest, Norms, point_tiles

from cake.lang import (
    cdiv,
    f32,
    grid,
    ldmatrix,
    minimum,
    pipeline,
    resident_ctas,
    role,
    smem,
    store_fragment,
    tma_load,
    unroll,
    wgmma,
)

ROWS, DEPTH, STAGES = 128, 64, 12


def assign_wide(x, c, norms, labels, *, width, span):
    (B, N, _), K = x.shape, c.shape[1]
    grid(minimum(resident_ctas(), minimum(B, 1024) * minimum(cdiv(N, ROWS), 1024)))

    slices = smem(x.dtype, ROWS, DEPTH, swizzle=128, stages=STAGES)
    norm_tiles = smem(f32, ROWS, stages=4)
    ring = pipeline(STAGES, producer="load", consumer="math")
    normed = pipeline(4, producer="norm", consumer="math")

    with role("load", warps=1, registers=40):
        for batch, first in point_tiles(x, ROWS):
            for column in range(0, width, DEPTH):
                slot = ring.acquire()
                tma_load(slices[slot], x, at=(batch, first, column), signal=slot)
                slot.commit()
            for k in range(0, K, ROWS):
                for column in range(0, width, DEPTH):
                    slot = ring.acquire()
                    tma_load(slices[slot], c, at=(batch, k, column), signal=slot)
                    slot.commit()

    with role("norm", warps=1, registers=40):
        for batch, _ in point_tiles(x, ROWS):
            for k in range(0, K, ROWS):
                fetched, slot = Norms(norms, batch, k, ROWS), normed.acquire()
                fetched.put(norm_tiles, slot)
                slot.commit()

    with role("math", warps=4, instances=2, registers=232) as me:
        for batch, first in point_tiles(x, ROWS):
            mine = []
            for _ in unroll(0, width, DEPTH):
                slot = ring.wait()
                mine.append(ldmatrix(slices[slot].rows(64 * me.index, 64)))
                slot.release()
            nearest = Nearest(span)
            for k in range(0, K, ROWS):
                slot = ring.wait()
                product = wgmma(mine[0], slices[slot].T)
                for columns in mine[1:]:
                    next_slot = ring.wait()
                    next_product = wgmma(columns, slices[next_slot].T, into=product)
                    product.wait()
                    slot.release(fence=False)
                    slot, product = next_slot, next_product
                dots = product.wait()
                slot.release(fence=False)
                nearest.search(dots, k, norm_tiles, normed.wait())
            store_fragment(labels, nearest.labels(), at=(batch, first + 64 * me.index))

"""c = a b^T, on a persistent grid.

One warp feeds a ring of tiles with TMA, and two warpgroups multiply 64 rows each. The two CTAs of
a cluster work on the same columns, so each fetches half of `b` and multicasts it to both. One
product is always in flight behind the one being waited for, and the loader runs ahead into the
next tile while the last one is written out.
"""

import cake
from cake.lang import (
    In,
    Out,
    bf16,
    cdiv,
    elect,
    fence_proxy,
    grid,
    minimum,
    party,
    persistent_tiles,
    pipeline,
    resident_ctas,
    role,
    size,
    smem,
    stmatrix,
    sync_warp,
    tma_commit,
    tma_load,
    tma_store,
    tma_wait,
    unroll,
    wgmma,
)

TILE_M, TILE_K = 128, 64


@cake.kernel(
    target="sm_90a",
    cluster=lambda cluster: cluster,
    space={"tile_n": (128, 256), "stages": (3, 4, 5, 6), "cluster": (1, 2), "group": (4, 8, 16)},
)
def gemm_bf16(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: Out[bf16, "M", "N"],
    *,
    tile_n: int = 256,
    stages: int = 4,
    cluster: int = 2,
    group: int = 16,
):
    M = size("M", max=2**20)
    N = size("N", max=2**20, multiple_of=8)
    K = size("K", multiple_of=8)
    grid(minimum(resident_ctas(), cdiv(M, TILE_M * cluster) * cluster * cdiv(N, tile_n)))

    a_tiles = smem(bf16, TILE_M, TILE_K, swizzle=128, stages=stages)
    b_tiles = smem(bf16, tile_n, TILE_K, swizzle=128, stages=stages)
    # Each math warp writes its own 16 rows, through two buffers in turn.
    c_tiles = smem(bf16, 8, 2, 16, 64, swizzle=128)
    ring = pipeline(stages, producer="load", consumer=party("math", source="cluster"))

    def tiles():
        return persistent_tiles((M, N), (TILE_M, tile_n), group=group, cluster=cluster)

    with role("load", warps=1, registers=40):
        for m, n in tiles():
            for k in range(0, K, TILE_K):
                slot = ring.acquire()
                tma_load(a_tiles[slot], a, at=(m, k), signal=slot)
                tma_load(b_tiles[slot], b, at=(n, k), signal=slot, multicast="cluster")
                slot.commit()
        ring.drain()

    with role("math", warps=4, instances=2, registers=232) as me:

        def multiply(slot, into=None):
            return wgmma(a_tiles[slot].rows(64 * me.index, 64), b_tiles[slot].T, into=into)

        warp = 4 * me.index + me.warp
        for m, n in tiles():
            slot = ring.wait()
            product = multiply(slot)
            for _ in range(TILE_K, K, TILE_K):
                next_slot = ring.wait()
                next_product = multiply(next_slot, into=product)
                product.wait()
                slot.release()
                slot, product = next_slot, next_product
            result = product.wait()
            slot.release()

            for turn in unroll(tile_n // 64):
                staging = c_tiles[warp, turn % 2]
                with elect("warp"):
                    tma_wait(pending=1, read=True)
                sync_warp()
                stmatrix(staging, result.warp_slice()[:, 64 * turn : 64 * turn + 64].to(bf16))
                fence_proxy()
                sync_warp()
                with elect("warp"):
                    tma_store(c, staging, at=(m + 16 * warp, n + 64 * turn))
                    tma_commit()
        with elect("warp"):
            tma_wait(pending=0, read=True)

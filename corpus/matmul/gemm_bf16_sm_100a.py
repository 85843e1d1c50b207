"""c = a b^T on Blackwell. Simulated and assembled, but not yet run on hardware.

One warp feeds a ring of tiles with TMA, and one issues the products into tensor memory, which holds
two accumulators. A warpgroup writes one out while the other is summed. The CTAs of a cluster work
on the same columns, so each fetches a share of `b` and multicasts it.
"""

from blackwell import TILE_M, Epilogue

import cake
from cake.lang import (
    In,
    Out,
    bf16,
    cdiv,
    f32,
    grid,
    minimum,
    party,
    persistent_tiles,
    pipeline,
    resident_ctas,
    role,
    size,
    smem,
    tma_load,
    tmem,
    tmem_mma,
)

TILE_K = 64


@cake.kernel(target="sm_100a", cluster=lambda cluster: cluster)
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
    sums = tmem(f32, TILE_M, tile_n, stages=2)
    ring = pipeline(stages, producer="load", consumer=party("mma", by="mma", source="cluster"))
    results = pipeline(2, producer=party("mma", by="mma"), consumer="store")
    epilogue = Epilogue(c)

    def tiles():
        return persistent_tiles((M, N), (TILE_M, tile_n), group=group, cluster=cluster)

    with role("load", warps=1):
        for m, n in tiles():
            for k in range(0, K, TILE_K):
                slot = ring.acquire()
                tma_load(a_tiles[slot], a, at=(m, k), signal=slot)
                tma_load(b_tiles[slot], b, at=(n, k), signal=slot, multicast="cluster")
                slot.commit()
        ring.drain()

    with role("mma", warps=1):
        for _ in tiles():
            result = results.acquire()
            for k in range(0, K, TILE_K):
                slot = ring.wait()
                tmem_mma(a_tiles[slot], b_tiles[slot].T, into=sums[result], accumulate=k > 0)
                slot.release()
            result.commit()

    with role("store", warps=4):
        for m, n in tiles():
            result = results.wait()
            epilogue.write(sums[result], result, m, n)
        epilogue.finish()

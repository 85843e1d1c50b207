"""c = a b^T in MXFP8, on Blackwell. Simulated and assembled, but not yet run on hardware.

One warp feeds a ring of tiles with TMA, and one issues the products. Each stage also brings the
scales of its 128 depths, which that warp copies to tensor memory, in order with its products.
"""

from blackwell import TILE_M, Epilogue

import cake
from cake.lang import (
    In,
    Out,
    bf16,
    cdiv,
    f8e4m3,
    grid,
    i8,
    minimum,
    party,
    persistent_tiles,
    pipeline,
    require,
    resident_ctas,
    role,
    size,
    smem,
    tma_load,
    tmem,
    tmem_copy,
    tmem_mma,
)

TILE_N = TILE_K = 128


@cake.kernel(target="sm_100a", space={"stages": (3, 4, 5), "group": (8, 16)})
def gemm_mxfp8(
    a: In[f8e4m3, "M", "K"],
    b: In[f8e4m3, "N", "K"],
    a_scales: In[i8, "Mt", "Kt", 32, 16],
    b_scales: In[i8, "Nt", "Kt", 32, 16],
    c: Out[bf16, "M", "N"],
    *,
    stages: int = 5,
    group: int = 16,
):
    M = size("M", max=2**20)
    N = size("N", max=2**20, multiple_of=8)
    K = size("K", multiple_of=32)
    require(size("Mt") == cdiv(M, TILE_M), "`a_scales` needs a tile for each 128 rows")
    require(size("Nt") == cdiv(N, TILE_N), "`b_scales` needs a tile for each 128 rows")
    require(size("Kt") == cdiv(K, TILE_K), "the scales need a tile for each 128 depths")
    grid(minimum(resident_ctas(), cdiv(M, TILE_M) * cdiv(N, TILE_N)))

    a_tiles = smem(f8e4m3, TILE_M, TILE_K, swizzle=128, stages=stages)
    b_tiles = smem(f8e4m3, TILE_N, TILE_K, swizzle=128, stages=stages)
    scale_tiles = smem(i8, 64, 16, stages=stages)
    epilogue = Epilogue(c, TILE_N)
    scales = tmem(i8, 128, 32, stages=stages)
    ring = pipeline(stages, producer="load", consumer=party("mma", by="mma"))

    def tiles():
        return persistent_tiles((M, N), (TILE_M, TILE_N), group=group)

    with role("load", warps=1):
        for m, n in tiles():
            for k in range(0, K, TILE_K):
                slot = ring.acquire()
                tma_load(a_tiles[slot], a, at=(m, k), signal=slot)
                tma_load(b_tiles[slot], b, at=(n, k), signal=slot)
                both, depth = scale_tiles[slot], k // TILE_K
                tma_load(both[:32], a_scales, at=(m // TILE_M, depth, 0, 0), signal=slot)
                tma_load(both[32:], b_scales, at=(n // TILE_N, depth, 0, 0), signal=slot)
                slot.commit()

    with role("mma", warps=1):
        for _ in tiles():
            result = epilogue.results.acquire()
            for k in range(0, K, TILE_K):
                slot = ring.wait()
                tmem_copy(scales[slot], scale_tiles[slot])
                tmem_mma(
                    a_tiles[slot],
                    b_tiles[slot].T,
                    into=epilogue.sums[result],
                    accumulate=k > 0,
                    scales=(scales[slot].columns(0, 16), scales[slot].columns(16, 16)),
                )
                slot.release()
            result.commit()

    epilogue.write(tiles())

"""c = a b^T on Blackwell. Simulated and assembled, but not yet run on hardware.

A pair of CTAs shares each product of 256 rows. Each loads its own rows of `a` and half of the tile
of `b`, and one warp of the even CTA multiplies for both. The grid has a pair for each tile, and
those that start first take over the others through cluster launch control.
"""

from blackwell import TILE_M, Epilogue

import cake
from cake.lang import (
    In,
    Out,
    StolenTiles,
    bf16,
    cdiv,
    cluster_rank,
    grid,
    party,
    persistent_tiles,
    pipeline,
    role,
    size,
    smem,
    tma_load,
    tmem_mma,
)

TILE_K, PAIR = 64, 2


@cake.kernel(
    target="sm_100a",
    cluster=PAIR,
    space={"tile_n": (128, 256), "stages": (4, 5, 6), "group": (8, 16)},
)
def gemm_bf16(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: Out[bf16, "M", "N"],
    *,
    tile_n: int = 256,
    stages: int = 6,
    group: int = 16,
):
    M = size("M", max=2**20)
    N = size("N", max=2**20, multiple_of=8)
    K = size("K", multiple_of=8)
    grid(PAIR * cdiv(M, PAIR * TILE_M) * cdiv(N, tile_n))

    half = tile_n // PAIR
    a_tiles = smem(bf16, TILE_M, TILE_K, swizzle=128, stages=stages)
    b_tiles = smem(bf16, half, TILE_K, swizzle=128, stages=stages)
    ring = pipeline(stages, producer="load", consumer=party("mma", by="mma"))
    epilogue = Epilogue(c, tile_n, pair=True)
    tiles = StolenTiles(dealer="load", followers=["mma", "store"], cluster=PAIR)
    rank = cluster_rank()

    def origins(numbers):
        tile = TILE_M, tile_n
        return persistent_tiles((M, N), tile, group=group, cluster=PAIR, numbers=numbers)

    with role("load", warps=1):
        for m, n in origins(tiles.deal()):
            for k in range(0, K, TILE_K):
                slot = ring.acquire()
                tma_load(a_tiles[slot], a, at=(m, k), signal=slot, pair=True)
                tma_load(b_tiles[slot], b, at=(n + half * rank, k), signal=slot, pair=True)
                if rank == 0:
                    slot.commit()
        ring.drain()

    with role("mma", warps=1):
        for _ in tiles.follow():
            if rank == 0:
                result = epilogue.results.acquire()
                sums = epilogue.sums[result]
                for k in range(0, K, TILE_K):
                    slot = ring.wait()
                    tmem_mma(a_tiles[slot], b_tiles[slot].T, into=sums, accumulate=k > 0)
                    slot.release()
                result.commit()

    epilogue.write(origins(tiles.follow()))

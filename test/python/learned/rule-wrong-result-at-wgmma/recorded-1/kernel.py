"""c = a b^T, written plainly: a start for `cake evolve gemm_bf16`.

Each CTA takes one tile. Every product is waited for at once, and the result is stored straight
from registers. The defaults are the smallest that work; `space` says what else may be tried.
"""

import cake
from cake.lang import (
    In,
    Out,
    accumulator,
    bf16,
    cdiv,
    f32,
    grid,
    minimum,
    persistent_tiles,
    pipeline,
    resident_ctas,
    role,
    size,
    smem,
    store_fragment,
    tma_load,
    wgmma,
)

STAGES, TILE_K = 4, 64


@cake.kernel(
    target="sm_90a",
    space={"teams": (1, 2), "tile_n": (64, 128, 256), "persistent": (False, True)},
)
def gemm_bf16(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: Out[bf16, "M", "N"],
    *,
    teams: int = 1,
    tile_n: int = 128,
    persistent: bool = False,
):
    M = size("M", max=2**20)
    N = size("N", max=2**20, multiple_of=8)
    K = size("K", multiple_of=8)
    tile_m = 64 * teams
    count = cdiv(M, tile_m) * cdiv(N, tile_n)
    grid(minimum(resident_ctas(), count) if persistent else count)

    a_tiles = smem(bf16, tile_m, TILE_K, swizzle=128, stages=STAGES)
    b_tiles = smem(bf16, tile_n, TILE_K, swizzle=128, stages=STAGES)
    ring = pipeline(STAGES, producer="load", consumer="math")
    tiles = persistent_tiles((M, N), (tile_m, tile_n))

    with role("load", warps=1):
        for m, n in tiles:
            for k in range(0, K, TILE_K):
                slot = ring.acquire()
                tma_load(a_tiles[slot], a, at=(m, k), signal=slot)
                tma_load(b_tiles[slot], b, at=(n, k), signal=slot)
                slot.commit()

    with role("math", warps=4, instances=teams) as me:
        for m, n in tiles:
            total = accumulator(f32, 64, tile_n)
            for _ in range(0, K, TILE_K):
                slot = ring.wait()
                rows = a_tiles[slot].rows(64 * me.index, 64)
                product = wgmma(rows, b_tiles[slot].T)
                total = product.wait()
                slot.release()
            store_fragment(c, total.to(bf16), at=(m + 64 * me.index, n))

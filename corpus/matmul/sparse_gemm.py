"""c = a b^T for a 2:4 sparse `a`, on the persistent grid of `gemm_bf16`.

The contract says how `values` and `places` hold `a`. A sparse product does twice the work in the
time of a dense one, so the operands must come twice as fast. Rows of `a` are half as long as those
of `b`: the tile is tall, and the CTAs of a cluster share `b`. A product reads its places from
registers while it runs, so each trip of the loop takes two steps, with registers of their own.
"""

from staged import finish_stores, store_rows

import cake
from cake.lang import (
    In,
    Out,
    bf16,
    cdiv,
    grid,
    i32,
    lane_id,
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
    unroll,
    wgmma,
    where,
)

TILE_K = 64
FIRST_TWO_PLACES = 0x44444444


@cake.kernel(
    target="sm_90a",
    cluster=lambda cluster: cluster,
    space={"tile_m": (128, 256), "tile_n": (128, 192), "stages": (4, 5), "cluster": (1, 2)},
)
def sparse_gemm(
    values: In[bf16, "M", "Kh"],
    places: In[i32, "Mt", "Kt", 32],
    b: In[bf16, "N", "K"],
    c: Out[bf16, "M", "N"],
    *,
    tile_m: int = 256,
    tile_n: int = 192,
    stages: int = 5,
    cluster: int = 2,
    group: int = 16,
):
    M = size("M", max=2**20)
    N = size("N", max=2**20, multiple_of=8)
    K = size("K", max=2**29, multiple_of=16)
    require(size("Kh", multiple_of=8) == K // 2, "`values` needs half the columns of `b`")
    require(size("Mt") == cdiv(M, 16), "`places` needs a tile for each 16 rows")
    require(size("Kt") == cdiv(K, TILE_K), "`places` needs a tile for each 64 columns")
    grid(minimum(resident_ctas(), cdiv(M, tile_m * cluster) * cluster * cdiv(N, tile_n)))

    a_tiles = smem(bf16, tile_m, TILE_K // 2, swizzle=64, stages=stages)
    b_tiles = smem(bf16, tile_n, TILE_K, swizzle=128, stages=stages)
    place_tiles = smem(i32, tile_m // 16, 1, 32, stages=stages)
    c_tiles = smem(bf16, 8, 1, 16, 64, swizzle=128)
    ring = pipeline(stages, producer="load", consumer=party("math", source="cluster"))
    steps = 2 * cdiv(K, 2 * TILE_K)

    def tiles():
        return persistent_tiles((M, N), (tile_m, tile_n), group=group, cluster=cluster)

    with role("load", warps=1, registers=40):
        for m, n in tiles():
            for step in range(steps):
                slot, k = ring.acquire(), step * TILE_K
                tma_load(b_tiles[slot], b, at=(n, k), signal=slot, multicast="cluster")
                tma_load(a_tiles[slot], values, at=(m, k // 2), signal=slot)
                tma_load(place_tiles[slot], places, at=(m // 16, step, 0), signal=slot)
                slot.commit()
        ring.drain()

    with role("math", warps=4, instances=2, registers=232) as me:
        top, blocks = tile_m // 2 * me.index, range(0, tile_m // 2, 64)

        def start(into=None):
            slot = ring.wait()
            words = [place_tiles[slot, (top + row) // 16 + me.warp, 0, lane_id()] for row in blocks]
            # Past the edges TMA gives zeros, which name no places.
            words = [where(word == 0, FIRST_TWO_PLACES, word) for word in words]
            a = a_tiles[slot].rows(top, tile_m // 2)
            return slot, wgmma(a, b_tiles[slot].T, sparse=words, into=into)

        def advance(slot, product):
            following = start(into=product)
            product.wait()
            slot.release()
            return following

        for m, n in tiles():
            slot, product = advance(*start())
            for _ in range(2, steps, 2):
                slot, product = advance(*advance(slot, product))
            result = product.wait()
            slot.release()
            for row in unroll(blocks):
                buffers, block = c_tiles[4 * me.index + me.warp], result[row : row + 64, :]
                store_rows(c, buffers, block, m + top + row + 16 * me.warp, n)
        finish_stores()

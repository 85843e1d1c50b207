"""c = a b^T for a 2:4 sparse `a`, on the persistent grid of `gemm_bf16`.

The contract says how `values` and `places` hold `a`. A sparse product does twice the work in the
time of a dense one, so the operands must come twice as fast: a third warpgroup makes a tile of `b`
go further, and the CTAs of a cluster share it. A product reads its places from registers while it
runs. The loop therefore takes two steps in each trip, which have registers of their own.
"""

from staged import finish_stores, store_rows

import cake
from cake.lang import (
    In,
    Out,
    accumulator,
    bf16,
    cdiv,
    f32,
    grid,
    i32,
    lane_id,
    ldmatrix,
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

FIRST_TWO_PLACES = 0x44444444


@cake.kernel(target="sm_90a", cluster=lambda cluster: cluster)
def sparse_gemm(
    values: In[bf16, "M", "Kh"],
    places: In[i32, "Mt", "Kt", 32],
    b: In[bf16, "N", "K"],
    c: Out[bf16, "M", "N"],
    *,
    teams: int = 2,
    rows: int = 64,
    tile_n: int = 256,
    tile_k: int = 64,
    stages: int = 5,
    cluster: int = 2,
    group: int = 16,
    overlap: bool = False,
    held: bool = False,
):
    M = size("M", max=2**20)
    N = size("N", max=2**20, multiple_of=8)
    K = size("K", max=2**29, multiple_of=16)
    require(size("Kh", multiple_of=8) == K // 2, "`values` needs half the columns of `b`")
    require(size("Mt") == cdiv(M, 16), "`places` needs a tile for each 16 rows")
    require(size("Kt") == cdiv(K, 64), "`places` needs a tile for each 64 columns")
    tile_m = teams * rows
    grid(minimum(resident_ctas(), cdiv(M, tile_m * cluster) * cluster * cdiv(N, tile_n)))

    a_tiles = smem(bf16, tile_m, tile_k // 2, swizzle=tile_k, stages=stages)
    b_tiles = smem(bf16, tile_n, tile_k, swizzle=128, stages=stages)
    place_tiles = smem(i32, tile_m // 16, tile_k // 64, 32, stages=stages)
    c_tiles = smem(bf16, 4 * teams, 1, 16, 64, swizzle=128)
    ring = pipeline(stages, producer="load", consumer=party("math", source="cluster"))
    steps = 2 * cdiv(K, 2 * tile_k) if overlap else cdiv(K, tile_k)

    def tiles():
        return persistent_tiles((M, N), (tile_m, tile_n), group=group, cluster=cluster)

    with role("load", warps=1, registers=40 if teams == 2 else 32):
        for m, n in tiles():
            for step in range(steps):
                slot, k = ring.acquire(), step * tile_k
                tma_load(b_tiles[slot], b, at=(n, k), signal=slot, multicast="cluster")
                tma_load(a_tiles[slot], values, at=(m, k // 2), signal=slot)
                tma_load(place_tiles[slot], places, at=(m // 16, k // 64, 0), signal=slot)
                slot.commit()
        ring.drain()

    with role("math", warps=4, instances=teams, registers={2: 232, 3: 160, 4: 112}[teams]) as me:
        top, blocks = rows * me.index, range(0, rows, 64)

        def start(into=None):
            slot = ring.wait()
            words = [
                place_tiles[slot, (top + row) // 16 + me.warp, k, lane_id()]
                for row in blocks
                for k in range(tile_k // 64)
            ]
            # Past the edges TMA gives zeros, which name no places.
            words = [where(word == 0, FIRST_TWO_PLACES, word) for word in words]
            a = a_tiles[slot].rows(top, rows)
            return slot, wgmma(ldmatrix(a) if held else a, b_tiles[slot].T, sparse=words, into=into)

        def advance(slot, product):
            following = start(into=product)
            product.wait()
            slot.release()
            return following

        for m, n in tiles():
            if overlap:
                slot, product = advance(*start())
                for _ in range(2, steps, 2):
                    for _ in unroll(2):
                        slot, product = advance(slot, product)
                result = product.wait()
                slot.release()
            else:
                result = accumulator(f32, rows, tile_n)
                for _ in range(steps):
                    slot, product = start(result)
                    result = product.wait()
                    slot.release()
            for row in unroll(blocks):
                buffers, block = c_tiles[4 * me.index + me.warp], result[row : row + 64, :]
                store_rows(c, buffers, block, m + top + row + 16 * me.warp, n)
        finish_stores()

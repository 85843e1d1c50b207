"""c = a b^T with `cp.async` and `mma.sync`, one tile to a CTA.

Every warp both copies and multiplies a 64x64 part of the tile. Copies run `stages - 1` tiles ahead
of the products, and operands go to registers one step of 16 ahead, so the one barrier of each tile
falls between two steps that already have their operands.
"""

import cake
from cake.lang import (
    In,
    Out,
    async_commit,
    async_load,
    async_wait,
    bf16,
    cdiv,
    cta_id,
    f32,
    fragment,
    grid,
    ldmatrix,
    maximum,
    minimum,
    mma,
    size,
    smem,
    store_fragment,
    sync_cta,
    unroll,
    warp_id,
)

PART, STEP = 64, 16


@cake.kernel(
    target="sm_80",
    warps=lambda tile_m, tile_n: tile_m * tile_n // PART**2,
    space={"tile_n": (128, 256), "tile_k": (32, 64), "stages": (2, 3, 4), "group": (8, 16)},
)
def gemm_bf16(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: Out[bf16, "M", "N"],
    *,
    tile_m: int = 128,
    tile_n: int = 128,
    tile_k: int = 64,
    stages: int = 3,
    group: int = 16,
):
    M = size("M", max=2**20)
    N = size("N", max=2**20, multiple_of=8)
    K = size("K", multiple_of=8)
    rows, columns = cdiv(M, tile_m), cdiv(N, tile_n)
    grid(rows * columns)

    a_tiles = smem(bf16, tile_m, tile_k, swizzle=2 * tile_k, stages=stages)
    b_tiles = smem(bf16, tile_n, tile_k, swizzle=2 * tile_k, stages=stages)

    # CTAs go column by column through bands of rows, whose operands stay in L2.
    band, within = divmod(cta_id(), group * columns)
    column, row = divmod(within, maximum(minimum(rows - band * group, group), 1))
    m, n = (band * group + row) * tile_m, column * tile_n
    top, left = (PART * index for index in divmod(warp_id(), tile_n // PART))

    def operands(stage, step):
        return (
            ldmatrix(a_tiles[stage].rows(top, PART).columns(STEP * step, STEP), "mma_a"),
            ldmatrix(b_tiles[stage].rows(left, PART).columns(STEP * step, STEP).T, "mma_b"),
        )

    # Tiles beyond K are zeros, which cost no traffic and give every trip a group.
    for stage in unroll(stages - 1):
        async_load(a_tiles[stage], a, at=(m, stage * tile_k))
        async_load(b_tiles[stage], b, at=(n, stage * tile_k))
        async_commit()
    async_wait(stages - 2)
    sync_cta()

    steps = tile_k // STEP
    total = fragment(0.0, f32, PART, PART, "mma_acc")
    ready = operands(0, 0)
    for tile in range(cdiv(K, tile_k)):
        free, ahead = (tile + stages - 1) % stages, (tile + stages - 1) * tile_k
        for step in unroll(steps):
            if step == steps - 1:
                async_commit()
                async_wait(stages - 2)
                sync_cta()
            following = operands((tile + (step + 1) // steps) % stages, (step + 1) % steps)
            if step == 0:
                async_load(a_tiles[free], a, at=(m, ahead))
            if step == min(1, steps - 2):
                async_load(b_tiles[free], b, at=(n, ahead))
            total = mma(*ready, into=total)
            ready = following
    async_wait()
    store_fragment(c, total.to(bf16), at=(m + top, n + left))

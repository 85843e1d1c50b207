"""c = a b^T in e4m3, with a scale for each 1x128 block of `a` and each 128x128 block of `b`.

The tensor cores multiply one block of 128 depths at a time, and the math warps scale that partial
product and add it up in fp32. While one warpgroup adds, the other's product runs, so nothing else
may stand between a warpgroup's products: it reads scales and waits for the next slot while its own
product runs. The scales ride in the ring by `cp.async`, which spares the release a proxy fence.

With few tiles the time goes to reading `b`, so narrow ones spread it over more multiprocessors.
"""

import cake
from cake.lang import (
    In,
    Out,
    accumulator,
    align,
    async_load,
    bf16,
    cdiv,
    elect,
    f8e4m3,
    f32,
    fence_proxy,
    fma,
    grid,
    load_fragment,
    maximum,
    minimum,
    multiprocessors,
    party,
    persistent_tiles,
    pipeline,
    require,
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

BLOCK, TILE_M, CLUSTER = 128, 128, 2


def domain(rows=1):
    M, N = size("M", max=2**20, multiple_of=rows), size("N", max=2**20, multiple_of=8)
    K = size("K", multiple_of=16)
    require(size("Kt") == cdiv(K, BLOCK), "there is a scale for each 128 depths")
    require(size("Nt") == cdiv(N, BLOCK), "`b` has a scale for each 128 rows")
    return M, N, K


def count_clusters(M, N, tile_n):
    """The CTAs of a cluster share the larger of their two operands."""
    if tile_n > TILE_M:
        return cdiv(M, TILE_M * CLUSTER) * cdiv(N, tile_n)
    return cdiv(M, TILE_M) * cdiv(N, tile_n * CLUSTER)


@cake.kernel(target="sm_90a", cluster=CLUSTER)
def multiply(
    a: In[f8e4m3, "M", "K"],
    b: In[f8e4m3, "N", "K"],
    a_scales: In[f32, "Kt", "M"],
    b_scales: In[f32, "Nt", "Kt", align(4)],
    c: Out[bf16, "M", "N"],
    *,
    tile_n: int,
    depth: int,
    stages: int,
    group: int,
    piece: int,
):
    M, N, K = domain(piece)
    grid(minimum(resident_ctas(), CLUSTER * count_clusters(M, N, tile_n)))
    steps, is_wide = cdiv(K, BLOCK * depth), tile_n > TILE_M
    width, across = min(tile_n, BLOCK), cdiv(tile_n, BLOCK)

    # A stage has `depth` blocks, since DRAM serves longer pieces of a row faster.
    a_tiles = smem(f8e4m3, TILE_M, depth * BLOCK, swizzle=128, stages=stages)
    b_tiles = smem(f8e4m3, tile_n, depth * BLOCK, swizzle=128, stages=stages)
    # Each math warp writes its own 16 rows, through its buffers in turn.
    c_tiles = smem(bf16, 8, across, 16, 64, swizzle=128)
    row_scales = smem(f32, depth, TILE_M, stages=stages)
    block_scales = smem(f32, across, depth, stages=stages)
    ring = pipeline(stages, producer="load", consumer=party("math", source="cluster"))

    def tiles():
        order = 1 if is_wide else -1
        shape, tile = (M, N)[::order], (TILE_M, tile_n)[::order]
        for origin in persistent_tiles(shape, tile, group=group, cluster=CLUSTER):
            yield origin[::order]

    with role("load", warps=1, registers=40):
        a_to, b_to = (None, "cluster") if is_wide else ("cluster", None)
        for m, n in tiles():
            for step in range(steps):
                slot, k = ring.acquire(), step * depth
                tma_load(b_tiles[slot], b, at=(n, k * BLOCK), signal=slot, multicast=b_to)
                tma_load(a_tiles[slot], a, at=(m, k * BLOCK), signal=slot, multicast=a_to)
                async_load(row_scales[slot], a_scales, at=(k, m), bytes=4 * piece, signal=slot)
                async_load(block_scales[slot], b_scales, at=(n // BLOCK, k), bytes=4, signal=slot)
                slot.commit()
        ring.drain()

    with role("math", warps=4, instances=2, registers=232) as me:
        top, warp = 64 * me.index, 4 * me.index + me.warp

        def add_stage(sums, slot, wait_for_next):
            """Adds the slot's products to `sums`, releases it, and gives the next slot."""
            for k in unroll(depth):
                rows = a_tiles[slot].rows(top, 64).columns(k * BLOCK, BLOCK)
                for j in unroll(across):
                    columns = b_tiles[slot].rows(j * width, width).columns(k * BLOCK, BLOCK)
                    product = wgmma(rows, columns.T)
                    if j == 0:
                        of_rows = load_fragment(row_scales[slot, k][top : top + 64], 64, 1)
                        scales = [of_rows * block_scales[slot][i, k] for i in range(across)]
                    is_last = (k, j) == (depth - 1, across - 1)
                    following = ring.wait() if is_last and wait_for_next else slot
                    partial = product.wait()
                    if is_last:
                        slot.release()
                    sums[j] = fma(partial, scales[j], sums[j]).pin()
            return following

        for m, n in tiles():
            sums = [accumulator(f32, 64, width) for _ in range(across)]
            slot = ring.wait()
            for _ in range(1, steps):
                slot = add_stage(sums, slot, wait_for_next=True)
            add_stage(sums, slot, wait_for_next=False)

            for turn in unroll(tile_n // 64):
                staging, (j, left) = c_tiles[warp, turn % across], divmod(64 * turn, width)
                with elect("warp"):
                    tma_wait(pending=across - 1, read=True)
                sync_warp()
                stmatrix(staging, sums[j].warp_slice()[:, left : left + 64].to(bf16))
                fence_proxy()
                sync_warp()
                with elect("warp"):
                    tma_store(c, staging, at=(m + 16 * warp, n + 64 * turn))
                    tma_commit()
        with elect("warp"):
            tma_wait(pending=0, read=True)


@cake.program(target="sm_90a", space={"stages": (3, 4), "group": (8, 16, 32)})
def gemm_fp8(
    a: In[f8e4m3, "M", "K"],
    b: In[f8e4m3, "N", "K"],
    a_scales: In[f32, "Kt", "M"],
    b_scales: In[f32, "Nt", "Kt", align(4)],
    c: Out[bf16, "M", "N"],
    *,
    stages: int = 4,
    group: int = 16,
):
    M, N, _ = domain()
    operands, common = (a, b, a_scales, b_scales, c), {"stages": stages, "group": group}
    resident = maximum(multiprocessors() // CLUSTER, 1)
    narrow, wide = (cdiv(count_clusters(M, N, tile_n), resident) for tile_n in (64, 256))
    # A wave of narrow tiles takes about two fifths of the time of one of wide tiles.
    if 2 * narrow <= 5 * wide:
        multiply(*operands, tile_n=64, depth=2, piece=1, **common)
    elif M % 4 == 0:
        multiply(*operands, tile_n=256, depth=1, piece=4, **common)
    else:
        multiply(*operands, tile_n=256, depth=1, piece=1, **common)

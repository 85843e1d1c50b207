"""c = a b^T in e4m3, with a scale for each 1x128 block of `a` and each 128x128 block of `b`.

The tensor cores multiply one block of 128 depths at a time, and the math warps scale that partial
product and add it up in fp32. While one warpgroup adds, the other's product runs. The CTAs of a
cluster work on the same rows, and share `a` by multicast. The scales ride in the ring with their
tiles, by `cp.async`, which unlike TMA takes rows of any length.

With few rows the time goes to reading `b`, so narrow tiles spread it over more multiprocessors.
"""

import cake
from cake.lang import (
    In,
    Out,
    Turns,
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
    minimum,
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

BLOCK = 128
# What a ring may take of shared memory.
RING_BYTES = 192 * 1024


def domain():
    M, N = size("M", max=2**20), size("N", max=2**20, multiple_of=8)
    K = size("K", multiple_of=16)
    require(size("Kt") == cdiv(K, BLOCK), "there is a scale for each 128 depths")
    require(size("Nt") == cdiv(N, BLOCK), "`b` has a scale for each 128 rows")
    return M, N, K


@cake.kernel(target="sm_90a", cluster=lambda cluster: cluster)
def multiply(
    a: In[f8e4m3, "M", "K"],
    b: In[f8e4m3, "N", "K"],
    a_scales: In[f32, "Kt", "M", align(4)],
    b_scales: In[f32, "Nt", "Kt", align(4)],
    c: Out[bf16, "M", "N"],
    *,
    tile_m,
    tile_n,
    cluster,
    group,
    mode,
):
    M, N, K = domain()
    grid(minimum(resident_ctas(), cdiv(N, tile_n * cluster) * cluster * cdiv(M, tile_m)))
    stages, steps = RING_BYTES // ((tile_m + tile_n) * BLOCK), cdiv(K, BLOCK)

    a_tiles = smem(f8e4m3, tile_m, BLOCK, swizzle=128, stages=stages)
    b_tiles = smem(f8e4m3, tile_n, BLOCK, swizzle=128, stages=stages)
    c_tiles = smem(bf16, 8, 16, 64, swizzle=128)
    row_scales = smem(f32, tile_m, stages=stages)
    tile_scales = smem(f32, 1, stages=stages)
    ring = pipeline(stages, producer="load", consumer=party("math", source="cluster"))

    if mode & 2:
        turns = Turns("math", 2)

    def tiles():
        return persistent_tiles((N, M), (tile_n, tile_m), group=group, cluster=cluster)

    with role("load", warps=1, registers=40):
        for n, m in tiles():
            block = minimum(n, N - 1) // BLOCK
            for k in range(steps):
                slot = ring.acquire()
                tma_load(a_tiles[slot], a, at=(m, k * BLOCK), signal=slot, multicast="cluster")
                tma_load(b_tiles[slot], b, at=(n, k * BLOCK), signal=slot)
                async_load(row_scales[slot], a_scales, at=(k, m), bytes=4, signal=slot)
                async_load(tile_scales[slot], b_scales, at=(block, k), bytes=4, signal=slot)
                slot.commit()
        ring.drain()

    with role("math", warps=4, instances=2, registers=232) as me:
        tops = [tile_m // 2 * me.index + top for top in range(0, tile_m // 2, 64)]
        staging = c_tiles[4 * me.index + me.warp]
        if mode & 2:
            turns.begin(me)
        for n, m in tiles():
            sums = [accumulator(f32, 64, tile_n) for _ in tops]
            for _ in range(steps):
                slot = ring.wait()
                if mode & 1:
                    common = tile_scales[slot][0]
                    scales = [
                        load_fragment(row_scales[slot][top : top + 64], 64, 1) for top in tops
                    ]
                for i, top in enumerate(tops):
                    if mode & 2:
                        turns.take(me)
                    product = wgmma(a_tiles[slot].rows(top, 64), b_tiles[slot].T)
                    if mode & 2:
                        turns.hand_on(me)
                    if mode & 1:
                        scale = scales[i] * common
                    else:
                        scale = load_fragment(row_scales[slot][top : top + 64], 64, 1)
                        scale *= tile_scales[slot][0]
                    partial = product.wait()
                    if i == len(tops) - 1:
                        slot.release()
                    sums[i] = fma(partial, scale, sums[i]).pin()

            for top, total in zip(tops, sums, strict=True):
                for left in unroll(0, tile_n, 64):
                    with elect("warp"):
                        tma_wait(pending=0, read=True)
                    sync_warp()
                    stmatrix(staging, total.warp_slice()[:, left : left + 64].to(bf16))
                    fence_proxy()
                    sync_warp()
                    with elect("warp"):
                        tma_store(c, staging, at=(m + top + 16 * me.warp, n + left))
                        tma_commit()
        if mode & 2:
            turns.end(me)
        with elect("warp"):
            tma_wait(pending=0, read=True)


@cake.program(target="sm_90a", space={"cluster": (1, 2, 4), "group": (8, 16, 32)})
def gemm_fp8(
    a: In[f8e4m3, "M", "K"],
    b: In[f8e4m3, "N", "K"],
    a_scales: In[f32, "Kt", "M", align(4)],
    b_scales: In[f32, "Nt", "Kt", align(4)],
    c: Out[bf16, "M", "N"],
    *,
    cluster: int = 2,
    group: int = 16,
    mode: int = 0,
):
    M, _, _ = domain()
    if M <= 256:
        multiply(
            a,
            b,
            a_scales,
            b_scales,
            c,
            tile_m=128,
            tile_n=64,
            cluster=cluster,
            group=group,
            mode=mode,
        )
    else:
        multiply(
            a,
            b,
            a_scales,
            b_scales,
            c,
            tile_m=256,
            tile_n=128,
            cluster=cluster,
            group=group,
            mode=mode,
        )

"""c = a b^T, one tile to a CTA, with any number of warpgroups."""

import cake
from cake.harness import Contract, Input, Output, Tolerance
from cake.lang import (
    In,
    Out,
    accumulator,
    bf16,
    cdiv,
    cta_id,
    f32,
    grid,
    pipeline,
    role,
    size,
    smem,
    store_fragment,
    tma_load,
    wgmma,
)

TILE_K = 64


@cake.kernel
def matmul(
    a: In[bf16, "M", "K"],
    b: In[bf16, "N", "K"],
    c: Out[bf16, "M", "N"],
    *,
    teams: int = 2,
    tile_n: int = 128,
    stages: int = 4,
    overlap: bool = True,
):
    M, N = size("M", max=2**20), size("N", max=2**20, multiple_of=8)
    K = size("K", multiple_of=8)
    grid(cdiv(M, 64 * teams), cdiv(N, tile_n))
    m, n = cta_id(0) * 64 * teams, cta_id(1) * tile_n
    a_tiles = smem(bf16, 64 * teams, TILE_K, swizzle=128, stages=stages)
    b_tiles = smem(bf16, tile_n, TILE_K, swizzle=128, stages=stages)
    ring = pipeline(stages, producer="load", consumer="math")

    with role("load", warps=1):
        for k in range(0, K, TILE_K):
            slot = ring.acquire()
            tma_load(a_tiles[slot], a, at=(m, k), signal=slot)
            tma_load(b_tiles[slot], b, at=(n, k), signal=slot)
            slot.commit()

    with role("math", warps=4, instances=teams) as me:

        def multiply(slot, into=None):
            return wgmma(a_tiles[slot].rows(64 * me.index, 64), b_tiles[slot].T, into=into)

        if overlap:
            slot = ring.wait()
            product = multiply(slot)
            for _ in range(TILE_K, K, TILE_K):
                next_slot = ring.wait()
                following = multiply(next_slot, into=product)
                product.wait()
                slot.release()
                slot, product = next_slot, following
            total = product.wait()
        else:
            total = accumulator(f32, 64, tile_n)
            for _ in range(0, K, TILE_K):
                slot = ring.wait()
                total = multiply(slot, into=total).wait()
                slot.release()
        store_fragment(c, total.to(bf16), at=(m + 64 * me.index, n))


contract = Contract(
    arguments=[
        Input("a", "bf16", "M", "K"),
        Input("b", "bf16", "N", "K"),
        Output("c", "bf16", "M", "N", tolerance=Tolerance(2**-8, 5e-4, per_row=True)),
    ],
    oracle=lambda a, b: a @ b.T,
    small={"M": 130, "N": 136, "K": 200},
    flops=lambda M, N, K: 2 * M * N * K,
)

"""y = x weight^T + bias where the time is that of reading `weight`, or where rows are many.

One warp keeps a ring of tiles in flight, and one warpgroup multiplies 64 rows by a few outputs. To
fill the card, the CTAs of a cluster take turns along K. Each then owns some blocks of 16x8 of the
tile: the others store their sums for those in its shared memory, and it adds them up.
"""

from products import sum_products

import cake
from cake.lang import (
    In,
    Out,
    align,
    bf16,
    cdiv,
    cluster_rank,
    cta_id,
    dependency_wait,
    f32,
    grid,
    lane_id,
    launch_dependents,
    load,
    load_fragment,
    pack,
    pipeline,
    role,
    size,
    smem,
    store,
    store_fragment,
    sync_cluster,
    tma_load,
    unroll,
    vector,
    warp_id,
    where,
)

ROWS, TILE_K = 64, 128


@cake.kernel(
    target="sm_90a",
    cluster=lambda splits: splits,
    space={"outputs": (16, 32, 64), "splits": (1, 2, 4, 8), "stages": (3, 4, 6)},
)
def streamed(
    x: In[bf16, "M", "K"],
    weight: In[bf16, "N", "K"],
    bias: In[bf16, "N", align(2)],
    y: Out[bf16, "M", "N"],
    *,
    outputs: int = 32,
    splits: int = 1,
    stages: int = 8,
):
    M, N = size("M", max=2**16), size("N", max=2**20, multiple_of=2)
    K = size("K", max=2**20, multiple_of=8)
    grid(cdiv(N, outputs) * splits, cdiv(M, ROWS))
    across = outputs // 8
    owned, rest = divmod(4 * across, splits)
    assert rest == 0, f"{splits} CTAs cannot share {4 * across} blocks"

    x_tiles = smem(bf16, ROWS, TILE_K, swizzle=128, stages=stages)
    weight_tiles = smem(bf16, outputs, TILE_K, swizzle=128, stages=stages)
    if splits > 1:
        inbox = smem(f32, splits, owned, 32 * 4)
    ring = pipeline(stages, producer="load", consumer="math")

    m, n, rank = cta_id(1) * ROWS, cta_id() // splits * outputs, cluster_rank()
    steps = cdiv(K, TILE_K * splits)
    dependency_wait()
    launch_dependents()

    with role("math", warps=4) as me:
        offsets = load_fragment(bias, 1, outputs, at=n)
        total = sum_products(ring, lambda slot: (x_tiles[slot], weight_tiles[slot].T), steps)
        total += where(rank == 0, offsets.to(f32), 0.0)
        if splits == 1:
            store_fragment(y, total.to(bf16), at=(m, n))
        elif m + 16 * me.warp < M:
            for j in unroll(across):
                place, owner = divmod(me.warp * across + j, splits)
                block = vector(list(total[:, 8 * j : 8 * j + 8].unpack()))
                store(inbox, block, at=(rank, place, 4 * lane_id()), peer=owner)

    with role("load", warps=1):
        for step in range(steps):
            slot, k = ring.acquire(), (step * splits + rank) * TILE_K
            tma_load(weight_tiles[slot], weight, at=(n, k), signal=slot)
            # TMA is slower at filling in zeros than at reading.
            if m + ROWS // 2 < M:
                tma_load(x_tiles[slot], x, at=(m, k), signal=slot)
            else:
                tma_load(x_tiles[slot].rows(0, ROWS // 2), x, at=(m, k), signal=slot)
            slot.commit()

    if splits > 1:
        sync_cluster()
        for place in range(warp_id(), owned, 5):
            i, j = divmod(place * splits + rank, across)
            if m + 16 * i < M:
                parts = (load(inbox, at=(r, place, 4 * lane_id()), width=4) for r in range(splits))
                block = pack(list(sum(parts).to(bf16)), 16, 8, "mma_acc")
                store_fragment(y, block, at=(m + 16 * i, n + 8 * j))

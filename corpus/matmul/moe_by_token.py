"""The layer of `moe_fused` for so few tokens that a CTA for each expert would leave the card idle.

A cluster takes one token and one of its experts. Each CTA owns a slice of K, and fetches all its
weights at once: those columns of `up`, and those rows of `down`. It sends its partial sums to all
the others, so each can work out the hidden values. Of a product's 8 columns only the first counts.
"""

from gated_experts import BLOCK, domain, quantized, scale_for, silu

import cake
from cake.lang import (
    In,
    InOut,
    accumulator,
    align,
    atomic_add,
    cluster_rank,
    cta_id,
    f8e4m3,
    f32,
    fence_proxy,
    fma,
    grid,
    i32,
    lane_id,
    maximum,
    pipeline,
    shuffle,
    smem,
    store,
    sync_cluster,
    sync_cta,
    team_reduce,
    thread_id,
    tma_load,
    unroll,
    wgmma,
)


def first_column(values):
    """The thread's two rows, each with its first element."""
    firsts = [shuffle(value, lane_id() // 4 * 4) for value in list(values.unpack())[::2]]
    return zip(values.row_index().unpack(), firsts, strict=True)


def send_to_all(inbox, tiles, ctas):
    """Stores the first column of the stacked `tiles` in this CTA's row of every CTA's `inbox`."""
    for i, tile in enumerate(tiles):
        for row, value in first_column(tile):
            for peer in [first + lane_id() % 4 for first in range(0, ctas, 4)]:
                at = cluster_rank(), 64 * i + row
                store(inbox, value, at=at, peer=peer % ctas, mask=peer < ctas)


@cake.kernel(target="sm_90a", warps=4, cluster=lambda splits: splits, space={"splits": (4, 8)})
def by_token(
    x: In[f8e4m3, "T", "K"],
    x_scales: In[f32, "Kt", "T", align(4)],
    up: In[f8e4m3, "E", 2 * BLOCK, "K"],
    up_scales: In[f32, "E", 2, "Kt", align(4)],
    down: In[f8e4m3, "E", "K", BLOCK],
    down_scales: In[f32, "E", "Kt", align(4)],
    experts: In[i32, "T", "top", align(4)],
    weights: In[f32, "T", "top", align(4)],
    y: InOut[f32, "T", "K"],
    *,
    K: int = 2048,
    top: int = 10,
    splits: int = 4,
):
    T, _ = domain(experts, K)
    grid(splits * top, T)
    owned, rest = divmod(K // BLOCK, splits)
    assert rest == 0, f"{splits} CTAs cannot share {K // BLOCK} blocks"

    x_tiles = smem(f8e4m3, owned, 8, BLOCK, swizzle=128)
    up_tiles = smem(f8e4m3, owned, 2 * BLOCK, BLOCK, swizzle=128)
    down_tiles = smem(f8e4m3, owned, BLOCK, BLOCK, swizzle=128)
    hidden = smem(f8e4m3, 8, BLOCK, swizzle=128)
    inbox, scratch = smem(f32, splits, 2 * BLOCK), smem(f32, 4)
    ring = pipeline(owned + 1, producer="cta", consumer="cta")

    token, choice = cta_id(1), cta_id() // splits
    blocks = [cluster_rank() * owned + i for i in range(owned)]
    expert, share = experts[token, choice], weights[token, choice]
    if expert >= 0:
        for i, k in enumerate(blocks):
            slot = ring.acquire()
            tma_load(up_tiles[i], up, at=(expert, 0, k * BLOCK), signal=slot)
            tma_load(x_tiles[i], x, at=(token, k * BLOCK), signal=slot)
            slot.commit()
        slot = ring.acquire()
        for i, k in enumerate(blocks):
            tma_load(down_tiles[i], down, at=(expert, k * BLOCK, 0), signal=slot)
        slot.commit()
        scales = [[x_scales[k, token] * up_scales[expert, j, k] for j in range(2)] for k in blocks]
        factors = [share * down_scales[expert, k] for k in blocks]

        sums = [accumulator(f32, 64, 8) for _ in range(4)]
        for i in unroll(owned):
            slot = ring.wait()
            products = [wgmma(up_tiles[i].rows(64 * j, 64), x_tiles[i].T) for j in range(4)]
            for j, product in enumerate(products):
                sums[j] = fma(product.wait(), scales[i][j // 2], sums[j])
            slot.release()
        send_to_all(inbox, sums, splits)
        sync_cluster()

        gate, value = (sum(inbox[r, j + thread_id()] for r in range(splits)) for j in (0, BLOCK))
        value *= silu(gate)
        scale = scale_for(team_reduce(maximum, abs(value), scratch, reuse=False))
        for row in unroll(8):
            hidden[row, thread_id()] = quantized(value, scale)
        fence_proxy()
        sync_cta()

        slot = ring.wait()
        halves = [down_tiles[i].rows(first, 64) for i in range(owned) for first in (0, 64)]
        products = [wgmma(half, hidden.T) for half in halves]
        results = [product.wait() * (scale * factors[j // 2]) for j, product in enumerate(products)]
        slot.release()
        for j, result in enumerate(results):
            for row, value in first_column(result):
                if lane_id() % 4 == 0:
                    atomic_add(y, value, at=(token, blocks[0] * BLOCK + 64 * j + row))

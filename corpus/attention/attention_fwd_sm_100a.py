"""`attention_fwd` on Blackwell. Simulated and assembled, but not yet run on hardware.

Scores and output are summed in tensor memory. A thread of the softmax has one query's whole row of
scores, and stores its weights back as operand A of the second product. The issuing warp stays one
tile of scores ahead. A warp rescales its rows of the output only when a maximum has grown by much.
"""

from packed import PackedWork

import cake
from cake.lang import (
    DynamicTiles,
    In,
    OnlineSoftmax,
    Out,
    align,
    bf16,
    f32,
    grid,
    i32,
    mask_columns,
    minimum,
    party,
    pipeline,
    resident_ctas,
    role,
    smem,
    store_fragment,
    tma_load,
    tmem,
    tmem_load,
    tmem_mma,
    tmem_store,
    tmem_wait_stores,
    unroll,
)

TILE, WIDTH = 128, 32


@cake.kernel(target="sm_100a", space={"band": (1, 2, 4, 8, 16)})
def attention_fwd(
    q: In["dtype", "Tq", "H", "D"],
    k: In["dtype", "Tk", "G", "D"],
    v: In["dtype", "Tk", "G", "D"],
    q_offsets: In[i32, "B1", align(4)],
    k_offsets: In[i32, "B1", align(4)],
    o: Out["dtype", "Tq", "H", "D"],
    lse: Out[f32, "H", "Tq", align(4)],
    scale: f32,
    *,
    D: int = 128,
    dtype=bf16,
    causal: int = 0,
    band: int = 4,
    stages: int = 2,
):
    work = PackedWork(q_offsets, k_offsets, TILE, TILE, D=D, causal=causal, band=band)
    grid(minimum(resident_ctas(), work.total))
    tiles = DynamicTiles(work.total, dealer="load", followers=["mma", "softmax"])

    q_tile = smem(dtype, TILE, D, swizzle=128, stages=1)
    k_tiles = smem(dtype, TILE, D, swizzle=128, stages=stages)
    v_tiles = smem(dtype, TILE, D, swizzle=128, stages=stages)
    s_tiles = tmem(f32, TILE, TILE, stages=2)
    p_tile = tmem(dtype, TILE, TILE)
    out = tmem(f32, TILE, D)
    issuer = party("mma", by="mma")
    queries = pipeline(1, producer="load", consumer=issuer)
    keys = pipeline(stages, producer="load", consumer=issuer)
    values = pipeline(stages, producer="load", consumer=issuer)
    scores = pipeline(2, producer=issuer, consumer="softmax")
    # Whoever holds its slot has both `p_tile` and `out`.
    weights = pipeline(1, producer="softmax", consumer=issuer)

    def fetch(ring, buffers, tensor, token, head):
        slot = ring.acquire()
        tma_load(buffers[slot], tensor, at=(token, head, 0), dims=(0, 2), signal=slot)
        slot.commit()

    def score(query):
        key, slot = keys.wait(), scores.acquire()
        tmem_mma(q_tile[query], k_tiles[key].T, into=s_tiles[slot], accumulate=False)
        key.release()
        slot.commit()

    with role("load", warps=1):
        for head, first, _, k_start, _, count in work.over(tiles.deal()):
            group = work.key_head(head)
            fetch(queries, q_tile, q, first, head)
            for step in range(count):
                fetch(keys, k_tiles, k, k_start + step * TILE, group)
                fetch(values, v_tiles, v, k_start + step * TILE, group)
        queries.drain()

    with role("mma", warps=1):
        for *_, count in work.over(tiles.follow()):
            query = queries.wait()
            score(query)
            for step in range(count):
                if step + 1 < count:
                    score(query)
                value, slot = values.wait(), weights.wait()
                tmem_mma(p_tile, v_tiles[value], into=out, accumulate=step > 0)
                value.release()
                slot.release()
            query.release()

    with role("softmax", warps=4):
        for head, first, q_end, k_start, k_end, count in work.over(tiles.follow()):
            visible = k_end - k_start - (q_end - 1 - first if causal else 0)
            softmax = OnlineSoftmax(TILE, scale, "tmem", slack=8)
            for step in range(count):
                slot = scores.wait()
                tile = tmem_load(s_tiles[slot]).wait()
                slot.release()
                tile = mask_columns(tile, visible - step * TILE, causal=causal)
                tile, correction = softmax.update(tile)
                tile = tile.to(dtype)

                slot = weights.acquire()
                tmem_store(p_tile, tile)
                if step > 0 and softmax.corrects(correction):
                    for left in unroll(0, D, WIDTH):
                        part = out.columns(left, WIDTH)
                        tmem_store(part, tmem_load(part).wait() * correction)
                tmem_wait_stores()
                slot.commit()

            factor, logs = softmax.finish()
            inside = logs.row_index() < q_end - first
            store_fragment(lse, logs, at=(head, first), mask=inside)
            weights.drain()
            for left in unroll(0, D, WIDTH):
                result = (tmem_load(out.columns(left, WIDTH)).wait() * factor).to(dtype)
                store_fragment(o, result, at=(first, head, left), dims=(0, 2), mask=inside)

"""`attention_fwd` on Blackwell. Simulated and assembled, but not yet run on hardware.

Scores and output are summed in tensor memory. A thread of the softmax has one query's whole row of
scores, and stores its weights back as operand A of the second product. The issuing warp stays one
tile of scores ahead. The output is rescaled at every step, as the checker cannot follow accesses to
tensor memory that depend on the scores.
"""

import cake
from cake.lang import (
    DynamicTiles,
    In,
    OnlineSoftmax,
    Out,
    PackedTiles,
    align,
    bf16,
    cdiv,
    f32,
    grid,
    i32,
    mask_columns,
    maximum,
    minimum,
    party,
    pipeline,
    require,
    resident_ctas,
    role,
    size,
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


@cake.kernel(target="sm_100a")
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
    Tq, Tk = size("Tq", max=2**26), size("Tk", max=2**26)
    H, G = size("H", max=1024), size("G", max=1024)
    size("B1", min=2, max=2**16)
    require(H % G == 0, "the query heads must be a multiple of the key heads")
    assert D in (64, 128), "heads have 64 or 128 channels"

    packed_q, packed_k = PackedTiles(q_offsets, Tq, TILE), PackedTiles(k_offsets, Tk, TILE)
    grid(minimum(resident_ctas(), packed_q.count * H))
    tiles = DynamicTiles(packed_q.count * H, dealer="load", followers=["mma", "softmax"])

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

    def work(numbers):
        """Yields (head, first query, end of queries, first key, end of keys, key tiles)."""
        for number in numbers:
            b, first, head = packed_q.banded(number, H, band, reverse=True)
            (_, q_end), (k_start, k_end) = packed_q.span(b), packed_k.span(b)
            if first < q_end:
                seen = k_end - maximum(q_end - first - TILE, 0) if causal else k_end
                count = maximum(cdiv(maximum(seen - k_start, 0), TILE), 1)
                yield head, first, q_end, k_start, k_end, count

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
        for head, first, _, k_start, _, count in work(tiles.deal()):
            group = head // maximum(H // G, 1)
            fetch(queries, q_tile, q, first, head)
            for step in range(count):
                fetch(keys, k_tiles, k, k_start + step * TILE, group)
                fetch(values, v_tiles, v, k_start + step * TILE, group)
        queries.drain()

    with role("mma", warps=1):
        for *_, count in work(tiles.follow()):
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
        for head, first, q_end, k_start, k_end, count in work(tiles.follow()):
            visible = k_end - k_start - (q_end - 1 - first if causal else 0)
            softmax = OnlineSoftmax(TILE, scale, "tmem")
            for step in range(count):
                slot = scores.wait()
                tile = tmem_load(s_tiles[slot]).wait()
                slot.release()
                tile = mask_columns(tile, visible - step * TILE, causal=causal)
                tile, correction = softmax.update(tile)
                tile = tile.to(dtype)

                slot = weights.acquire()
                tmem_store(p_tile, tile)
                if step > 0:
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

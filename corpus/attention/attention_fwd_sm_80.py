"""`attention_fwd` with `cp.async` and `mma.sync`, one tile of queries to a CTA.

Each warp keeps 16 queries in registers, and its weights go from the accumulator of one product
straight into the next. All warps copy the next keys and values while they work on these, so each
tile of keys costs one barrier. The longest tiles of a band of heads come first.
"""

from packed import PackedWork

import cake
from cake.lang import (
    In,
    OnlineSoftmax,
    Out,
    align,
    async_commit,
    async_load,
    async_wait,
    bf16,
    cta_id,
    f32,
    fragment,
    grid,
    i32,
    ldmatrix,
    mask_columns,
    mma,
    smem,
    store_fragment,
    sync_cta,
    unroll,
    warp_id,
)

WARPS, ROWS, KEYS, STEP = 8, 16, 64, 16
QUERIES = WARPS * ROWS


@cake.kernel(target="sm_80", warps=WARPS, space={"band": (1, 2, 4, 8, 16)})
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
):
    work = PackedWork(q_offsets, k_offsets, QUERIES, KEYS, D=D, causal=causal, band=band)
    grid(work.total)
    q_tile = smem(dtype, QUERIES, D, swizzle=128)
    k_tiles = smem(dtype, KEYS, D, swizzle=128, stages=2)
    v_tiles = smem(dtype, KEYS, D, swizzle=128, stages=2)

    head, first, q_end, k_start, k_end = work.locate(cta_id())
    if first >= q_end:
        return
    count = work.key_tiles(first, q_end, k_start, k_end)
    group = work.key_head(head)

    def fetch(tile):
        at = (k_start + tile * KEYS, group, 0)
        async_load(k_tiles[tile % 2], k, at=at, dims=(0, 2))
        async_load(v_tiles[tile % 2], v, at=at, dims=(0, 2))
        async_commit()

    async_load(q_tile, q, at=(first, head, 0), dims=(0, 2))
    async_commit()
    fetch(0)
    async_wait(1)
    sync_cta()
    rows = q_tile.rows(ROWS * warp_id(), ROWS)
    mine = [ldmatrix(rows.columns(d, STEP), "mma_a") for d in range(0, D, STEP)]

    top = first + ROWS * warp_id()
    visible = k_end - k_start - (q_end - 1 - top if causal else 0)
    softmax = OnlineSoftmax(ROWS, scale, "mma_acc", slack=8)
    out = fragment(0.0, f32, ROWS, D, "mma_acc")
    for tile in range(count):
        async_wait()
        sync_cta()
        if tile + 1 < count:
            fetch(tile + 1)
        scores = None
        for step in unroll(D // STEP):
            channels = k_tiles[tile % 2].columns(STEP * step, STEP)
            scores = mma(mine[step], ldmatrix(channels.T, "mma_b"), into=scores)
        scores = mask_columns(scores, visible - tile * KEYS, causal=causal)
        weights, correction = softmax.update(scores)
        out = softmax.rescale(out, correction)
        for key in unroll(0, KEYS, STEP):
            operand = weights[:, key : key + STEP].to(dtype).as_operand()
            out = mma(operand, ldmatrix(v_tiles[tile % 2].rows(key, STEP), "mma_b"), into=out)

    factor, logs = softmax.finish()
    inside = out.row_index() < q_end - top
    store_fragment(o, (out * factor).to(dtype), at=(top, head, 0), dims=(0, 2), mask=inside)
    store_fragment(lse, logs, at=(head, top), mask=inside)

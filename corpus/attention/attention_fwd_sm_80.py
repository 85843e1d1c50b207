"""`attention_fwd` with `cp.async` and `mma.sync`, one tile of queries to a CTA.

Each warp keeps 16 queries in registers, and its weights go from the accumulator of one product
straight into the next. All warps copy the next keys and values while they work on these, so each
tile of keys costs one barrier. The longest tiles of a band of heads come first.
"""

import cake
from cake.lang import (
    In,
    OnlineSoftmax,
    Out,
    PackedTiles,
    align,
    async_commit,
    async_load,
    async_wait,
    bf16,
    cdiv,
    cta_id,
    f32,
    fragment,
    grid,
    i32,
    ldmatrix,
    mask_columns,
    maximum,
    mma,
    require,
    size,
    smem,
    store_fragment,
    sync_cta,
    unroll,
    warp_id,
)

WARPS, ROWS, KEYS, STEP = 8, 16, 64, 16
QUERIES = WARPS * ROWS


@cake.kernel(target="sm_80", warps=WARPS)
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
    Tq, Tk = size("Tq", max=2**26), size("Tk", max=2**26)
    H, G = size("H", max=1024), size("G", max=1024)
    size("B1", min=2, max=2**16)
    require(H % G == 0, "the query heads must be a multiple of the key heads")
    assert D in (64, 128), "heads have 64 or 128 channels"

    queries, keys = PackedTiles(q_offsets, Tq, QUERIES), PackedTiles(k_offsets, Tk, KEYS)
    grid(queries.count * H)
    q_tile = smem(dtype, QUERIES, D, swizzle=128)
    k_tiles = smem(dtype, KEYS, D, swizzle=128, stages=2)
    v_tiles = smem(dtype, KEYS, D, swizzle=128, stages=2)

    b, first, head = queries.banded(cta_id(), H, band, reverse=True)
    (_, q_end), (k_start, k_end) = queries.span(b), keys.span(b)
    if first >= q_end:
        return
    seen = k_end - maximum(q_end - first - QUERIES, 0) if causal else k_end
    count = maximum(cdiv(maximum(seen - k_start, 0), KEYS), 1)
    group = head // maximum(H // G, 1)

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

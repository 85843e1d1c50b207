"""One query a sequence against a paged cache, with grouped heads.

Reading the cache is all that takes time, so the schedule is plain: a loader warp keeps several
tiles in flight, two CTAs share a multiprocessor, and the few heads of a group are padded to the 64
rows of a `wgmma`. A sequence of length 0 gives zeros.
"""

from paged import (
    MAX_BATCH,
    MAX_HEADS,
    MAX_SPLITS,
    TILE,
    clear_padding,
    count_splits,
    merge_splits,
    split_keys,
)

import cake
from cake.lang import (
    In,
    OnlineSoftmax,
    Out,
    accumulator,
    align,
    bf16,
    cta_id,
    f32,
    fragment,
    grid,
    i32,
    load_fragment,
    mask_columns,
    maximum,
    minimum,
    multiprocessors,
    pipeline,
    precondition,
    require,
    role,
    size,
    smem,
    store_fragment,
    tma_load,
    unroll,
    wgmma,
    workspace,
)


@cake.kernel(target="sm_90a", occupancy=2)
def attend_to_split(
    q: In[bf16, "B", "H", "D"],
    k: In[bf16, "P", "page", "G", "D"],
    v: In[bf16, "P", "page", "G", "D"],
    pages: In[i32, "B", "W", align(4)],
    lengths: In[i32, "B", align(4)],
    partial: Out[f32, "B", "R", "D"],
    lse: Out[f32, "B", "R"],
    scale: f32,
    *,
    D: int = 128,
    page: int = 64,
    stages: int = 3,
):
    assert page in (16, 32, 64), "a page holds 16, 32 or 64 tokens"
    B, W = size("B", max=MAX_BATCH), size("W", max=2**16)
    H, G = size("H", max=MAX_HEADS), size("G", max=MAX_HEADS)
    R = size("R", max=MAX_HEADS * MAX_SPLITS)
    require(H % G == 0 and H <= 64 * G, "each key head needs equally many query heads, at most 64")
    require(R % H == 0 and R <= MAX_SPLITS * H, "each split needs a row for each head")
    precondition(pages, min=0, max=size("P") - 1)
    precondition(lengths, min=0, max=W * page)
    grid(G, R // H, B)

    k_tiles = smem(bf16, TILE, D, swizzle=128, stages=stages)
    v_tiles = smem(bf16, TILE, D, swizzle=128, stages=stages)
    ring = pipeline(stages, producer="load", consumer="math", parts=2)
    g, split, b = cta_id(0), cta_id(1), cta_id(2)
    start, end = split_keys(lengths[b], split, maximum(R // H, 1))

    with role("load", warps=1):
        for first in range(start, end, TILE):
            # Past the sequence's last page, the table may name any page.
            rows = range(0, TILE, page)
            found = [pages[b, minimum((first + row) // page, W - 1)] for row in rows]
            slot = ring.acquire()
            for part, (tiles, cache) in enumerate([(k_tiles, k), (v_tiles, v)]):
                for row, number in unroll(zip(rows, found, strict=True)):
                    tma_load(
                        tiles[slot].rows(row, page),
                        cache,
                        at=(number, 0, g, 0),
                        dims=(1, 3),
                        signal=slot.part(part),
                        cache="evict_first",
                    )
                slot.commit(part)

    with role("math", warps=4) as me:
        heads = H // G
        mine = fragment(0, i32, 64, 1, "wgmma_a").row_index() < heads
        queries = load_fragment(q, 64, D, at=(b, g * heads, 0), layout="wgmma_a", mask=mine)
        softmax = OnlineSoftmax(64, scale, slack=8)
        out = accumulator(f32, 64, D)
        for first in range(start, end, TILE):
            slot = ring.wait()
            scores = wgmma(queries, k_tiles[slot].T).wait()
            weights, correction = softmax.update(mask_columns(scores, end - first))
            out = softmax.rescale(out, correction)
            slot.wait(part=1)
            clear_padding(me, v_tiles[slot], end - first)
            out = wgmma(weights.to(bf16).as_operand(), v_tiles[slot], into=out).wait()
            slot.release(fence=False)

        factor, logs = softmax.finish()
        row, mine = split * H + g * heads, out.row_index() < heads
        store_fragment(partial, out * factor, at=(b, row, 0), mask=mine)
        store_fragment(lse, logs, at=(b, row), mask=mine)


@cake.program(space={"waves": (1, 2, 4, 8)})
def attention_decode(
    q: In[bf16, "B", "H", "D"],
    k: In[bf16, "P", "page", "G", "D"],
    v: In[bf16, "P", "page", "G", "D"],
    pages: In[i32, "B", "W", align(4)],
    lengths: In[i32, "B", align(4)],
    o: Out[bf16, "B", "H", "D"],
    scale: f32,
    *,
    D: int = 128,
    page: int = 64,
    waves: int = 4,
):
    B, W = size("B", max=MAX_BATCH), size("W", max=2**16)
    H, G = size("H", max=MAX_HEADS), size("G", max=MAX_HEADS)
    require(H % G == 0 and H <= 64 * G, "each key head needs equally many query heads, at most 64")
    rows = H * count_splits(B * G, 2 * waves * multiprocessors(), W * page)
    partial, lse = workspace(f32, B, rows, D), workspace(f32, B, rows)
    attend_to_split(q, k, v, pages, lengths, partial, lse, scale, D=D, page=page)
    merge_splits(partial, lse, o, D=D)

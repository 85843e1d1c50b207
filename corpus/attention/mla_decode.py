"""Multi-head latent attention for one query a sequence, against a paged cache.

All heads share one cache entry of 576 channels a token, whose first 512 are also its values. The
output of 64 heads is too wide for one warpgroup's registers. So `score` computes the weights and
the left half, and hands the weights through shared memory to `value`, for the right half. With more
than 64 heads, the CTAs of a cluster share each tile by multicast. An empty sequence gives zeros.
"""

from paged import (
    MAX_BATCH,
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
    cdiv,
    cta_id,
    f32,
    grid,
    i32,
    load_fragment,
    mask_columns,
    maximum,
    mbarrier,
    multiprocessors,
    party,
    pipeline,
    precondition,
    require,
    role,
    size,
    smem,
    stmatrix,
    store_fragment,
    tma_load,
    wgmma,
    workspace,
)

KEY, VALUE, HALF = 576, 512, 256


@cake.kernel(target="sm_90a", cluster=lambda H: cdiv(H, 64))
def attend_to_latents(
    q: In[bf16, "B", "H", KEY],
    cache: In[bf16, "P", TILE, KEY],
    pages: In[i32, "B", "W", align(4)],
    lengths: In[i32, "B", align(4)],
    partial: Out["dtype", "B", "R", VALUE],
    lse: Out[f32, "B", "R"],
    scale: f32,
    *,
    H: int = 128,
    dtype=f32,
):
    assert H <= 128, "there are at most 128 heads"
    B, W, R = size("B", max=MAX_BATCH), size("W", max=2**16), size("R", max=H * MAX_SPLITS)
    require(R % H == 0, "each split needs a row for each head")
    precondition(pages, min=0, max=size("P") - 1)
    precondition(lengths, min=0, max=W * TILE)
    grid(cdiv(H, 64), R // H, B)

    q_tile = smem(bf16, 64, KEY, swizzle=128)
    tiles = smem(bf16, TILE, KEY, swizzle=128, stages=2)
    weight_tile = smem(bf16, 64, TILE, swizzle=128, stages=1)
    factors = smem(f32, 64, stages=1)
    q_ready = mbarrier("load")
    readers = [party(name, source="cluster") for name in ("score", "value")]
    keys = pipeline(2, producer="load", consumers=readers)
    handed = pipeline(1, producer="score", consumer="value")

    head, split, b = 64 * cta_id(0), cta_id(1), cta_id(2)
    start, end = split_keys(lengths[b], split, maximum(R // H, 1))
    row = split * H + head

    def write(out, column):
        mine = out.row_index() < H - head
        store_fragment(partial, out.to(dtype), at=(b, row, column), mask=mine)

    with role("load", warps=1, registers=32):
        tma_load(q_tile, q, at=(b, head, 0), signal=q_ready)
        q_ready.arrive()
        for first in range(start, end, TILE):
            at = (pages[b, first // TILE], 0, 0)
            slot = keys.acquire()
            tma_load(tiles[slot], cache, at, signal=slot, multicast="cluster", cache="evict_first")
            slot.commit()
        keys.drain()

    with role("score", warps=4, registers=248) as me:
        softmax = OnlineSoftmax(64, scale, slack=8)
        out = accumulator(f32, 64, HALF)
        q_ready.wait()
        for first in range(start, end, TILE):
            slot = keys.wait()
            clear_padding(me, tiles[slot], end - first)
            scores = wgmma(q_tile, tiles[slot].T).wait()
            weights, correction = softmax.update(mask_columns(scores, end - first))
            weights = weights.to(bf16)
            out = softmax.rescale(out, correction)
            note = handed.acquire()
            stmatrix(weight_tile[note], weights)
            store_fragment(factors[note], correction)
            summing = wgmma(weights.as_operand(), tiles[slot].columns(0, HALF), into=out)
            note.commit()
            out = summing.wait()
            slot.release(fence=False)

        factor, logs = softmax.finish()
        note = handed.acquire()
        store_fragment(factors[note], factor)
        note.commit()
        write(out * factor, 0)
        store_fragment(lse, logs, at=(b, row), mask=logs.row_index() < H - head)

    with role("value", warps=4, registers=208):
        softmax = OnlineSoftmax(64, scale, slack=8)
        out = accumulator(f32, 64, HALF)
        for _ in range(start, end, TILE):
            # `score` has waited for the tile before it hands over the weights.
            note, slot = handed.wait(), keys.take()
            out = softmax.rescale(out, load_fragment(factors[note], 64, 1))
            out = wgmma(weight_tile[note], tiles[slot].columns(HALF, HALF), into=out).wait()
            slot.release()
            note.release()
        write(out * load_fragment(factors[handed.wait()], 64, 1), HALF)


@cake.program
def mla_decode(
    q: In[bf16, "B", "H", KEY],
    cache: In[bf16, "P", TILE, KEY],
    pages: In[i32, "B", "W", align(4)],
    lengths: In[i32, "B", align(4)],
    o: Out[bf16, "B", "H", VALUE],
    scale: f32,
    *,
    H: int = 128,
):
    B, W = size("B", max=MAX_BATCH), size("W", max=2**16)
    splits = count_splits(B * cdiv(H, 64), multiprocessors(), W * TILE)
    lse = workspace(f32, B, splits * H)
    partial = workspace(f32, B if splits > 1 else 1, splits * H, VALUE)
    if splits == 1:
        attend_to_latents(q, cache, pages, lengths, o, lse, scale, H=H, dtype=bf16)
    else:
        attend_to_latents(q, cache, pages, lengths, partial, lse, scale, H=H)
        merge_splits(partial, lse, o, D=VALUE)

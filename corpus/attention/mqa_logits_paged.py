"""The logits of `mqa_logits` for one query a sequence, against a paged FP8 cache.

Logits past a sequence's length are minus infinity. Reading the cache is what takes time, so small
CTAs, several to a multiprocessor, each stream one run of pages through a deep ring. That leaves
time for the shortest and most accurate steps.
"""

from math import inf

from indexer import HEADS, D, dots_of, logits_of

import cake
from cake.lang import (
    In,
    Out,
    align,
    cdiv,
    cta_id,
    f8e4m3,
    f32,
    grid,
    i32,
    load_fragment,
    maximum,
    mbarrier,
    minimum,
    pipeline,
    precondition,
    require,
    role,
    size,
    smem,
    store_fragment,
    tma_load,
    where,
)

PAGE = 64


@cake.kernel(target="sm_90a", occupancy=4, space={"run": (4, 8, 16, 32), "stages": (2, 3, 4, 5)})
def mqa_logits_paged(
    q: In[f8e4m3, "B", HEADS, D],
    cache: In[f8e4m3, "P", PAGE, D],
    scales: In[f32, "P", PAGE],
    weights: In[f32, "B", HEADS],
    pages: In[i32, "B", "W", align(4)],
    lengths: In[i32, "B", align(4)],
    logits: Out[f32, "B", "N"],
    *,
    run: int = 8,
    stages: int = 4,
    step: int = 32,
):
    B, W, N = size("B", max=65535), size("W", max=2**18), size("N", max=2**18 * PAGE)
    require(N == W * PAGE, "a sequence needs a logit for each place in its pages")
    precondition(pages, min=0, max=size("P") - 1)
    precondition(lengths, min=0, max=N)
    grid(cdiv(W, run), B)

    q_tile = smem(f8e4m3, HEADS, D, swizzle=128)
    k_tiles = smem(f8e4m3, PAGE, D, swizzle=128, stages=stages)
    scale_tiles = smem(f32, PAGE, stages=stages)
    q_ready = mbarrier("load")
    keys = pipeline(stages, producer="load", consumer="math")

    b, start = cta_id(1), cta_id(0) * run
    length, last = lengths[b], minimum(start + run, W)
    end = maximum(minimum(cdiv(length, PAGE), last), start)

    with role("load", warps=1):
        tma_load(q_tile, q, at=(b, 0, 0), signal=q_ready)
        q_ready.arrive()
        for place in range(start, end):
            page = pages[b, place]
            slot = keys.acquire()
            tma_load(k_tiles[slot], cache, at=(page, 0, 0), signal=slot, cache="evict_first")
            tma_load(scale_tiles[slot], scales, at=(page, 0), signal=slot, cache="evict_first")
            slot.commit()

    with role("math", warps=4) as me:
        weight = load_fragment(weights, 1, HEADS, at=(b, 0))
        q_ready.wait()
        for place in range(start, end):
            slot = keys.wait()
            scale = load_fragment(scale_tiles[slot], PAGE, 1)
            dots = dots_of(k_tiles[slot], q_tile, step)
            slot.release()
            n = place * PAGE
            found = where(n + scale.row_index() < length, logits_of(dots, weight, scale), -inf)
            store_fragment(logits, found, at=(b, n))
        for n in range(end * PAGE + me.thread, last * PAGE, me.threads):
            logits[b, n] = -inf

"""The layer of `moe_fused` where the time is that of reading the experts' weights.

A CTA is one expert: it looks through the routing for its tokens, and leaves if it has none.
Otherwise one warp streams the expert's weights through a ring, once for each `group` of tokens.
Weights are the rows of each product and tokens its columns. The hidden values are quantised into
shared memory, and never leave the CTA.
"""

from math import gcd

from gated_experts import BLOCK, domain, quantized, scale_for, silu

import cake
from cake.lang import (
    In,
    InOut,
    accumulator,
    align,
    async_commit,
    async_load,
    async_wait,
    atomic_add,
    ballot,
    cdiv,
    cta_id,
    f8e4m3,
    f32,
    fence_proxy,
    grid,
    i32,
    lane_id,
    load,
    load_fragment,
    maximum,
    minimum,
    pipeline,
    popcount,
    role,
    smem,
    store,
    store_fragment,
    sync_cta,
    sync_team,
    thread_id,
    tma_load,
    warp_id,
    wgmma,
    where,
)

# A CTA looks through this many tokens, one to a thread.
TOKENS = 128


def find_tokens(experts, weights, expert, top):
    """Lists the expert's tokens and their weights in shared memory, and -1 after them."""
    tokens, shares, counts = smem(i32, TOKENS), smem(f32, TOKENS), smem(i32, TOKENS // 32)
    thread, token = thread_id(), cta_id(1) * TOKENS + thread_id()
    exists = (thread < TOKENS) & (token < experts.shape[0])
    hits = [exists & (load(experts, at=(token, i), mask=exists) == expert) for i in range(top)]
    given = [load(weights, at=(token, i), mask=exists) for i in range(top)]
    chosen = any(hits)
    votes = ballot(chosen)
    store(counts, popcount(votes), at=warp_id(), mask=(lane_id() == 0) & (thread < TOKENS))
    sync_cta()
    each = load(counts, at=0, width=TOKENS // 32)
    count = minimum(sum(each), TOKENS, unsigned=True)
    before = popcount(votes & ((1 << lane_id()) - 1))
    before += sum(where(warp < warp_id(), found, 0) for warp, found in enumerate(each))
    if thread < TOKENS:
        place = where(chosen, before, count + thread - before) % TOKENS
        tokens[place] = where(chosen, token, -1)
        shares[place] = sum(where(hit, w, 0.0) for hit, w in zip(hits, given, strict=True))
    sync_cta()
    return tokens, shares, count


def gather(x, x_scales, tokens, x_rows, token_scales):
    """Copies the rows of `tokens` and their scales to shared memory, with zeros for -1."""
    blocks, group = token_scales.shape
    token, firsts = tokens[thread_id() % group], range(0, blocks, TOKENS // group)
    mine = [first + thread_id() // group for first in firsts]
    present = (token >= 0) & (token < x.shape[0])
    found = [load(x_scales, at=(k, token), mask=present & (k < blocks)) for k in mine]
    for piece in range(thread_id(), 8 * blocks, TOKENS):
        rows = [tokens[i] for i in range(group)]
        held = [
            load(x, at=(t, 16 * piece), width=16, mask=(t >= 0) & (t < x.shape[0])) for t in rows
        ]
        for i, values in enumerate(held):
            store(x_rows, values, at=(i, 16 * piece))
    for k, scale in zip(mine, found, strict=True):
        store(token_scales, scale, at=(k, thread_id() % group), mask=k < blocks)
    async_wait()
    fence_proxy()
    sync_team()


def quantize(halves, hidden, maxima):
    """Writes each token's hidden values as a row of `hidden`, and gives the tokens' scales."""
    group = hidden.shape[0]
    own = maximum(abs(halves[0]), abs(halves[1])).warp_slice().max(axis=0)
    store_fragment(maxima[warp_id()], own)
    sync_team()
    scale = scale_for(max(load_fragment(maxima[warp], 1, group) for warp in range(4)))
    for half, values in enumerate(halves):
        store_fragment(hidden.T.rows(64 * half, 64), quantized(values, scale))
    fence_proxy()
    sync_team()
    return scale


def add_to_rows(y, tokens, first, tiles):
    """The stacked `tiles` have a column for each of `tokens`, and start at element `first`."""
    offsets = tiles[0].row_index().unpack()
    for j, token in enumerate(tokens.unpack()):
        if 0 <= token < y.shape[0]:
            for i, tile in enumerate(tiles):
                # Of each 8 columns, a thread holds two in one row, and then in another.
                for half, offset in enumerate(offsets):
                    value = tile.unpack()[j // 2 * 4 + 2 * half + j % 2]
                    atomic_add(y, value, at=(token, first + 64 * i + offset))


@cake.kernel(target="sm_90a", space={"group": (8, 16), "depth": (1, 2, 4), "stages": (2, 3, 4, 5)})
def by_expert(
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
    group: int = 16,
    depth: int = 2,
    stages: int = 3,
):
    (T, E), blocks = domain(experts, K), K // BLOCK
    grid(E, cdiv(T, TOKENS))
    expert, depth = cta_id(0), gcd(depth, blocks)

    # A stage is `depth` tiles of 64 rows: side by side in `up`, or one below the other in `down`.
    w_tiles = smem(f8e4m3, depth, 64, BLOCK, swizzle=128, stages=stages)
    x_rows = smem(f8e4m3, group, K, swizzle=128)
    hidden = smem(f8e4m3, group, BLOCK, swizzle=128)
    w_scales, token_scales = smem(f32, 3, blocks), smem(f32, blocks, group)
    maxima = smem(f32, 4, group)
    ring = pipeline(stages, producer="load", consumer="math")
    tokens, shares, count = find_tokens(experts, weights, expert, top)

    with role("math", warps=4):

        def multiply(operands, scales):
            slot = ring.wait()
            products = [wgmma(w_tiles[slot, i], right.T) for i, right in enumerate(operands)]
            results = [product.wait() for product in products]
            slot.release()
            return [result * scale for result, scale in zip(results, scales, strict=True)]

        def project(part):
            """64 rows of the gate, if `part` is 0, or of the up projection."""
            total = accumulator(f32, 64, group)
            for step in range(blocks // depth):
                ks = [step * depth + i for i in range(depth)]
                scales = [load_fragment(token_scales[k], 1, group) * w_scales[part, k] for k in ks]
                total += sum(multiply([x_rows.columns(k * BLOCK, BLOCK) for k in ks], scales))
            return total

        if count > 0:
            async_load(w_scales[0:2], up_scales, at=(expert, 0, 0), bytes=4)
            async_load(w_scales[2], down_scales, at=(expert, 0), bytes=4)
            async_commit()
        for turn in range(cdiv(count, group)):
            mine = slice(turn * group, turn * group + group)
            gather(x, x_scales, tokens[mine], x_rows, token_scales)
            halves = [silu(project(0)) * project(1) for _ in range(2)]
            scale = quantize(halves, hidden, maxima) * load_fragment(shares[mine], 1, group)
            rows = load_fragment(tokens[mine], 1, group)
            for first in range(0, K, 64 * depth):
                scales = [scale * w_scales[2, (first + 64 * i) // BLOCK] for i in range(depth)]
                add_to_rows(y, rows, first, multiply([hidden] * depth, scales))

    with role("load", warps=1):

        def fetch(tensor, corners):
            slot = ring.acquire()
            for i, corner in enumerate(corners):
                at = expert, *corner
                tma_load(w_tiles[slot, i], tensor, at=at, signal=slot, cache="evict_first")
            slot.commit()

        for _ in range(cdiv(count, group)):
            for row in (0, BLOCK, 64, BLOCK + 64):
                for k in range(0, K, BLOCK * depth):
                    fetch(up, [(row, k + BLOCK * i) for i in range(depth)])
            for row in range(0, K, 64 * depth):
                fetch(down, [(row + 64 * i, 0) for i in range(depth)])

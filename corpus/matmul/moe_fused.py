"""A layer of gated experts in e4m3, added to `y`, in one launch and with no sorting before it.

With few tokens the time goes to reading weights. So a CTA is one expert: it looks through the
routing for its tokens, and leaves if it has none. Otherwise one warp streams the expert's weights
through a ring, once for each `group` of tokens. Weights are the rows of each product and tokens its
columns. The hidden values are quantised into shared memory, and never leave the CTA. The experts'
results are added to `y` in no fixed order.
"""

import cake
from cake.lang import (
    In,
    InOut,
    accumulator,
    align,
    atomic_add,
    ballot,
    cdiv,
    cta_id,
    divide,
    exp,
    f8e4m3,
    f32,
    fence_proxy,
    fma,
    fragment,
    grid,
    i32,
    lane_id,
    load,
    load_fragment,
    maximum,
    minimum,
    pipeline,
    popcount,
    precondition,
    require,
    role,
    size,
    smem,
    store,
    store_fragment,
    sync_cta,
    sync_team,
    thread_id,
    tma_load,
    unroll,
    warp_id,
    wgmma,
    where,
)

# The depth that shares a scale is also the width of an expert.
BLOCK = 128
# A CTA looks through this many tokens, one to a thread.
TOKENS = 128
LARGEST, FLOOR = 448, 2.0**-100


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


def gather(x, x_scales, tokens, x_tiles, token_scales):
    """Copies the rows of `tokens` and their scales to shared memory, with zeros for -1."""
    T, (blocks, group, _) = x.shape[0], x_tiles.shape
    for piece in range(thread_id(), 8 * blocks, TOKENS):
        rows = [tokens[i] for i in range(group)]
        held = [load(x, at=(t, 16 * piece), width=16, mask=(t >= 0) & (t < T)) for t in rows]
        for i, values in enumerate(held):
            store(x_tiles, values, at=(piece // 8, i, piece % 8 * 16))
    for entry in range(thread_id(), blocks * group, TOKENS):
        block, i = divmod(entry, group)
        t = tokens[i]
        token_scales[block, i] = load(x_scales, at=(block, t), mask=(t >= 0) & (t < T))
    fence_proxy()
    sync_team()


def quantize(halves, hidden, maxima):
    """Writes each token's hidden values as a row of `hidden`, and gives the tokens' scales."""
    group = hidden.shape[0]
    own = maximum(abs(halves[0]), abs(halves[1])).warp_slice().max(axis=0)
    store_fragment(maxima[warp_id()], own)
    sync_team()
    largest = FLOOR
    for warp in unroll(4):
        largest = maximum(load_fragment(maxima[warp], 1, group), largest)
    scale = largest * (1 / LARGEST)
    for half, values in enumerate(halves):
        rounded = (values * divide(1.0, scale, approximate=True)).to(f8e4m3)
        store_fragment(hidden.T.rows(64 * half, 64), rounded)
    fence_proxy()
    sync_team()
    return scale


def add_to_rows(y, tokens, first, values):
    """`values` has a column for each of `tokens`, and a row for each element from `first` on."""
    zeros = fragment(0, i32, *values.shape)
    rows, columns = (zeros + tokens).unpack(), (zeros + values.row_index()).unpack()
    for row, column, value in zip(rows, columns, values.unpack(), strict=True):
        if 0 <= row < y.shape[0]:
            atomic_add(y, value, at=(row, first + column))


@cake.kernel(target="sm_90a", occupancy=2, space={"group": (8, 16), "stages": (2, 3, 4, 5)})
def moe_fused(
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
    stages: int = 4,
):
    assert K % (2 * BLOCK) == 0, "K must be a multiple of 256"
    T, E, blocks = size("T", max=2**16), size("E", max=2**16), K // BLOCK
    require(size("Kt") == blocks, "there is a scale for each 128 of K")
    precondition(experts, min=-1, max=E - 1)
    grid(E, cdiv(T, TOKENS))
    expert = cta_id(0)

    # A stage is 64 rows by two blocks of `up`, or 128 rows of `down`.
    w_tiles = smem(f8e4m3, 2, 64, BLOCK, swizzle=128, stages=stages)
    x_tiles = smem(f8e4m3, blocks, group, BLOCK, swizzle=128)
    hidden = smem(f8e4m3, group, BLOCK, swizzle=128)
    w_scales, token_scales = smem(f32, 3, blocks), smem(f32, blocks, group)
    maxima = smem(f32, 4, group)
    ring = pipeline(stages, producer="load", consumer="math")
    tokens, shares, count = find_tokens(experts, weights, expert, top)

    with role("math", warps=4):

        def multiply(operands):
            slot = ring.wait()
            products = [wgmma(w_tiles[slot, i], right.T) for i, right in enumerate(operands)]
            results = [product.wait() for product in products]
            slot.release()
            return results

        def project(part):
            """64 rows of the gate, if `part` is 0, or of the up projection."""
            total = accumulator(f32, 64, group)
            for pair in range(blocks // 2):
                both = (2 * pair, 2 * pair + 1)
                scales = [
                    load_fragment(token_scales[k], 1, group) * w_scales[part, k] for k in both
                ]
                for partial, scale in zip(
                    multiply([x_tiles[k] for k in both]), scales, strict=True
                ):
                    total = fma(partial, scale, total)
            return total

        for k in range(thread_id(), where(count > 0, blocks, 0), TOKENS):
            found = up_scales[expert, 0, k], up_scales[expert, 1, k], down_scales[expert, k]
            for part, value in enumerate(found):
                w_scales[part, k] = value
        for turn in range(cdiv(count, group)):
            mine = slice(turn * group, turn * group + group)
            gather(x, x_scales, tokens[mine], x_tiles, token_scales)
            halves = []
            for _ in unroll(2):
                gate = project(0)
                halves.append(divide(gate, 1.0 + exp(-gate), approximate=True) * project(1))
            scale = quantize(halves, hidden, maxima) * load_fragment(shares[mine], 1, group)
            rows = load_fragment(tokens[mine], 1, group)
            for block in range(blocks):
                factor = scale * w_scales[2, block]
                for half, result in enumerate(multiply([hidden, hidden])):
                    add_to_rows(y, rows, BLOCK * block + 64 * half, result * factor)

    with role("load", warps=1):

        def fetch(tensor, *corners):
            slot = ring.acquire()
            for i, corner in enumerate(corners):
                at = (expert, *corner)
                tma_load(w_tiles[slot, i], tensor, at=at, signal=slot, cache="evict_first")
            slot.commit()

        for _ in range(cdiv(count, group)):
            for row in (0, BLOCK, 64, BLOCK + 64):
                for k in range(0, K, 2 * BLOCK):
                    fetch(up, (row, k), (row, k + BLOCK))
            for row in range(0, K, BLOCK):
                fetch(down, (row, 0), (row + 64, 0))

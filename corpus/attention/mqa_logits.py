"""logits[t, n] = the sum over heads of weights[t, h] * relu(scales[n] * q[t, h] . k[n]), in FP8.

Query t sees the keys from `starts[t]` up to `ends[t]`, and its other logits are minus infinity.
Scales must not be negative.

Keys are the rows of each product and heads its columns, so the sum over heads stays within four
lanes. Each math warpgroup keeps a few queries, with their weights in registers, and all read the
same stream of keys: one sums while another multiplies. Spare warps write the logits of the keys
that none of the CTA's queries sees. A shorter `step` is more accurate, and needs `each` of 1 or 2.
"""

from math import inf

from indexer import HEADS, D, dots_of, logits_of

import cake
from cake.lang import (
    DynamicTiles,
    In,
    Out,
    align,
    cdiv,
    f8e4m3,
    f32,
    grid,
    i32,
    lane_id,
    load_fragment,
    maximum,
    minimum,
    pipeline,
    precondition,
    resident_ctas,
    role,
    shuffle,
    size,
    smem,
    store_fragment,
    tma_load,
    unroll,
    warp_reduce,
    where,
)

TILE = 64


@cake.kernel(target="sm_90a", space={"each": (1, 2, 4), "stages": (2, 4, 6, 8)})
def mqa_logits(
    q: In[f8e4m3, "T", HEADS, D],
    k: In[f8e4m3, "N", D],
    scales: In[f32, "N", align(4)],
    weights: In[f32, "T", HEADS],
    starts: In[i32, "T", align(4)],
    ends: In[i32, "T", align(4)],
    logits: Out[f32, "T", "N", align(4)],
    *,
    teams: int = 2,
    each: int = 4,
    stages: int = 8,
    step: int = D,
):
    T, N = size("T", max=2**24), size("N", max=2**24)
    precondition(starts, min=0, max=N)
    precondition(ends, min=0, max=N)
    block = teams * each
    blocks = cdiv(T, block)
    grid(minimum(resident_ctas(), blocks))

    q_tiles = smem(f8e4m3, teams, each, HEADS, D, swizzle=128, stages=2)
    k_tiles = smem(f8e4m3, TILE, D, swizzle=128, stages=stages)
    queries = pipeline(2, producer="load", consumer="math")
    keys = pipeline(stages, producer="load", consumer="math")
    tiles = DynamicTiles(blocks, dealer="load", followers=["math", "fill"])

    def work(numbers):
        """Yields a first query, and the run of keys that covers the ranges of its block."""
        for number in numbers:
            # Later queries tend to see more keys, so they go first.
            first = (blocks - 1 - number) * block
            t = minimum(first + lane_id() % block, T - 1)
            low = shuffle(warp_reduce(minimum, starts[t]), 0) // TILE * TILE
            high = shuffle(warp_reduce(maximum, ends[t]), 0)
            yield first, low, low + cdiv(maximum(high - low, 0), TILE) * TILE

    spare = 40 if teams == 2 else 32 if teams == 3 else 24
    with role("load", warps=1, registers=spare):
        for first, low, high in work(tiles.deal()):
            slot = queries.acquire()
            for team in unroll(teams):
                tma_load(q_tiles[slot, team], q, at=(first + team * each, 0, 0), signal=slot)
            slot.commit()
            for n in range(low, high, TILE):
                slot = keys.acquire()
                tma_load(k_tiles[slot], k, at=(n, 0), signal=slot)
                slot.commit()

    with role("fill", warps=3) as me:
        for first, low, high in work(tiles.follow()):
            for t in range(first, minimum(first + block, T)):
                for begin, end in (0, low), (high, N):
                    for n in range(begin + me.thread, end, me.threads):
                        logits[t, n] = -inf

    with role("math", warps=4, instances=teams, registers={2: 232, 3: 160, 4: 112}[teams]) as me:
        for first, low, high in work(tiles.follow()):
            mine = [first + me.index * each + i for i in range(each)]
            rows = [minimum(t, T - 1) for t in mine]
            weight = [load_fragment(weights, 1, HEADS, at=(t, 0)) for t in rows]
            ranges = [(shuffle(starts[t], 0), shuffle(ends[t], 0)) for t in rows]
            query_slot = queries.wait()
            heads = q_tiles[query_slot, me.index].reshape(each * HEADS, D)
            for n in range(low, high, TILE):
                scale = load_fragment(scales, TILE, 1, at=n)
                slot = keys.wait()
                dots = dots_of(k_tiles[slot], heads, step)
                slot.release()
                key = n + scale.row_index()
                for i, (start, end) in enumerate(ranges):
                    found = logits_of(dots[:, i * HEADS : (i + 1) * HEADS], weight[i], scale)
                    found = where((key >= start) & (key < end), found, -inf)
                    store_fragment(logits, found, at=(rows[i], n), mask=(key < N) & (mine[i] < T))
            query_slot.release()

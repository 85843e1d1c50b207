"""Attention in which each block of 128 queries sees a list of its own of blocks of 128 keys.

Query block i of head h sees the first `counts[b, h, i]` blocks of `blocks[b, h, i]`. With none, it
gives zeros. `flash.py` has the inner schedule; lists differ in length, so CTAs take query blocks as
they become free, one head after another.
"""

from flash import TILE, Flash

import cake
from cake.lang import (
    DynamicTiles,
    In,
    Out,
    align,
    bf16,
    cdiv,
    f32,
    grid,
    i32,
    maximum,
    minimum,
    precondition,
    require,
    resident_ctas,
    role,
    shuffle,
    size,
    store_fragment,
    where,
)


@cake.kernel(target="sm_90a", space={"stages": (2, 3)})
def sparse_attention(
    q: In[bf16, "B", "H", "S", "D"],
    k: In[bf16, "B", "H", "S", "D"],
    v: In[bf16, "B", "H", "S", "D"],
    counts: In[i32, "B", "H", "Q", align(4)],
    blocks: In[i32, "B", "H", "Q", "W", align(4)],
    o: Out[bf16, "B", "H", "S", "D"],
    scale: f32,
    *,
    D: int = 128,
    stages: int = 2,
):
    B, H = size("B", max=1024), size("H", max=256)
    S, Q = size("S", max=TILE * 2048), size("Q", max=2048)
    require(cdiv(S, TILE) == Q, "there must be one list for each block of 128 queries")
    precondition(counts, min=0, max=size("W", max=2048))
    precondition(blocks, min=0, max=Q - 1)

    grid(minimum(resident_ctas(), B * H * Q))
    tiles = DynamicTiles(B * H * Q, dealer="load", followers="math")
    flash = Flash(q, k, v, dims=(2, 3), teams=2, stages=stages)

    def work(numbers):
        """Yields (batch, head, first query, key tiles, the first key of each)."""
        for number in numbers:
            b, h, i = minimum(number // (H * Q), B - 1), number // Q % H, number % Q
            count = shuffle(counts[b, h, i], 0)

            # An empty list gets one block past the end, all of which is masked.
            def first_key(step):
                return where(count == 0, Q, blocks[b, h, i, step]) * TILE

            yield b, h, i * TILE, maximum(count, 1), first_key

    with role("load", warps=1, registers=24):
        for b, h, first, count, first_key in work(tiles.deal()):
            flash.load((b, h, first, 0), count, lambda step: (b, h, first_key(step), 0))

    with role("math", warps=4, instances=2, registers=240) as me:
        flash.turns.begin(me)
        for b, h, first, count, first_key in work(tiles.follow()):
            out, _ = flash.attend(me, count, scale, lambda step: S - first_key(step))
            store_fragment(o, out, at=(b, h, first + 64 * me.index, 0))
        flash.turns.end(me)

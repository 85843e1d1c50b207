"""softmax(scale q k^T) v and its log-sum-exp, for packed sequences and grouped heads.

Sequence b has the queries from `q_offsets[b]` to `q_offsets[b + 1]`, and the keys likewise. The
first sequence starts at 0 and the last ends with the tensor. A causal mask is aligned at the ends,
and a query that sees no key gives zeros. `flash.py` has the inner schedule.

Causal tiles differ in length, so CTAs take tiles as they become free: a band of heads at a time,
whose keys stay in L2, and the longest tiles first.
"""

from flash import TILE, Flash

import cake
from cake.lang import (
    DynamicTiles,
    In,
    Out,
    PackedTiles,
    align,
    bf16,
    cdiv,
    f32,
    grid,
    i32,
    maximum,
    minimum,
    require,
    resident_ctas,
    role,
    size,
    store_fragment,
)


@cake.kernel(target="sm_90a")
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

    # Narrow heads have as many exponentials for half the products, and a third team hides them.
    teams, stages, registers, spare = (2, 2, 240, 24) if D == 128 else (3, 3, 160, 32)
    rows = 64 * teams
    queries, keys = PackedTiles(q_offsets, Tq, rows), PackedTiles(k_offsets, Tk, TILE)
    grid(minimum(resident_ctas(), queries.count * H))
    tiles = DynamicTiles(queries.count * H, dealer="load", followers="math")
    flash = Flash(q, k, v, dims=(0, 2), teams=teams, stages=stages)

    def work(numbers):
        """Yields (head, first query, end of queries, first key, end of keys, key tiles)."""
        for number in numbers:
            b, first, head = queries.banded(number, H, band, reverse=True)
            (_, q_end), (k_start, k_end) = queries.span(b), keys.span(b)
            if first < q_end:
                seen = k_end - maximum(q_end - first - rows, 0) if causal else k_end
                count = maximum(cdiv(maximum(seen - k_start, 0), TILE), 1)
                yield head, first, q_end, k_start, k_end, count

    with role("load", warps=1, registers=spare):
        for head, first, _, k_start, _, count in work(tiles.deal()):
            group = head // maximum(H // G, 1)
            flash.load((first, head, 0), count, lambda step: (k_start + step * TILE, group, 0))

    with role("math", warps=4, instances=teams, registers=registers) as me:
        flash.turns.begin(me)
        for head, first, q_end, k_start, k_end, count in work(tiles.follow()):
            top = first + 64 * me.index
            visible = k_end - k_start - (q_end - 1 - top if causal else 0)
            out, logs = flash.attend(me, count, scale, lambda step: visible - step * TILE, causal)
            inside = out.row_index() < q_end - top
            store_fragment(o, out, at=(top, head, 0), dims=(0, 2), mask=inside)
            store_fragment(lse, logs, at=(head, top), mask=inside)
        flash.turns.end(me)

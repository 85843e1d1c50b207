"""softmax(scale q k^T) v and its log-sum-exp, for packed sequences and grouped heads.

Sequence b has the queries from `q_offsets[b]` to `q_offsets[b + 1]`, and the keys likewise. The
first sequence starts at 0 and the last ends with the tensor. A causal mask is aligned at the ends,
and a query that sees no key gives zeros. `flash.py` has the inner schedule.

Causal tiles differ in length, so CTAs take tiles as they become free: a band of heads at a time,
whose keys stay in L2, and the longest tiles first.
"""

from flash import TILE, Flash
from packed import PackedWork

import cake
from cake.lang import (
    DynamicTiles,
    In,
    Out,
    align,
    bf16,
    f32,
    grid,
    i32,
    minimum,
    resident_ctas,
    role,
    store_fragment,
)


@cake.kernel(target="sm_90a", space={"band": (1, 2, 4, 8, 16)})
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
    # Narrow heads have as many exponentials for half the products, and a third team hides them.
    teams, stages, registers, spare = (2, 2, 240, 24) if D == 128 else (3, 3, 160, 32)
    work = PackedWork(q_offsets, k_offsets, 64 * teams, TILE, D=D, causal=causal, band=band)
    grid(minimum(resident_ctas(), work.total))
    tiles = DynamicTiles(work.total, dealer="load", followers="math")
    flash = Flash(q, k, v, dims=(0, 2), teams=teams, stages=stages)

    with role("load", warps=1, registers=spare):
        for head, first, _, k_start, _, count in work.over(tiles.deal()):
            group = work.key_head(head)
            flash.load((first, head, 0), count, lambda step: (k_start + step * TILE, group, 0))

    with role("math", warps=4, instances=teams, registers=registers) as me:
        flash.turns.begin(me)
        for head, first, q_end, k_start, k_end, count in work.over(tiles.follow()):
            top = first + 64 * me.index
            visible = k_end - k_start - (q_end - 1 - top if causal else 0)
            out, logs = flash.attend(me, count, scale, lambda step: visible - step * TILE, causal)
            inside = out.row_index() < q_end - top
            store_fragment(o, out, at=(top, head, 0), dims=(0, 2), mask=inside)
            store_fragment(lse, logs, at=(head, top), mask=inside)
        flash.turns.end(me)

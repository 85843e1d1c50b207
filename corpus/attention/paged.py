"""What the decoding kernels share: splitting a sequence's keys, its last tile, and merging splits.

A batch has too few sequences to fill a GPU, so each is cut into splits that CTAs attend to apart.
Split s of head h is row `s * H + h` of the partial outputs and of their log-sum-exps.
"""

from math import inf

import cake
from cake.lang import (
    In,
    Out,
    bf16,
    cdiv,
    cta_id,
    exp,
    f32,
    fence_proxy,
    fma,
    load,
    maximum,
    minimum,
    size,
    store,
    sync_team,
    thread_id,
    vector,
    where,
)

TILE = 64
MAX_BATCH, MAX_HEADS, MAX_SPLITS = 65535, 1024, 64


def count_splits(ctas, wanted, keys):
    """Enough splits to turn `ctas` into `wanted` CTAs, but none that is shorter than four tiles."""
    return maximum(minimum(minimum(wanted // ctas, keys // (4 * TILE)), MAX_SPLITS), 1)


def split_keys(length, split, splits):
    """The first key of a split and the end of its keys."""
    share = cdiv(cdiv(length, TILE), splits) * TILE
    first = minimum(split * share, length)
    return first, minimum(first + share, length)


def clear_padding(me, tile, rows):
    """Zeroes a tile from row `rows` on. A cache's padding may hold NaN, which no weight cancels."""
    if rows < TILE:
        pieces = tile.shape[1] // 8
        zeros = vector([tile.dtype(0)] * 8)
        for piece in range(maximum(rows, 0) * pieces + me.thread, TILE * pieces, me.threads):
            store(tile, zeros, at=(piece // pieces, piece % pieces * 8))
        fence_proxy()
        sync_team()


@cake.kernel(target="sm_90a", warps=lambda D: cdiv(D, 128), grid=lambda H, B: (H, B))
def merge_splits(
    partial: In[f32, "B", "R", "D"],
    lse: In[f32, "B", "R"],
    o: Out[bf16, "B", "H", "D"],
    *,
    D: int = 128,
):
    size("B", max=MAX_BATCH)
    H, R = size("H", max=MAX_HEADS), size("R", max=MAX_HEADS * MAX_SPLITS)
    head, b, column = cta_id(0), cta_id(1), 4 * thread_id()
    peak = -inf
    for row in range(head, R, H):
        peak = maximum(peak, lse[b, row])
    total, out = 0.0, vector([f32(0)] * 4)
    for row in range(head, R, H):
        weight = where(peak == -inf, 0.0, exp(lse[b, row] - peak))
        total += weight
        out = fma(load(partial, at=(b, row, column), width=4, mask=column < D), weight, out)
    out *= where(total == 0.0, 0.0, 1.0 / total)
    store(o, out.to(bf16), at=(b, head, column), mask=column < D)

"""The first half of a search: the least of |x|^2 - 2 q.x in each group and tile, for each query.

Queries are operand A and stay in registers, 64 to a warpgroup, while the points stream past. With
few queries the points' bytes are the limit, so a role computes their norms from the tile at hand
(`fused`). With many, `measure` does so once, beforehand.
"""

from math import inf
from operator import add

from ranking import QUAD

import cake
from cake.lang import (
    In,
    InOut,
    Out,
    cdiv,
    cta_id,
    dependency_wait,
    f32,
    fence_proxy,
    fma,
    grid,
    grid_size,
    i32,
    lane_id,
    launch_dependents,
    load,
    load_fragment,
    maximum,
    minimum,
    pipeline,
    require,
    resident_ctas,
    role,
    size,
    smem,
    store,
    thread_id,
    tma_load,
    unroll,
    vector,
    warp_reduce,
    wgmma,
    where,
)

TILE = 128
# A group is some of the 32 columns that a thread holds of a tile.
GROUPS = (4, 8, 16, 32)


def domain(width):
    return size("Q", max=2**20), size("N", max=2**23), size("D", min=8, max=width, multiple_of=8)


def point_of(place):
    """The point at a place in the order of the groups: by tile, by lane, and by register."""
    return place // TILE * TILE + place % 32 // 2 * 8 + place // 32 % 4 * 2 + place % 2


def add_squares(values, total):
    for x in values:
        total = fma(x, x, total)
    return total


@cake.kernel(target="sm_90a", warps=8)
def measure(points: In["dtype", "N", "D"], norms: Out[f32, "tiles", TILE], *, width: int, dtype):
    """Squared norms, which are infinite past the last point."""
    N, D = size("N", max=2**23), size("D", min=8, max=width, multiple_of=8)
    grid(size("tiles", max=2**16))
    launch_dependents()
    rows = [first + thread_id() // 4 for first in range(0, TILE, 64)]
    columns = [first + 8 * (thread_id() % 4) for first in range(0, width, 32)]
    held = [
        [load(points, at=(n, c), width=8, mask=(n < N) & (c < D)) for c in columns]
        for n in (cta_id() * TILE + row for row in rows)
    ]
    for row, pieces in zip(rows, held, strict=True):
        total = 0.0
        for piece in pieces:
            total = add_squares(piece.to(f32), total)
        total = where(cta_id() * TILE + row < N, warp_reduce(add, total, lanes=4), inf)
        store(norms, total, at=(cta_id(), row), mask=thread_id() % 4 == 0)


def minima_sizes():
    """The tiles, and the groups of a tile."""
    tiles, groups = size("tiles", max=2**16), size("groups", min=4, max=32, multiple_of=4)
    require(size("padded", multiple_of=QUAD) >= tiles, "needs a minimum for each tile")
    return tiles, groups


def runs(blocks, steps, band):
    """Yields the CTA's (block of queries, first step, end).

    The CTAs share out each band of points equally, so that all the blocks find it in L2.
    """
    band = where(blocks == 1, steps, band)
    for start in range(0, steps, band):
        length = maximum(minimum(steps - start, band), 1)
        share, spare = divmod(blocks * length, grid_size())
        first, end = [c * share + minimum(c, spare) for c in (cta_id(), cta_id() + 1)]
        for block in range(first // length, where(end > first, cdiv(end, length), 0)):
            offset = block * length
            yield block, start + maximum(first - offset, 0), start + minimum(end - offset, length)


def keep_groups(scores, group_minima, tile, row):
    """Stores the minima of one row of a thread's scores, and returns the least of them."""
    tiles, Q, groups = group_minima.shape
    for members in (2, *GROUPS):
        scores = [minimum(x, y) for x, y in zip(scores[::2], scores[1::2], strict=True)]
        if members in GROUPS and groups == TILE // members:
            for i in unroll(0, len(scores), QUAD):
                at, piece = (tile, row, lane_id() % 4 * len(scores) + i), scores[i : i + QUAD]
                piece = vector(piece) if piece[1:] else piece[0]
                store(group_minima, piece, at=at, mask=(row < Q) & (tile < tiles))
    return scores[0]


@cake.kernel(target="sm_90a")
def scan(
    queries: In["dtype", "Q", "D"],
    points: In["dtype", "N", "D"],
    norms: In[f32, "measured", TILE],
    group_minima: InOut[f32, "tiles", "Q", "groups"],
    tile_minima: InOut[f32, "Q", "padded"],
    band: i32,
    *,
    width: int,
    dtype,
    fused: bool,
    abreast: int,
):
    """A step has `abreast` tiles. If there are two, the warpgroups take one each."""
    (Q, N, _), (tiles, _) = domain(width), minima_sizes()
    assert abreast == 1 or (abreast == 2 and fused), "two tiles abreast need the fused schedule"
    # A third warpgroup leaves no registers for the norms' role, or for wide queries.
    teams = 2 if fused or width > 128 else 3
    blocks, steps = cdiv(Q, 64 * teams // abreast), cdiv(tiles, abreast)
    grid(minimum(resident_ctas(), blocks * minimum(steps, 1024)))

    span = abreast * TILE
    band, stages = size("band", max=2**11), min(8, 208 * 1024 // (2 * span * width))
    point_tiles = smem(dtype, span, width, swizzle=min(2 * width, 128), stages=stages)
    norm_tiles = smem(f32, abreast, TILE, stages=stages)
    ring = pipeline(stages, producer="load", consumers=["math", "norm"] if fused else "math")
    if fused:
        normed = pipeline(stages, producer="norm", consumer="math")
    else:
        dependency_wait()
    launch_dependents()

    with role("load", warps=1, registers=32):
        for _, first, end in runs(blocks, steps, band):
            for step in range(first, end):
                slot = ring.acquire()
                # In the other roles, this fence would wait for their stores to global memory.
                fence_proxy()
                tma_load(point_tiles[slot], points, at=(step * span, 0), signal=slot)
                if not fused:
                    tma_load(norm_tiles[slot], norms, at=(step, 0), signal=slot)
                slot.commit()

    if fused:
        with role("norm", warps=4, registers=80) as me:
            for _, first, end in runs(blocks, steps, band):
                for step in range(first, end):
                    slot, out = ring.wait(), normed.acquire()
                    for part in unroll(abreast):
                        row, sums = part * TILE + me.thread, [0.0] * 4
                        for i in unroll(width // 8):
                            piece = load(point_tiles[slot], at=(row, 8 * i), width=8)
                            sums[i % 4] = add_squares(piece.to(f32), sums[i % 4])
                        inside = step * span + row < N
                        norm_tiles[out, part, me.thread] = where(inside, sum(sums), inf)
                    out.commit()
                    slot.release(fence=False)

    with role("math", warps=4, instances=teams, registers=200 if teams == 2 else 160) as me:
        part, lane = me.index % abreast, lane_id()
        for block, first, end in runs(blocks, steps, band):
            top = 64 * (block * teams + me.index) if abreast == 1 else 64 * block
            mine = load_fragment(queries, 64, width, at=(top, 0), layout="wgmma_a")
            rows = [top + 16 * me.warp + lane // 4 + below for below in (0, 8)]
            # The four lanes of a row keep a tile's minimum in turn, and then store together.
            kept, kept_tile = [inf, inf], -1
            for step in range(first, end):
                slot, tile = ring.wait(), step * abreast + part
                product = wgmma(mine, point_tiles[slot].rows(part * TILE, TILE).T)
                held = normed.wait() if fused else slot
                dots = product.wait()
                if fused:
                    slot.release(fence=False)
                scores = fma(dots, -2.0, load_fragment(norm_tiles[held, part], 1, TILE)).unpack()
                held.release(fence=False)
                my_turn = step % 4 == lane % 4
                for half, row in enumerate(rows):
                    own = [scores[4 * j + 2 * half + i] for j in range(16) for i in range(2)]
                    least = warp_reduce(minimum, keep_groups(own, group_minima, tile, row), lanes=4)
                    kept[half] = where(my_turn, least, kept[half])
                kept_tile = where(my_turn, tile, kept_tile)
                if (step % 4 == 3) | (step == end - 1):
                    for row, least in zip(rows, kept, strict=True):
                        wanted = (row < Q) & (kept_tile >= 0) & (kept_tile < tiles)
                        store(tile_minima, least, at=(row, kept_tile), mask=wanted)
                    kept_tile = -1

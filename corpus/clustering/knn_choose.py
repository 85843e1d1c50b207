"""The second half of a search: a CTA for each query goes down the tree of minima.

At each level it fills a buffer with the children of the best k so far, and ranks those. The levels
are stripes of tiles, tiles, groups and points; it starts at the lowest that has few members. One
loop serves them all, since with few queries most of the time goes to fetching instructions. The
warps share out the loads, and each ranks for itself.
"""

from functools import partial
from math import inf
from operator import add

from knn_scan import add_squares, domain, minima_sizes, point_of
from ranking import CAPACITY, MOST, QUAD, Ranking, least_of, within

import cake
from cake.lang import (
    In,
    Out,
    align,
    cdiv,
    constant_input,
    cta_id,
    dependency_wait,
    f32,
    grid,
    i32,
    lane_id,
    leading_zeros,
    load,
    maximum,
    minimum,
    size,
    smem,
    store,
    sync_cta,
    thread_id,
    trailing_zeros,
    vector,
    warp_id,
    warp_reduce,
    where,
)

STRIPES, TILES, GROUPS, POINTS = range(4)
# A parent has at most 32 children.
WIDEST = 5
FEW = 512


def tile_quad(tile_minima, tiles, first):
    """The minima of four tiles, which are infinite outside 0 to `tiles`."""
    at = (cta_id(), within(first // QUAD, tile_minima.shape[1] // QUAD) * QUAD)
    values = enumerate(load(tile_minima, at=at, width=QUAD))
    return vector([where((first >= 0) & (first < tiles - i), x, inf) for i, x in values])


def group_quad(group_minima, bits, first):
    """The minima of four groups, of which a tile has 2^bits."""
    tile, (tiles, _, groups) = first >> bits, group_minima.shape
    at = (
        within(tile, tiles),
        cta_id(),
        within((first & groups - 1) // QUAD, groups // QUAD) * QUAD,
    )
    return where((tile >= 0) & (tile < tiles), load(group_minima, at=at, width=QUAD), inf)


def fill_with_stripes(values, count, threads, quad, bits):
    for n in range(thread_id(), count, threads):
        # A short stripe reads its last quad again.
        places = [(n << bits) + minimum(i, (1 << bits) - QUAD) for i in range(0, 32, QUAD)]
        values[n] = min(min(quad(first)) for first in places)


def fill_with_minima(values, count, threads, child, quad):
    for first in range(QUAD * 32 * warp_id(), count, 2 * QUAD * threads):
        places = [first + QUAD * (i * threads + lane_id()) for i in range(2)]
        quads = [quad(child(n)) for n in places]
        for n, minima in zip(places, quads, strict=True):
            store(values, minima, at=n, mask=n < count)


def fill_with_distances(values, count, threads, child, points, query):
    """`query` has the lane's pieces of it, by their first column."""
    (N, D), lanes = points.shape, query.lanes
    at_once, ahead = 32 // lanes, 8 // len(query.pieces)
    for first in range(warp_id() * at_once * ahead, count, threads // lanes * ahead):
        places = [first + i * at_once + lane_id() // lanes for i in range(ahead)]
        members = [point_of(child(n)) for n in places]
        held = [
            [
                load(points, at=(within(p, N), minimum(c, D - 8)), width=8, mask=c < D)
                for c in query.columns
            ]
            for p in members
        ]
        for n, point, pieces in zip(places, members, held, strict=True):
            total = 0.0
            for x, q in zip(pieces, query.pieces, strict=True):
                total = add_squares(x.to(f32) - q.to(f32), total)
            total = where((point >= 0) & (point < N), warp_reduce(add, total, lanes=lanes), inf)
            store(values, total, at=n, mask=(lane_id() % lanes == 0) & (n < count))


class Query:
    """The CTA's query, which each run of `lanes` lanes holds in `pieces` of 8 columns."""

    def __init__(self, queries, width):
        self.lanes = min(width // 8, 8)
        self.columns = [
            first + 8 * (lane_id() % self.lanes) for first in range(0, width, 8 * self.lanes)
        ]
        self.pieces = [
            load(queries, at=(cta_id(), c), width=8, mask=c < queries.shape[1])
            for c in self.columns
        ]


@cake.kernel(
    target="sm_90a",
    warps=lambda warps: warps,
    occupancy=lambda warps, width: 2 if warps > 1 else 24 if width <= 128 else 16,
)
def choose(
    queries: In["dtype", "Q", "D"],
    points: In["dtype", "N", "D"],
    group_minima: In[f32, "tiles", "Q", "groups"],
    tile_minima: In[f32, "Q", "padded"],
    neighbours: Out[i32, "Q", "K", align(4)],
    distances: Out[f32, "Q", "K", align(4)],
    *,
    width: int,
    dtype,
    warps: int,
):
    Q, _, _ = domain(width)
    k, threads = size("K", max=MOST), 32 * warps
    tiles, groups = minima_sizes()
    grid(Q)
    values = smem(f32, CAPACITY)
    constant_input(queries)
    query = Query(queries, width)

    # A member of a level has 2^bits children.
    tile_bits = minimum(maximum(trailing_zeros(groups), 2), WIDEST)
    stripe_bits = minimum(maximum(32 - leading_zeros(tiles // FEW), 2), WIDEST)
    top, count = GROUPS, tiles * groups
    if tiles > FEW:
        top, count = STRIPES, ((tiles - 1 >> stripe_bits) // QUAD + 1) * QUAD
    elif (count > FEW) & (tiles > k):
        top, count = TILES, cdiv(tiles, QUAD) * QUAD
    count = minimum(count, CAPACITY)
    of_tiles = partial(tile_quad, tile_minima, tiles)
    of_groups = partial(group_quad, group_minima, tile_bits)
    # The top level is the children of a root.
    best, bits = Ranking(k, number=0), 11
    dependency_wait()

    for level in range(top, POINTS + 1):

        def child(n):
            """Its number within the level, which is negative if it has no parent."""
            return best.number(n >> bits) << bits | n & (1 << bits) - 1

        if level == STRIPES:
            fill_with_stripes(values, count, threads, of_tiles, stripe_bits)
        elif level == TILES:
            fill_with_minima(values, count, threads, child, of_tiles)
        elif level == GROUPS:
            fill_with_minima(values, count, threads, child, of_groups)
        else:
            fill_with_distances(values, count, threads, child, points, query)
        sync_cta()
        # Each parent has a child as small as itself, except that distances are measured anew.
        ranking = least_of(k, values, count, where(level == POINTS, inf, best.last()))
        sync_cta()
        best.low, best.high = [
            (value, where(n < 0, -1, child(n))) for value, n in (ranking.low, ranking.high)
        ]
        bits = where(level == STRIPES, stripe_bits, where(level == TILES, tile_bits, 7 - tile_bits))
        count = k << bits

    for first, (distance, place) in ((0, best.low), (32, best.high)):
        at = (cta_id(), first + lane_id())
        mine = (at[1] < k) & (warp_id() == 0)
        store(neighbours, where(place < 0, -1, point_of(place)), at=at, mask=mine)
        store(distances, distance, at=at, mask=mine)

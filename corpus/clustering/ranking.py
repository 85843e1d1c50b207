"""A warp finds the k least of the values in a buffer, for k up to 64.

A cheap bound leaves few more than k of them. Those are gathered 32 at a time, sorted, and merged
with the best so far. Nothing is stored, so data steers only shuffles and loads.
"""

from math import inf

from cake.lang import (
    cdiv,
    f32,
    i32,
    i64,
    lane_id,
    load,
    maximum,
    minimum,
    popcount,
    shuffle,
    shuffle_up,
    shuffle_xor,
    where,
)

MOST = 64
# A lane reads the buffer in quads, and has a bit of an i64 for each value that it reads.
QUAD, CAPACITY = 4, 32 * 64
# Bitonic networks, as the distances between the lanes that compare.
CLEAN = (16, 8, 4, 2, 1)
SORT = tuple(d for i in range(5) for d in (2 ** (i + 1) - 1, *CLEAN[5 - i :]))


def within(index, count):
    return minimum(maximum(index, 0), count - 1)


def either(condition, first, second):
    return tuple(where(condition, x, y) for x, y in zip(first, second, strict=True))


def through(network, entry):
    """Takes a value, with the rest of its tuple, through a network. Lane 0 gets the least."""
    for distance in network:
        other, lower = shuffle_xor(entry, distance), lane_id() ^ distance > lane_id()
        entry = either(where(lower, other[0] < entry[0], other[0] > entry[0]), other, entry)
    return entry


def split(first, second):
    """The lower and the upper half of two sorted runs. Each is bitonic."""
    second = shuffle_xor(second, 31)
    swap = second[0] < first[0]
    return either(swap, second, first), either(swap, first, second)


def quads(values, count):
    for first in range(QUAD * lane_id(), count, QUAD * 32):
        yield first, load(values, at=first, width=QUAD)


def bound_of(k, values, count):
    """A value that at least k of the first `count`, a multiple of 4, do not exceed."""
    least = [inf] * QUAD
    for _, quad in quads(values, count):
        least = [minimum(x, y) for x, y in zip(least, quad, strict=True)]
    # At most half of the lanes vouch: for one value each, or for one in each place of their quads.
    if k <= 16:
        return shuffle(through(SORT, (min(least),))[0], k - 1)
    return shuffle(max(through(SORT, (x,))[0] for x in least), cdiv(k, QUAD) - 1)


def set_bit(bits, n):
    """The place of the n-th bit that is set, counting from 0."""
    low, high = bits.to(i32), (bits >> 32).to(i32)
    above = n >= popcount(low)
    word, n, place = (
        where(above, high, low),
        where(above, n - popcount(low), n),
        where(above, 32, 0),
    )
    for width in CLEAN:
        below = popcount(word >> place % 32 & (1 << width) - 1)
        place, n = where(n >= below, place + width, place), where(n >= below, n - below, n)
    return place


def survivors(values, count, bound):
    """Yields the finite values within `bound` and their positions, one in each lane."""
    mine = i64(0)
    for first, quad in quads(values, count):
        kept = sum(where((x <= bound) & (x < inf), 1 << i, 0) for i, x in enumerate(quad))
        mine |= kept.to(i64) << (first // (QUAD * 32) * QUAD).to(i64)
    end = own = popcount(mine).to(i32)
    for distance in reversed(CLEAN):
        end += where(lane_id() >= distance, shuffle_up(end, distance), 0)
    total = shuffle(end, 31)
    for first in range(0, total, 32):
        n, owner = first % CAPACITY + lane_id(), 0
        for distance in CLEAN:
            owner += where(shuffle(end, owner + distance - 1) <= n, distance, 0)
        bits, start = shuffle((mine, end - own), owner)
        bit = set_bit(bits, n - start)
        position = within((bit // QUAD * 32 + owner) * QUAD + bit % QUAD, count)
        yield first == 0, either(n < total, (values[position], position), (inf, -1))


class Ranking:
    """Values in rising order, each with a number. Lane l holds the ranks l and l + 32."""

    def __init__(self, k, number=-1):
        self.k = k
        self.low = self.high = (f32(inf), i32(number))

    def _of_rank(self, field, rank):
        low, high = (shuffle(entry[field], rank % 32) for entry in (self.low, self.high))
        return where(rank < 32, low, high)

    def number(self, rank):
        """-1 past the k-th, and where fewer values were finite."""
        return where(rank < self.k, self._of_rank(1, rank), -1)

    def last(self):
        return self._of_rank(0, self.k - 1)

    def merge(self, run):
        low, rest = split(self.low, run)
        self.low = through(CLEAN, low)
        if self.k > 32:
            self.high = through(CLEAN, split(self.high, through(CLEAN, rest))[0])


def least_of(k, values, count, bound):
    """The ranking of the positions below `count`. If `bound` is infinite, one is found."""
    ranking = Ranking(k)
    if k == 1:
        best = ranking.low
        for first, quad in quads(values, count):
            for i, x in enumerate(quad):
                best = either(x < best[0], (x, first + i), best)
        ranking.low = through(CLEAN, best)
    else:
        if (count > 32) & (bound == inf):
            bound = bound_of(k, values, count)
        for is_first, entry in survivors(values, count, bound):
            run = through(SORT, entry)
            if is_first:
                ranking.low = run
            else:
                ranking.merge(run)
    return ranking

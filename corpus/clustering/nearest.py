"""What the schedules of `kmeans_assign` share: the order of the points, and the search.

The search is what limits them, so it is two instructions an element where a running argmin takes
three: a thread finds only the least distance of each span of centroids, keeps a copy of the best
span so far, and looks for the winner in that copy once, at the end.
"""

from math import inf

from cake.lang import (
    cdiv,
    cta_id,
    f32,
    fma,
    fragment,
    grid_size,
    i32,
    lane_id,
    load_fragment,
    minimum,
    reduce,
    unroll,
    where,
)


def point_tiles(x, points):
    """Yields (batch, first point), without a count of all tiles, which could overflow."""
    per_batch = cdiv(x.shape[1], points)
    batch, tile = divmod(cta_id(), per_batch)
    while batch < x.shape[0]:
        yield batch, tile * points
        skipped, tile = divmod(tile + grid_size(), per_batch)
        batch += skipped


def nearer(left, right):
    """Of two (distance, label) pairs, the nearer one, or else the one with the lower label."""
    wins = (right[0] < left[0]) | ((right[0] == left[0]) & (right[1] < left[1]))
    return where(wins, right[0], left[0]), where(wins, right[1], left[1])


class Norms:
    """A warp's copy of a tile of norms, whose rows need not be aligned for TMA."""

    def __init__(self, norms, batch, first, tile):
        self.first, self.K = first, norms.shape[1]
        self.columns = [first_column + lane_id() for first_column in range(0, tile, 32)]
        self.values = [norms[batch, minimum(first + column, self.K - 1)] for column in self.columns]

    def put(self, norm_tiles, slot):
        """Past the end, nothing can be nearest."""
        for column, value in zip(self.columns, self.values, strict=True):
            norm_tiles[slot][column] = where(self.first + column < self.K, value, inf)


class Nearest:
    """The nearest centroid so far of a warpgroup's 64 points."""

    def __init__(self, span):
        self.span = span
        self.kept = fragment(inf, f32, 64, span)
        self.best = fragment(inf, f32, 64, 1, partial=True)
        self.start = fragment(0, i32, 64, 1, partial=True)

    def search(self, dots, first, norm_tiles, slot):
        """Ranks the centroids from `first` on, and releases the slot of their norms."""
        tile, span = dots.shape[1], self.span
        for left in unroll(0, tile, span):
            norm = load_fragment(norm_tiles[slot][left : left + span], 1, span)
            if left + span == tile:
                slot.release()
            distances = fma(dots[:, left : left + span], -2.0, norm)
            least = distances.min(axis=1, partial=True)
            better = least < self.best
            self.kept = where(better, distances, self.kept)
            self.best = where(better, least, self.best)
            self.start = where(better, first + left, self.start)

    def labels(self):
        columns = where(self.kept == self.best, self.kept.column_index(), self.span)
        position = columns.min(axis=1, partial=True)
        return reduce(nearer, (self.best, self.start + position), axis=1)[1]

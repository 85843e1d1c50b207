"""A row that one CTA holds in registers, so that memory is read once and written once.

It moves 16 bytes at a time. Rows of an odd width do not start on 16 bytes: the few elements before
the row's first whole cache line, and after its last whole vector, go one to a thread.
"""

from cake.lang import (
    cdiv,
    cta_id,
    load,
    minimum,
    store,
    thread_id,
    vector,
    where,
)

VECTOR, LINE = 8, 64


def warps_for(N, depth):
    """Enough warps for `depth` vectors in each thread, and for the odd elements."""
    return min(max(cdiv(N, 32 * VECTOR * depth), 1 if N % VECTOR == 0 else 3), 32)


class Piece:
    """Some columns of the CTA's row. It reads as zeros unless it is `inside`."""

    def __init__(self, column, width, inside, aligned):
        self.column, self.width, self.inside, self.aligned = column, width, inside, aligned

    def of_row(self, x):
        return load(x, at=(cta_id(), self.column), width=self.width, mask=self.inside)

    def of_columns(self, weight):
        """From a tensor with a value for each column, which need not be aligned as the row is."""
        if self.aligned:
            return load(weight, at=(self.column,), width=self.width, mask=self.inside)
        columns = [self.column + i for i in range(self.width)]
        return vector([load(weight, at=(column,), mask=self.inside) for column in columns])

    def put(self, y, values):
        store(y, values.to(y.dtype), at=(cta_id(), self.column), mask=self.inside)


def pieces_of(N, warps):
    row, thread, aligned = cta_id(), thread_id(), N % VECTOR == 0
    head = 0 if aligned else minimum(row % LINE * (-N % LINE) % LINE, N)
    columns = [head + VECTOR * (first + thread) for first in range(0, N // VECTOR, 32 * warps)]
    pieces = [Piece(column, VECTOR, column + VECTOR <= N, aligned) for column in columns]
    if not aligned:
        column = where(thread < head, thread, thread + (N - head) // VECTOR * VECTOR)
        pieces.append(Piece(column, 1, column < N, aligned))
    return pieces

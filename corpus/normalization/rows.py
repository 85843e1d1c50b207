"""A row that one CTA holds in registers, so that memory is read once and written once.

It moves 16 bytes at a time. Rows of an odd width do not start on 16 bytes: the few elements before
the row's first whole cache line, and after its last whole vector, go one to a thread.
"""

from cake.lang import (
    cdiv,
    cta_id,
    i32,
    i64,
    load,
    maximum,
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


class ShiftedPiece(Piece):
    """A vector `head` columns past a multiple of 8, which lies within two whole aligned ones."""

    def __init__(self, column, inside, head):
        super().__init__(column, VECTOR, inside, aligned=False)
        self.head = head

    def of_columns(self, weight):
        """Two loads and 15 selects and shifts, in place of eight loads."""
        first = self.column // VECTOR * VECTOR
        both = [
            load(weight, at=at, width=VECTOR, mask=self.inside) for at in (first, first + VECTOR)
        ]
        words = [word for values in both for word in values.bitcast(i32)]
        for step in (2, 1):
            pairs = zip(words, words[step:], strict=False)
            words = [where(self.head & 2 * step != 0, later, word) for word, later in pairs]
        bits = (self.head % 2 * 16).to(i64)
        longs = [vector(words[i : i + 2]).bitcast(i64)[0] for i in range(4)]
        return vector([(long >> bits).to(i32) for long in longs]).bitcast(weight.dtype)


def pieces_of(N, warps, shifted=False):
    """`shifted` pieces pay where several tensors have a value for each column."""
    row, thread, aligned = cta_id(), thread_id(), N % VECTOR == 0
    head = 0 if aligned else minimum(row % LINE * (-N % LINE) % LINE, N)
    columns = [head + VECTOR * (first + thread) for first in range(0, N // VECTOR, 32 * warps)]
    if shifted and not aligned:
        end = maximum(N // VECTOR * VECTOR - 1, head)
        pieces = [ShiftedPiece(column, column + VECTOR <= end, head) for column in columns]
    else:
        end = N
        pieces = [Piece(column, VECTOR, column + VECTOR <= N, aligned) for column in columns]
    if not aligned:
        column = where(thread < head, thread, thread + (end - head) // VECTOR * VECTOR)
        pieces.append(Piece(column, 1, column < N, aligned))
    return pieces

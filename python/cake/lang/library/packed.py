"""Finds the tiles of sequences that lie end to end in one tensor."""

from typing import Any

from cake.lang.functions import maximum, minimum, where
from cake.lang.host import precondition


class PackedTiles:
    """Numbers tiles of `tile` rows, from 0 to `count - 1`. Declare it before the roles.

    Sequence b has the rows from `offsets[b]` to `offsets[b + 1]`; the first starts at 0 and the
    last ends at `tokens`. Its last tile may be empty, which lets a search in the offsets stand in
    for a table of tiles. Bounds that change no value are there for the checker's proofs.
    """

    def __init__(self, offsets: Any, tokens: Any, tile: int) -> None:
        precondition(offsets, min=0, max=tokens, sorted=True)
        self.offsets, self.tokens, self.tile = offsets, tokens, tile
        self.sequences = offsets.shape[0] - 1
        self.count = tokens // tile + self.sequences

    def span(self, b: Any) -> tuple[Any, Any]:
        """The first row of a sequence, and the end of its rows."""
        start, end = maximum(self.offsets[b], 0), maximum(self.offsets[b + 1], 0)
        return where(b == 0, 0, start), where(b == self.sequences - 1, self.tokens, end)

    def first(self, b: Any) -> Any:
        """The number of a sequence's first tile."""
        return self.span(b)[0] // self.tile + b

    def sequence(self, number: Any) -> Any:
        """The sequence that has a tile."""
        b, above = 0, self.sequences
        while above - b > 1:
            middle = (b + above) // 2
            if self.offsets[middle] // self.tile + middle <= number:
                b = middle
            else:
                above = middle
        return minimum(maximum(b, 0), self.sequences - 1)

    def rows(self, number: Any) -> tuple[Any, Any]:
        """The first row of a tile, and the end of its sequence."""
        b = self.sequence(number)
        start, end = self.span(b)
        return start + maximum(number - self.first(b), 0) * self.tile, end

    def banded(self, number: Any, heads: Any, band: int, reverse: bool = False) -> tuple[Any, ...]:
        """Maps the numbers below `count * heads` to a sequence, a tile's first row and a head.

        Within a sequence, `band` heads at a time go through its tiles, forwards or in `reverse`.
        """
        b = self.sequence(number // heads)
        start, end = self.span(b)
        places = maximum(end // self.tile - start // self.tile, 0) + 1
        local = maximum(number - self.first(b) * heads, 0)
        first_head = minimum(local // (places * band), heads // band) * band
        width = maximum(minimum(heads - first_head, band), 1)
        place, head = divmod(local % (places * band), width)
        if reverse:
            place = maximum(places - 1 - place, 0)
        return b, start + place * self.tile, minimum(first_head + head, heads - 1)

"""What `attention_fwd` shares between targets: its sizes, and the keys of each tile of queries."""

from cake.lang import PackedTiles, cdiv, maximum, require, size


class PackedWork:
    """Numbers tiles of `rows` queries of one head, a band of heads at a time and the longest first.

    Declare it before the roles. Keys come in tiles of `columns`.
    """

    def __init__(self, q_offsets, k_offsets, rows, columns, *, D, causal, band):
        Tq, Tk = size("Tq", max=2**26), size("Tk", max=2**26)
        self.H, self.G = size("H", max=1024), size("G", max=1024)
        size("B1", min=2, max=2**16)
        require(self.H % self.G == 0, "the query heads must be a multiple of the key heads")
        assert D in (64, 128), "heads have 64 or 128 channels"
        self.queries = PackedTiles(q_offsets, Tq, rows)
        self.keys = PackedTiles(k_offsets, Tk, columns)
        self.causal, self.band = causal, band
        self.total = self.queries.count * self.H

    def locate(self, number):
        """Returns (head, first query, end of queries, first key, end of keys)."""
        b, first, head = self.queries.banded(number, self.H, self.band, reverse=True)
        (_, q_end), (k_start, k_end) = self.queries.span(b), self.keys.span(b)
        return head, first, q_end, k_start, k_end

    def key_tiles(self, first, q_end, k_start, k_end):
        """How many tiles hold the keys that the queries see; at least one."""
        seen = k_end - maximum(q_end - first - self.queries.tile, 0) if self.causal else k_end
        return maximum(cdiv(maximum(seen - k_start, 0), self.keys.tile), 1)

    def key_head(self, head):
        return head // maximum(self.H // self.G, 1)

    def over(self, numbers):
        """Yields what `locate` returns and the key tiles, for each tile that has queries."""
        for number in numbers:
            head, first, q_end, k_start, k_end = self.locate(number)
            if first < q_end:
                count = self.key_tiles(first, q_end, k_start, k_end)
                yield head, first, q_end, k_start, k_end, count

"""Shares tiles among the CTAs of a persistent grid."""

from collections.abc import Iterator
from typing import Any

from cake.lang.functions import cdiv, maximum, minimum
from cake.lang.memory import smem
from cake.lang.sync import counter, pipeline
from cake.lang.threads import cluster_rank, cta_id, elect, grid_size, shuffle
from cake.lang.types import i32


def persistent_tiles(
    shape: tuple[Any, Any], tile: tuple[int, int], *, group: int = 8, cluster: int = 1
) -> Iterator[tuple[Any, Any]]:
    """Yields the (row, column) origins of this CTA's tiles, in a persistent grid of one dimension.

    Tiles are taken column by column within bands of `group` tile rows, so that those in flight
    share their operands in L2. The `cluster` CTAs of a cluster take consecutive rows of one column,
    and equally many tiles; at the lower edge, a CTA's tile may lie wholly outside `shape`.
    """
    height, width = tile
    assert group >= 1 and cluster >= 1, "`group` and `cluster` must be at least 1"
    # With sizes up to 2**20, there are then at most 2**30 tiles.
    assert height * width >= 1024, f"a tile needs 1024 elements or more, but got {height}x{width}"
    rows, columns = cdiv(shape[0], height * cluster), cdiv(shape[1], width)
    band = max(group // cluster, 1)
    for index in range(cta_id() // cluster, rows * columns, grid_size() // cluster):
        if band == 1:
            row, column = divmod(index, columns)
        else:
            band_index, offset = divmod(index, band * columns)
            first = band_index * band
            # The last band may be shorter. The lower bound only makes the division unsigned.
            column, row = divmod(offset, maximum(minimum(rows - first, band), 1))
            row += first
        if cluster > 1:
            row = row * cluster + cluster_rank()
        yield row * height, column * width


class DynamicTiles:
    """The numbers from 0 to `total - 1`, each taken by one CTA of a grid of one dimension.

    Declare it before the roles. `dealer`, a role of one warp, loops over `deal()`. The `followers`
    loop over `follow()`, and get the same numbers in the same order.
    """

    def __init__(self, total: Any, dealer: str, followers: Any, name: str = "tiles") -> None:
        self.total = total
        self.taken = counter(name=f"{name}.taken")
        self.numbers = smem(i32, 2, name=f"{name}.numbers")
        self.ring = pipeline(2, producer=dealer, consumers=followers, name=name)

    def _send(self, number: Any) -> None:
        slot = self.ring.acquire()
        with elect():
            self.numbers[slot.stage] = number
        slot.commit()

    def _receive(self) -> Any:
        slot = self.ring.wait()
        # The shuffle tells the assembler that the number is the same in every lane.
        number = shuffle(self.numbers[slot.stage], 0)
        slot.release()
        return minimum(maximum(number, 0), self.total)

    def deal(self) -> Iterator[Any]:
        number = cta_id()
        while number < self.total:
            self._send(number)
            yield number
            number = grid_size() + self.taken.ticket(self.total)
        self._send(self.total)

    def follow(self) -> Iterator[Any]:
        while (number := self._receive()) < self.total:
            yield number

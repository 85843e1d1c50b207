"""Shares tiles among the CTAs of a persistent grid."""

from collections.abc import Iterator
from typing import Any

from cake.lang.attributes import as_tuple
from cake.lang.functions import cdiv, maximum, minimum
from cake.lang.launch_control import cluster_cancel, cluster_query
from cake.lang.memory import smem
from cake.lang.sync import counter, party, pipeline
from cake.lang.threads import cluster_rank, cta_id, elect, grid_size, shuffle
from cake.lang.types import i32


def persistent_tiles(
    shape: tuple[Any, Any],
    tile: tuple[int, int],
    *,
    group: int = 8,
    cluster: int = 1,
    numbers: Any = None,
) -> Iterator[tuple[Any, Any]]:
    """Yields the (row, column) origins of this CTA's tiles, in a persistent grid of one dimension.

    Tiles are taken column by column within bands of `group` tile rows, so that those in flight
    share their operands in L2. The `cluster` CTAs of a cluster take consecutive rows of one column,
    and equally many tiles; at the lower edge, a CTA's tile may lie wholly outside `shape`.

    Clusters take turns, unless `numbers` yields the positions in that order for this one to take.
    """
    height, width = tile
    assert group >= 1 and cluster >= 1, "`group` and `cluster` must be at least 1"
    # With sizes up to 2**20, there are then at most 2**30 tiles.
    assert height * width >= 1024, f"a tile needs 1024 elements or more, but got {height}x{width}"
    rows, columns = cdiv(shape[0], height * cluster), cdiv(shape[1], width)
    band = max(group // cluster, 1)
    if numbers is None:
        numbers = range(cta_id() // cluster, rows * columns, grid_size() // cluster)
    for index in numbers:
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


class StolenTiles:
    """The number of this cluster in a grid of one dimension, and then of those that it cancels.

    The grid has a cluster of `cluster` CTAs for each tile. Declare it before the roles. In every
    CTA, the role `dealer` loops over `deal()` and the roles `followers` over `follow()`.
    """

    def __init__(self, dealer: str, followers: Any, cluster: int = 1, name: str = "tiles") -> None:
        self.cluster = cluster
        self.responses = smem(i32, 4, stages=2, name=f"{name}.responses")
        # One CTA's request writes to all. So a stage is free once all have read it, and full once
        # all have seen it free: otherwise that CTA could lap the barriers of another.
        parties = [party(role, source="cluster") for role in (dealer, *as_tuple(followers))]
        self.ring = pipeline(2, producer=parties[0], consumers=parties, name=name)

    def deal(self) -> Iterator[Any]:
        """Asks for the next tile before it starts on one, so that the answer is there in time."""
        for number in self.follow():
            slot = self.ring.acquire()
            cluster_cancel(self.responses[slot], signal=slot)
            slot.commit()
            yield number
        self.ring.drain()

    def follow(self) -> Iterator[Any]:
        cta, more = cta_id(), True
        while more:
            yield cta // self.cluster
            slot = self.ring.wait()
            more, (cta, _, _) = cluster_query(self.responses[slot])
            slot.release()
            # The shuffle tells the assembler that the answer is the same in every lane.
            more, cta = shuffle((more, cta), 0)

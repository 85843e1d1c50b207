"""Hands tiles to the CTAs of a persistent grid as they become free, written in the language."""

from collections.abc import Iterator
from typing import Any

from cake.lang.functions import maximum, minimum
from cake.lang.memory import smem
from cake.lang.sync import counter, pipeline
from cake.lang.threads import cta_id, elect, grid_size, shuffle
from cake.lang.types import i32


class DynamicTiles:
    """The numbers from 0 to `total - 1`, each taken by one CTA of a grid of one dimension.

    Declare it before the roles. `dealer`, a role of one warp, loops over `deal()`. The `followers`
    loop over `follow()`, and get the same numbers in the same order.
    """

    def __init__(self, total: Any, dealer: str, followers: Any, name: str = "tiles") -> None:
        self.total = total
        self.taken = counter(name=name)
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

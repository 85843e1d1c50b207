"""Ping-pong: the instances of a role take turns, so that their phases do not coincide."""

from typing import Any

from cake.lang.sync import named_barrier, party


class Turns:
    """One turn that goes round the `instances` of `role`, from the first.

    Declare it before the roles. The role calls `begin` first and `end` last, and in between every
    instance calls `take` and then `hand_on` equally often. A single instance waits for nothing.
    """

    def __init__(self, role: str, instances: int, name: str = "turn") -> None:
        self.instances = instances
        if instances > 1:
            self.barriers = named_barrier(party(role, instances=2), count=instances, name=name)

    def begin(self, me: Any) -> None:
        if me.index == self.instances - 1:
            self.hand_on(me)

    def take(self, me: Any) -> None:
        if self.instances > 1:
            self.barriers[me.index].meet()

    def hand_on(self, me: Any) -> None:
        if self.instances > 1:
            self.barriers[(me.index + 1) % self.instances].arrive()

    def end(self, me: Any) -> None:
        if me.index == 0:
            self.take(me)

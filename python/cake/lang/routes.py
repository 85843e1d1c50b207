"""The routes of a dispatcher."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cake.lang import arithmetic, attributes, host
from cake.lang.threads import Region
from cake.lang.trace import current, fail
from cake.lang.types import i1


@dataclass(frozen=True)
class _Route(Region):
    guard: Any = True

    def enter(self) -> None:
        trace = current()
        trace.admit()
        if len(trace.blocks) > 1 or not trace.entry.is_program:
            fail(
                "a route must stand at the top level of a program",
                rule="misplaced",
                help="join the conditions round it to its guard with `&`",
            )
        host.declare_dimensions()
        holds = arithmetic.truth(self.guard)
        guard = [] if holds is True else [arithmetic.scalar(holds, i1, "a guard").handle]
        trace.blocks += trace.open(self.op, guard, self.attributes, [[]])
        trace.entry.in_route = True

    def leave(self) -> None:
        super().leave()
        current().entry.in_route = False


def route(name: str, *, when: Any = True) -> Region:
    """Steps of a program that run if `when` holds, and the guard of no earlier route does."""
    text = attributes.entries(name=attributes.string(name, "a route's name"))
    return _Route("cake.route", text, guard=when)

"""Roles, elections, the indices of a thread, and exchanges within a warp."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cake.lang import arithmetic, attributes, host
from cake.lang.attributes import as_count, choice, entries
from cake.lang.trace import current, fail
from cake.lang.types import i1, i32
from cake.lang.values import Value, emit, emit_shared
from cake.targets import WARP_SIZE


@dataclass(frozen=True)
class Team:
    """The warps of one instance of a role."""

    name: str
    warps: int
    instances: int

    @property
    def threads(self) -> int:
        return WARP_SIZE * self.warps

    @property
    def index(self) -> Any:
        return instance_id()

    @property
    def warp(self) -> Any:
        return warp_id()

    @property
    def thread(self) -> Any:
        return thread_id()


@dataclass(frozen=True)
class Region:
    """What a `with` statement opens: an op whose body only some threads run."""

    op: str
    attributes: str
    team: Team | None = None

    def __enter__(self) -> Any:
        fail(
            "Python itself is running this `with`, but only inlined code can open a block",
            help="call the helper directly, and keep `try`, `match` and `import` out of it",
        )

    def __exit__(self, *error: object) -> None:
        """Never reached; the interpreter calls `enter` and `leave` instead."""

    def enter(self) -> Team | None:
        trace = current()
        if self.team is not None:
            if len(trace.blocks) > 1 or trace.entry.is_program:
                trace.admit()
                fail(
                    "a role must stand at the top level of a kernel",
                    rule="misplaced",
                    help="a loop over `unroll(...)` can declare several",
                )
            # Nothing may come between the roles.
            host.declare_dimensions()
        trace.blocks += trace.open(self.op, [], self.attributes, [[]])
        if self.team is not None:
            trace.entry.role = self.team.name
        return self.team

    def leave(self) -> None:
        trace = current()
        trace.blocks.pop()
        trace.close([])
        if self.team is not None:
            trace.entry.role = None


def role(name: str, *, warps: int, instances: int = 1, registers: int | None = None) -> Region:
    """Code that each of `instances` runs on `warps` warps of its own."""
    team = Team(name, as_count(warps, "`warps`"), as_count(instances, "`instances`"))
    text = entries(
        name=attributes.string(name, "a role's name"),
        warps=attributes.count(warps, "`warps`"),
        instances=attributes.count(instances, "`instances`"),
        registers=attributes.count(registers, "`registers`"),
    )
    return Region("cake_role.role", text, team)


def elect(among: str = "team") -> Region:
    """Code that one thread of the team, or of each warp, runs."""
    text = entries(among=f"#cake_role<among {choice(among, 'an election', ('team', 'warp'))}>")
    return Region("cake_role.elect", text)


def _index(op: str, text: str = "") -> Any:
    return arithmetic.mark_nonnegative(emit_shared(op, attributes=text))


def _axis(axis: Any) -> str:
    if type(axis) is int and 0 <= axis < 3:
        axis = "xyz"[axis]
    return entries(
        axis=f"#cake<axis {choice(axis, 'an axis other than 0, 1 or 2', ['x', 'y', 'z'])}>"
    )


def instance_id() -> Any:
    """Which instance of its role the thread is in; 0 outside a role."""
    return _index("cake_role.instance")


def warp_id() -> Any:
    """The warp's index in its team."""
    return _index("cake_role.warp")


def thread_id() -> Any:
    """The thread's index in its team."""
    return _index("cake_role.thread")


def lane_id() -> Any:
    """The thread's index in its warp."""
    return _index("cake.lane")


def cta_id(axis: int = 0) -> Any:
    """The CTA's index in the grid."""
    return _index("cake.cta_id", _axis(axis))


def grid_size(axis: int = 0) -> Any:
    """How many CTAs the grid has along an axis."""
    return _index("cake.grid_size", _axis(axis))


def cluster_rank() -> Any:
    """The CTA's index in its cluster."""
    return _index("cake.cluster_rank")


def _shuffle(kind: str, value: Any, lane: Any) -> Any:
    if isinstance(value, tuple | list):
        items = [_shuffle(kind, item, lane) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if not isinstance(value, Value):
        (value,) = arithmetic.unify([value], "a shuffle")
    if getattr(value, "dtype", None) is i1:
        return _shuffle(kind, value.to(i32), lane) != 0
    source = arithmetic.scalar(lane, i32, "the lane")
    result = emit("cake.shuffle", value, source, attributes=entries(kind=f"#cake<shuffle {kind}>"))
    return arithmetic.mark_nonnegative(result, value.nonnegative)


def shuffle(value: Any, lane: Any) -> Any:
    """The `value` of another lane: a scalar, a vector, or a tuple of those."""
    return _shuffle("index", value, lane)


def shuffle_xor(value: Any, mask: Any) -> Any:
    return _shuffle("xor", value, mask)


def shuffle_up(value: Any, distance: Any) -> Any:
    return _shuffle("up", value, distance)


def shuffle_down(value: Any, distance: Any) -> Any:
    return _shuffle("down", value, distance)


def ballot(condition: Any) -> Any:
    """The lanes in which `condition` holds, as bits."""
    return emit("cake.ballot", arithmetic.scalar(arithmetic.truth(condition), i1, "the condition"))

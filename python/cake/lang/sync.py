"""Barriers, fences and pipelines."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from cake.lang import arithmetic, attributes
from cake.lang.attributes import as_count, as_flag, as_tuple, choice, entries
from cake.lang.trace import current, fail, mismatch
from cake.lang.types import i32
from cake.lang.values import Value, describe, emit, emit_shared, expect


@dataclass(frozen=True)
class Party:
    """A role that arrives in each phase of a barrier."""

    ir: str


def party(
    role: str, *, by: str = "warp", instances: int | None = None, source: str = "local"
) -> Party:
    """`instances` of `role` (all by default) arrive, from this CTA, a peer or the cluster."""
    text = attributes.string(role, "a party's role")
    if instances is not None:
        text += f" instances {as_count(instances, '`instances`')}"
    text += f" by {choice(by, '`by`', ('warp', 'thread', 'elected', 'mma'))}"
    text += f" from {choice(source, '`source`', ('local', 'peer', 'cluster'))}"
    return Party(f"#cake_bar.party<{text}>")


def _parties(given: Any, what: str) -> str:
    items = [item for group in as_tuple(given) for item in as_tuple(group)]
    if given is None or not items:
        fail(f"needs at least one role as {what}")
    for item in items:
        if not isinstance(item, str | Party):
            mismatch(f"{what} must be names of roles or `party(...)`, but got {describe(item)}")
    return "[" + ", ".join((party(x) if isinstance(x, str) else x).ir for x in items) + "]"


def _optional(value: Any, what: str) -> list[Any]:
    return [] if value is None else [arithmetic.scalar(value, i32, what)]


class _Barrier(Value):
    def __getitem__(self, index: Any) -> Any:
        position = index.stage if isinstance(index, Slot) else index
        return emit("cake_bar.element", self, arithmetic.scalar(position, i32, "a barrier's index"))

    def __iter__(self) -> Any:
        fail("cannot iterate over barriers", help="loop over `range` or `unroll` and index them")


class Mbarrier(_Barrier, pattern=r"!cake_bar\.mbarrier"):
    """An mbarrier, or an array of them."""

    noun = "an mbarrier"

    def arrive(self, to: Any = None) -> None:
        """Arrives without waiting; `to` is the rank of a CTA in the cluster."""
        emit("cake_bar.arrive", self, *_optional(to, "`to`"))

    def wait(self, use: Any = None) -> None:
        """Waits for one use to complete: by default the thread's next."""
        emit("cake_bar.wait", self, *_optional(use, "`use`"))


class NamedBarrier(_Barrier, pattern=r"!cake_bar\.named"):
    """One of the CTA's named barriers, or an array of them."""

    noun = "a named barrier"

    def arrive(self) -> None:
        emit("cake_bar.arrive", self)

    def meet(self) -> None:
        """Arrives, and waits for the round to end."""
        emit("cake_bar.meet", self)


def _declare(op: str, parties: tuple[Any, ...], count: int, name: str | None) -> Any:
    text = entries(
        parties=_parties(parties, "the barrier's parties"),
        count=attributes.count(count, "`count`"),
        name=attributes.string(current().resource_name(name, "barrier")),
    )
    return emit(op, attributes=text)


def mbarrier(*parties: Any, count: int = 1, name: str | None = None) -> Any:
    """Declares `count` mbarriers, on which `parties` arrive."""
    return _declare("cake_bar.mbarrier", parties, count, name)


def named_barrier(*parties: Any, count: int = 1, name: str | None = None) -> Any:
    """Declares `count` named barriers; those who wait are `parties` too."""
    return _declare("cake_bar.named", parties, count, name)


class Counter(_Barrier, pattern=r"!cake_bar\.counter"):
    """A counter that the whole grid shares, or an array of them."""

    noun = "a counter"

    def signal(self) -> None:
        """Each thread that runs this adds 1, and hands over what is ordered before it."""
        emit("cake_bar.signal", self)

    def wait_until(self, target: Any) -> None:
        """Each thread that runs this waits for the first `target` signals."""
        emit("cake_bar.wait_until", self, arithmetic.scalar(target, i32, "`target`"))

    def ticket(self, limit: Any) -> Any:
        """The counter's next number, or `limit` once it has got there. A full warp takes one."""
        bound = arithmetic.scalar(limit, i32, "`limit`")
        return arithmetic.mark_nonnegative(emit("cake_bar.ticket", self, bound))


def counter(count: int = 1, *, name: str | None = None) -> Any:
    """Declares `count` counters in global memory, which start each launch at 0."""
    text = entries(
        count=attributes.count(count, "`count`"),
        name=attributes.string(current().resource_name(name, "counter")),
    )
    return emit("cake_bar.counter", attributes=text)


def dependency_wait() -> None:
    """Waits until the launch before has ended. A kernel that does so may start before then."""
    emit("cake_bar.dependency_wait")


def launch_dependents() -> None:
    """Lets a next kernel that has a `dependency_wait` start, once all CTAs have come here."""
    emit("cake_bar.launch_dependents")


def _sync(group: str) -> None:
    emit("cake_bar.sync", attributes=entries(group=f"#cake_bar<group {group}>"))


def sync_warp() -> None:
    _sync("warp")


def sync_team() -> None:
    """A barrier over the role's instance, or outside the roles over the CTA."""
    _sync("team")


def sync_cta() -> None:
    _sync("cta")


def sync_cluster() -> None:
    _sync("cluster")


def fence_proxy(space: str = "shared") -> None:
    """Orders the thread's ordinary accesses with those of TMA and `wgmma`."""
    text = entries(space=f"#cake_bar<space {choice(space, '`space`', ('shared', 'global'))}>")
    emit("cake_bar.fence_proxy", attributes=text)


class Slot(Value, pattern=r'!cake_pipe\.slot<"(?P<ring>.*)", (?P<side>\w+)'):
    """One turn of one stage of a pipeline. As an index, it stands for its stage."""

    noun = "a {side}'s slot of `{ring}`"

    def _on_part(self, op: str, part: int) -> Any:
        return emit(op, self, attributes=entries(part=attributes.count(part, "`part`", 0)))

    @property
    def stage(self) -> Any:
        return arithmetic.mark_nonnegative(emit_shared("cake_pipe.stage", self))

    def part(self, part: int) -> Any:
        """One of the stage's full barriers, for a copy to signal."""
        return self._on_part("cake_pipe.signal", part)

    def commit(self, part: int = 0) -> None:
        """Hands one part to the consumers."""
        self._on_part("cake_pipe.commit", part)

    def wait(self, part: int = 0) -> None:
        """Waits until one part is full."""
        self._on_part("cake_pipe.wait_part", part)

    def release(self, *, fence: bool = True) -> None:
        """Lets the producers refill the slot."""
        text = entries(unfenced=None if as_flag(fence, "`fence`") else "unit")
        emit("cake_pipe.release", self, attributes=text)


def signalled(signal: Any) -> Mbarrier:
    """The barrier behind the `signal` of a copy."""
    barrier = signal.part(0) if isinstance(signal, Slot) else signal
    return expect(barrier, Mbarrier, "`signal`", "a producer's slot or an mbarrier")


@dataclass(frozen=True)
class Pipeline:
    """A staged ring of hand-offs. It owns barriers, not memory."""

    name: str
    stages: int

    def _emit(self, op: str, *operands: Any, **more: str) -> Any:
        return emit(op, *operands, attributes=entries(ring=attributes.string(self.name), **more))

    def acquire(self) -> Any:
        """Waits until the producer's next slot is empty."""
        return self._emit("cake_pipe.acquire")

    def wait(self) -> Any:
        """Waits until part 0 of the consumer's next slot is full."""
        return self._emit("cake_pipe.wait")

    def take(self) -> Any:
        """The consumer's next slot, which another barrier has already ordered."""
        return self._emit("cake_pipe.take")

    def skip(self, count: Any, *, side: str = "consumer") -> None:
        """Moves a cursor past `count` slots that other warps serve."""
        text = f"#cake_pipe<side {choice(side, '`side`', ('producer', 'consumer'))}>"
        self._emit("cake_pipe.skip", arithmetic.scalar(count, i32, "`count`"), side=text)

    def drain(self) -> None:
        """A producer waits until all that it filled has been released."""
        self._emit("cake_pipe.drain")


def pipeline(
    stages: int,
    *,
    producer: Any = None,
    consumer: Any = None,
    producers: Any = None,
    consumers: Any = None,
    parts: int = 1,
    name: str | None = None,
) -> Pipeline:
    """Declares a pipeline. Each side is a role's name, a `party`, or a list of those."""
    ring = Pipeline(current().resource_name(name, "pipeline"), as_count(stages, "`stages`"))
    text = entries(
        name=attributes.string(ring.name),
        stages=attributes.count(stages, "`stages`"),
        parts=attributes.count(parts, "`parts`"),
        producers=_parties([x for x in (producer, producers) if x is not None], "the producers"),
        consumers=_parties([x for x in (consumer, consumers) if x is not None], "the consumers"),
    )
    emit("cake_pipe.ring", attributes=text)
    return ring

"""What each kind of iterable means in a `for` statement, and what jumps mean in a loop."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from cake.lang import arithmetic, host
from cake.lang.interpreter import calls, control, limits
from cake.lang.interpreter.frames import RETURNED, SKIP, STOP, Frame
from cake.lang.interpreter.state import Cell
from cake.lang.trace import Mode, current, fail, mismatch
from cake.lang.types import i32
from cake.lang.values import Value, describe, usable


@dataclass(frozen=True, eq=False)
class Range:
    """A `range` with a bound that is known only at run time."""

    start: Any
    stop: Any
    step: Any

    def __iter__(self) -> Iterator[Any]:
        fail(
            "needs a compile-time sequence, but got a `range` with a run-time bound",
            help="loop over it with a `for` statement",
        )


def make_range(*bounds: Any) -> range | Range:
    if not any(isinstance(bound, Value) for bound in bounds):
        return range(*bounds)
    if len(bounds) > 3:
        fail(f"`range` takes 1 to 3 arguments, but got {len(bounds)}")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if type(step) is int and step == 0:
        fail("the step of a `range` must not be zero")
    return Range(start, stop, step)


def unroll(*bounds: Any) -> list[Any]:
    """The items of `range(*bounds)`, or of one iterable, for a loop that runs at compile time."""
    for bound in bounds:
        if isinstance(bound, Value) and not hasattr(bound, "__len__"):
            mismatch(
                f"`unroll` needs compile-time bounds, but got {describe(bound)}",
                help="loop at run time with `range`",
            )
    single = len(bounds) == 1 and hasattr(bounds[0], "__iter__")
    return items_of(bounds[0] if single else range(*bounds))


class Items(list[Any]):
    """What a generator expression or `zip` gives. Unlike an iterator, it can be traced twice."""

    def __next__(self) -> Any:
        if not self:
            raise StopIteration
        return self.pop(0)


def note_iterator(value: Any) -> None:
    if isinstance(value, Iterator):
        trace = current()
        trace.iterators.setdefault(id(value), (value, len(trace.watchers)))


def check_iterator(value: Any) -> None:
    """A step of one of Python's iterators cannot be taken back, as a pass over a loop must be."""
    if isinstance(value, Iterator) and not isinstance(value, Items):
        trace = current()
        if trace.iterators.get(id(value), (value, 0))[1] < len(trace.watchers):
            trace.admit()
            fail(
                "an iterator from outside a run-time loop, branch or block cannot advance in it",
                help="make a list of it",
            )


def iterator_of(iterable: Any) -> Iterator[Any]:
    check_iterator(iterable)
    source = calls.iterable_of(usable(iterable))
    if not isinstance(source, Iterable):
        mismatch(f"cannot iterate over {describe(iterable)}")
    return iter(source)


def items_of(iterable: Any) -> list[Any]:
    items = list(itertools.islice(iterator_of(iterable), limits.MAX_ITEMS + 1))
    limits.check_length(len(items))
    return items


def unless_jumped(frame: Frame, flag: str, action: control.Action) -> None:
    """Runs `action` where the jump flag is not set."""
    variables = frame.variables

    def proceed() -> None:
        frame.clear_jumps()
        action()

    if variables[flag] is False:
        proceed()
    elif variables[flag] is not True:
        control.branch(
            ~variables[flag], proceed, lambda: variables.update({flag: True, SKIP: True})
        )


class Loop:
    """One `for` or `while` statement. `assigned` are the variables that its body may set."""

    def __init__(self, frame: Frame, assigned: Iterable[str]) -> None:
        self._frame = frame
        self._assigned = assigned

    def _likely_carried(self) -> list[Cell]:
        variables = self._frame.variables
        return [
            Cell(variables, name)
            for name, value in variables.items()
            if name in self._assigned and isinstance(value, Value)
        ]

    def _iteration(self, body: Callable[..., object], *item: Any) -> Any:
        """Runs the body once, and says whether the loop stops there."""
        variables = self._frame.variables
        current().step()
        self._frame.clear_jumps()
        body(*item)
        stops = variables[STOP]
        variables[SKIP] = variables[STOP] = False
        return stops

    def _leave(self) -> None:
        variables = self._frame.variables
        variables[SKIP] = variables[STOP] = variables[RETURNED]

    def over(self, iterable: Any, body: Callable[[Any], object]) -> None:
        iterable = calls.iterable_of(iterable)
        if isinstance(iterable, calls.Generator):
            iterable.run(lambda item: self._in_own_frame(body, item))
        elif isinstance(iterable, Range):
            self._at_run_time(iterable, body)
        elif not isinstance(iterable, range):
            self._unrolled(iterable, body)
        elif not control.try_in(Mode.CONSTANT, lambda: self._unrolled(iterable, body)):
            self._at_run_time(iterable, body)
        self._leave()

    def _in_own_frame(self, body: Callable[[Any], object], item: Any) -> Any:
        frames = current().frames
        frames.append(self._frame)
        stops = self._iteration(body, item)
        frames.pop()
        return stops

    def _unrolled(self, iterable: Any, body: Callable[[Any], object]) -> None:
        for item in iterator_of(iterable):
            current().step()
            unless_jumped(self._frame, STOP, functools.partial(body, item))
            if self._frame.variables[STOP] is True:
                break

    def _at_run_time(self, bounds: range | Range, body: Callable[[Any], object]) -> None:
        start, stop, step = bounds.start, bounds.stop, bounds.step
        downwards = type(step) is int and step < 0
        nonnegative = downwards and (
            arithmetic.is_nonnegative(stop) or (type(stop) is int and stop == -1)
        )
        start, stop, step = (
            arithmetic.scalar(-bound if downwards else bound, i32, "a bound of `range`")
            for bound in (start, stop, step)
        )
        if not step.nonnegative:
            host.assume(step > 0, "the step of a `range` is positive")

        def iteration(index: Any) -> Any:
            item = arithmetic.mark_nonnegative(-index, nonnegative) if downwards else index
            return self._iteration(body, item)

        if control.counted_loop((start, stop, step), iteration, self._likely_carried()):
            return
        counter = {"index": start}

        def advance() -> Any:
            stops = iteration(counter["index"])
            counter["index"] += step
            return (counter["index"] < stop) & arithmetic.logical_not(stops)

        likely = [Cell(counter, "index"), *self._likely_carried()]
        control.conditional_loop(start < stop, advance, likely, counter)

    def repeat(self, test: Callable[[], Any], body: control.Action) -> None:
        """A `while` statement; `test` gives a Python bool or a run-time i1."""

        def advance() -> Any:
            return control.choose(
                arithmetic.logical_not(self._iteration(body)), test, lambda: False
            )

        def at_compile_time() -> None:
            going = test()
            while going is True:
                going = advance()
            if going is not False:
                current().admit()

        if not control.try_in(Mode.CONSTANT, at_compile_time) and (first := test()) is not False:
            control.conditional_loop(first, advance, self._likely_carried())
        self._leave()

"""Finds what a piece of code changes, and what the values of several paths have in common.

A *cell* is a variable, an item of a list or a dictionary, or an attribute of an object. A *form*
is a value in which the parts that differ between paths are replaced by `Varying`.
"""

from __future__ import annotations

import copy
import enum
import functools
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from cake.errors import CompileError
from cake.lang import arithmetic, fragments, numeric
from cake.lang.interpreter.frames import ANYTHING, RESULT, UNSET, Holder
from cake.lang.interpreter.source import is_native
from cake.lang.trace import Result, current, fail
from cake.lang.types import DTYPES_BY_IR, DType
from cake.lang.values import Unusable, Value, classify, describe, describe_type, emit, wrap


class _Kind(enum.Enum):
    LEAF = enum.auto()
    TUPLE = enum.auto()
    LIST = enum.auto()
    DICT = enum.auto()
    OBJECT = enum.auto()
    HOLDER = enum.auto()
    METHOD = enum.auto()
    # A container that run-time code may not change.
    RIGID = enum.auto()


def _classify(cls: type) -> _Kind:
    for base, kind in (
        (tuple, _Kind.TUPLE),
        (list, _Kind.LIST),
        (dict, _Kind.DICT),
        (set | deque, _Kind.RIGID),
        (Holder, _Kind.HOLDER),
        (types.MethodType, _Kind.METHOD),
        (types.SimpleNamespace, _Kind.OBJECT),
        (type | enum.Enum | int | float | str, _Kind.LEAF),
    ):
        if issubclass(cls, base):
            return kind
    return _Kind.OBJECT if cls.__dictoffset__ and not is_native(cls.__module__) else _Kind.LEAF


_kind: Callable[[type], _Kind] = functools.cache(_classify)


class Cell:
    """One place that holds a value."""

    def __init__(self, container: Any, key: Any) -> None:
        self.container = container
        self.key = key

    def __hash__(self) -> int:
        return hash((id(self.container), self.key))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Cell) and self.container is other.container and self.key == other.key
        )

    @property
    def name(self) -> str:
        if isinstance(self.container, list):
            return f"item {self.key} of a list"
        return "the result" if self.key == RESULT else f"`{self.key}`"

    def get(self) -> Any:
        if isinstance(self.container, list):
            return self.container[self.key]
        return self.container.get(self.key, UNSET)

    def set(self, value: Any) -> None:
        if value is UNSET:
            self.container.pop(self.key, None)
        else:
            self.container[self.key] = value


class Snapshot:
    """The contents of every container that the running code can reach, until `release`."""

    def __init__(self, *more: Any) -> None:
        trace = current()
        self._seen: set[int] = set()
        self._saved: list[tuple[Any, Any]] = []
        self._add([*trace.frames, *trace.outside.values(), *more])
        trace.watchers.append(lambda value: self._add([value]))

    def release(self) -> None:
        current().watchers.pop()

    def _add(self, pending: list[Any]) -> None:
        while pending:
            value = pending.pop()
            kind = _kind(type(value))
            if kind is _Kind.LEAF or id(value) in self._seen:
                continue
            self._seen.add(id(value))
            if kind is _Kind.DICT:
                self._saved.append((value, dict(value)))
                pending += value.values()
            elif kind is _Kind.HOLDER:
                pending += value.held()
            elif kind is _Kind.OBJECT:
                pending.append(vars(value))
            elif kind is _Kind.METHOD:
                pending.append(value.__self__)
            else:
                if kind is not _Kind.TUPLE:
                    self._saved.append((value, list(value)))
                pending += value

    def changes(self) -> dict[Cell, tuple[Any, Any]]:
        """The old and the new value of each cell that has changed."""
        found = {}
        for container, saved in self._saved:
            if isinstance(container, dict):
                for key, old in saved.items():
                    if (new := container.get(key, UNSET)) is not old:
                        found[Cell(container, key)] = old, new
                for key, new in container.items():
                    if key not in saved:
                        found[Cell(container, key)] = UNSET, new
                continue
            if len(container) != len(saved):
                fail(
                    f"{describe(saved)} items from outside this run-time loop, branch or block "
                    f"has {len(container)} at its end",
                    help="loop over `unroll(...)`, or assign to items of a list of fixed length",
                )
            for key, (old, new) in enumerate(zip(saved, container, strict=True)):
                if new is not old:
                    if not isinstance(container, list):
                        fail(
                            f"a run-time loop or branch cannot change a {type(container).__name__}"
                        )
                    found[Cell(container, key)] = old, new
        return found

    def restore(self) -> None:
        for container, saved in self._saved:
            container.clear()
            (container.update if isinstance(container, dict | set) else container.extend)(saved)


@dataclass(frozen=True)
class Varying:
    """A part of a form that is a run-time value."""

    type: str
    nonnegative: bool


def _parts(value: Any) -> dict[Any, Any] | None:
    kind = _kind(type(value))
    if kind in (_Kind.TUPLE, _Kind.LIST):
        return dict(enumerate(value))
    if kind is _Kind.DICT:
        return dict(value)
    return dict(vars(value)) if kind is _Kind.OBJECT else None


def _rebuild(like: Any, old: dict[Any, Any], parts: dict[Any, Any], *, fresh: bool = False) -> Any:
    """An object like `like` with other parts; `like` itself if they are its own."""
    if not fresh and all(parts[key] is old[key] for key in old):
        return like
    if isinstance(like, tuple):
        return tuple.__new__(type(like), parts.values())
    result = copy.copy(like)
    if isinstance(result, list):
        result[:] = parts.values()
    else:
        (result if isinstance(result, dict) else vars(result)).update(parts)
    return result


def detach(value: Any, changed: Iterable[Cell]) -> Any:
    """`value` with copies of the containers that hold `changed`, so that a restore spares it."""
    containers = {id(cell.container) for cell in changed}

    def visit(item: Any) -> Any:
        parts = _parts(item)
        if parts is None:
            return item
        fresh = id(vars(item) if _kind(type(item)) is _Kind.OBJECT else item) in containers
        return _rebuild(item, parts, {key: visit(x) for key, x in parts.items()}, fresh=fresh)

    return visit(value)


def vary(value: Any) -> Any:
    """The form of `value` in which every run-time part varies."""
    if isinstance(value, Value):
        return Varying(value.type, arithmetic.is_nonnegative(value))
    parts = _parts(value)
    if parts is None:
        return value
    return _rebuild(value, parts, {key: vary(part) for key, part in parts.items()})


def _element_type(type: str) -> DType | None:
    cls, match = classify(type)
    return DTYPES_BY_IR[match["dtype"]] if issubclass(cls, numeric.Numeric) else None


def _fits(form: Varying, value: Any) -> bool:
    if isinstance(value, Value | Varying):
        return value.type == form.type
    number, dtype = arithmetic.literal(value), _element_type(form.type)
    return dtype is not None and (
        value is ANYTHING or (number is not None and arithmetic.holds(dtype, number))
    )


def _equal(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    try:
        return repr(a) == repr(b) if isinstance(a, float) else (a == b) is True
    except CompileError:
        # They hold run-time values, as a slice may.
        return False


def _describe(form: Any) -> str:
    return describe_type(form.type) if isinstance(form, Varying) else describe(form)


def _conflict(a: Any, b: Any, name: str, construct: str) -> Unusable:
    site = current().site()
    in_loop = construct == "loop"
    if any(value is UNSET or value is ANYTHING for value in (a, b)):
        where = "inside a run-time loop" if in_loop else "on one path of a run-time branch"
        advice = f"give it a value before the {construct}"
        return Unusable(f"{name} is set only {where}", advice, "invalid-python", site, construct)
    first, second = _describe(a), _describe(b)
    if in_loop:
        message = f"{name} is {first} before a run-time loop, but {second} after an iteration"
    else:
        message = f"{name} is {first} on one path of a run-time branch, but {second} on the other"
    advice = "only numbers, and run-time values of one type, can differ at run time"
    if in_loop and a is None:
        advice = "run the first iteration before the loop"
    return Unusable(message, advice, "type-mismatch", site, construct)


def join(a: Any, b: Any, name: str, construct: str) -> Any:
    """The form that covers the value or form `a` and the value `b`; `a` itself if that does."""
    if a is b or isinstance(a, Unusable):
        return a
    if isinstance(b, Unusable):
        return b
    if a is UNSET or b is UNSET:
        return _conflict(a, b, name, construct)
    typed = a if isinstance(a, Value | Varying) else b if isinstance(b, Value) else None
    if typed is not None:
        known = all(x is ANYTHING or arithmetic.is_nonnegative(x) for x in (a, b))
        form = Varying(typed.type, known)
        if not (_fits(form, a) and _fits(form, b)):
            return _conflict(a, b, name, construct)
        return a if isinstance(a, Varying) and a == form else form
    if a is ANYTHING or b is ANYTHING:
        other = b if a is ANYTHING else a
        parts = _parts(other)
        if parts is None:
            return other
        joined = {key: join(x, ANYTHING, name, construct) for key, x in parts.items()}
        return _rebuild(other, parts, joined)
    left, right = _parts(a), _parts(b)
    if left is not None and right is not None:
        if type(a) is not type(b) or left.keys() != right.keys():
            return _conflict(a, b, name, construct)
        part_name = name if name.startswith("a part") else f"a part of {name}"
        joined = {key: join(left[key], right[key], part_name, construct) for key in left}
        return _rebuild(a, left, joined)
    if _equal(a, b):
        return a
    x, y = arithmetic.literal(a), arithmetic.literal(b)
    if x is None or y is None or isinstance(x, bool) != isinstance(y, bool):
        return _conflict(a, b, name, construct)
    known = arithmetic.is_nonnegative(x) and arithmetic.is_nonnegative(y)
    return Varying(arithmetic.default_dtype([x, y]).ir, known)


def leaves(form: Any, value: Any) -> Iterator[tuple[Varying, Any]]:
    """Each varying part of `form`, with what `value` has in its place."""
    if isinstance(form, Varying):
        yield form, value
    elif form is not value and (parts := _parts(form)) is not None:
        given = _parts(value)
        for key, part in parts.items():
            yield from leaves(part, ANYTHING if given is None else given[key])


def materialize(form: Varying, value: Any) -> Any:
    """`value` as a run-time value of the form's type."""
    if isinstance(value, Value):
        return value
    dtype = _element_type(form.type)
    assert dtype is not None
    element = dtype(0 if value is ANYTHING else value)
    cls = classify(form.type)[0]
    if cls is fragments.Fragment:
        return emit("cake.splat", element, type=form.type)
    return arithmetic.broadcast(element, form.type) if cls is numeric.Vector else element


def instantiate(form: Any, values: Iterator[Any]) -> Any:
    """`form` with its varying parts taken from `values`."""
    if isinstance(form, Varying):
        return arithmetic.mark_nonnegative(next(values), form.nonnegative)
    parts = _parts(form)
    if parts is None:
        return form
    return _rebuild(form, parts, {key: instantiate(part, values) for key, part in parts.items()})


def assign(forms: dict[Cell, Any], values: Iterable[Any]) -> None:
    source = iter(values)
    for cell, form in forms.items():
        cell.set(instantiate(form, source))


def assign_results(forms: dict[Cell, Any], results: Iterable[Result]) -> None:
    assign(forms, map(wrap, results))

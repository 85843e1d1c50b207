"""Run-time values. The class and the properties of each follow from the type that C++ gave it."""

from __future__ import annotations

import functools
import re
import reprlib
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, TypeVar

from cake.errors import InternalError
from cake.findings import Note
from cake.lang.trace import Result, Site, current, fail, mismatch

V = TypeVar("V", bound="Value")


class Value:
    """The result of an op. A subclass names the types that it stands for with `pattern`."""

    _classes: ClassVar[list[tuple[re.Pattern[str], type[Value]]]] = []
    noun: ClassVar[str] = "a value"

    def __init_subclass__(cls, pattern: str | None = None) -> None:
        if pattern is not None:
            Value._classes.append((re.compile(pattern), cls))

    def __init__(self, handle: int, type: str, match: re.Match[str]) -> None:
        self._handle = handle
        self._owner = current().identity
        self.type = type

    @property
    def handle(self) -> int:
        if self._owner is not current().identity:
            fail(
                f"{describe(self)} is left over from an earlier compilation",
                help="keep run-time values out of globals and caches",
            )
        return self._handle

    def __repr__(self) -> str:
        return f"<{describe_type(self.type)}>"

    def __bool__(self) -> bool:
        mismatch(
            f"needs a compile-time condition, but got {describe(self)}",
            help="test it with `if` in a kernel or a helper, or choose with `where`",
        )

    def __index__(self) -> int:
        mismatch(
            f"needs a compile-time integer, but got {describe(self)}",
            help="a loop over `unroll(...)` has a compile-time index",
        )

    def __float__(self) -> float:
        mismatch(
            f"needs a compile-time number, but got {describe(self)}",
            help="convert with `.to(f32)`, and take mathematical functions from `cake.lang`",
        )


@functools.cache
def classify(type: str) -> tuple[type[Value], re.Match[str]]:
    for pattern, cls in Value._classes:
        if match := pattern.match(type):
            return cls, match
    raise InternalError(f"the front end has no class for the type {type}")


def wrap(result: Result) -> Any:
    cls, match = classify(result[1])
    return cls(*result, match)


def emit(name: str, *operands: Value, attributes: str = "", type: str | None = None) -> Any:
    """Adds an op, and returns its result if it has one."""
    results = current().add(name, [operand.handle for operand in operands], attributes, type)
    return wrap(results[0]) if results else None


def emit_shared(
    name: str,
    *operands: Value,
    attributes: str = "",
    type: str | None = None,
    harmless: bool = True,
) -> Any:
    """Like `emit` for an op without effects, which is added only if no equal one is in reach."""
    trace = current()
    handles = [operand.handle for operand in operands]
    key = (name, attributes, type, trace.entry.role, *handles)
    value = trace.find_shared(key)
    if value is None:
        value = wrap(trace.add(name, handles, attributes, type, harmless=harmless)[0])
        trace.blocks[-1].shared[key] = value
    return value


@dataclass(frozen=True, eq=False)
class Unusable:
    """Stands for a variable that has no one value after a run-time loop or branch."""

    message: str
    help: str
    rule: str
    site: Site
    # "loop" or "branch".
    construct: str

    def report(self) -> NoReturn:
        note = Note(self.site.location, f"the {self.construct} is here")
        fail(self.message, rule=self.rule, help=self.help, notes=[note])


def usable(value: Any) -> Any:
    if type(value) is Unusable:
        value.report()
    return value


def describe_type(type: str) -> str:
    cls, match = classify(type)
    return cls.noun.format(**match.groupdict())


def describe(value: Any) -> str:
    """What an error message calls `value`."""
    if isinstance(usable(value), Value):
        return describe_type(value.type)
    if isinstance(value, tuple | list):
        return f"a {type(value).__name__} of {len(value)}"
    if callable(value) and hasattr(value, "__name__"):
        return f"`{value.__name__}`"
    if repr(value) == object.__repr__(value):
        return f"a `{type(value).__name__}`"
    return f"`{reprlib.repr(value)}`"


def expect(value: Any, cls: type[V], what: str, wanted: str) -> V:
    if not isinstance(value, cls):
        mismatch(f"{what} must be {wanted}, but got {describe(value)}")
    return value

"""Checks the author's compile-time arguments, and writes them as the text of attributes."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from cake.lang.trace import fail, mismatch
from cake.lang.types import DTYPES, DType
from cake.lang.values import Value, describe

_CACHE_HINTS = ("normal", "evict_first", "evict_last", "no_allocate")


def as_int(value: Any, what: str) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        mismatch(f"{what} must be a compile-time integer, but got {describe(value)}")
    if not -(2**31) <= int(value) < 2**31:
        mismatch(f"{what} must fit in 32 bits, but got {value}")
    return int(value)


def as_count(value: Any, what: str, least: int = 1) -> int:
    count = as_int(value, what)
    if count < least:
        fail(f"{what} must be at least {least}, but got {count}")
    return count


def as_flag(value: Any, what: str) -> bool:
    if isinstance(value, Value) or value not in (False, True):
        mismatch(f"{what} must be True or False at compile time, but got {describe(value)}")
    return bool(value)


def as_dtype(value: Any) -> DType:
    if isinstance(value, str) and value in DTYPES:
        return DTYPES[value]
    if not isinstance(value, DType):
        mismatch(f"needs an element type ({', '.join(DTYPES)}), but got {describe(value)}")
    return value


def as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def choice(value: Any, what: str, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(f'"{option}"' for option in choices)
        fail(f"{what} must be one of {listed}, but got {describe(value)}")
    return value


def string(value: Any, what: str = "a name") -> str:
    if not isinstance(value, str):
        mismatch(f"{what} must be a string, but got {describe(value)}")
    data = value.encode(errors="replace")
    return (
        '"'
        + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)
        + '"'
    )


def count(value: Any, what: str, least: int = 1) -> str | None:
    return None if value is None else f"{as_count(value, what, least)} : i32"


def array(values: Iterable[Any] | None, what: str) -> str | None:
    if values is None:
        return None
    items = ", ".join(str(as_int(value, what)) for value in as_tuple(values))
    return f"array<i64: {items}>" if items else "array<i64>"


def segments(*sizes: int) -> str:
    return f"array<i32: {', '.join(map(str, sizes))}>"


def unit(value: Any, what: str) -> str | None:
    return "unit" if as_flag(value, what) else None


def cache_hint(value: Any) -> str | None:
    return None if value is None else f"#cake<cache {choice(value, '`cache`', _CACHE_HINTS)}>"


def entries(**attributes: str | None) -> str:
    """The entries of a dictionary; those that are None are left out."""
    return ", ".join(f"{name} = {text}" for name, text in attributes.items() if text is not None)

"""Stands in for those of Python's own functions that must also take run-time values."""

from __future__ import annotations

import builtins
import functools
import operator
from collections.abc import Callable
from typing import Any

from cake.lang import arithmetic, functions
from cake.lang.interpreter import calls, limits, loops, prelude
from cake.lang.trace import current, fail, mismatch
from cake.lang.values import Value, describe


def _extreme(builtin: Any, at_run_time: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any, **keywords: Any) -> Any:
        items = loops.items_of(args[0]) if len(args) == 1 else args
        if keywords or not any(isinstance(item, Value) for item in items):
            return builtin(items, **keywords)
        return functools.reduce(at_run_time, items)

    return function


def _quantifier(combine: Callable[[Any, Any], Any], empty: bool) -> Callable[[Any], Any]:
    return lambda items: functools.reduce(
        combine, map(arithmetic.truth, loops.items_of(items)), empty
    )


def _number(builtin: Any, advice: str) -> Callable[..., Any]:
    def function(*args: Any, **keywords: Any) -> Any:
        if args and isinstance(args[0], Value):
            mismatch(
                f"`{builtin.__name__}` needs a compile-time number, but got {describe(args[0])}",
                help=f"use {advice}",
            )
        return builtin(*args, **keywords)

    return function


def _reversed(items: Any) -> Any:
    if isinstance(items, range):
        return items[::-1]
    if not isinstance(items, loops.Range):
        return loops.Items(reversed(items))
    start, stop, step = items.start, items.stop, items.step
    if type(step) is not int:
        fail("`reversed` needs a `range` with a compile-time step")
    last = start + (functions.cdiv(stop - start, step) - 1) * step if step != 1 else stop - 1
    return loops.Range(last, start - (1 if step > 0 else -1), -step)


def _super(*args: Any) -> Any:
    frame = current().frames[-1]
    return super(*(args or (frame.lookup("__class__"), frame.variables[".first"])))


def _sequence(builtin: Any) -> Callable[..., Any]:
    return lambda items=(), /, *args, **keywords: builtin(loops.items_of(items), *args, **keywords)


def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        limits.check_growth("**", base, exp)
    return pow(base, exp, mod)


def _zip(*iterables: Any, strict: bool = False) -> loops.Items:
    rows = zip(*map(loops.iterator_of, iterables), strict=strict)
    loops.note_iterator(rows)
    return loops.Items(loops.items_of(rows))


def _map(function: Any, *iterables: Any) -> loops.Items:
    return loops.Items(calls.invoke(function, *items) for items in _zip(*iterables))


def _reduce(function: Any, items: Any, *initial: Any) -> Any:
    return functools.reduce(
        functools.partial(calls.invoke, function), loops.items_of(items), *initial
    )


@functools.cache
def _table() -> dict[int, Callable[..., Any]]:
    table: dict[Any, Callable[..., Any]] = {
        range: loops.make_range,
        min: _extreme(min, functions.minimum),
        max: _extreme(max, functions.maximum),
        any: _quantifier(operator.or_, False),
        all: _quantifier(operator.and_, True),
        bool: lambda value=False: arithmetic.truth(value),
        int: _number(int, "`.to(i32)`"),
        float: _number(float, "`.to(f32)`"),
        round: _number(round, "`round_even`"),
        enumerate: functools.partial(calls.invoke, prelude.enumerate),
        reversed: _reversed,
        **{builtin: _sequence(builtin) for builtin in (list, tuple, set, frozenset, sorted, sum)},
        pow: _pow,
        zip: _zip,
        map: _map,
        functools.reduce: _reduce,
        builtins.super: _super,
    }
    return {id(builtin): function for builtin, function in table.items()}


def find(callee: Any) -> Callable[..., Any] | None:
    return _table().get(id(callee))

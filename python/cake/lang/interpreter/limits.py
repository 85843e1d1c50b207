"""Bounds the work that Python itself does for a kernel, which counts as no step of the trace."""

from __future__ import annotations

import dis
import functools
import sys
import types
from collections.abc import Callable
from typing import Any

from cake.lang.trace import fail

MAX_CONSTANT_BITS = 1 << 16
MAX_ITEMS = 100_000
MAX_PYTHON_LINES = 5_000_000


def check_length(length: int) -> None:
    if length > MAX_ITEMS:
        fail(
            f"a compile-time sequence has more than {MAX_ITEMS} items",
            help="loop at run time with `range`",
        )


def check_growth(symbol: str, a: Any, b: Any) -> None:
    """Refuses an operator on constants before it makes a result that is too large."""
    if type(a) is type(b) is int:
        left, right = a.bit_length(), b.bit_length()
        least_bits = {"**": (left - 1) * b, "<<": left + b, "*": b and left + right - 1}
        if a and least_bits.get(symbol, 0) > MAX_CONSTANT_BITS:
            fail(f"the result of `{symbol}` has more than {MAX_CONSTANT_BITS} bits")
    elif symbol in ("+", "*"):
        for items, other in ((a, b), (b, a)):
            if isinstance(items, list | tuple | str) and symbol == "*" and type(other) is int:
                check_length(len(items) * other)
            elif isinstance(items, list | tuple | str) and type(other) is type(items):
                check_length(len(items) + len(other))


class _OutOfLines(BaseException):
    """It passes the helper's own `except Exception`."""


@functools.lru_cache(maxsize=1024)
def _jumps_to_self(code: types.CodeType) -> frozenset[int]:
    """Where the code has a `while True: pass` on one line, of which Python 3.11 reports no trip."""
    return frozenset(
        op.offset
        for op in dis.get_instructions(code)
        if op.opcode in dis.hasjrel and op.argval == op.offset
    )


def run_counted(function: types.FunctionType, call: Callable[[], Any]) -> Any:
    """Calls one of the author's functions, and counts the lines that it runs in its own file."""
    lines = 0

    def count(frame: types.FrameType, event: str, argument: Any) -> Any:
        nonlocal lines
        lines += event != "opcode" or frame.f_lasti in _jumps_to_self(frame.f_code)
        if lines > MAX_PYTHON_LINES:
            raise _OutOfLines
        return count

    def enter(frame: types.FrameType, event: str, argument: Any) -> Any:
        if frame.f_globals is not function.__globals__:
            return None
        frame.f_trace_opcodes = bool(_jumps_to_self(frame.f_code))
        return count

    # A debugger keeps its place, and so does a count that has already begun.
    if sys.gettrace() is not None:
        return call()
    sys.settrace(enter)
    try:
        return call()
    except _OutOfLines:
        fail(f"`{function.__name__}` still runs after {MAX_PYTHON_LINES} lines of Python")
    finally:
        sys.settrace(None)

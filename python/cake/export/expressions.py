"""Translates a plan's expressions to C.

The range of each term follows from the sizes' bounds. Where it rules out overflow and division by
zero, the term uses C's own operator; elsewhere it is checked when the call runs.
"""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

LEAST, MOST = -(2**63), 2**63 - 1

# How tightly an operator binds. Compilers warn of most mixtures that rely on C's finer order.
ATOM, PRODUCT, SUM, COMPARISON, LOOSE = range(5)

_RINGS = {"add": ("+", SUM), "sub": ("-", SUM), "mul": ("*", PRODUCT)}
_DIVISIONS = {"div": "/", "rem": "%", "floordiv": "f", "ceildiv": "c"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<="}
_BITWISE = {"and": "&", "or": "|", "xor": "^"}


@dataclass(frozen=True)
class Term:
    text: str
    least: int
    most: int
    binding: int = ATOM
    # Whether C's type for it has 64 bits.
    wide: bool = True
    # Its outermost operator, if that is associative.
    chain: str = ""

    def within(self, binding: int) -> str:
        return self.text if self.binding <= binding else f"({self.text})"

    @property
    def is_flag(self) -> bool:
        return self.least >= 0 and self.most <= 1

    @property
    def may_fail(self) -> bool:
        return "cake_checked(" in self.text


def _checked(a: Term, symbol: str, b: Term) -> Term:
    return Term(f"cake_checked(call, {a.text}, '{symbol}', {b.text})", LEAST, MOST)


def _infix(a: Term, symbol: str, b: Term, binding: int, least: int, most: int) -> Term:
    left, wide = a.within(binding), a.wide or b.wide
    if not wide and not -(2**31) < least <= most < 2**31:
        left, wide = f"(int64_t){a.within(ATOM)}", True
    return Term(f"{left} {symbol} {b.within(binding - 1)}", least, most, binding, wide)


def _ring(name: str, a: Term, b: Term) -> Term:
    symbol, binding = _RINGS[name]
    ends = [getattr(operator, name)(x, y) for x in (a.least, a.most) for y in (b.least, b.most)]
    if min(ends) < LEAST or max(ends) > MOST:
        return _checked(a, symbol, b)
    return _infix(a, symbol, b, binding, min(ends), max(ends))


def _division(name: str, a: Term, b: Term) -> Term:
    if b.least <= 0:
        return _checked(a, _DIVISIONS[name], b)
    if name == "rem":
        return _infix(a, "%", b, PRODUCT, 0 if a.least >= 0 else 1 - b.most, b.most - 1)
    pairs = [(x, y) for x in (a.least, a.most) for y in (b.least, b.most)]
    least, most = min(x // y for x, y in pairs), max(-(-x // y) for x, y in pairs)
    if name == "div" or (name == "floordiv" and a.least >= 0):
        return _infix(a, "/", b, PRODUCT, least, most)
    return Term(f"cake_{name}({a.text}, {b.text})", least, most)


def _bitwise(name: str, a: Term, b: Term) -> Term:
    symbol = _BITWISE[name]
    if name == "xor" and a.is_flag and b.text == "1":
        return Term(f"(!{a.within(ATOM)})", 0, 1, wide=False)
    # A failure on the right must not be skipped.
    if a.is_flag and b.is_flag and name != "xor" and not b.may_fail:
        left, right = (x.text if x.chain == name else x.within(COMPARISON) for x in (a, b))
        return Term(f"{left} {2 * symbol} {right}", 0, 1, LOOSE, False, name)
    least, most = LEAST, MOST
    if min(a.least, b.least) >= 0:
        least, most = 0, 2 ** max(a.most, b.most).bit_length() - 1
    text = f"{a.within(ATOM)} {symbol} {b.within(ATOM)}"
    return Term(text, least, most, LOOSE, a.wide or b.wide)


def _shift(name: str, a: Term, b: Term) -> Term:
    if b.least != b.most or not 0 <= b.least <= 62 or b.may_fail:
        return _checked(a, "<" if name == "shl" else ">", b)
    return translate(["mul" if name == "shl" else "floordiv", "a", 2**b.least], {"a": a})


def translate(expression: Any, sizes: Mapping[str, Term]) -> Term:
    """`sizes` has the variable and the bounds of each size."""
    if isinstance(expression, str):
        return sizes[expression]
    if isinstance(expression, int):
        text = "INT64_MIN" if expression == LEAST else str(expression)
        return Term(text, expression, expression, wide=abs(expression) >= 2**31)
    name, *operands = expression
    if not operands:
        text = "call->multiprocessors" if name == "multiprocessors" else name
        return Term(text, 1, 2**31 - 1)
    *condition, a, b = (translate(operand, sizes) for operand in operands)
    if name == "select":
        text = f"{condition[0].within(COMPARISON)} ? {a.within(SUM)} : {b.within(SUM)}"
        return Term(text, min(a.least, b.least), max(a.most, b.most), LOOSE, a.wide or b.wide)
    if name in ("min", "max"):
        pick = min if name == "min" else max
        return Term(
            f"cake_{name}({a.text}, {b.text})", pick(a.least, b.least), pick(a.most, b.most)
        )
    if name in _COMPARISONS:
        text = f"{a.within(SUM)} {_COMPARISONS[name]} {b.within(SUM)}"
        return Term(text, 0, 1, COMPARISON, wide=False)
    if name in _RINGS:
        return _ring(name, a, b)
    if name in _DIVISIONS:
        return _division(name, a, b)
    return _bitwise(name, a, b) if name in _BITWISE else _shift(name, a, b)

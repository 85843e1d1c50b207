"""Mathematical functions of scalars, vectors and fragments. On constants they give constants."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from cake.lang.arithmetic import is_nonnegative, lifted, literal, mark_nonnegative, select, unify
from cake.lang.attributes import as_flag
from cake.lang.trace import fail, mismatch
from cake.lang.types import f32, i1
from cake.lang.values import Value, emit_shared

_APPROXIMATE = "fastmath = #arith.fastmath<afn>"


def _all_constant(*operands: Any) -> bool:
    return all(literal(operand) is not None for operand in operands)


@lifted
def _float_op(op: str, name: str, attributes: str, *operands: Any) -> Any:
    values = unify(operands, f"`{name}`")
    if not values[0].dtype.is_float:
        mismatch(
            f"`{name}` needs floats, but got {values[0].dtype}", help="convert with `.to(f32)`"
        )
    return emit_shared(op, *values, attributes=attributes, harmless=False)


@lifted
def _integer_op(op: str, name: str, *operands: Any) -> Any:
    values = unify(operands, f"`{name}`")
    if values[0].dtype.is_float or values[0].dtype is i1:
        mismatch(f"`{name}` needs integers, but got {values[0].dtype}")
    return emit_shared(op, *values, harmless=op != "arith.ceildivsi")


def _unary(name: str, op: str, fold: Callable[[float], float]) -> Callable[[Any], Any]:
    def function(x: Any, /) -> Any:
        if (number := literal(x)) is not None:
            # Where Python raises, the hardware gives an infinity or a NaN.
            with contextlib.suppress(ArithmeticError, ValueError):
                return float(fold(number))
            x = float(number)
        return _float_op(f"math.{op}", name, "", x)

    function.__name__ = function.__qualname__ = name
    return function


exp = _unary("exp", "exp", math.exp)
exp2 = _unary("exp2", "exp2", math.exp2)
log = _unary("log", "log", math.log)
log2 = _unary("log2", "log2", math.log2)
rsqrt = _unary("rsqrt", "rsqrt", lambda x: 1 / math.sqrt(x))
tanh = _unary("tanh", "tanh", math.tanh)
sin = _unary("sin", "sin", math.sin)
cos = _unary("cos", "cos", math.cos)
floor = _unary("floor", "floor", math.floor)
ceil = _unary("ceil", "ceil", math.ceil)
round_even = _unary("round_even", "roundeven", round)


def sqrt(x: Any, /, *, approximate: bool = False) -> Any:
    if _all_constant(x):
        return math.sqrt(x)
    return _float_op("math.sqrt", "sqrt", _APPROXIMATE * as_flag(approximate, "`approximate`"), x)


def divide(a: Any, b: Any, /, *, approximate: bool = False) -> Any:
    """`a / b`, which is correctly rounded unless it is `approximate`."""
    if _all_constant(a, b):
        return a / b
    attributes = _APPROXIMATE * as_flag(approximate, "`approximate`")
    return _float_op("arith.divf", "divide", attributes, a, b)


def fma(a: Any, b: Any, c: Any, /) -> Any:
    """`a * b + c`, rounded once."""
    return a * b + c if _all_constant(a, b, c) else _float_op("math.fma", "fma", "", a, b, c)


def _polynomial(x: Any, coefficients: Sequence[float]) -> Any:
    """The constant term comes first."""
    return functools.reduce(lambda total, term: fma(total, x, term), reversed(coefficients))


# Below 1/2, the Maclaurin series of erf(x) / x in x^2, which keeps small results accurate.
_ERF_SERIES = [
    2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(6)
]
# From there on, formula 7.1.26 of Abramowitz and Stegun.
_ERF_SCALE = 0.3275911
_ERF_TAIL = [0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429]


@lifted
def erf(x: Any, /) -> Any:
    """The error function. It is computed in f32, to within 1e-6 of its value."""
    if (number := literal(x)) is not None:
        return math.erf(number)
    (x,) = unify((x,), "`erf`")
    if not x.dtype.is_float:
        mismatch(f"`erf` needs floats, but got {x.dtype}", help="convert with `.to(f32)`")
    wide = x.to(f32)
    size, square = abs(wide), wide * wide
    t = divide(1.0, fma(size, _ERF_SCALE, 1.0), approximate=True)
    tail = fma(-t * _polynomial(t, _ERF_TAIL), exp2(square * -math.log2(math.e)), 1.0)
    series = wide * _polynomial(square, _ERF_SERIES)
    return where(size < 0.5, series, copysign(tail, wide)).to(x.dtype)


def copysign(magnitude: Any, sign: Any, /) -> Any:
    if _all_constant(magnitude, sign):
        return math.copysign(magnitude, sign)
    return _float_op("math.copysign", "copysign", "", magnitude, sign)


def _count_bits(op: str, name: str, x: Any, fold: Callable[[int], int]) -> Any:
    if _all_constant(x):
        return fold(x & 0xFFFFFFFF)
    return mark_nonnegative(_integer_op(op, name, x))


def popcount(x: Any, /) -> Any:
    return _count_bits("math.ctpop", "popcount", x, int.bit_count)


def leading_zeros(x: Any, /) -> Any:
    return _count_bits("math.ctlz", "leading_zeros", x, lambda n: 32 - n.bit_length())


def trailing_zeros(x: Any, /) -> Any:
    return _count_bits(
        "math.cttz", "trailing_zeros", x, lambda n: (n & -n).bit_length() - 1 if n else 32
    )


def shift_right_unsigned(x: Any, bits: Any, /) -> Any:
    """`x >> bits` with zeros shifted in. A constant counts as 32 bits."""
    if _all_constant(x, bits):
        return (x & 0xFFFFFFFF) >> bits
    result = _integer_op("arith.shrui", "shift_right_unsigned", x, bits)
    return mark_nonnegative(result, type(bits) is int and bits > 0)


def cdiv(a: Any, b: Any, /) -> Any:
    """`a / b`, rounded up."""
    if type(b) is int and b == 0:
        fail("`cdiv` divides by zero", rule="division-by-zero")
    if _all_constant(a, b):
        return -(-a // b)
    if type(b) is int and b > 0 and is_nonnegative(a) and a.dtype.bits >= 32:
        return (a + (b - 1)) // b
    result = _integer_op("arith.ceildivsi", "cdiv", a, b)
    return mark_nonnegative(result, is_nonnegative(a) and is_nonnegative(b))


@lifted
def _extreme(a: Any, b: Any, *, kind: str, propagate_nan: bool, unsigned: bool) -> Any:
    if _all_constant(a, b):
        if unsigned:
            return (min if kind == "min" else max)(a, b, key=lambda n: n & 0xFFFFFFFF)
        if math.isnan(a) or math.isnan(b):
            return a if math.isnan(a) == propagate_nan else b
        return min(a, b) if kind == "min" else max(a, b)
    x, y = unify([a, b], f"`{kind}imum`")
    if x.dtype is i1:
        return x & y if kind == "min" else x | y
    if x.dtype.is_float:
        return emit_shared(f"arith.{kind}{'imumf' if propagate_nan else 'numf'}", x, y)
    either = (kind == "max") != unsigned
    known = (any if either else all)((x.nonnegative, y.nonnegative))
    return mark_nonnegative(emit_shared(f"arith.{kind}{'ui' if unsigned else 'si'}", x, y), known)


def minimum(
    a: Any, b: Any, /, *more: Any, propagate_nan: bool = False, unsigned: bool = False
) -> Any:
    """The least operand. A NaN is ignored, unless `propagate_nan`."""
    pick = functools.partial(_extreme, kind="min", propagate_nan=propagate_nan, unsigned=unsigned)
    return functools.reduce(pick, (b, *more), a)


def maximum(
    a: Any, b: Any, /, *more: Any, propagate_nan: bool = False, unsigned: bool = False
) -> Any:
    """The greatest operand. A NaN is ignored, unless `propagate_nan`."""
    pick = functools.partial(_extreme, kind="max", propagate_nan=propagate_nan, unsigned=unsigned)
    return functools.reduce(pick, (b, *more), a)


def where(condition: Any, a: Any, b: Any, /) -> Any:
    """`a` where `condition` holds and `b` elsewhere, element by element."""
    if not isinstance(condition, Value):
        return a if condition else b
    return select(condition, a, b)

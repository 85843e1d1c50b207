"""Chooses the `arith` op for each of Python's operators, and gives Python's numbers a type."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from cake.lang import numeric
from cake.lang.trace import fail, mismatch
from cake.lang.types import DType, f32, i1, i32, i64
from cake.lang.values import Value, describe, emit_shared

F = TypeVar("F", bound=Callable[..., Any])

_FLOAT_OPS = {"+": "addf", "-": "subf", "*": "mulf", "/": "divf"}
_INTEGER_OPS = {
    "+": "addi",
    "-": "subi",
    "*": "muli",
    "&": "andi",
    "|": "ori",
    "^": "xori",
    "<<": "shli",
    ">>": "shrsi",
}
# The predicates of `arith.cmpi` (signed) and `arith.cmpf` (false for a NaN, but for `!=`).
_PREDICATES = {"==": (0, 1), "!=": (1, 13), "<": (2, 4), "<=": (3, 5), ">": (4, 2), ">=": (5, 3)}
# The bits of infinity and of a quiet NaN.
_NON_FINITE = {"f32": (0x7F800000, 0x7FC00000), "f16": (0x7C00, 0x7E00), "bf16": (0x7F80, 0x7FC0)}


def literal(value: Any) -> bool | int | float | None:
    """`value` as one of Python's own numbers, or None if it is no compile-time number."""
    if type(value) in (int, float, bool):
        return cast("int | float", value)
    if isinstance(value, Value) or not isinstance(value, numbers.Real):
        return None
    return int(value) if isinstance(value, numbers.Integral) else float(value)


def is_nonnegative(value: Any) -> bool:
    return getattr(value, "nonnegative", False) or (type(value) is int and 0 <= value < 2**31)


def mark_nonnegative(value: Any, known: bool = True) -> Any:
    if known:
        value.nonnegative = True
    return value


def holds(dtype: DType, number: bool | int | float) -> bool:
    """Whether a Python number may stand for a value of `dtype`."""
    if isinstance(number, bool) or dtype is i1:
        return isinstance(number, bool) and dtype is i1
    if dtype.is_float:
        return True
    return isinstance(number, int) and -(1 << dtype.bits - 1) <= number < 1 << dtype.bits - 1


def _as_bits(number: Any, dtype: DType) -> Any:
    """Lets a mask such as 0xFFFFFFFF stand for the signed number with the same bits."""
    if (
        type(number) is int
        and not dtype.is_float
        and 1 << dtype.bits - 1 <= number < 1 << dtype.bits
    ):
        return number - (1 << dtype.bits)
    return number


def _float_text(number: float, dtype: DType) -> str:
    if math.isfinite(number):
        mantissa, e, exponent = repr(number).partition("e")
        return (mantissa if "." in mantissa else mantissa + ".0") + e + exponent
    if dtype.name not in _NON_FINITE:
        mismatch(f"{number} is not a constant of {dtype}")
    infinity, nan = _NON_FINITE[dtype.name]
    return hex(nan if math.isnan(number) else infinity | (number < 0) << dtype.bits - 1)


def constant(number: bool | int | float, dtype: DType) -> Any:
    if not holds(dtype, number):
        mismatch(
            f"the constant {number} is not a value of {dtype}",
            help="convert the other operand with `.to(...)`",
        )
    if dtype is i1:
        text = "true" if number else "false"
    else:
        text = f"{_float_text(float(number), dtype) if dtype.is_float else number} : {dtype.ir}"
    value = emit_shared("arith.constant", attributes=f"value = {text}", type=dtype.ir)
    return mark_nonnegative(value, dtype is not i1 and not dtype.is_float and number >= 0)


def default_dtype(literals: Sequence[bool | int | float]) -> DType:
    if any(isinstance(number, float) for number in literals):
        return f32
    if all(isinstance(number, bool) for number in literals):
        return i1
    return i32 if all(-(2**31) <= number < 2**31 for number in literals) else i64


def common_dtype(operands: Sequence[Any], what: str) -> DType:
    """The one element type of the run-time operands, or the default for Python's numbers."""
    dtype = None
    literals = []
    for operand in operands:
        if isinstance(operand, numeric.Numeric):
            if dtype not in (None, operand.dtype):
                mismatch(
                    f"{what} needs one element type, but got {dtype} and {operand.dtype}",
                    help="convert one with `.to(...)`",
                )
            dtype = operand.dtype
        elif (number := literal(operand)) is not None:
            literals.append(number)
        else:
            mismatch(f"{what} needs numbers, but got {describe(operand)}")
    return dtype or default_dtype(literals)


def scalar(value: Any, dtype: DType, what: str) -> Any:
    """`value` as a run-time scalar, which must have `dtype` if it is one already."""
    if isinstance(value, numeric.Scalar) and value.dtype is dtype:
        return value
    number = literal(value)
    if number is None or not holds(dtype, number):
        advice = f"convert it with `.to({dtype})`" if isinstance(value, numeric.Scalar) else ""
        mismatch(f"{what} must be a scalar of {dtype}, but got {describe(value)}", help=advice)
    return constant(number, dtype)


def _like(value: Any, dtype: DType) -> str:
    """The type of `value` with other elements."""
    return f"vector<{len(value)}x{dtype.ir}>" if isinstance(value, numeric.Vector) else dtype.ir


def broadcast(value: Any, type: str) -> Any:
    return mark_nonnegative(emit_shared("vector.broadcast", value, type=type), value.nonnegative)


def _same_length(values: list[Any], what: str) -> list[Any]:
    vectors = [value for value in values if isinstance(value, numeric.Vector)]
    if not vectors:
        return values
    for other in vectors:
        if len(other) != len(vectors[0]):
            mismatch(
                f"{what} needs vectors of one length, but got {len(vectors[0])} and {len(other)}"
            )
    return [
        value
        if isinstance(value, numeric.Vector)
        else broadcast(value, _like(vectors[0], value.dtype))
        for value in values
    ]


def unify(operands: Sequence[Any], what: str) -> list[Any]:
    """Scalars, vectors and Python's numbers as run-time values of one type."""
    dtype = common_dtype(operands, what)
    numbers = [literal(operand) for operand in operands]
    values = [
        operand if number is None else constant(number, dtype)
        for operand, number in zip(operands, numbers, strict=True)
    ]
    return _same_length(values, what)


def lifted(function: F) -> F:
    """Lets a function of scalars take fragments too: it becomes the body of one map."""

    @functools.wraps(function)
    def apply(*operands: Any, **options: Any) -> Any:
        for operand in operands:
            if isinstance(operand, numeric.Numeric) and operand.map_elements is not None:
                return operand.map_elements(functools.partial(function, **options), operands)
        return function(*operands, **options)

    return cast(F, apply)


def _divide(symbol: str, a: Any, b: Any) -> Any:
    """`//` and `%` as in Python: the quotient is rounded down."""
    what = f"`{symbol}`"
    if type(b) is int and b == 0:
        fail(f"{what} divides by zero", rule="division-by-zero")
    known = type(b) is int and b > 0
    if known and b == 1 and symbol == "//":
        return a
    if is_nonnegative(a) and is_nonnegative(b):
        name = "arith.divui" if symbol == "//" else "arith.remui"
        return mark_nonnegative(emit_shared(name, *unify([a, b], what), harmless=known))
    if known and b & (b - 1) == 0:
        return a >> b.bit_length() - 1 if symbol == "//" else a & b - 1
    quotient = emit_shared("arith.floordivsi", *unify([a, b], what), harmless=known)
    return quotient if symbol == "//" else mark_nonnegative(a - quotient * b, is_nonnegative(b))


def _integer(symbol: str, a: Any, b: Any, dtype: DType) -> Any:
    if symbol in ("//", "%"):
        return _divide(symbol, a, b)
    if symbol in ("<<", ">>") and type(b) is int and not 0 <= b < dtype.bits:
        fail(f"needs a shift of 0 to {dtype.bits - 1} bits, but got {b}")
    neutral = {"*": 1, "&": -1}.get(symbol, 0)
    if type(b) is int and b == neutral:
        return a
    if type(a) is int and a == neutral and symbol not in ("-", "<<", ">>"):
        return b
    a, b = _as_bits(a, dtype), _as_bits(b, dtype)
    result = emit_shared(f"arith.{_INTEGER_OPS[symbol]}", *unify([a, b], f"`{symbol}`"))
    if symbol in ("+", "-", "*"):
        result.origin = (symbol, a, b)
    left, right = is_nonnegative(a), is_nonnegative(b)
    # Sums and products of indices are taken not to overflow.
    grows = left and right and dtype.bits >= 32
    known = {
        "+": grows,
        "*": grows,
        "<<": grows and type(b) is int,
        "-": False,
        "&": left or right,
        ">>": left,
    }
    return mark_nonnegative(result, known.get(symbol, left and right))


@lifted
def binary(symbol: str, a: Any, b: Any) -> Any:
    what = f"`{symbol}`"
    dtype = common_dtype([a, b], what)
    if dtype.is_float:
        if symbol not in _FLOAT_OPS:
            mismatch(f"{what} needs integers, but got {dtype}")
        return emit_shared(
            f"arith.{_FLOAT_OPS[symbol]}", *unify([a, b], what), harmless=symbol != "/"
        )
    if symbol == "/":
        mismatch(f"`/` needs floats, but got {dtype}", help="use `//`, or convert with `.to(f32)`")
    if dtype is not i1:
        a, b = (x if isinstance(x, Value) else literal(x) for x in (a, b))
        return _integer(symbol, a, b, dtype)
    if symbol not in ("&", "|", "^"):
        mismatch(f"{what} needs numbers, but got truth values", help="convert with `.to(i32)`")
    if a is (symbol == "&") or b is (symbol == "&"):
        return a if isinstance(a, Value) else b
    return emit_shared(f"arith.{_INTEGER_OPS[symbol]}", *unify([a, b], what))


@lifted
def compare(symbol: str, a: Any, b: Any) -> Any:
    a, b = unify([a, b], f"`{symbol}`")
    if a.dtype is i1 and symbol not in ("==", "!="):
        mismatch(f"`{symbol}` needs numbers, but got truth values", help="convert with `.to(i32)`")
    name = "arith.cmpf" if a.dtype.is_float else "arith.cmpi"
    predicate = _PREDICATES[symbol][a.dtype.is_float]
    return emit_shared(name, a, b, attributes=f"predicate = {predicate} : i64")


def truth(value: Any) -> Any:
    """The outcome of `if value`: a Python bool, or a run-time i1."""
    if not isinstance(value, Value):
        return bool(value)
    if isinstance(value, numeric.Scalar):
        return value if value.dtype is i1 else value != 0
    if isinstance(value, numeric.Numeric):
        mismatch(
            f"a condition must be a scalar, but got {describe(value)}",
            help="combine elements with `&`, `|` and `~`, and choose between them with `where`",
        )
    return True


def logical_not(value: Any) -> Any:
    condition = truth(value)
    return not condition if isinstance(condition, bool) else ~condition


@lifted
def select(condition: Any, a: Any, b: Any) -> Any:
    if not isinstance(condition, numeric.Numeric) or condition.dtype is not i1:
        mismatch(f"`where` needs a condition of i1, but got {describe(condition)}")
    if a is True and b is False:
        return condition
    operands = _same_length([condition, *unify([a, b], "`where`")], "`where`")
    result = emit_shared("arith.select", *operands)
    return mark_nonnegative(result, is_nonnegative(a) and is_nonnegative(b))


@lifted
def negate(value: Any) -> Any:
    return emit_shared("arith.negf", value) if value.dtype.is_float else 0 - value


@lifted
def absolute(value: Any) -> Any:
    if value.dtype.is_float:
        return emit_shared("math.absf", value)
    # The least number stays negative, which only an index is taken never to be.
    return mark_nonnegative(emit_shared("math.absi", value), value.dtype.bits >= 32)


@lifted
def power(base: Any, exponent: Any) -> Any:
    if type(exponent) is not int or not 1 <= exponent <= 64:
        mismatch(
            f"`**` needs a compile-time exponent from 1 to 64, but got {describe(exponent)}",
            help="use `exp2`, `sqrt` or `<<`",
        )
    if exponent == 1:
        return base
    half = power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


@lifted
def _convert(value: Any, dtype: DType, unsigned: bool) -> Any:
    source = value.dtype
    if dtype is i1:
        return value != 0
    if source.is_float and dtype.is_float:
        if source.bits == dtype.bits:
            return value.to(f32).to(dtype)
        name = "extf" if dtype.bits > source.bits else "truncf"
    elif source.is_float:
        if source.bits == 8:
            return _convert(value.to(f32), dtype, unsigned)
        name = "fptoui" if unsigned else "fptosi"
    elif dtype.is_float:
        if dtype.bits == 8:
            return _convert(value, f32, unsigned).to(dtype)
        name = "uitofp" if unsigned or source is i1 else "sitofp"
    elif dtype.bits > source.bits:
        name = "extui" if unsigned or source is i1 else "extsi"
    else:
        name = "trunci"
    result = emit_shared(f"arith.{name}", value, type=_like(value, dtype))
    return mark_nonnegative(result, name == "extui" or (name == "extsi" and value.nonnegative))


def convert(value: Any, dtype: DType, unsigned: bool = False) -> Any:
    if isinstance(value, numeric.Numeric):
        return value if value.dtype is dtype else _convert(value, dtype, unsigned)
    number = literal(value)
    if number is None:
        mismatch(f"only a number converts to {dtype}, but got {describe(value)}")
    if dtype is i1:
        return constant(bool(number), dtype)
    return constant(float(number) if dtype.is_float else _as_bits(int(number), dtype), dtype)


@lifted
def _bitcast_elements(value: Any, dtype: DType) -> Any:
    return emit_shared("arith.bitcast", value, type=_like(value, dtype))


def bitcast(value: Any, dtype: DType) -> Any:
    if value.dtype is dtype:
        return value
    if value.dtype.bits == dtype.bits:
        return _bitcast_elements(value, dtype)
    is_vector = isinstance(value, numeric.Vector)
    length, rest = divmod(value.dtype.bits * (len(value) if is_vector else 1), dtype.bits)
    if rest or value.map_elements is not None or i1 in (dtype, value.dtype):
        mismatch(f"the bits of {describe(value)} do not make whole elements of {dtype}")
    source = value if is_vector else numeric.vector([value])
    return emit_shared("vector.bitcast", source, type=f"vector<{length}x{dtype.ir}>")


def constant_difference(a: Any, b: Any) -> int | None:
    """`a - b`, if that is provably a constant."""
    # Each value as a sum of multiples of values, by their handles; the key None stands for 1.
    forms: dict[int, dict[Any, int]] = {}

    def form(value: Any) -> dict[Any, int]:
        if not isinstance(value, Value):
            return {None: value}
        if value.handle not in forms:
            origin = getattr(value, "origin", None)
            forms[value.handle] = (origin and combine(*origin)) or {value.handle: 1}
        return forms[value.handle]

    def combine(symbol: str, a: Any, b: Any) -> dict[Any, int]:
        if symbol == "*":
            factor, other = (b, a) if isinstance(a, Value) else (a, b)
            if isinstance(factor, Value):
                return {}
            return {key: factor * count for key, count in form(other).items()}
        terms = dict(form(a))
        for key, count in form(b).items():
            terms[key] = terms.get(key, 0) + (count if symbol == "+" else -count)
        return terms

    terms = combine("-", a, b)
    difference = terms.pop(None, 0)
    return None if any(terms.values()) else difference

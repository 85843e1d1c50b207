"""Scalars and vectors, and the operators that they share with fragments."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from cake.lang import arithmetic
from cake.lang.attributes import as_dtype, as_flag, as_int
from cake.lang.trace import current, fail, mismatch
from cake.lang.types import DTYPES_BY_IR, DType
from cake.lang.values import Value, describe, emit_shared, wrap

ELEMENT = "(?P<dtype>" + "|".join(DTYPES_BY_IR) + r")\b"


def _operator(symbol: str) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    return (
        lambda a, b: arithmetic.binary(symbol, a, b),
        lambda a, b: arithmetic.binary(symbol, b, a),
    )


def _comparison(symbol: str) -> Callable[[Any, Any], Any]:
    return lambda a, b: arithmetic.compare(symbol, a, b)


class Numeric(Value):
    """A scalar, a vector or a fragment."""

    # Whether no element can be negative, which makes `//` and `%` cheaper.
    nonnegative = False
    # For a fragment: applies a function of scalars to operands among which it is.
    map_elements: Callable[..., Any] | None = None
    # NumPy's scalars then leave operators to this class.
    __array_ufunc__ = None

    def __init__(self, handle: int, type: str, match: re.Match[str]) -> None:
        super().__init__(handle, type, match)
        self.dtype = DTYPES_BY_IR[match["dtype"]]

    __add__, __radd__ = _operator("+")
    __sub__, __rsub__ = _operator("-")
    __mul__, __rmul__ = _operator("*")
    __truediv__, __rtruediv__ = _operator("/")
    __floordiv__, __rfloordiv__ = _operator("//")
    __mod__, __rmod__ = _operator("%")
    __and__, __rand__ = _operator("&")
    __or__, __ror__ = _operator("|")
    __xor__, __rxor__ = _operator("^")
    __lshift__, __rlshift__ = _operator("<<")
    __rshift__, __rrshift__ = _operator(">>")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    __eq__ = _comparison("==")
    __ne__ = _comparison("!=")
    __hash__ = Value.__hash__

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __pow__(self, exponent: Any) -> Any:
        return arithmetic.power(self, exponent)

    def __rpow__(self, base: Any) -> Any:
        return arithmetic.power(base, self)

    def __neg__(self) -> Any:
        return arithmetic.negate(self)

    def __pos__(self) -> Any:
        return self

    def __invert__(self) -> Any:
        return self ^ (True if self.dtype.bits == 1 else -1)

    def __abs__(self) -> Any:
        return arithmetic.absolute(self)

    def to(self, dtype: DType, *, unsigned: bool = False) -> Any:
        """Converts: to the nearest float, or towards zero for an integer."""
        return arithmetic.convert(self, as_dtype(dtype), as_flag(unsigned, "`unsigned`"))

    def bitcast(self, dtype: DType) -> Any:
        """The same bits as another element type. A vector's length changes to suit."""
        return arithmetic.bitcast(self, as_dtype(dtype))


class Scalar(Numeric, pattern=ELEMENT):
    """One number in each thread."""

    noun = "a run-time {dtype}"
    # The operator and the operands of an integer sum, difference or product.
    origin: tuple[str, Any, Any] | None = None


class Vector(Numeric, pattern=rf"vector<(?P<length>\d+)x{ELEMENT}"):
    """A few numbers in each thread. Positions in it are compile-time constants."""

    noun = "a vector of {length} {dtype}"

    def __init__(self, handle: int, type: str, match: re.Match[str]) -> None:
        super().__init__(handle, type, match)
        self.length = int(match["length"])

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        results = current().add("vector.to_elements", [self.handle], harmless=True)
        return iter([wrap(result) for result in results])

    def _position(self, index: Any) -> str:
        if isinstance(index, Value):
            index.__index__()
        position = as_int(index, "a position in a vector")
        if not -self.length <= position < self.length:
            fail(f"position {position} lies outside {describe(self)}", rule="out-of-bounds")
        return f"static_position = array<i64: {position % self.length}>"

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return vector([self[i] for i in range(self.length)[index]])
        return emit_shared("vector.extract", self, attributes=self._position(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        fail("a vector cannot be changed in place", help="write `v = v.replace(i, x)`")

    def replace(self, index: int, value: Any) -> Any:
        """A copy with `value` at `index`."""
        element = arithmetic.scalar(value, self.dtype, "the new element")
        return emit_shared("vector.insert", element, self, attributes=self._position(index))


def vector(elements: Any, dtype: DType | None = None) -> Any:
    """A vector of the given scalars; `dtype` is for the Python numbers among them."""
    items = list(elements)
    if not items:
        mismatch("a vector needs at least one element")
    kind = as_dtype(dtype) if dtype is not None else arithmetic.common_dtype(items, "a vector")
    scalars = [arithmetic.scalar(item, kind, "an element of the vector") for item in items]
    return emit_shared("vector.from_elements", *scalars, type=f"vector<{len(items)}x{kind.ir}>")

"""The language's exact arithmetic in NumPy. A value is an array of 32 lanes, by a vector's length.

Where the language promises nothing, a function raises `Unspecified`.
"""

import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np

from cake.runtime.memory import numpy_dtype

LANES = np.arange(32)
INTEGERS, FLOATS = ("i8", "i16", "i32", "i64"), ("f16", "bf16", "f32")
TYPES = {"i1": np.dtype(bool), **{name: numpy_dtype(name) for name in (*INTEGERS, *FLOATS)}}
NAMES = {dtype: name for name, dtype in TYPES.items()}


class Unspecified(Exception):
    pass


def need(condition):
    if not np.all(condition):
        raise Unspecified


def is_float(x):
    return NAMES[x.dtype] in FLOATS


def unsigned(x):
    return x.view(f"u{x.itemsize}")


def each(function, dtype, *operands):
    """Applies a function of Python's numbers, whose results `dtype` holds exactly."""
    plain = [(x.astype(float) if x.dtype.kind in "fV" else x).astype(object) for x in operands]
    results = np.frompyfunc(function, len(plain), 1)(*plain)
    return results.astype(np.int64 if dtype.kind == "i" else float).astype(dtype)


def nearest(number, dtype):
    """Rounds a rational once, to even. A detour through another float would round twice."""
    info = ml_dtypes.finfo(dtype)
    exponent = max(math.frexp(number)[1] - 1, info.minexp)
    unit = Fraction(2) ** (exponent - info.nmant)
    return math.copysign(round(Fraction(number) / unit) * unit, number)


def fma(a, b, c):
    def fused(x, y, z):
        # The product is exact in a double, so this has the right zero, infinity or NaN.
        rough = x * y + z
        if rough == 0 or not math.isfinite(rough):
            return rough
        return nearest(Fraction(x * y) + Fraction(z), a.dtype)

    return each(fused, a.dtype, a, b, c)


def wide(function):
    """For floats: a double is so much wider that its own rounding does no harm."""
    return lambda *xs: function(*(x.astype(float) for x in xs)).astype(xs[0].dtype)


def comparison(function):
    return lambda *xs: function(*(x.astype(float) if is_float(x) else x for x in xs))


def extreme(function):
    def choose(a, b):
        need((a != 0) | (b != 0) | (unsigned(a) == unsigned(b)))
        return wide(function)(a, b)

    return choose


def copysign(a, b):
    need(b == b)
    return wide(np.copysign)(a, b)


def growing(function):
    """Sums and products of what is known not to be negative are taken not to overflow."""

    def apply(a, b):
        result = function(a, b)
        need(a.itemsize < 4 or (a < 0).any() or (b < 0).any() or (result >= 0).all())
        return result

    return apply


def absolute(a):
    need(a.itemsize < 4 or (abs(a) >= 0).all())
    return abs(a)


def dividing(function):
    def divide(a, b):
        need((b != 0) & ((b != -1) | (a != np.iinfo(a.dtype).min)))
        return each(function, a.dtype, a, b)

    return divide


def cdiv(a, b):
    growing(operator.add)(a, b)
    return dividing(lambda x, y: -(-x // y))(a, b)


def shifting(function):
    def shift(a, b):
        need((b >= 0) & (b < 8 * a.itemsize))
        return function(a, b).astype(a.dtype)

    return shift


def as_unsigned(function):
    return lambda a, b: function(unsigned(a), unsigned(b)).astype(a.dtype)


def counting(function):
    return lambda a: each(lambda n: function(n, 8 * a.itemsize), a.dtype, unsigned(a))


def convert(x, dtype, as_unsigned=False):
    if x.dtype == dtype:
        return x
    if dtype.kind == "b":
        return x.astype(float) != 0
    if not is_float(x):
        x = unsigned(x) if as_unsigned else x
        return x.astype(dtype) if dtype.kind == "i" else each(lambda n: nearest(n, dtype), dtype, x)
    if dtype.kind != "i":
        return x.astype(np.float32).astype(dtype)
    # It saturates, and takes a NaN to zero.
    bounds = np.iinfo(f"u{dtype.itemsize}" if as_unsigned else dtype)

    def truncate(number):
        whole = int(min(max(number, bounds.min), bounds.max)) if number == number else 0
        return whole - (whole >= 2**63) * 2**64

    return each(truncate, dtype, x)


def through_float8(x, name):
    small = numpy_dtype(name)
    most = float(ml_dtypes.finfo(small).max)
    return x.astype(np.float32).clip(-most, most).astype(small).astype(np.float32).astype(x.dtype)


def bitcast(x, dtype):
    need(x == x)
    if x.itemsize == dtype.itemsize:
        return x.view(dtype)
    need(x[0].nbytes % dtype.itemsize == 0)
    return np.ascontiguousarray(x).reshape(32, -1).view(dtype)


# For each spelling, the lane that each lane reads. Beyond the warp, it keeps its own value.
SHUFFLES = {
    "shuffle": lambda n: n + 0 * LANES,
    "shuffle_xor": lambda n: LANES ^ n,
    "shuffle_up": lambda n: np.where(n <= LANES, LANES - n, LANES),
    "shuffle_down": lambda n: np.where(LANES + n < 32, LANES + n, LANES),
}

# Spellings whose operands have one type, with their meanings.
_LOGIC = {
    "{} & {}": operator.and_,
    "{} | {}": operator.or_,
    "{} ^ {}": operator.xor,
    "~{}": operator.invert,
}
_COMPARISONS = {
    "{} < {}": comparison(operator.lt),
    "{} <= {}": comparison(operator.le),
    "{} > {}": comparison(operator.gt),
    "{} >= {}": comparison(operator.ge),
    "{} == {}": comparison(operator.eq),
    "{} != {}": comparison(operator.ne),
}
_ON_INTEGERS = {
    "{} + {}": growing(operator.add),
    "{} - {}": operator.sub,
    "{} * {}": growing(operator.mul),
    "-{}": operator.neg,
    "abs({})": absolute,
    "{} // {}": dividing(operator.floordiv),
    "{} % {}": dividing(operator.mod),
    "c.cdiv({}, {})": cdiv,
    "{} << {}": growing(shifting(operator.lshift)),
    "{} >> {}": shifting(operator.rshift),
    "c.shift_right_unsigned({}, {})": shifting(as_unsigned(operator.rshift)),
    "c.minimum({}, {})": np.minimum,
    "c.maximum({}, {})": np.maximum,
    "c.minimum({}, {}, unsigned=True)": as_unsigned(np.minimum),
    "c.maximum({}, {}, unsigned=True)": as_unsigned(np.maximum),
    "c.popcount({})": counting(lambda n, bits: n.bit_count()),
    "c.leading_zeros({})": counting(lambda n, bits: bits - n.bit_length()),
    "c.trailing_zeros({})": counting(lambda n, bits: (n & -n).bit_length() - 1 if n else bits),
}
_ON_FLOATS = {
    "{} + {}": wide(operator.add),
    "{} - {}": wide(operator.sub),
    "{} * {}": wide(operator.mul),
    "{} / {}": wide(operator.truediv),
    "-{}": wide(operator.neg),
    "abs({})": wide(abs),
    "c.fma({}, {}, {})": fma,
    "c.sqrt({})": wide(np.sqrt),
    "c.floor({})": wide(np.floor),
    "c.ceil({})": wide(np.ceil),
    "c.round_even({})": wide(np.rint),
    "c.copysign({}, {})": copysign,
    "c.minimum({}, {})": extreme(np.fmin),
    "c.maximum({}, {})": extreme(np.fmax),
    "c.minimum({}, {}, propagate_nan=True)": extreme(np.minimum),
    "c.maximum({}, {}, propagate_nan=True)": extreme(np.maximum),
}
OPERATIONS = {
    "i1": _LOGIC,
    **dict.fromkeys(INTEGERS, _ON_INTEGERS | _LOGIC | _COMPARISONS),
    **dict.fromkeys(FLOATS, _ON_FLOATS | _COMPARISONS),
}

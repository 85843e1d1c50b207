"""The upstream ops, on ordinary and on edge values. One kernel computes a whole table."""

import itertools
import math
import re
from pathlib import Path

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, Out, bf16, f16, f32, i8, i16, i32, i64
from cake.runtime.memory import numpy_dtype


@cake.kernel(warps=8)
def apply(
    x: In["dtype", 2, 256], y: Out["dtype", "ROWS", 256], *, dtype, ROWS, functions, vectors=False
):
    me = c.thread_id()
    a, b = x[0, me], x[1, me]
    if vectors:
        a, b = c.vector([b, b]).replace(1, a), c.vector([a, b])
    for row, function in enumerate(functions):
        result = function(a, b).to(dtype)
        y[row, me] = result[1] if vectors else result


def compare(run, dtype, table, values, vectors=False, **tolerance):
    """Each entry of `table` is a function of both worlds, or one for CAKE and one for NumPy."""
    x = np.array(list(itertools.product(values, values))).T.astype(numpy_dtype(str(dtype)), "C")
    y = np.empty((len(table), 256), x.dtype)
    pairs = [entry if isinstance(entry, tuple) else (entry, entry) for entry in table.values()]
    options = {"dtype": dtype, "ROWS": len(table), "vectors": vectors}
    run(apply, x, y, functions=[pair[0] for pair in pairs], **options, **tolerance)
    with np.errstate(all="ignore"):
        for name, (_, reference), row in zip(table, pairs, y, strict=True):
            expected = np.asarray(reference(*x)).astype(x.dtype)
            if dtype.is_float:
                row, expected = row.astype(np.float32), expected.astype(np.float32)
                np.testing.assert_allclose(row, expected, err_msg=name, **{"rtol": 0, **tolerance})
            else:
                np.testing.assert_array_equal(row, expected, err_msg=name)


def unsigned(x):
    return x.view(f"u{x.itemsize}")


def count(function):
    return lambda a, b: [function(int(n), 8 * a.itemsize) for n in unsigned(a)]


INTEGERS = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "bits": lambda a, b: (a & b) ^ (~a | 5),
    "shift left": lambda a, b: a << (b & 7),
    "shift right": lambda a, b: a >> (b & 7),
    "compare": lambda a, b: (a < b) ^ (a >= 3) ^ (a == b) ^ ((a > b) & (a <= 0)) ^ (b != 1),
    "absolute": lambda a, b: abs(a),
    "floor divide": lambda a, b: (a >> 1) // (b | 1),
    "modulo": lambda a, b: (a >> 1) % (b | 1),
    "divide naturals": lambda a, b: (a & 127) // ((b & 63) + 1) + (a & 127) % ((b & 15) + 1),
    "ceiling divide": (lambda a, b: c.cdiv(a >> 1, b | 1), lambda a, b: -(-(a >> 1) // (b | 1))),
    "shift right unsigned": (
        lambda a, b: c.shift_right_unsigned(a, b & 7),
        lambda a, b: unsigned(a) >> unsigned(b & 7),
    ),
    "minimum": (c.minimum, np.minimum),
    "maximum": (c.maximum, np.maximum),
    "unsigned minimum": (
        lambda a, b: c.minimum(a, b, unsigned=True),
        lambda a, b: np.minimum(unsigned(a), unsigned(b)),
    ),
    "unsigned maximum": (
        lambda a, b: c.maximum(a, b, unsigned=True),
        lambda a, b: np.maximum(unsigned(a), unsigned(b)),
    ),
    "select": (lambda a, b: c.where(a < 2, a, b), lambda a, b: np.where(a < 2, a, b)),
    "sign extend": (lambda a, b: a.to(i8).to(i64), lambda a, b: a.astype(np.int8)),
    "zero extend": (lambda a, b: a.to(i8).to(i64, unsigned=True), lambda a, b: a.astype(np.uint8)),
    "popcount": (lambda a, b: c.popcount(a), count(lambda n, bits: n.bit_count())),
    "leading zeros": (
        lambda a, b: c.leading_zeros(a),
        count(lambda n, bits: bits - n.bit_length()),
    ),
    "trailing zeros": (
        lambda a, b: c.trailing_zeros(a),
        count(lambda n, bits: (n & -n).bit_length() - 1 if n else bits),
    ),
    "through a float": (
        lambda a, b: ((a >> 1).to(f32) * 0.75).to(i64),
        lambda a, b: (a >> 1).astype(np.float32) * np.float32(0.75),
    ),
    "through a float, unsigned": (
        lambda a, b: (a.to(f32, unsigned=True) * 0.75).to(i64, unsigned=True),
        lambda a, b: (unsigned(a).astype(np.float32) * np.float32(0.75)).astype(np.uint64),
    ),
}


@pytest.mark.parametrize("vectors", [False, True], ids=["scalars", "vectors"])
@pytest.mark.parametrize("dtype", [i8, i16, i32, i64], ids=str)
def test_integers(run, dtype, vectors):
    top = 2 ** (dtype.bits - 1)
    values = [
        0,
        1,
        -1,
        2,
        -2,
        3,
        7,
        -7,
        12,
        100,
        -100,
        top // 3,
        -top // 5,
        top // 2,
        top - 1,
        -top,
    ]
    compare(run, dtype, INTEGERS, values, vectors)


def in_f64(function):
    return lambda a, b: function(a.astype(np.float64), b.astype(np.float64))


def unary(function, reference):
    return lambda a, b: function(a), in_f64(lambda a, b: reference(a))


EXACT = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "not contracted": lambda a, b: a * b + a,
    "negate": lambda a, b: -a,
    "absolute": lambda a, b: abs(a),
    "compare": lambda a, b: (a < b) ^ (a >= 1) ^ (a == b) ^ ((a > b) & (a <= 0)) ^ (b != 1),
    "fma": (lambda a, b: c.fma(a, b, a), in_f64(lambda a, b: a * b + a)),
    "minimum": (c.minimum, in_f64(np.fmin)),
    "maximum": (c.maximum, in_f64(np.fmax)),
    "minimum with NaN": (lambda a, b: c.minimum(a, b, propagate_nan=True), in_f64(np.minimum)),
    "maximum with NaN": (lambda a, b: c.maximum(a, b, propagate_nan=True), in_f64(np.maximum)),
    "copysign": (c.copysign, in_f64(np.copysign)),
    "floor": unary(c.floor, np.floor),
    "ceil": unary(c.ceil, np.ceil),
    "round": unary(c.round_even, np.rint),
    "sqrt": unary(c.sqrt, np.sqrt),
    "to f16": (lambda a, b: a.to(f16), lambda a, b: a.astype(np.float32).astype(np.float16)),
    "to bf16": (
        lambda a, b: a.to(bf16),
        lambda a, b: a.astype(np.float32).astype(numpy_dtype("bf16")).astype(np.float32),
    ),
    # A conversion saturates, and takes a NaN to zero.
    "to i32": (
        lambda a, b: a.to(i32).to(f32),
        in_f64(lambda a, b: np.trunc(np.nan_to_num(a).clip(-(2**31), 2**31 - 1))),
    ),
    "exponent bits": (
        lambda a, b: (a.to(f32).bitcast(i32) >> 23) & 255,
        lambda a, b: (a.astype(np.float32).view(np.int32) >> 23) & 255,
    ),
}


@pytest.mark.parametrize("vectors", [False, True], ids=["scalars", "vectors"])
@pytest.mark.parametrize("dtype", [f16, bf16, f32], ids=str)
def test_exact_floats(run, dtype, vectors):
    tiny = 1e-6 if dtype is f16 else 1e-39
    values = [0, -0.0, 1, -1, 0.5, 1.5, -2.5, 0.1, -1 / 3, 7.3, 1000.7, 6e4, tiny]
    compare(run, dtype, EXACT, [*values, np.inf, -np.inf, np.nan], vectors)


APPROXIMATE = {
    "exp": unary(c.exp, np.exp),
    "exp2": unary(c.exp2, np.exp2),
    "log": unary(c.log, np.log),
    "log2": unary(c.log2, np.log2),
    "rsqrt": unary(c.rsqrt, lambda a: 1 / np.sqrt(a)),
    "tanh": unary(c.tanh, np.tanh),
    "erf": unary(c.erf, np.vectorize(math.erf)),
    "sin": unary(c.sin, np.sin),
    "cos": unary(c.cos, np.cos),
    "sqrt": unary(lambda a: c.sqrt(a, approximate=True), np.sqrt),
    "divide": (lambda a, b: c.divide(a, b, approximate=True), in_f64(np.divide)),
}


@pytest.mark.parametrize(("dtype", "rtol"), [(f16, 2e-3), (bf16, 1e-2), (f32, 2e-5)], ids=str)
def test_approximate_floats(run, dtype, rtol):
    values = [0, 1, -1, 0.5, 1.5, -2.5, 0.1, -1 / 3, 7.3, -9, 3, 0.01, 2]
    compare(run, dtype, APPROXIMATE, [*values, np.inf, -np.inf, np.nan], rtol=rtol, atol=2e-6)


def test_erf_keeps_its_relative_error(run):
    @cake.kernel(warps=4, grid=64)
    def apply(x: c.InOut[f32, 8192]):
        i = 128 * c.cta_id() + c.thread_id()
        x[i] = c.erf(x[i])

    x = np.append(np.linspace(-5, 5, 8000), np.geomspace(1e-30, 1e30, 192)).astype(np.float32)
    expected = [math.erf(value) for value in x]
    run(apply, x, rtol=1e-6)
    np.testing.assert_allclose(x, expected, rtol=1e-6)


# The language has no spelling for these: its division rounds down.
TRUNCATING = """
!X = !cake.tensor<inout [2, 32] i32>
cake.kernel @truncating(%x: !X) target "sm_90a" warps 1 {
  %first = arith.constant 0 : i32
  %second = arith.constant 1 : i32
  %lane = cake.lane
  %a = cake.load %x[%first, %lane] : !X
  %loaded = cake.load %x[%second, %lane] : !X
  %b = arith.ori %loaded, %second : i32
  %quotient = arith.divsi %a, %b : i32
  %remainder = arith.remsi %a, %b : i32
  cake.store %quotient, %x[%first, %lane] : i32, !X
  cake.store %remainder, %x[%second, %lane] : i32, !X
}
"""


def test_division_towards_zero(run, numbers):
    x = numbers(i32, 2, 32)
    x[1] = x[1] // 10 | 1
    a, b = x.copy()
    run(TRUNCATING, x)
    assert (x == [np.trunc(a / b), np.fmod(a, b)]).all()


@cake.kernel(warps=1)
def collatz(steps: Out[i32, 32]):
    n, count = c.lane_id() + 1, 0
    while n != 1:
        if n % 2 == 0:
            n //= 2
        else:
            for _ in range(c.lane_id() % 2 + 1):
                count += 1
            n = 3 * n + 1
    steps[c.lane_id()] = count


def test_lanes_that_take_different_paths(run, numbers):
    def odd_steps(n):
        return 0 if n == 1 else odd_steps(3 * n + 1) + 1 if n % 2 else odd_steps(n // 2)

    steps = numbers(i32, 32)
    run(collatz, steps)
    assert list(steps) == [odd_steps(lane + 1) * (lane % 2 + 1) for lane in range(32)]


def test_every_upstream_op_is_run():
    listed = Path(__file__).parents[3] / "include/cake/Dialect/Base/UpstreamOps.def"
    if not listed.exists():
        pytest.skip("needs the source tree")
    spellings = {"CountLeadingZeros": "ctlz", "CountTrailingZeros": "cttz"}
    ops = {
        f"{dialect}.{spellings.get(name, name).lower()}"
        for dialect, name in re.findall(r"_OP\((arith|math), (\w+)Op\)", listed.read_text())
    }
    text = TRUNCATING
    for dtype, table in ((i32, INTEGERS), (f32, EXACT), (f32, APPROXIMATE)):
        functions = [entry[0] if isinstance(entry, tuple) else entry for entry in table.values()]
        text += apply.ir(dtype=dtype, ROWS=len(table), functions=functions)
    assert ops and ops - set(re.findall(r"\w+\.\w+", text)) == set()

"""Every upstream op that kernels may use, against NumPy."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from twins import expect_clean

import cake

TYPES = {
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
}
THREADS = 256


def apply(body, dtype, result, a, b):
    """Runs `body`, which makes `%r` from each thread's `%a` and `%b`."""
    given = f"!cake.tensor<in [{THREADS}] {dtype}>"
    taken = f"!cake.tensor<out [{THREADS}] {result}>"
    ir = f"""cake.kernel @k(%x: {given}, %y: {given}, %z: {taken}) target "sm_90a" warps 8 {{
      %one = arith.constant 1 : i32
      cake.grid %one
      %i = cake_role.thread
      %a = cake.load %x[%i] : {given}
      %b = cake.load %y[%i] : {given}
      {body}
      cake.store %r, %z[%i] : {result}, {taken}
    }}"""
    out = np.zeros(THREADS, TYPES[result])
    expect_clean(cake.simulate(ir, a, b, out))
    return out


def integers(dtype):
    info = np.iinfo(TYPES[dtype])
    edges = [info.min, info.min + 1, -33, -8, -7, -2, -1, 0, 1, 2, 3, 7, 8, 31, 64, info.max]
    return [np.array(x, TYPES[dtype]).ravel() for x in np.meshgrid(edges, edges)]


def floats(dtype):
    edges = [-np.inf, -300, -2.5, -1, -0.3, -0.0, 0, 6e-6, 0.1, 0.5, 1, 1.5, 3.3, 60000, np.inf]
    edges.append(np.nan)
    return [np.array(x).astype(TYPES[dtype]).ravel() for x in np.meshgrid(edges, edges)]


def towards_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# Functions of the signed operands, the unsigned operands and the width.
INTEGER = {
    "arith.addi": lambda a, b, u, v, n: a + b,
    "arith.subi": lambda a, b, u, v, n: a - b,
    "arith.muli": lambda a, b, u, v, n: a * b,
    "arith.divsi": lambda a, b, u, v, n: towards_zero(a, b),
    "arith.divui": lambda a, b, u, v, n: u // v,
    "arith.remsi": lambda a, b, u, v, n: a - b * towards_zero(a, b),
    "arith.remui": lambda a, b, u, v, n: u % v,
    "arith.ceildivsi": lambda a, b, u, v, n: -(-a // b),
    "arith.floordivsi": lambda a, b, u, v, n: a // b,
    "arith.minsi": lambda a, b, u, v, n: min(a, b),
    "arith.minui": lambda a, b, u, v, n: min(u, v),
    "arith.maxsi": lambda a, b, u, v, n: max(a, b),
    "arith.maxui": lambda a, b, u, v, n: max(u, v),
    "arith.andi": lambda a, b, u, v, n: a & b,
    "arith.ori": lambda a, b, u, v, n: a | b,
    "arith.xori": lambda a, b, u, v, n: a ^ b,
    "arith.shli": lambda a, b, u, v, n: a << min(v, n),
    "arith.shrsi": lambda a, b, u, v, n: a >> min(v, n),
    "arith.shrui": lambda a, b, u, v, n: u >> min(v, n),
    "math.absi": lambda a, b, u, v, n: abs(a),
    "math.ctpop": lambda a, b, u, v, n: u.bit_count(),
    "math.ctlz": lambda a, b, u, v, n: n - u.bit_length(),
    "math.cttz": lambda a, b, u, v, n: (u & -u).bit_length() - 1 if u else n,
}


@pytest.mark.parametrize("dtype", ["i8", "i32", "i64"])
@pytest.mark.parametrize("op", INTEGER)
def test_integers(op, dtype):
    a, b = integers(dtype)
    if "div" in op or "rem" in op:
        b[b == 0] = 5
    n = 8 * a.itemsize
    operands = "%a" if op.startswith("math") else "%a, %b"
    got = apply(f"%r = {op} {operands} : {dtype}", dtype, dtype, a, b)
    pairs = zip(a.tolist(), b.tolist(), strict=True)
    expected = [INTEGER[op](x, y, x % 2**n, y % 2**n, n) % 2**n for x, y in pairs]
    assert [x % 2**n for x in got.tolist()] == expected


FLOAT = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.minnumf": np.fmin,
    "arith.maxnumf": np.fmax,
    "arith.minimumf": np.minimum,
    "arith.maximumf": np.maximum,
    "math.absf": np.abs,
    "math.copysign": np.copysign,
    "math.floor": np.floor,
    "math.ceil": np.ceil,
    "math.roundeven": np.rint,
    "math.sqrt": np.sqrt,
}
APPROXIMATE = {
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    "math.exp": np.exp,
    "math.exp2": np.exp2,
    "math.log": np.log,
    "math.log2": np.log2,
    "math.tanh": np.tanh,
    "math.sin": np.sin,
    "math.cos": np.cos,
}


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
@pytest.mark.parametrize("op", FLOAT)
@np.errstate(all="ignore")
def test_floats(op, dtype):
    a, b = floats(dtype)
    arity = FLOAT[op].nin
    got = apply(f"%r = {op} {', '.join(['%a', '%b'][:arity])} : {dtype}", dtype, dtype, a, b)
    expected = FLOAT[op](*[x.astype(np.float32) for x in (a, b)][:arity]).astype(a.dtype)
    np.testing.assert_array_equal(got.astype(np.float32), expected.astype(np.float32))


@pytest.mark.parametrize("op", APPROXIMATE)
@np.errstate(all="ignore")
def test_approximate_functions(op):
    a, b = floats("f32")
    got = apply(f"%r = {op} %a : f32", "f32", "f32", a, b)
    np.testing.assert_allclose(got, APPROXIMATE[op](a), rtol=1e-6)


def test_fma_rounds_once():
    a = np.full(THREADS, 1 + 2**-12, np.float32)
    got = apply("%r = math.fma %a, %a, %b : f32", "f32", "f32", a, -(a * a))
    assert set(got.tolist()) == {2**-24}


ORDERS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("unsigned", [False, True])
def test_comparisons(order, unsigned):
    def compare(op, predicate, dtype, a, b):
        body = f"%c = {op} {predicate}, %a, %b : {dtype}\n%r = arith.extui %c : i1 to i32"
        return apply(body, dtype, "i32", a, b)

    a, b = integers("i32")
    predicate = order if order in ("eq", "ne") else "su"[unsigned] + order
    expected = ORDERS[order](*[x.view(np.uint32) if unsigned else x for x in (a, b)])
    np.testing.assert_array_equal(compare("arith.cmpi", predicate, "i32", a, b), expected)
    a, b = floats("f32")
    expected = np.where(np.isnan(a) | np.isnan(b), unsigned, ORDERS[order](a, b))
    got = compare("arith.cmpf", "ou"[unsigned] + order, "f32", a, b)
    np.testing.assert_array_equal(got, expected)


def saturate(x, dtype):
    info = np.iinfo(dtype)
    return np.clip(np.nan_to_num(x.astype(np.float64)), info.min, info.max).astype(dtype)


CASTS = [
    ("arith.extsi", "i8", "i32", lambda x: x),
    ("arith.extui", "i8", "i32", lambda x: x.view(np.uint8)),
    ("arith.trunci", "i64", "i16", lambda x: x),
    ("arith.extf", "f16", "f32", lambda x: x),
    ("arith.truncf", "f32", "f16", lambda x: x),
    ("arith.truncf", "f32", "bf16", lambda x: x),
    ("arith.sitofp", "i32", "bf16", lambda x: x),
    ("arith.uitofp", "i32", "f32", lambda x: x.view(np.uint32)),
    ("arith.fptosi", "f32", "i16", lambda x: saturate(x, np.int16)),
    ("arith.fptoui", "f32", "i32", lambda x: saturate(x, np.uint32)),
    ("arith.bitcast", "bf16", "i16", lambda x: x.view(np.int16)),
]


@pytest.mark.parametrize(("op", "dtype", "result", "function"), CASTS)
@np.errstate(all="ignore")
def test_casts(op, dtype, result, function):
    a, b = (integers if dtype[0] == "i" else floats)(dtype)
    got = apply(f"%r = {op} %a : {dtype} to {result}", dtype, result, a, b)
    expected = function(a).astype(TYPES[result])
    np.testing.assert_array_equal(got.astype(np.float64), expected.astype(np.float64))


VECTORS = """
    %pair = vector.from_elements %a, %b : vector<2xi16>
    %wide = vector.bitcast %pair : vector<2xi16> to vector<1xi32>
    %bytes = vector.bitcast %wide : vector<1xi32> to vector<4xi8>
    %byte:4 = vector.to_elements %bytes : vector<4xi8>
    %same = vector.broadcast %byte#3 : i8 to vector<2xi8>
    %mixed = vector.insert %byte#0, %same[1] : i8 into vector<2xi8>
    %half = vector.bitcast %mixed : vector<2xi8> to vector<1xi16>
    %joined = vector.extract %half[0] : i16 from vector<1xi16>
    %less = arith.cmpi slt, %a, %b : i16
    %r = arith.select %less, %joined, %a : i16
"""


def test_vectors():
    a, b = integers("i16")
    expected = np.where(a < b, a << 8 | (b >> 8 & 255), a)
    np.testing.assert_array_equal(apply(VECTORS, "i16", "i16", a, b), expected)


def test_no_allowed_op_goes_untested():
    listing = Path(__file__).parents[3] / "include/cake/Dialect/Base/UpstreamOps.def"
    rows = re.findall(r"^CAKE_UPSTREAM_OP\((\w+), (\w+)Op\)", listing.read_text(), re.MULTILINE)
    spellings = {"countleadingzeros": "ctlz", "counttrailingzeros": "cttz"}
    # The tests of threads run loops and branches.
    allowed = {f"{d}.{spellings.get(op.lower(), op.lower())}" for d, op in rows if d != "scf"}
    assert len(allowed) > 60
    assert (
        allowed - set(re.findall(r"\w+\.\w+", Path(__file__).read_text().replace("_", ""))) == set()
    )

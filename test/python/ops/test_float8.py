"""Conversions to and from the 8-bit floats, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, Out, bf16, f8e4m3, f8e5m2, f16, f32, i32
from cake.runtime.memory import numpy_dtype

pytestmark = pytest.mark.parametrize("narrow", [f8e4m3, f8e5m2], ids=str)


def converting(source, result, form="vector", target="sm_90a"):
    """`y = x.to(result)`. A thread has 4 elements."""

    @cake.kernel(target=target, warps=1, grid=lambda N: N)
    def kernel(x: In[source, "N", 16, 8], y: Out[result, "N", 16, 8]):
        at = (c.cta_id(), c.lane_id() // 2, c.lane_id() % 2 * 4)
        if form == "vector":
            c.store(y, c.load(x, at=at, width=4).to(result), at=at)
        elif form == "scalar":
            for i in c.unroll(4):
                y[at[0], at[1], at[2] + i] = x[at[0], at[1], at[2] + i].to(result)
        else:
            tile = c.load_fragment(x, 16, 8, at=(at[0], 0, 0), layout="mma_acc")
            c.store_fragment(y, tile.to(result), at=(at[0], 0, 0))

    return kernel


def every(narrow):
    return np.arange(256, dtype=np.uint8).view(numpy_dtype(str(narrow))).reshape(2, 16, 8)


@pytest.mark.parametrize(
    ("wide", "form"),
    [(f32, "vector"), (f32, "scalar"), (f32, "fragment"), (bf16, "vector")],
    ids=str,
)
def test_rounds_to_nearest_even_and_saturates(run, narrow, wide, form):
    values = every(narrow).astype(np.float32)
    values = np.sort(values[np.isfinite(values)])
    ties = (values[1:] + values[:-1]) / 2
    beside = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    beyond = [np.nan, np.inf, -np.inf, 1e30, -1.1 * values[-1], 1e-40, -1e-20]
    x = np.resize(np.concatenate([beyond, values, ties, *beside]), (8, 16, 8))
    x = x.astype(numpy_dtype(str(wide)))
    y = np.empty(x.shape, numpy_dtype(str(narrow)))
    run(converting(wide, narrow, form), x, y)
    largest = float(ml_dtypes.finfo(y.dtype).max)
    expected = x.astype(np.float32).clip(-largest, largest).astype(y.dtype)
    np.testing.assert_array_equal(y.astype(np.float32), expected.astype(np.float32))
    assert (np.signbit(y) == np.signbit(x)).all()


@pytest.mark.parametrize(
    ("wide", "form"),
    [(f32, "scalar"), (f32, "vector"), (f16, "fragment"), (bf16, "vector")],
    ids=str,
)
def test_widens_exactly(run, narrow, wide, form):
    x = every(narrow)
    y = np.empty(x.shape, numpy_dtype(str(wide)))
    run(converting(narrow, wide, form), x, y)
    np.testing.assert_array_equal(y.astype(np.float32), x.astype(np.float32))


def test_integers_go_through_f32(run, numbers, narrow):
    x, back = numbers(i32, 1, 16, 8), numbers(i32, 1, 16, 8)
    y = np.empty(x.shape, numpy_dtype(str(narrow)))
    run(converting(i32, narrow), x, y)
    run(converting(narrow, i32), y, back)
    np.testing.assert_array_equal(back, x.astype(np.float32).astype(y.dtype).astype(np.int32))


@pytest.mark.parametrize("form", ["vector", "fragment"])
def test_two_share_an_instruction(narrow, form):
    for types in ((f32, narrow), (narrow, f32)):
        ptx = cake.emit(converting(*types, form, "sm_89"), "ptx")
        assert ptx.count(f".{narrow.name[2:]}x2") == 2


def test_older_targets_refuse(narrow):
    with pytest.raises(cake.CompileError, match="cannot convert 8-bit floats on sm_86"):
        cake.compile(converting(f32, narrow, target="sm_86"))

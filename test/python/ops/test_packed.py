"""Arithmetic on 16-bit floats takes one instruction for each two neighbours."""

import re

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, Out, bf16, f16, f32

pytestmark = [
    pytest.mark.parametrize("dtype", [f16, bf16], ids=str),
    pytest.mark.parametrize("form", ["vector", "fragment", "elementwise"]),
]


def exact(a, b):
    return c.fma(a + b, a * b, c.maximum(a, b) - b)


def approximate(a, b):
    return c.exp2(a) + c.tanh(b)


def applying(function, dtype, form):
    """`y = function(x, w)`, where `w` comes as f32. A thread has 8 elements."""

    @cake.kernel(warps=1)
    def kernel(x: In[dtype, 16, 16], w: In[f32, 16, 16], y: Out[dtype, 16, 16]):
        a = c.load_fragment(x, 16, 16, at=(0, 0), layout="mma_acc")
        b = c.load_fragment(w, 16, 16, at=(0, 0), layout="mma_acc")
        if form == "vector":
            result = c.pack(function(a.unpack(), b.unpack().to(dtype)), 16, 16, "mma_acc")
        elif form == "fragment":
            result = function(a, b.to(dtype))
        else:
            result = c.elementwise(lambda a, b: function(a, b.to(dtype)), a, b)
        c.store_fragment(y, result, at=(0, 0))

    return kernel


def test_exact_results(run, numbers, dtype, form):
    x, w, y = numbers(dtype, 16, 16, limit=4), numbers(f32, 16, 16, limit=4), numbers(dtype, 16, 16)
    run(applying(exact, dtype, form), x, w, y)
    x = x.astype(np.float32)
    np.testing.assert_array_equal(y.astype(np.float32), (x + w) * x * w + np.maximum(x, w) - w)


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_approximate_results(run, numbers, dtype, form, target):
    x, w, y = numbers(dtype, 16, 16), numbers(f32, 16, 16) / 32, numbers(dtype, 16, 16)
    x = (x / 32).astype(y.dtype)
    error = 2**-8 if dtype is f16 else 2**-5
    run(applying(approximate, dtype, form), x, w, y, target=target, rtol=error, atol=error)
    expected = np.exp2(x.astype(np.float32)) + np.tanh(w)
    np.testing.assert_allclose(y.astype(np.float32), expected, error, error)


@pytest.mark.parametrize(
    ("function", "names"),
    [
        (exact, ["add", "cvt", "fma", "max", "mul", "sub"]),
        (approximate, ["add", "cvt", "ex2", "tanh"]),
    ],
)
def test_instructions(dtype, form, function, names):
    ptx = cake.emit(applying(function, dtype, form), "ptx")
    found = re.findall(r"^\s*(\w+)[\w.]*\.(b?f16(?:x2)?)\b", ptx, re.MULTILINE)
    assert sorted(found) == [(name, f"{dtype}x2") for name in names for _ in range(4)]

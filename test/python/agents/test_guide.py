"""The guide is short, its kernels are right, and the names that it quotes exist."""

import re
import runpy

import ml_dtypes
import numpy as np
import pytest

import cake
import cake.lang
from cake.manual import Manual
from cake.rules import all_rules

GUIDE = Manual().page("guide")


def run_examples(text, folder):
    (script := folder / "guide.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    )
    found = runpy.run_path(str(script))
    return {name: kernel for name, kernel in found.items() if type(kernel) is cake.lang.Definition}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return run_examples(GUIDE, tmp_path_factory.mktemp("guide"))


def normal(*shape, scale=1.0):
    return (scale * np.random.default_rng(shape).normal(size=shape)).astype(ml_dtypes.bfloat16)


def test_it_has_under_4000_words():
    assert len(GUIDE.split()) < 4000
    assert len(re.findall(r"\w+", GUIDE)) < 4000


def test_every_kernel_passes_and_compiles_without_a_warning(kernels):
    assert list(kernels) == ["soft_cap", "gram", "partition", "narrow"]
    for kernel in kernels.values():
        assert cake.check(kernel).verdict == "pass"
        assert not cake.compile(kernel).findings


def test_soft_cap(kernels):
    x = normal(8200, scale=30)
    y = np.empty_like(x)
    assert cake.simulate(kernels["soft_cap"], x, y, 20.0).verdict == "pass"
    np.testing.assert_allclose(y.astype(float), 20 * np.tanh(x.astype(float) / 20), rtol=2**-7)


def test_gram(kernels):
    x, g = normal(64, 392), np.empty((64, 64), np.float32)
    assert cake.simulate(kernels["gram"], x, g).verdict == "pass"
    np.testing.assert_allclose(g, x.astype(float) @ x.astype(float).T, atol=1e-3)


def test_partition(kernels):
    x, w, z = normal(200, 128), normal(200, 128, scale=0.1), np.empty(200, np.float32)
    assert cake.simulate(kernels["partition"], x, w, z).verdict == "pass"
    np.testing.assert_allclose(z, np.exp(x.astype(float) @ w.astype(float).T).sum(1), rtol=1e-4)


def test_narrow(kernels):
    x, y = normal(70, 200).astype(np.float32), np.empty((70, 200), ml_dtypes.bfloat16)
    assert cake.simulate(kernels["narrow"], x, y).verdict == "pass"
    assert (y == x).all()


def test_the_pin_holds_its_arithmetic_between_the_waits(tmp_path):
    user = """```python
@cake.kernel(warps=4)
def gated(x: In[bf16, 64, 64], y: Out[f32, 64, 64]):
    tile = smem(bf16, 64, 64, swizzle=128)
    stmatrix(tile, load_fragment(x, 64, 64, at=(0, 0)))
    fence_proxy()
    cake.lang.sync_cta()
    store_fragment(y, overlapped(wgmma(tile, tile.T), wgmma(tile, tile)), at=(0, 0))
```"""
    ptx = cake.compile(run_examples(GUIDE + user, tmp_path)["gated"]).ptx
    order = re.findall(r"wgmma\.wait_group|tanh|pmevent", ptx)
    assert order == ["wgmma.wait_group", *["tanh"] * 32, "pmevent", "wgmma.wait_group"]


def test_the_rest_still_runs_when_an_example_is_withheld(tmp_path):
    sealed = Manual(withheld=("attention",)).page("guide")
    assert list(run_examples(sealed, tmp_path)) == ["soft_cap", "gram", "narrow"]


def test_quoted_rules_and_functions_exist():
    prose = re.sub(r"```.*?```", "", GUIDE, flags=re.DOTALL)
    quoted = re.findall(r"`([^`\n]+)`", prose)
    rules = {text for text in quoted if re.fullmatch(r"[a-z]+(-[a-z0-9]+)+", text)}
    called = {name for text in quoted for name in re.findall(r"(?<![.\w])(\w+)\(", text)}
    assert len(rules) > 10 and rules <= {rule.rule for rule in all_rules()}
    assert len(called) > 10 and called - set(cake.lang.__all__) == {"range"}

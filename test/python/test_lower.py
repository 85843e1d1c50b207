"""The C API's `cakeLower`, through the private module."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from cake import _cake
from cake.errors import UsageError

TESTS = Path(__file__).parents[1]
STUCK = (TESTS / "Conversion" / "CakeToNVVM" / "watchdog.mlir").read_text()


def lower(ir=STUCK, **options):
    return json.loads(_cake.lower(ir, "kernel.mlir", json.dumps(options)))


@pytest.mark.parametrize(
    ("form", "mark"),
    [
        ("mlir", "cake_hw.kernel @stuck"),
        ("derived", "cake_hw.kernel @stuck"),
        ("nvvm", "llvm.func @stuck"),
        ("llvm", "define ptx_kernel void @stuck"),
        ("ptx", ".entry stuck("),
    ],
)
def test_each_form(form, mark):
    result = lower(emit=form)
    assert result["findings"] == []
    assert mark in result["text"]


def test_watchdog_gives_sites_and_takes_shared_memory():
    plain, guarded = lower(), lower(watchdog=True)
    assert plain["watchdog_sites"] == []
    sites = [(s["site"], s["kind"], s["location"]["line"]) for s in guarded["watchdog_sites"]]
    assert sites[:3] == [(1, "mbarrier wait", 2), (2, "loop", 1), (3, "barrier", 3)]
    assert guarded["plan"]["kernels"][0]["shared"] == plain["plan"]["kernels"][0]["shared"] + 64
    assert plain["locations"]["stuck"]["file"] == "kernel.mlir"


@pytest.mark.parametrize(
    "ir",
    ["", "cake_hw.nothing", "\0", STUCK[:-20], STUCK + STUCK, "module {" * 100_000],
    ids=["empty", "unknown", "binary", "cut", "twice", "deep"],
)
def test_bad_ir_is_a_finding(ir):
    result = lower(ir)
    assert result["text"] is None
    assert result["findings"][0]["rule"] == "invalid-ir"


@pytest.mark.parametrize(
    "options", [{"emit": "sass"}, {"watchdog": 1}, {"watchdog_ms": 0}, {"fast": True}]
)
def test_bad_options_are_named(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        lower(**options)


def test_threads_agree():
    with ThreadPoolExecutor(4) as pool:
        texts = set(pool.map(lambda _: lower(watchdog=True)["text"], range(16)))
    assert len(texts) == 1

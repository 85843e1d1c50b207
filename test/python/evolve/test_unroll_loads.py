import subprocess

import numpy as np
import pytest

import cake
from cake.lang import In, Out, f32, i32, lane_id, size, sync_cta


@cake.kernel(warps=1)
def fold(x: In[f32, "N"], y: Out[f32, 32], first: i32, *, meets=False):
    size("first", min=0, max=100)
    total = 1.0
    for i in range(0 if meets else first + lane_id(), x.shape[0], 3):
        # The order of the trips shows in the result.
        total = 0.5 * total + x[i]
        if meets:
            sync_cta()
    y[lane_id()] = total


def cake_opt(ir, *flags):
    return subprocess.run(["cake-opt", *flags], input=ir, capture_output=True, text=True)


@pytest.mark.parametrize("factor", [2, 5])
def test_every_trip_runs_once_and_in_order(factor):
    unrolled = cake_opt(fold.ir(), f"--cake-unroll-loads=factor={factor}").stdout
    assert unrolled.count("cake.load ") == factor + 1
    report = cake.check(unrolled)
    assert (report.verdict, report.findings) == ("pass", ())
    for count, first in ((1, 0), (40, 0), (67, 9), (20, 100)):
        x = np.random.default_rng(count).normal(size=count).astype(np.float32)
        before, after = np.empty((2, 32), np.float32)
        cake.simulate(fold, x, before, first)
        assert cake.simulate(unrolled, x, after, first).verdict == "pass"
        assert (before == after).all()


def test_a_loop_that_synchronises_is_left_alone():
    ir = fold.ir(meets=True)
    assert cake_opt(ir, "--cake-unroll-loads").stdout == cake_opt(ir).stdout != ""


def test_a_factor_is_at_least_two():
    assert "needs a factor from 2" in cake_opt(fold.ir(), "--cake-unroll-loads=factor=1").stderr

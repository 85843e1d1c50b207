"""Dispatchers that are written by hand: their proofs, and what a call does."""

import itertools
import random

import numpy as np
import pytest

import cake
from cake.compiler import Source, gates
from cake.lang import In, InOut, Out, cta_id, elect, f32, fill, i32, require, route, size, workspace


@cake.kernel(warps=1)
def mark(x: In[f32, "M", "N"], scratch: InOut[f32, "S"], y: Out[i32, 1], number: i32, *, most):
    size("N", max=most)
    with elect():
        y[0] = number


@cake.program
def variant(x: In[f32, "M", "N"], y: Out[i32, 1], *, number, most):
    size("N", max=most)
    scratch = workspace(f32, 1000 * number, name="scratch")
    fill(scratch, 0)
    mark(x, scratch, y, number, most=most)


@cake.program
def three(x: In[f32, "M", "N"], y: Out[i32, 1]):
    M, N = size("M", max=100), size("N", max=100)
    with route("narrow", when=N <= 8):
        variant(x, y, number=1, most=8)
    with route("small", when=M * N <= 100):
        variant(x, y, number=2, most=100)
    with route("rest"):
        variant(x, y, number=3, most=100)


@pytest.mark.parametrize(("shape", "number"), [((2, 8), 1), ((11, 9), 2), ((12, 9), 3)])
def test_a_call_takes_the_first_route_that_holds(shape, number):
    y = np.zeros(1, np.int32)
    assert cake.simulate(three, np.zeros(shape, np.float32), y).verdict == "pass"
    assert y[0] == number


def test_routes_share_kernels_and_their_verdicts(tmp_path, monkeypatch):
    monkeypatch.setenv("CAKE_CACHE_DIR", str(tmp_path))
    checked, check_ir = [], gates.check_ir
    monkeypatch.setattr(gates, "check_ir", lambda *a: checked.append(a) or check_ir(*a))
    assert three.ir().count("cake.kernel @") == 2
    assert gates.run_gates(Source(variant.ir(number=5, most=100))).verdict == "pass"
    assert gates.run_gates(Source(three.ir())).verdict == "pass"
    assert len(checked) == 2


def test_the_claims_are_in_the_coverage():
    proved = [claim["name"] for claim in cake.check(three).coverage["proved"]]
    assert [proved.count(name) for name in ("no-gap", "route-live", "guard-implies")] == [1, 3, 3]


@cake.kernel(warps=1, grid=lambda M: (1, M))
def tall(x: In[f32, "M", "N"], y: Out[i32, 1]):
    if cta_id(1) == 0:
        with elect():
            y[0] = 0


def test_a_grid_limit_is_a_precondition():
    @cake.program
    def example(x: In[f32, "M", "N"], y: Out[i32, 1]):
        with route("all"):
            tall(x, y)

    (error,) = cake.check(example).errors
    assert (error.rule, error.shape["M"]) == ("weak-guard", 65536)


def test_a_route_cannot_be_nested():
    @cake.program
    def example(x: In[f32, "M", "N"], y: Out[i32, 1]):
        if size("N") > 3:
            with route("inner"):
                tall(x, y)

    assert [error.rule for error in cake.check(example).errors] == ["misplaced"]


def holds(guard, M, N):
    result = False
    for cell in guard:
        part = True
        for a, b, c, product in cell:
            part = part & (6 * c >= M * N if product else a * M + b * N <= c)
        result = result | part
    return result


@cake.program
def drawn(x: In[f32, "M", "N"], y: Out[i32, 1], *, guards):
    M, N = size("M", max=12), size("N", min=2, max=24, multiple_of=2)
    require(M + N <= 33, "is not too large")
    for position, (guard, most) in enumerate(guards):
        with route(str(position), when=holds(guard, M, N)):
            variant(x, y, number=1, most=most)


@pytest.mark.parametrize("seed", range(40))
def test_the_proofs_agree_with_enumeration(seed):
    draw = random.Random(seed)

    def comparison():
        a, b = draw.choice([(1, 0), (0, 1), (-1, 0), (0, -1), (3, -2), (1, 1)])
        bound = a * draw.randint(1, 12) + b * draw.randint(2, 24)
        return (0, 0, draw.randint(1, 40), True) if draw.random() < 0.2 else (a, b, bound, False)

    def guard():
        return [[comparison() for _ in range(draw.randint(1, 2))] for _ in range(2)]

    guards = [(guard(), draw.choice([16, 24, 24])) for _ in range(4)]
    taken = {
        (M, N): next((n for n, (g, _) in enumerate(guards) if holds(g, M, N)), None)
        for M, N in itertools.product(range(1, 13), range(2, 25, 2))
        if M + N <= 33
    }
    expected = {("dead-route", str(n)) for n in range(4) if n not in taken.values()}
    for (_, N), n in taken.items():
        if n is None or guards[n][1] < N:
            expected.add(("uncovered-shape", None) if n is None else ("weak-guard", str(n)))

    report = gates.check_programs(Source(drawn.ir(guards=guards)), cases=False)
    found = {(error.rule, error.resource) for error in report.errors}
    assert found == expected
    assert report.findings == report.errors
    for error in report.errors:
        if error.rule != "dead-route":
            assert str(taken[error.shape["M"], error.shape["N"]]) == str(error.resource)

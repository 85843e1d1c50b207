import math
from collections import Counter

import numpy as np
import pytest

from cake import UsageError
from cake.portfolio import Domain, Fallback, Portfolio, Variants
from cake.portfolio.shapes import draw_shapes

DOMAIN = Domain(M=(1, 2**14), N=(2**12, 2**21), D=(32, 256, 8), where="M * N <= 2**34")


def test_shapes_are_different_inside_and_a_third_held_out():
    samples = draw_shapes(DOMAIN, 100, seed=0)
    assert len({tuple(s.shape.values()) for s in samples}) == 100
    assert all(s.shape in DOMAIN and s.shape["D"] % 8 == 0 for s in samples)
    assert sum(s.held_out for s in samples) == 34
    assert {s.kind for s in samples if s.held_out} == {"corner", "edge", "ragged", "round"}
    assert Counter(s.kind for s in samples)["corner"] == 6
    assert samples == draw_shapes(DOMAIN, 100, seed=0) != draw_shapes(DOMAIN, 100, seed=1)


def test_shapes_are_even_on_a_log_scale():
    samples = draw_shapes(Domain(M=(2**4, 2**20), N=(2**8, 2**12)), 240, seed=3)
    ragged = [s.shape for s in samples if s.kind == "ragged"]
    counts, *_ = np.histogram2d(*([math.log2(s[n]) for s in ragged] for n in "MN"), bins=(4, 2))
    assert counts.min() >= 0.75 * counts.mean()
    assert sum(s["M"] % 2 for s in ragged) > len(ragged) / 3


def test_a_domain_of_too_few_shapes_is_refused():
    with pytest.raises(UsageError, match="needs 9 shapes, but found only 4"):
        draw_shapes(Domain(M=(1, 4)), 9, seed=0)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: Domain(M=(8, 4)), "in order"),
        (lambda: Domain(M=(4, 64, 8)), "multiples of the step"),
        (lambda: Domain(M=7), "least, most"),
        (lambda: Domain(M=(1, 4), where="N < 3"), "names `N`"),
        (lambda: Domain(M=(1, 4), where="M.real < 3"), "whole numbers"),
        (lambda: Domain(M=(1, 4), where=lambda M: M < 3), "is text"),
        (lambda: Variants(warps=()), "`warps` needs"),
        (lambda: Portfolio(domain=DOMAIN, shapes=2), "`shapes` needs"),
        (lambda: Portfolio(domain=DOMAIN, shapes=9, variants=[{"warps": 1}]), "list of `Variants`"),
        (lambda: Portfolio(domain=DOMAIN, shapes=9, measures=["M / K"]), "names `K`"),
        (lambda: Portfolio(domain=DOMAIN, shapes=9, padded={"w": ("D", [64])}), "holds D=256"),
        (lambda: Portfolio(domain=DOMAIN, shapes=9, padded={"w": [64]}), "a size and values"),
        (
            lambda: Portfolio(domain=DOMAIN, shapes=9, fallback=Fallback(Domain(M=(1, 4)))),
            "needs the sizes M, N, D",
        ),
    ],
)
def test_bad_declarations(declare, message):
    with pytest.raises(UsageError, match=message):
        declare()

"""Written by `cake learn`. proposal.json has the evidence."""

from pathlib import Path

from cake.learn import unmet


def test_primitive_erf():
    assert unmet(Path(__file__).parent) == []

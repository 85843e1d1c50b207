"""Written by `cake learn`. proposal.json has the evidence."""

from pathlib import Path

from cake.learn import unmet


def test_tactic_more_cake_load_more_scf_for():
    assert unmet(Path(__file__).parent) == []

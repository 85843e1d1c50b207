"""Written by `cake learn`. proposal.json has the evidence."""

from pathlib import Path

from cake.learn import unmet


def test_rule_wrong_result_at_wgmma():
    assert unmet(Path(__file__).parent) == []

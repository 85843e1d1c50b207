"""Written by `cake learn`. proposal.json has the evidence."""

from pathlib import Path

from cake.learn import unmet


def test_calibration_h100_latency_too_high():
    assert unmet(Path(__file__).parent) == []

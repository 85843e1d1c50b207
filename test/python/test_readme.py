"""The figures of the README hold."""

import re
import statistics
from pathlib import Path

from cake.harness import results

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


def test_headlines_are_the_means_of_the_recorded_rows():
    rows = [r for r in results.read(ROOT / "corpus/results/h100.json") if "portfolio" not in r]
    quoted = dict(re.findall(r"^\| `(\w+)` \|[^|]*\| ([\d.]+)x \|$", README, re.M))
    speedups = {name: [r["speedup"] for r in rows if r["workload"] == name] for name in quoted}
    assert quoted.keys() == {row["workload"] for row in rows}
    assert quoted == {name: f"{statistics.geometric_mean(s):.2f}" for name, s in speedups.items()}

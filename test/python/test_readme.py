"""The example and the figures of the README hold, and the links of the manual lead somewhere."""

import re
import statistics
from pathlib import Path

import pytest

from cake.harness import results
from cake.harness.loading import load_module

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text()


def test_example_runs(tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", README, re.S)
    (script := tmp_path / "readme.py").write_text(code)
    assert load_module(script).product.name == "product"


def test_headlines_are_the_means_of_the_recorded_rows():
    rows = [r for r in results.read(ROOT / "corpus/results/h100.json") if "portfolio" not in r]
    quoted = dict(re.findall(r"^\| `(\w+)` \|[^|]*\| ([\d.]+)x \|$", README, re.M))
    speedups = {name: [r["speedup"] for r in rows if r["workload"] == name] for name in quoted}
    assert quoted.keys() == {row["workload"] for row in rows}
    assert quoted == {name: f"{statistics.geometric_mean(s):.2f}" for name, s in speedups.items()}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []

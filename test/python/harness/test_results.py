import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cake import UsageError
from cake.harness import results, roofline

SCRIPT = Path(__file__).parents[3] / "scripts/performance_table.py"


def row(size, speedup):
    return {
        "format": results.FORMAT,
        "workload": "copy",
        "shape": {"N": size},
        "correct": True,
        "time_us": 10.0,
        "terabytes_per_s": 1.0,
        "baseline": "bandwidth",
        "baseline_us": 10 * speedup,
        "speedup": speedup,
        "ci95": [speedup, speedup],
        "device": "NVIDIA H100",
    }


def test_interval_covers_the_true_ratio():
    random = np.random.default_rng(0)
    intervals = [
        results.speedup_interval(random.normal(100, 2, 50), random.normal(150, 3, 50))
        for _ in range(40)
    ]
    assert sum(low <= 1.5 <= high for low, high in intervals) >= 35
    assert max(high - low for low, high in intervals) < 0.06


def test_update_replaces_only_the_same_row(tmp_path):
    path = tmp_path / "results/h100.json"
    results.update(path, [row(1, 1.0), row(2, 1.0)])
    results.update(path, [row(1, 2.0)])
    assert results.read(path) == [row(1, 2.0), row(2, 1.0)]


@pytest.mark.parametrize("text", ["{", "{}", "[1]", '[{"format": 99}]'])
def test_other_files_are_not_overwritten(tmp_path, text):
    path = tmp_path / "h100.json"
    path.write_text(text)
    with pytest.raises(UsageError, match=r"h100\.json"):
        results.update(path, [row(1, 1.0)])
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("device", "name"), [("NVIDIA H100 80GB HBM3", "h100.json"), ("NVIDIA H200", "h200.json")]
)
def test_card_names_the_file(device, name):
    assert results.default_path(device).name == name


def test_floor_is_the_slower_of_arithmetic_and_memory():
    card, l2 = "NVIDIA H100 80GB HBM3", 50 << 20
    assert roofline.floor_us(card, l2, 989e9, 0) == pytest.approx(1000)
    assert roofline.floor_us(card, l2, 989e9, l2 + 6_700_000_000) == pytest.approx(2000)
    assert roofline.floor_us("an unknown card", l2, 1e9, 1 << 30) is None


def table_script(*words):
    return subprocess.run([sys.executable, SCRIPT, *words]).returncode


def test_performance_page_is_fresh():
    assert table_script("--check") == 0


def test_performance_page_follows_the_results(tmp_path):
    page = tmp_path / "performance.md"
    page.write_text((SCRIPT.parents[1] / "docs/performance.md").read_text())
    results.update(tmp_path / "h100.json", [row(1, 0.5), row(2, 2.0)])
    where = ("--page", page, "--results", tmp_path)
    assert [table_script(*where, *words) for words in (["--check"], [], ["--check"])] == [1, 0, 0]
    assert "geometric mean 1.000, worst 0.500" in page.read_text()
    assert ">0.50x bandwidth<" in (tmp_path / "performance-h100.svg").read_text()

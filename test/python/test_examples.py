import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(script, *words):
    result = subprocess.run([sys.executable, ROOT / script, *words], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("on", ["sim", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_kmeans_agrees_with_scikit_learn(on):
    assert "1797 of 1797 labels agree" in run("examples/kmeans.py", "--on", on)


def test_host_benchmarks_run():
    rows = json.loads(
        run("benchmarks/host.py", "--json", "--repeats", "1", "--workload", "rmsnorm")
    )["rows"]
    assert {row["kind"] for row in rows} == {"compile", "launch", "simulate", "check", "cost"}
    assert all(row["seconds"] > 0 for row in rows if row["kind"] != "launch")

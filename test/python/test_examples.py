import importlib.util
import json
import re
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


@pytest.mark.parametrize("on", ["sim", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_kimi_linear_agrees_with_its_stock_path(on):
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        pytest.skip("needs PyTorch and transformers")
    output = run("examples/kimi_linear.py", "--on", on, "--repeats", "1")
    assert re.search(r"the logits agree at (\d+) of \1 steps", output)


def test_host_benchmarks_run():
    rows = json.loads(
        run("benchmarks/host.py", "--json", "--repeats", "1", "--workload", "rmsnorm")
    )["rows"]
    assert {row["kind"] for row in rows} == {"compile", "launch", "simulate", "check", "cost"}
    assert all(row["seconds"] > 0 for row in rows if row["kind"] != "launch")

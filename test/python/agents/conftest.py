"""A tiny workload in a folder, and an environment that can reach no real model."""

import json
import os
from pathlib import Path

import pytest
from samples import CONTRACT

import cake as package
from cake.cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path / "home"))
    monkeypatch.setenv("CAKE_CUDA_DRIVER", str(tmp_path / "libcuda.so.1"))
    monkeypatch.setenv("PYTHONPATH", str(Path(package.__file__).parents[1]))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "double_contract.py").write_text(CONTRACT)
    return tmp_path


@pytest.fixture
def cake(capfd):
    """Runs a command in this process. Gives its JSON, or if it fails what it said."""

    def run(*words, status=0):
        code = main([*map(str, words), "--on", "sim", "--jobs", "1", "--json"])
        out, run.said = capfd.readouterr()
        assert code == status or (status is None and code < 2), run.said
        return run.said if status == 2 else json.loads(out)

    return run

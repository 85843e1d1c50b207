"""A copy of each release's samples to work in, on a host that has no GPU."""

import shutil
from pathlib import Path

import pytest
from frozen import RELEASES

import cake
from cake.cli.main import main

collect_ignore = ["releases"]


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request, tmp_path, monkeypatch):
    """The working directory is its `programs`."""
    folder = Path(shutil.copytree(request.param, tmp_path / "release"))
    monkeypatch.chdir(folder / "programs")
    monkeypatch.setenv("CAKE_CUDA_DRIVER", str(tmp_path / "libcuda.so.1"))
    monkeypatch.setenv("PYTHONPATH", str(Path(cake.__file__).parents[1]))
    # The scripted agent of the samples hands this in.
    monkeypatch.setenv("KERNEL", str(folder / "programs/scale.py"))
    return folder


@pytest.fixture
def command(capfd):
    """Runs `cake` in this process, and gives what it printed."""

    def run(*words, status=0):
        capfd.readouterr()
        found = main([*map(str, words)])
        printed = capfd.readouterr()
        assert found == status, printed.out + printed.err
        return printed

    return run

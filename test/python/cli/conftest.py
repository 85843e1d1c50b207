"""Runs the real command, in a folder that holds a small kernel and its contract."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import cake as package

HERE = Path(__file__).parent
AXPY = """\
import cake
from cake.lang import In, InOut, cdiv, cta_id, f32, load, store, thread_id


@cake.kernel(warps=lambda warps: warps, grid=lambda N, warps: cdiv(N, 32 * warps))
def axpy(x: In[f32, "N"], y: InOut[f32, "N"], a: f32, *, warps: int = 4):
    i = cta_id() * 32 * warps + thread_id()
    if i < x.shape[0]:
        store(y, a * load(x, i) + load(y, i), i)
"""


class Command:
    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {"PYTHONPATH": str(Path(package.__file__).parents[1])}

    def __call__(self, *words, status=0, **variables):
        result = subprocess.run(
            [sys.executable, "-m", "cake", *map(str, words)],
            cwd=self.folder,
            env=self.environment | variables,
            capture_output=True,
            text=True,
        )
        assert "Traceback" not in result.stderr, result.stderr
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="session")
def docs():
    return HERE.parents[2] / "docs"


@pytest.fixture
def cake_here(tmp_path, docs):
    """Uses whatever GPU this machine has. The contract is the manual's own example."""
    (tmp_path / "axpy.py").write_text(AXPY)
    example = re.search(r"```python\n(.*?)```", (docs / "contracts.md").read_text(), re.DOTALL)
    (tmp_path / "axpy_contract.py").write_text(example[1])
    return Command(tmp_path)


@pytest.fixture
def cake(cake_here):
    """Finds no driver."""
    cake_here.environment["CAKE_CUDA_DRIVER"] = str(cake_here.folder / "libcuda.so.1")
    return cake_here


@pytest.fixture(scope="session")
def scripted_driver(cxx, tmp_path_factory):
    path = tmp_path_factory.mktemp("driver") / "libscripted.so"
    cxx("-shared", "-fPIC", "-Wl,-Bsymbolic", HERE / "ScriptedDriver.cpp", "-o", path)
    return str(path)


@pytest.fixture
def cake_mock(cake_here, scripted_driver):
    cake_here.environment |= {"CAKE_CUDA_DRIVER": scripted_driver, "CAKE_CUPTI": scripted_driver}
    return cake_here

"""The wheel works in a clean environment, away from the checkout and from LLVM."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import cake
from cake.compiler import find_ptxas
from cake.manual import Manual

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.skipif(not (ROOT / "scripts/wheel").exists(), reason="needs the checkout")
def test_wheel(tmp_path):
    library = Path(cake.__file__).with_name("libcake.so")
    options = ("--python", sys.executable, "--library", library, "--output", tmp_path)
    wheel = run(ROOT / "scripts/wheel", *options).strip()
    home = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    pip = (sys.executable, "-m", "pip", "--python", home / "bin/python")
    run(*pip, "install", "--no-compile", wheel, env=inherited)

    environment = {"PATH": str(home / "bin"), "HOME": str(tmp_path)}
    environment["CAKE_PTXAS"] = str(find_ptxas().path)

    def installed(*command):
        return run(*command, cwd=tmp_path, env=environment)

    assert str(home) in json.loads(installed("cake", "doctor", "--json"))["corpus"]["detail"]
    assert json.loads(installed("cake", "run", "kmeans_assign", "--on", "sim", "--json"))["correct"]
    assert str(home) in json.loads(installed("cake", "calibrate", "--list", "--json"))[0]["path"]
    assert "release" in installed("cake", "explain", "early-release")
    assert installed("cake", "manual", "guide") == Manual().page("guide")
    installed("cake", "build", "gemm_bf16", "--emit", "cubin")
    assert (tmp_path / "gemm_bf16.cubin").read_bytes().startswith(b"\x7fELF")
    installed("cake", "build", "rmsnorm", "--emit", "mlir", "-o", "rmsnorm.mlir")
    assert ".entry rmsnorm" in installed("cake-opt", "rmsnorm.mlir", "--cake-lower-to-ptx")

    [module] = home.glob("lib/*/site-packages/cake/_cake*.so")
    linked = run("ldd", module)
    assert str(module.with_name("libcake.so")) in linked
    assert "LLVM" not in linked
    assert "MLIR" not in linked

"""A wheel, and an install from git, work in a clean environment, away from the checkout."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cake
from cake import _cake
from cake.compiler import find_ptxas
from cake.manual import Manual

ROOT = Path(__file__).parents[2]
INHERITED = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs the checkout")


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def checkout_files(*folders):
    listed = run("git", "ls-files", "-coz", "--exclude-standard", *folders, cwd=ROOT).split("\0")
    return [name for name in listed if (ROOT / name).is_file()]


class Installation:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "venv"
        run(sys.executable, "-m", "venv", "--without-pip", self.home)
        [self.packages] = self.home.glob("lib/*/site-packages")
        pip = (sys.executable, "-m", "pip", "--python", self.home / "bin/python")
        self.install = (*pip, "install", "--no-compile")

    def __call__(self, *command):
        environment = {"PATH": str(self.home / "bin"), "HOME": str(self.folder)}
        environment["CAKE_PTXAS"] = str(find_ptxas().path)
        return run(*command, cwd=self.folder, env=environment)

    def check(self):
        """It has every file of the package, the corpus and the manual, and it runs without LLVM."""
        package = self.packages / "cake"
        wanted = checkout_files("python/cake", "corpus", "docs")
        assert {"python/cake/py.typed", "python/cake/_cake.pyi"} <= set(wanted)
        assert [n for n in wanted if not (package / n.removeprefix("python/cake/")).exists()] == []
        licenses = self.packages / f"cake_ir-{_cake.version}.dist-info/licenses"
        assert sorted(path.name for path in licenses.iterdir()) == ["LICENSE", "NOTICE"]

        assert json.loads(self("cake", "run", "kmeans_assign", "--on", "sim", "--json"))["correct"]
        self("cake", "build", "rmsnorm", "--emit", "mlir", "-o", "rmsnorm.mlir")
        assert ".entry rmsnorm" in self("cake-opt", "rmsnorm.mlir", "--cake-lower-to-ptx")
        assert "MLIR LSP" in self("cake-lsp-server", "--help")

        [module] = package.glob("_cake*.so")
        linked = run("ldd", module)
        assert str(package / "libcake.so") in linked
        assert "LLVM" not in linked
        assert "MLIR" not in linked


def test_wheel(tmp_path):
    library = Path(cake.__file__).with_name("libcake.so")
    options = ("--python", sys.executable, "--library", library, "--output", tmp_path)
    wheel = run(ROOT / "scripts/wheel", *options).strip()
    assert int(re.search(r"-manylinux_2_(\d+)_x86_64\.whl$", wheel)[1]) <= 34
    installed = Installation(tmp_path)
    run(*installed.install, wheel, env=INHERITED)
    installed.check()

    home = str(installed.home)
    assert home in json.loads(installed("cake", "doctor", "--json"))["corpus"]["detail"]
    assert home in json.loads(installed("cake", "calibrate", "--list", "--json"))[0]["path"]
    assert "release" in installed("cake", "explain", "early-release")
    assert installed("cake", "manual", "guide") == Manual().page("guide")
    assert "cake.route" in installed("cake", "build", "kmeans_portfolio", "--emit", "mlir")
    installed("cake", "build", "rmsnorm", "--emit", "cubin")
    assert (tmp_path / "rmsnorm.cubin").read_bytes().startswith(b"\x7fELF")
    installed("cake", "export", "rmsnorm", "-o", "exported")
    assert (tmp_path / "exported/CMakeLists.txt").exists()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A repository of the checkout's files as they are, so that ccache has their objects."""
    copy = tmp_path_factory.mktemp("repository")
    for name in checkout_files():
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    git = ("git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Copy"]):
        run(*git, *command)
    return f"git+{copy.as_uri()}"


@pytest.mark.skipif(not (ROOT / "build/build.ninja").exists(), reason="needs a build to reuse")
def test_install_from_git(tmp_path, url):
    installed = Installation(tmp_path)
    run(*installed.install, url, env=INHERITED)
    installed.check()


def test_a_build_without_llvm_says_what_to_install(tmp_path):
    environment = INHERITED | {"CAKE_LLVM": str(tmp_path)}
    command = ("cmake", "-S", ROOT, "-B", tmp_path / "build")
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode != 0
    assert "apt-get install libmlir-22-dev" in result.stderr


def test_the_stub_names_all_that_the_module_has():
    stub = ast.parse(Path(cake.__file__).with_name("_cake.pyi").read_text())
    declared = {
        node.target.id if isinstance(node, ast.AnnAssign) else node.name
        for node in stub.body
        if isinstance(node, ast.AnnAssign | ast.FunctionDef | ast.ClassDef)
    }
    assert declared == {name for name in vars(_cake) if not name.startswith("_")}

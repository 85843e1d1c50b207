"""Dependencies point one way, in the order that docs/architecture.md gives."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()
PACKAGE = ROOT / "python/cake"


def layers(heading):
    """The names in the first column of the section's table, lowest first."""
    section = ARCHITECTURE.partition(f"### {heading}\n")[2].partition("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.M)
    return [name for cell in cells for name in re.findall(r"`(.+?)`", cell)]


CXX, PYTHON = layers("C++"), layers("Python")


def cxx_layer(path):
    """`path` starts below `lib` or `include/cake`."""
    return next((name for name in CXX if path.is_relative_to(name)), None)


def sources(*folders):
    for folder in folders:
        for path in sorted((ROOT / folder).rglob("*")):
            if path.suffix in (".c", ".cpp", ".h", ".def", ".td"):
                included = re.findall(r'^#?include ["<](.+)[">]', path.read_text(), re.M)
                yield path.relative_to(ROOT / folder), included


def test_cxx_includes_only_lower_layers():
    wrong = []
    for path, included in sources("lib", "include/cake"):
        own = cxx_layer(path)
        assert own, f"{path} is in no layer of docs/architecture.md"
        for name in included:
            if name.startswith("cake/"):
                other = cxx_layer(Path(name).relative_to("cake"))
                allowed = CXX.index(other) <= CXX.index(own)
            elif name.startswith("../"):
                # A layer's private headers are its own.
                header = (ROOT / "lib" / path.parent / name).resolve()
                allowed = cxx_layer(header.relative_to(ROOT.resolve() / "lib")) == own
            else:
                allowed = not name.startswith("cake-c/") or own == "CAPI"
            if not allowed:
                wrong.append(f"{path} includes {name}")
    assert wrong == []


def test_the_layers_below_the_dialects_know_no_mlir():
    plain = CXX[: CXX.index("Dialect/Base")]
    assert "Runtime" in plain
    for path, included in sources("lib", "include/cake"):
        if cxx_layer(path) in plain:
            assert not [name for name in included if name.startswith("mlir/")], path


@pytest.mark.parametrize(
    "folder", ["include/cake-c", "python/bindings", "tools/cake-opt", "tools/cake-lsp-server"]
)
def test_users_of_the_sealed_library_see_only_the_c_api(folder):
    included = {name for _, names in sources(folder) for name in names}
    assert any(name.startswith("cake-c/") for name in included)
    assert not [name for name in included if name.startswith(("cake/", "mlir/", "llvm/"))]


def imported_layers(path):
    """Imports inside functions count too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for package, *rest in (name.split(".") for name in names):
            if package == "cake":
                yield rest[0] if rest and rest[0] in PYTHON else "__init__"


def test_python_imports_only_lower_layers():
    wrong = []
    for path in sorted(PACKAGE.rglob("*.py")):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        assert own in PYTHON, f"cake.{own} is in no layer of docs/architecture.md"
        higher = PYTHON[PYTHON.index(own) + 1 :]
        wrong += [f"{path} imports {other}" for other in imported_layers(path) if other in higher]
    assert wrong == []


def test_the_compiler_knows_no_corpus_kernel_by_name():
    contracts = (ROOT / "corpus").glob("*/*_contract.py")
    names = {path.name.removesuffix("_contract.py") for path in contracts}
    # A name of one word, such as `softmax`, is also the word for what it does.
    pattern = re.compile("|".join(rf"\b{name}\b" for name in names if "_" in name))
    for folder in ("lib", "include"):
        for path, _ in sources(folder):
            assert not pattern.search((ROOT / folder / path).read_text()), path

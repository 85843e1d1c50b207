"""Puts a package's files together, and writes them without losing anyone's edits."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cake import _cake, formats
from cake.compiler import Compiled
from cake.errors import UsageError
from cake.export.bindings import write_torch, write_tvm_ffi
from cake.export.interface import Interface, title_of
from cake.export.launcher import write_header, write_launcher
from cake.export.solution import Supplier, write_solution
from cake.export.text import HERE, Scope, is_free, listed, render
from cake.harness.contract import format_entries
from cake.harness.flashinfer import Definition

MANIFEST = "export.json"
# CMake keeps these target names for itself.
_CMAKE_TARGETS = ("all", "clean", "help", "install", "package", "test")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _example(interface: Interface) -> str:
    name = interface.name
    passed = ["&" * (each.kind == "tensor") + each.identifier for each in interface.arguments]
    lines, scratch = [], "NULL, 0"
    if interface.has_workspace:
        scratch = "workspace, bytes"
        lines += [
            "size_t bytes;",
            listed(f"if ({name}_workspace_bytes(", [*passed, "&bytes"], "))"),
        ]
        lines += [f"  puts({name}_error());", "// Allocate that much `workspace` on the GPU. Then:"]
    lines += [listed(f"if ({name}_launch(", [*passed, scratch, "stream"], "))")]
    return "\n".join([*lines, f"  puts({name}_error());"])


def _readme(interface: Interface, settings: Mapping[str, Any], definition: str) -> str:
    routes = len(interface.program.get("routes", ()))
    choice = f"The sizes choose one of {routes} routes, which `{interface.name}.c` lists.\n"
    return render(
        "README.md",
        name=interface.name,
        upper=interface.name.upper(),
        program=interface.title,
        target=interface.target,
        settings=f", with `{format_entries(settings)}`" if settings else "",
        signature=interface.describe(""),
        routes=choice if routes else "",
        example=_example(interface),
        arguments=", ".join(interface.identifiers),
        definition=definition,
    )


def package(
    compiled: Compiled,
    *,
    name: str | None = None,
    settings: Mapping[str, Any] | None = None,
    definition: Definition | None = None,
    bind: Mapping[str, Supplier] | None = None,
    author: str = "cake",
) -> dict[str, str]:
    """The text of each file, by its path.

    `name` starts the files' and the symbols' names. `settings` are only recorded. `definition` is
    the FlashInfer-Bench Definition that the Solution is for, and `bind` gives an argument one of
    its inputs or outputs, or a number.
    """
    if compiled.watchdog_sites or compiled.profile:
        raise UsageError("a watchdog or an instrumented build needs CAKE, so cannot be exported")
    if name is None:
        name = Scope(_CMAKE_TARGETS).declare(title_of(compiled.plan))
    elif not is_free(name) or name in _CMAKE_TARGETS:
        raise UsageError(f"a package needs a name that C, Python and CMake allow, but got `{name}`")
    if not author:
        raise UsageError("a Solution needs an author")
    interface = Interface(compiled.plan, name)
    sources = {
        f"{name}.h": write_header(interface),
        f"{name}.c": write_launcher(interface),
        f"{name}.ptx": compiled.ptx,
        f"{name}_tvm_ffi.c": write_tvm_ffi(interface),
    }
    for path in sorted((HERE / "support").glob("*.h")):
        sources[f"support/{path.name}"] = path.read_text()
    solution = write_solution(interface, sources, definition, bind or {}, author)
    build = render("CMakeLists.txt", name=name, upper=name.upper(), target=interface.target)
    files = sources | {
        f"{name}_torch.py": write_torch(interface),
        "CMakeLists.txt": build,
        "README.md": _readme(interface, settings or {}, definition["name"] if definition else name),
        "solution.json": solution,
    }
    manifest = {
        **formats.EXPORT.header,
        "name": name,
        "target": interface.target,
        "cake": _cake.version,
        "settings": {key: str(value) for key, value in (settings or {}).items()},
        "sha256": {path: _digest(text.encode()) for path, text in files.items()},
    }
    return files | {MANIFEST: json.dumps(manifest, indent=2) + "\n"}


def _written_before(folder: Path) -> dict[str, str]:
    """The digest of each file as an earlier export left it."""
    try:
        content = (folder / MANIFEST).read_bytes()
        manifest = json.loads(content)
        if manifest["format"] == formats.EXPORT.name:
            formats.EXPORT.check(manifest, folder / MANIFEST)
            return {**manifest["sha256"], MANIFEST: _digest(content)}
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return {}


def write(files: Mapping[str, str], folder: Path, *, force: bool = False) -> None:
    """Replaces what an earlier export wrote. Any other file in the way stops it, unless `force`."""
    before = {} if force else _written_before(folder)
    try:
        changed = {}
        for name, text in files.items():
            path, content = folder / name, text.encode()
            found = path.read_bytes() if path.exists() else None
            if found not in (None, content) and not force and before.get(name) != _digest(found):
                raise UsageError(f"{path} is not as an export left it; move it, or use --force")
            # An unchanged file keeps its time, so that nothing is built again.
            if found != content:
                changed[path] = content
        for path, content in changed.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise UsageError(f"cannot write {error.filename or folder}: {error.strerror}") from None

"""Runs the user's Python files, and reports what goes wrong in them without a traceback."""

import ast
import builtins
import contextlib
import hashlib
import json
import os
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from cake.errors import CakeError, DeviceError, UsageError

MAX_FILE_CHARACTERS = 64 << 20

# For each loaded module, the texts of its file and of those that it has imported from beside it.
_made_from: dict[str, dict[Path, str]] = {}


def read_text(path: Path) -> str:
    def not_utf8(cause: str) -> UsageError:
        return UsageError(
            f"{path} is not UTF-8 text: {cause}; if it is UTF-16 or Latin-1, save it as UTF-8"
        )

    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_CHARACTERS + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise not_utf8(f"bad byte at offset {error.start}") from None
    if len(text) > MAX_FILE_CHARACTERS:
        raise UsageError(f"{path} is larger than {MAX_FILE_CHARACTERS >> 20} MiB")
    if "\0" in text:
        raise not_utf8("it has zero bytes")
    return text


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}") from None


def read_imports(path: Path) -> dict[str, str]:
    """The files beside `path` that it imports, directly or not, by name. It runs none of them."""
    found: dict[str, str] = {}
    pending = [read_text(path)]
    while pending:
        try:
            nodes = list(ast.walk(ast.parse(pending.pop())))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
        for name in (f"{module}.py" for module in modules):
            if name not in (*found, path.name) and path.with_name(name).is_file():
                found[name] = read_text(path.with_name(name))
                pending.append(found[name])
    return dict(sorted(found.items()))


def raise_if_gpu_is_full(error: BaseException) -> None:
    """PyTorch's lack of memory is the fault of neither the contract nor the kernel."""
    if type(error).__name__ == "OutOfMemoryError":
        cause = str(error).partition("\n")[0]
        raise DeviceError(f"the GPU has no room for the tensors and the oracle: {cause}") from None


@contextlib.contextmanager
def user_code(path: Path) -> Iterator[None]:
    """Turns an exception into a `UsageError` at the last line of `path` that it passed through."""
    try:
        yield
    except CakeError:
        raise
    except SyntaxError as error:
        where = f"{error.filename or path}:{error.lineno or 1}"
        raise UsageError(f"{where}: invalid Python: {error.msg}") from None
    except (Exception, SystemExit) as error:
        raise_if_gpu_is_full(error)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path.resolve())]
        where = f"{path}:{lines[-1]}" if lines else str(path)
        raise UsageError(f"{where}: {type(error).__name__}: {error}") from None


def _importer(importing: Path, texts: dict[Path, str]) -> Callable[..., types.ModuleType]:
    """An `__import__` that keeps the files beside `importing` apart from others of their names.

    It adds what they are made from to `texts`.
    """

    def import_(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> types.ModuleType:
        path, known = importing.parent / f"{name}.py", sys.modules.get(name)
        is_helper = not level and name != "cake" and path != importing and path.is_file()
        if known is not None and is_helper:
            is_shared = getattr(known, "__file__", None) == str(path)
            is_helper = not is_shared and name not in sys.stdlib_module_names
        if not is_helper:
            return builtins.__import__(name, globals, locals, fromlist, level)
        helper = load_module(path)
        texts.update(_made_from[helper.__name__])
        return helper

    return import_


def _is_current(name: str, path: Path) -> bool:
    helpers = ((file, text) for file, text in _made_from[name].items() if file != path)
    return all(file.is_file() and read_text(file) == text for file, text in helpers)


def load_module(path: Path) -> types.ModuleType:
    """Runs `path`, and again once it or a file that it imports from beside it has changed."""
    source = read_text(path)
    resolved = path.resolve()
    digest = hashlib.sha256(os.fsencode(resolved) + b"\n" + source.encode()).hexdigest()[:12]
    name = f"_cake_{path.stem}_{digest}"
    if name in sys.modules and _is_current(name, resolved):
        return sys.modules[name]
    module = sys.modules[name] = types.ModuleType(name)
    texts = _made_from[name] = {resolved: source}
    module.__file__ = str(resolved)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _importer(resolved, texts)}
    # For the packages beside it.
    sys.path.insert(0, str(resolved.parent))
    try:
        # What the file prints must not end up among a command's results.
        with user_code(path), contextlib.redirect_stdout(sys.stderr):
            exec(compile(source, resolved, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    finally:
        sys.path.remove(str(resolved.parent))
    return module

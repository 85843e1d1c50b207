"""Finds the syntax tree of a Python function, and answers questions about it."""

from __future__ import annotations

import ast
import functools
import linecache
import sys
import types
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

FunctionNode = ast.FunctionDef | ast.Lambda
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_LIBRARY = ("cake.lang.library.", "cake.lang.interpreter.prelude")
_NATIVE_PACKAGES = frozenset({*sys.stdlib_module_names, "numpy", "ml_dtypes", "torch"})


class Source:
    """One parsed file."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        # Installed code that knows nothing of kernels.
        self.is_third_party = "-packages/" in file and "cake" not in text
        self._lines = text.split("\n")
        self._functions: dict[tuple[int, str], list[FunctionNode]] = {}
        with warnings.catch_warnings():
            # Python gave them when it loaded the file.
            warnings.simplefilter("ignore")
            tree = ast.parse(text, file)
        has_lambdas = "lambda" in text
        for node in ast.walk(tree) if has_lambdas else _statements(tree):
            if isinstance(node, ast.FunctionDef):
                first = (node.decorator_list[0] if node.decorator_list else node).lineno
                self._functions.setdefault((first, node.name), []).append(node)
            elif isinstance(node, ast.Lambda):
                self._functions.setdefault((node.lineno, "<lambda>"), []).append(node)

    def column(self, line: int, offset: int) -> int:
        """The column, in characters from 1, at an offset in UTF-8 bytes."""
        text = self._lines[line - 1]
        return 1 + (
            offset if text.isascii() else len(text.encode()[:offset].decode(errors="ignore"))
        )

    def find(self, code: types.CodeType) -> FunctionNode | None:
        nodes = self._functions.get((code.co_firstlineno, code.co_name), [])
        if len(nodes) > 1:
            # Of the lambdas on one line, the innermost whose body spans all the instructions.
            nodes = [node for node in nodes if _spans(node, code)][-1:]
        return nodes[0] if nodes else None


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        for child in getattr(node, field, ()):
            yield child
            yield from _statements(child)


def _spans(node: FunctionNode, code: types.CodeType) -> bool:
    body = node.body if isinstance(node, ast.Lambda) else node
    first, last = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    inside = [
        first <= (line, column) and (end_line, end_column) <= last
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    ]
    return bool(inside) and inside[-1] and sum(inside) >= len(inside) - 1


@functools.lru_cache(maxsize=64)
def _parse(file: str, text: str) -> Source | None:
    try:
        return Source(file, text)
    except (SyntaxError, ValueError):
        return None


def read_source(function: types.FunctionType) -> str:
    """The text of the function's file, or nothing if it has none."""
    file = function.__code__.co_filename
    linecache.checkcache(file)
    return "".join(linecache.getlines(file, function.__globals__)).removeprefix("\ufeff")


@dataclass(frozen=True)
class Syntax:
    """A function's tree, and the file that it stands in."""

    source: Source
    node: FunctionNode


_MAX_FOUND = 4096
# By identity: code objects from different files may be equal.
_found: dict[int, tuple[types.CodeType, Syntax | None]] = {}


def find_syntax(function: types.FunctionType, text: str | None = None) -> Syntax | None:
    code = function.__code__
    if id(code) not in _found:
        if len(_found) >= _MAX_FOUND:
            _found.clear()
        source = _parse(code.co_filename, read_source(function) if text is None else text)
        node = source.find(code) if source else None
        _found[id(code)] = code, Syntax(source, node) if source and node else None
    return _found[id(code)][1]


def is_library(module: str | None) -> bool:
    """Whether a module is CAKE's own code in the language, which takes its caller's line."""
    return module is not None and module.startswith(_LIBRARY)


@functools.cache
def is_native(module: str | None) -> bool:
    """Whether a module's functions run in Python, rather than being inlined."""
    if module is None or is_library(module):
        return False
    package = module.partition(".")[0]
    if package == "cake":
        return not module.startswith(("cake.corpus", "cake.calibration.kernels"))
    if package in sys.stdlib_module_names:
        # The author's own `queue.py` or `select.py` is not Python's.
        file = getattr(sys.modules.get(module), "__file__", None)
        return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix))
    return package in _NATIVE_PACKAGES


@dataclass(frozen=True)
class Summary:
    """What a piece of code does to its own scope."""

    assigned: frozenset[str]
    nonlocals: frozenset[str]
    yields: bool


def _own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, (*_SCOPES, ast.Name, ast.Constant)):
            pending += ast.iter_child_nodes(node)


@functools.lru_cache(maxsize=4096)
def summarize(node: FunctionNode | ast.For | ast.While) -> Summary:
    """Summarises the body of a function or a loop."""
    assigned, nonlocals, yields = set(), set(), False
    for part in _own_nodes([node.body] if isinstance(node, ast.Lambda) else node.body):
        if isinstance(part, ast.Name):
            if not isinstance(part.ctx, ast.Load):
                assigned.add(part.id)
        elif isinstance(part, ast.FunctionDef):
            assigned.add(part.name)
        elif isinstance(part, ast.Nonlocal):
            nonlocals.update(part.names)
        elif isinstance(part, ast.Yield | ast.YieldFrom):
            yields = True
    return Summary(frozenset(assigned - nonlocals), frozenset(nonlocals), yields)

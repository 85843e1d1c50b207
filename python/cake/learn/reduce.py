"""Cuts a kernel's text down, for as long as it still shows the same thing."""

import ast
import copy
import difflib
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Shows = Callable[[str], bool]


def minimise(parts: Sequence[T], shows: Callable[[Sequence[T]], bool]) -> list[T]:
    """Drops ever smaller runs of parts, until no single one can go. Later parts go first."""
    kept, length = list(parts), max(len(parts) // 2, 1)
    while kept:
        before = len(kept)
        for start in reversed(range(0, before, length)):
            if shows(fewer := kept[:start] + kept[start + length :]):
                kept = fewer
        if length == 1 and len(kept) == before:
            break
        length = max(length // 2, 1)
    return kept


def limited(shows: Shows, tries: int) -> Shows:
    """Answers repeats from memory, and says no once it has been asked about `tries` texts."""
    known: dict[str, bool] = {}

    def ask(text: str) -> bool:
        if text not in known and len(known) < tries:
            known[text] = shows(text)
        return known.get(text, False)

    return ask


def parse(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _unbound(tree: ast.AST) -> set[str]:
    read: set[str] = set()
    bound: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            (read if isinstance(node.ctx, ast.Load) else bound).add(node.id)
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            bound.add(node.name)
    return read - bound


def _list_parts(tree: ast.Module) -> list[ast.AST]:
    """What can go: statements, imported names, conditions and the operands of arithmetic."""
    parts: list[ast.AST] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt | ast.alias):
            parts.append(node)
        if isinstance(node, ast.If):
            parts.append(node.test)
        elif isinstance(node, ast.BinOp):
            parts += [node.left, node.right]
    return parts


class _Pruner(ast.NodeTransformer):
    def __init__(self, dropped: Collection[ast.AST]) -> None:
        self._dropped = dropped

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.stmt | ast.alias) and node in self._dropped:
            return None
        if isinstance(node, ast.BinOp) and {node.left, node.right} & set(self._dropped):
            return self.visit(node.left if node.right in self._dropped else node.right)
        always = isinstance(node, ast.If) and node.test in self._dropped
        self.generic_visit(node)
        if isinstance(node, ast.Import | ast.ImportFrom) and not node.names:
            return None
        if isinstance(body := getattr(node, "body", None), list) and not body:
            body.append(ast.Pass())
        return body if always else node


def _keep_only(tree: ast.Module, kept: Collection[int]) -> ast.Module:
    parts = _list_parts(tree := copy.deepcopy(tree))
    _Pruner({part for number, part in enumerate(parts) if number not in kept}).visit(tree)
    return tree


def cut_down(text: str, language: str, shows: Shows) -> str:
    """Deletes parts of Python, or lines of IR. It deletes no name that is still in use."""
    tree = parse(text) if language == "python" else None
    if tree is None:
        return "".join(minimise(text.splitlines(keepends=True), lambda kept: shows("".join(kept))))
    unbound = _unbound(tree)

    def still_shows(kept: Sequence[int]) -> bool:
        smaller = _keep_only(tree, set(kept))
        return _unbound(smaller) <= unbound and shows(ast.unparse(smaller) + "\n")

    count = len(_list_parts(tree))
    kept = minimise(range(count), still_shows)
    return ast.unparse(_keep_only(tree, set(kept))) + "\n" if len(kept) < count else text


def changed_lines(before: str, after: str) -> list[str]:
    """The lines that only one of the two has, each after `-` or `+`."""
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0)
    return [line for line in list(lines)[2:] if not line.startswith("@@")]


def narrow_edit(good: str, bad: str, shows: Shows) -> str:
    """`good`, with as few of the edits that lead to `bad` as it takes."""
    old, new = good.splitlines(keepends=True), bad.splitlines(keepends=True)
    steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()

    def apply(chosen: Sequence[int]) -> str:
        return "".join(
            "".join(new[c:d] if number in chosen else old[a:b])
            for number, (_, a, b, c, d) in enumerate(steps)
        )

    edits = [number for number, step in enumerate(steps) if step[0] != "equal"]
    return apply(minimise(edits, lambda chosen: bool(chosen) and shows(apply(chosen))))

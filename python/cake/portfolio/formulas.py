"""Conditions and measures on sizes. They are text, so they can be hashed, stored and shown."""

import ast
import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cake.errors import UsageError
from cake.lang import i64
from cake.lang.arithmetic import logical_not, truth
from cake.lang.values import Value

_OPERATORS: dict[type[ast.AST], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OTHER_NODES = (ast.BinOp, ast.BoolOp, ast.And, ast.Or, ast.UnaryOp, ast.Not, ast.Compare, ast.Load)


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | str)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
        sides = (node.left, node.right)
        return all(isinstance(x, ast.Constant) and x.value in range(64) for x in sides)
    return type(node) in _OPERATORS or isinstance(node, (ast.Name, *_OTHER_NODES))


@functools.cache
def _parse(text: str) -> ast.expr:
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        tree = None
    if tree is None or not all(map(_is_allowed, ast.walk(tree))):
        raise UsageError(
            f"`{text}` needs to be made of names, whole numbers, + - * // %, powers such as "
            "2**20, comparisons, `and`, `or` and `not`"
        )
    return tree


def check(text: str, names: Iterable[str]) -> None:
    if not isinstance(text, str):
        raise UsageError(f'a condition is text, such as "M <= 64", but got {text!r}')
    known = list(names)
    for node in ast.walk(_parse(text)):
        if isinstance(node, ast.Name) and node.id not in known:
            raise UsageError(f"`{text}` names `{node.id}`, but there are only {', '.join(known)}")


@functools.cache
def _may_pass_32_bits(comparison: ast.Compare) -> bool:
    return any(
        isinstance(node, ast.Mult | ast.Pow)
        or (isinstance(node, ast.Constant) and type(node.value) is int and node.value >= 2**31)
        for node in ast.walk(comparison)
    )


def _join(parts: Iterable[Any], settles: bool) -> Any:
    """An `or` if a true part `settles` it, and an `and` if a false one does."""
    result: Any = not settles
    for part in map(truth, parts):
        if part is settles:
            return settles
        if isinstance(part, Value):
            combine = operator.or_ if settles else operator.and_
            result = combine(result, part) if isinstance(result, Value) else part
    return result


def _evaluate(node: ast.expr, values: Mapping[str, Any], wide: bool = False) -> Any:
    match node:
        case ast.Constant():
            return node.value
        case ast.Name():
            value = values[node.id]
            return value.to(i64) if wide and isinstance(value, Value) else value  # type: ignore[attr-defined]
        case ast.UnaryOp():
            return logical_not(_evaluate(node.operand, values))
        case ast.BinOp():
            left, right = (_evaluate(side, values, wide) for side in (node.left, node.right))
            return _OPERATORS[type(node.op)](left, right)
        case ast.BoolOp():
            return _join((_evaluate(x, values) for x in node.values), isinstance(node.op, ast.Or))
    assert isinstance(node, ast.Compare)
    sides = [_evaluate(x, values, _may_pass_32_bits(node)) for x in (node.left, *node.comparators)]
    tests = zip(node.ops, sides, sides[1:], strict=False)
    return _join((_OPERATORS[type(op)](left, right) for op, left, right in tests), False)


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """On numbers it gives a number or a flag. On a program's sizes it adds the ops."""
    try:
        return _evaluate(_parse(text), values)
    except (ZeroDivisionError, TypeError) as error:
        raise UsageError(f"cannot evaluate `{text}`: {error}") from None


def all_of(conditions: Iterable[str]) -> str:
    def enclose(text: str) -> str:
        tree = _parse(text)
        return f"({text})" if isinstance(tree, ast.BoolOp) and type(tree.op) is ast.Or else text

    parts = [text for text in conditions if text != "True"]
    return " and ".join(map(enclose, parts) if parts[1:] else parts) or "True"


def any_of(conditions: Iterable[str]) -> str:
    parts = list(conditions)
    return "True" if "True" in parts else " or ".join(parts)


def split_ratio(measure: str) -> tuple[str, str]:
    """`("N", "K")` of `N / K`. The divisor of any other measure is 1."""
    dividend, *divisor = measure.replace("//", "\0").split("/", 1)
    return dividend.replace("\0", "//").strip(), "".join(divisor).replace("\0", "//").strip() or "1"

"""Evaluates expressions. Operators are Python's own; run-time values overload them."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from cake.lang import arithmetic
from cake.lang.interpreter import calls, control, limits, loops, statements
from cake.lang.interpreter.frames import Frame, suggest
from cake.lang.interpreter.source import FunctionNode, Syntax
from cake.lang.trace import current, fail, mismatch
from cake.lang.types import i1
from cake.lang.values import Value, describe, usable

# The name of each operator's special method, and its symbol.
_BINARY: dict[type, tuple[str, str]] = {
    ast.Add: ("add", "+"),
    ast.Sub: ("sub", "-"),
    ast.Mult: ("mul", "*"),
    ast.MatMult: ("matmul", "@"),
    ast.Div: ("truediv", "/"),
    ast.FloorDiv: ("floordiv", "//"),
    ast.Mod: ("mod", "%"),
    ast.Pow: ("pow", "**"),
    ast.LShift: ("lshift", "<<"),
    ast.RShift: ("rshift", ">>"),
    ast.BitAnd: ("and", "&"),
    ast.BitOr: ("or", "|"),
    ast.BitXor: ("xor", "^"),
}
_UNARY: dict[type, Callable[[Any], Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Invert: operator.invert,
    ast.Not: lambda value: arithmetic.logical_not(value),
}


def evaluate(frame: Frame, node: ast.expr) -> Any:
    outer, frame.node = frame.node, node
    handler = _HANDLERS.get(type(node))
    if handler is None:
        statements.unsupported(node)
    value = handler(frame, node)
    frame.node = outer
    return value


def condition(frame: Frame, node: ast.expr) -> Any:
    """The truth of an expression: a Python bool, or a run-time i1."""
    outer, frame.node = frame.node, node
    if isinstance(node, ast.BoolOp):
        result = _short_circuit(frame, node, node.values, condition)
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        result = arithmetic.logical_not(condition(frame, node.operand))
    else:
        result = arithmetic.truth(evaluate(frame, node))
    frame.node = outer
    return result


def apply_operator(op: ast.operator, a: Any, b: Any, *, in_place: bool = False) -> Any:
    name, symbol = _BINARY[type(op)]
    method = (in_place and calls.special_method(a, f"__i{name}__")) or calls.special_method(
        a, f"__{name}__"
    )
    if method:
        return method(b)
    limits.check_growth(symbol, a, b)
    try:
        return getattr(operator, f"__{'i' * in_place}{name}__")(a, b)
    except TypeError:
        advice = "use `wgmma`" if name == "matmul" else ""
        mismatch(f"`{symbol}` cannot combine {describe(a)} and {describe(b)}", help=advice)
    except ZeroDivisionError:
        fail(f"`{symbol}` divides by zero", rule="division-by-zero")


def _short_circuit(
    frame: Frame,
    node: ast.BoolOp,
    operands: Sequence[ast.expr],
    run: Callable[[Frame, ast.expr], Any],
) -> Any:
    value = run(frame, operands[0])
    if len(operands) == 1:
        return value
    holds = arithmetic.truth(value)
    is_and = isinstance(node.op, ast.And)

    def first() -> Any:
        # On the path that keeps a truth value, it is known.
        return not is_and if holds is value else value

    def rest() -> Any:
        return _short_circuit(frame, node, operands[1:], run)

    return control.choose(holds, *((rest, first) if is_and else (first, rest)))


def _equal(a: Any, b: Any) -> Any:
    if type(a) is type(b) and isinstance(a, tuple | list):
        return len(a) == len(b) and functools.reduce(
            operator.and_, (arithmetic.truth(_equal(x, y)) for x, y in zip(a, b, strict=True)), True
        )
    return _compare_values(operator.eq, a, b)


def _compare_values(op: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    for value, other in ((a, b), (b, a)):
        if isinstance(value, Value) and other is None:
            return op(0, None)
        if isinstance(value, Value) and type(value).__eq__ is object.__eq__:
            mismatch(f"only numbers can be compared, but got {describe(value)}")
    return op(a, b)


def _unequal(a: Any, b: Any) -> Any:
    if isinstance(a, tuple | list):
        return arithmetic.logical_not(_equal(a, b))
    return _compare_values(operator.ne, a, b)


def _contains(item: Any, items: Any) -> Any:
    if isinstance(item, Value) or isinstance(items, tuple | list | Value):
        tests = (arithmetic.truth(_equal(item, other)) for other in loops.items_of(items))
        return functools.reduce(operator.or_, tests, False)
    return item in items


def _identical(a: Any, b: Any) -> bool:
    for value, other in ((a, b), (b, a)):
        if isinstance(other, bool) and isinstance(value, Value) and value.type == i1.ir:
            fail("`is` cannot test a run-time truth value", help="use it as the condition itself")
    return a is b


_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: _equal,
    ast.NotEq: _unequal,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: _identical,
    ast.IsNot: lambda a, b: not _identical(a, b),
    ast.In: _contains,
    ast.NotIn: lambda a, b: arithmetic.logical_not(_contains(a, b)),
}


def _compare(frame: Frame, node: ast.Compare) -> Any:
    def chain(left: Any, position: int) -> Any:
        right = evaluate(frame, node.comparators[position])
        result = _COMPARISONS[type(node.ops[position])](left, right)
        if position + 1 == len(node.ops):
            return result
        if isinstance(result, Value) and result.type != i1.ir:
            return result & chain(right, position + 1)
        return control.choose(
            arithmetic.truth(result), lambda: chain(right, position + 1), lambda: False
        )

    return chain(evaluate(frame, node.left), 0)


def _items(frame: Frame, nodes: Sequence[ast.expr]) -> list[Any]:
    items = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            items += loops.items_of(evaluate(frame, node.value))
        else:
            items.append(evaluate(frame, node))
    return items


def _call(frame: Frame, node: ast.Call) -> Any:
    callee = evaluate(frame, node.func)
    args = _items(frame, node.args)
    keywords: dict[str, Any] = {}
    for keyword in node.keywords:
        value = evaluate(frame, keyword.value)
        for name, item in (value if keyword.arg is None else {keyword.arg: value}).items():
            if name in keywords:
                fail(f"the argument `{name}` is given twice")
            keywords[name] = item
    return calls.invoke(callee, *args, **keywords)


def get_attribute(owner: Any, name: str) -> Any:
    member = getattr(type(owner), name, None)
    if isinstance(member, property) and (getter := calls.inlinable(member.fget)):
        return getter(owner)
    try:
        return usable(getattr(owner, name))
    except AttributeError:
        advice = suggest(name, dir(owner))
        if hasattr(type(owner), "wait") and not advice and isinstance(owner, Value):
            advice = "does it lack a `.wait()`?"
        if name == "to" and arithmetic.literal(owner) is not None:
            advice = "give a constant a type by calling the type, as in `f32(0)`"
        fail(f"{describe(owner)} has no attribute `{name}`", help=advice)


def get_item(owner: Any, index: Any) -> Any:
    if method := calls.special_method(owner, "__getitem__"):
        return method(index)
    check_subscript(owner, index, "__getitem__")
    return usable(owner[index])


def check_subscript(owner: Any, index: Any, method: str) -> None:
    if not hasattr(owner, method) and not isinstance(owner, type):
        action = "index" if method == "__getitem__" else "assign to an item of"
        mismatch(f"cannot {action} {describe(owner)}")
    if isinstance(owner, dict) and isinstance(index, Value):
        index.__index__()


def _dictionary(frame: Frame, node: ast.Dict) -> dict[Any, Any]:
    result: dict[Any, Any] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        result.update(
            evaluate(frame, value)
            if key is None
            else {evaluate(frame, key): evaluate(frame, value)}
        )
    return result


def _comprehend(frame: Frame, clauses: list[ast.comprehension], *elements: ast.expr) -> list[Any]:
    trace = current()
    scope = frame.inner()
    results = []

    def visit(position: int) -> None:
        if position == len(clauses):
            values = [evaluate(scope, element) for element in elements]
            results.append(values if len(values) > 1 else values[0])
            return
        clause = clauses[position]
        for item in loops.items_of(evaluate(scope, clause.iter)):
            trace.step()
            statements.assign(scope, clause.target, item)
            if all(_filter(scope, test) for test in clause.ifs):
                visit(position + 1)

    trace.frames.append(scope)
    visit(0)
    trace.frames.pop()
    return results


def _filter(frame: Frame, node: ast.expr) -> bool:
    holds = condition(frame, node)
    if not isinstance(holds, bool):
        frame.node = node
        fail("the condition of a comprehension must be known at compile time")
    return holds


def define(frame: Frame, node: FunctionNode) -> calls.Function:
    """A function that is written inside the kernel."""
    names = node.args
    keywords = {
        name.arg: evaluate(frame, default)
        for name, default in zip(names.kwonlyargs, names.kw_defaults, strict=True)
        if default is not None
    }
    defaults = _items(frame, names.defaults)
    return calls.Function(
        Syntax(frame.source, node), frame.globals, defaults, keywords, parent=frame
    )


def _named(frame: Frame, node: ast.NamedExpr) -> Any:
    value = evaluate(frame, node.value)
    scope = frame
    # A comprehension's scope passes the assignment on.
    while scope.parent is not None and ".first" not in scope.variables:
        scope = scope.parent
    scope.owner(node.target.id).variables[node.target.id] = value
    return value


def _formatted(frame: Frame, node: ast.FormattedValue) -> str:
    value = evaluate(frame, node.value)
    if node.conversion >= 0:
        value = {"s": str, "r": repr, "a": ascii}[chr(node.conversion)](value)
    return format(value, evaluate(frame, node.format_spec) if node.format_spec else "")


def _slice(frame: Frame, node: ast.Slice) -> slice:
    return slice(*(part and evaluate(frame, part) for part in (node.lower, node.upper, node.step)))


def _conditional(frame: Frame, node: ast.IfExp) -> Any:
    return control.choose(
        condition(frame, node.test),
        lambda: evaluate(frame, node.body),
        lambda: evaluate(frame, node.orelse),
    )


_HANDLERS: dict[type, Callable[[Frame, Any], Any]] = {
    ast.Constant: lambda frame, node: node.value,
    ast.Name: lambda frame, node: frame.lookup(node.id),
    ast.Attribute: lambda frame, node: get_attribute(evaluate(frame, node.value), node.attr),
    ast.Subscript: lambda frame, node: get_item(
        evaluate(frame, node.value), evaluate(frame, node.slice)
    ),
    ast.Slice: _slice,
    ast.Call: _call,
    ast.BinOp: lambda frame, node: apply_operator(
        node.op, evaluate(frame, node.left), evaluate(frame, node.right)
    ),
    ast.UnaryOp: lambda frame, node: _UNARY[type(node.op)](evaluate(frame, node.operand)),
    ast.BoolOp: lambda frame, node: _short_circuit(frame, node, node.values, evaluate),
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.NamedExpr: _named,
    ast.Lambda: define,
    ast.Tuple: lambda frame, node: tuple(_items(frame, node.elts)),
    ast.List: lambda frame, node: _items(frame, node.elts),
    ast.Set: lambda frame, node: set(_items(frame, node.elts)),
    ast.Dict: _dictionary,
    ast.ListComp: lambda frame, node: _comprehend(frame, node.generators, node.elt),
    ast.GeneratorExp: lambda frame, node: loops.Items(
        _comprehend(frame, node.generators, node.elt)
    ),
    ast.SetComp: lambda frame, node: set(_comprehend(frame, node.generators, node.elt)),
    ast.DictComp: lambda frame, node: dict(
        _comprehend(frame, node.generators, node.key, node.value)
    ),
    ast.JoinedStr: lambda frame, node: "".join(_items(frame, node.values)),
    ast.FormattedValue: _formatted,
}

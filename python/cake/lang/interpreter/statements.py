"""Runs statements."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from cake.lang import threads
from cake.lang.interpreter import calls, control, expressions, loops
from cake.lang.interpreter.frames import RESULT, RETURNED, SKIP, STOP, Frame
from cake.lang.interpreter.source import FunctionNode, summarize
from cake.lang.trace import current, fail, mismatch
from cake.lang.values import Value, describe

_UNSUPPORTED: dict[type, tuple[str, str]] = {
    ast.Try: ("`try`", ""),
    ast.TryStar: ("`try`", ""),
    ast.Match: ("`match`", "use `if` and `elif`"),
    ast.Global: ("`global`", "a module's variables are constants; pass the value and return it"),
    ast.Import: ("`import`", "import at the top of the file"),
    ast.ImportFrom: ("`import`", "import at the top of the file"),
    ast.ClassDef: ("`class`", "define the class outside the kernel"),
    ast.AsyncFunctionDef: ("`async def`", ""),
    ast.Yield: ("the value of `yield`", "write it as a statement of its own"),
    ast.YieldFrom: ("the value of `yield from`", "write it as a statement of its own"),
}
_JUMPS = (ast.Return, ast.Break, ast.Continue)


def unsupported(node: ast.AST) -> NoReturn:
    what, advice = _UNSUPPORTED.get(type(node), (f"this syntax ({type(node).__name__})", ""))
    fail(f"{what} is not supported in a kernel", help=advice)


@functools.lru_cache(maxsize=4096)
def is_python_only(node: FunctionNode) -> bool:
    """Whether a function has statements that only Python itself can run."""
    return any(
        isinstance(part, ast.stmt) and type(part) not in _HANDLERS and type(part) is not ast.If
        for part in ast.walk(node)
    )


def run_function(frame: Frame, node: ast.FunctionDef) -> None:
    run_block(frame, [*node.body, ast.copy_location(ast.Return(None), node)])


def run_block(frame: Frame, block: Sequence[ast.stmt]) -> None:
    trace = current()
    variables = frame.variables
    outer = frame.node
    for position, node in enumerate(block):
        if variables[SKIP] is not False:
            loops.unless_jumped(frame, SKIP, functools.partial(run_block, frame, block[position:]))
            break
        frame.node = node
        trace.step()
        if isinstance(node, ast.If):
            if _if(frame, node, block[position + 1 :]):
                break
        elif handler := _HANDLERS.get(type(node)):
            handler(frame, node)
        else:
            unsupported(node)
    frame.node = outer


def _always_jumps(block: Sequence[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return _always_jumps(last.body) and _always_jumps(last.orelse)
    return isinstance(last, _JUMPS)


def _if(frame: Frame, node: ast.If, rest: Sequence[ast.stmt]) -> bool:
    """Says whether it ran `rest` too: beside an arm that jumps, that joins the other arm."""
    holds = expressions.condition(frame, node.test)
    if isinstance(holds, bool):
        run_block(frame, node.body if holds else node.orelse)
        return False
    arms = [node.body, node.orelse]
    absorbs = any(map(_always_jumps, arms))
    if absorbs:
        arms = [arm if _always_jumps(arm) else [*arm, *rest] for arm in arms]
    control.branch(holds, lambda: run_block(frame, arms[0]), lambda: run_block(frame, arms[1]))
    return absorbs


def _unpack(frame: Frame, targets: Sequence[ast.expr], value: Any) -> None:
    items = loops.items_of(value)
    stars = [i for i, target in enumerate(targets) if isinstance(target, ast.Starred)]
    if len(items) < len(targets) - 1 if stars else len(items) != len(targets):
        mismatch(f"needs {len(targets) - len(stars)} values to unpack, but got {len(items)}")
    for first in stars:
        last = first + len(items) - len(targets) + 1
        items[first:last] = [items[first:last]]
    for target, item in zip(targets, items, strict=True):
        assign(frame, target.value if isinstance(target, ast.Starred) else target, item)


def _set_attribute(owner: Any, name: str, value: Any) -> None:
    member = getattr(type(owner), name, None)
    if isinstance(member, property) and (setter := calls.inlinable(member.fset)):
        setter(owner, value)
    elif isinstance(owner, Value | type) or not hasattr(owner, "__dict__"):
        fail(f"cannot assign to the attribute `{name}` of {describe(owner)}")
    else:
        setattr(owner, name, value)


def _set_item(owner: Any, index: Any, value: Any) -> None:
    if method := calls.special_method(owner, "__setitem__"):
        method(index, value)
    else:
        expressions.check_subscript(owner, index, "__setitem__")
        owner[index] = value


def assign(frame: Frame, target: ast.expr, value: Any) -> None:
    outer, frame.node = frame.node, target
    if isinstance(target, ast.Name):
        frame.owner(target.id).variables[target.id] = value
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(frame, target.elts, value)
    elif isinstance(target, ast.Attribute):
        _set_attribute(expressions.evaluate(frame, target.value), target.attr, value)
    else:
        assert isinstance(target, ast.Subscript)
        owner = expressions.evaluate(frame, target.value)
        _set_item(owner, expressions.evaluate(frame, target.slice), value)
    frame.node = outer


def _evaluate_for(frame: Frame, target: ast.expr, node: ast.expr) -> Any:
    """Evaluates what is assigned to `target`, so that resources take the target's name."""
    if (
        isinstance(target, ast.Tuple)
        and isinstance(node, ast.Tuple)
        and len(target.elts) == len(node.elts)
        and not any(isinstance(part, ast.Starred) for part in node.elts)
    ):
        return tuple(
            _evaluate_for(frame, *pair) for pair in zip(target.elts, node.elts, strict=True)
        )
    trace = current()
    outer = trace.name_hint
    trace.name_hint = getattr(target, "id", None) or getattr(target, "attr", outer)
    value = expressions.evaluate(frame, node)
    trace.name_hint = outer
    return value


def _assign(frame: Frame, node: ast.Assign) -> None:
    value = _evaluate_for(frame, node.targets[0], node.value)
    for target in node.targets:
        assign(frame, target, value)


def _annotated_assign(frame: Frame, node: ast.AnnAssign) -> None:
    if node.value is not None:
        assign(frame, node.target, _evaluate_for(frame, node.target, node.value))


def _augmented_assign(frame: Frame, node: ast.AugAssign) -> None:
    def updated(old: Any) -> Any:
        operand = expressions.evaluate(frame, node.value)
        return expressions.apply_operator(node.op, old, operand, in_place=True)

    target = node.target
    if isinstance(target, ast.Name):
        assign(frame, target, updated(frame.lookup(target.id)))
        return
    owner = expressions.evaluate(frame, target.value)
    if isinstance(target, ast.Attribute):
        _set_attribute(owner, target.attr, updated(expressions.get_attribute(owner, target.attr)))
    else:
        index = expressions.evaluate(frame, target.slice)
        _set_item(owner, index, updated(expressions.get_item(owner, index)))


def _delete(frame: Frame, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Subscript):
            del expressions.evaluate(frame, target.value)[expressions.evaluate(frame, target.slice)]
        elif isinstance(target, ast.Name) and target.id in frame.variables:
            del frame.variables[target.id]
        else:
            fail("`del` takes an item, or a variable that is set")


def _yield(frame: Frame, value: Any) -> None:
    if frame.consumer is None:
        fail("a kernel cannot yield; only a helper can")
    # When the loop over a generator stops, the generator returns.
    stops = frame.consumer(value)
    frame.variables.update({SKIP: stops, STOP: stops, RETURNED: stops})


def _expression(frame: Frame, node: ast.Expr) -> None:
    value = node.value
    if isinstance(value, ast.Yield):
        _yield(frame, value.value and expressions.evaluate(frame, value.value))
    elif isinstance(value, ast.YieldFrom):
        loops.Loop(frame, ()).over(
            expressions.evaluate(frame, value.value), functools.partial(_yield, frame)
        )
    elif isinstance(result := expressions.evaluate(frame, value), threads.Region):
        fail("this has no effect on its own", help="write it in a `with` statement")
    elif isinstance(result, calls.Generator):
        fail("a generator runs only when a `for` statement loops over it")
    elif isinstance(value, ast.Attribute) and callable(result):
        fail(f"`{value.attr}` is not called", help="add `()`")


def _check_no_else(frame: Frame, node: ast.For | ast.While) -> None:
    if node.orelse:
        fail("`else` after a loop is not supported in a kernel", help="set a flag before `break`")


def _for(frame: Frame, node: ast.For) -> None:
    _check_no_else(frame, node)

    def body(item: Any) -> None:
        assign(frame, node.target, item)
        run_block(frame, node.body)

    loops.Loop(frame, summarize(node).assigned).over(expressions.evaluate(frame, node.iter), body)


def _breaks(block: Sequence[ast.stmt]) -> bool:
    return any(
        isinstance(node, ast.Break)
        or (
            isinstance(node, ast.If | ast.With)
            and _breaks([*node.body, *getattr(node, "orelse", ())])
        )
        for node in block
    )


def _while(frame: Frame, node: ast.While) -> None:
    _check_no_else(frame, node)
    loops.Loop(frame, summarize(node).assigned).repeat(
        lambda: expressions.condition(frame, node.test), lambda: run_block(frame, node.body)
    )
    if isinstance(node.test, ast.Constant) and node.test.value and not _breaks(node.body):
        # Only a `return` leads out of this loop.
        frame.variables.update({SKIP: True, STOP: True, RETURNED: True})


def _with(frame: Frame, node: ast.With, position: int = 0) -> None:
    if position == len(node.items):
        run_block(frame, node.body)
        return
    item = node.items[position]
    region = expressions.evaluate(frame, item.context_expr)
    frame.node = item.context_expr
    if not isinstance(region, threads.Region):
        fail(f"`with` takes `role(...)`, `elect()` or `route(...)`, but got {describe(region)}")

    def body(entered: Any) -> None:
        if item.optional_vars is not None:
            assign(frame, item.optional_vars, entered)
        _with(frame, node, position + 1)
        frame.node = item.context_expr
        if frame.variables[SKIP] is not False:
            fail(
                "`break`, `continue` and `return` cannot leave a `with` block",
                help="put the rest of the block under an `if`, or make its body a helper",
            )

    control.confine(region, body)


def _return(frame: Frame, node: ast.Return) -> None:
    value = node.value and expressions.evaluate(frame, node.value)
    result = None if frame.summary.yields else value
    frame.variables.update({SKIP: True, STOP: True, RETURNED: True, RESULT: result})


def _assert(frame: Frame, node: ast.Assert) -> None:
    holds = expressions.condition(frame, node.test)
    if not isinstance(holds, bool):
        fail(
            "`assert` needs a compile-time condition",
            help="use `require` for a condition on sizes, and `assume` for one on data",
        )
    if not holds:
        message = expressions.evaluate(frame, node.msg) if node.msg else None
        fail(f"`{ast.unparse(node.test)}` does not hold" if message is None else str(message))


def _raise(frame: Frame, node: ast.Raise) -> None:
    error = node.exc and expressions.evaluate(frame, node.exc)
    advice = "`raise` acts at compile time, whichever way a run-time branch goes"
    message = str(error) if isinstance(error, BaseException) else ""
    fail(message or f"raises {describe(error)}", help=advice if current().control_depth else "")


def _define(frame: Frame, node: ast.FunctionDef) -> None:
    function: Any = expressions.define(frame, node)
    for decorator in reversed(node.decorator_list):
        function = calls.invoke(expressions.evaluate(frame, decorator), function)
    frame.owner(node.name).variables[node.name] = function


_HANDLERS: dict[type, Callable[[Frame, Any], None]] = {
    ast.Assign: _assign,
    ast.AnnAssign: _annotated_assign,
    ast.AugAssign: _augmented_assign,
    ast.Delete: _delete,
    ast.Expr: _expression,
    ast.For: _for,
    ast.While: _while,
    ast.With: _with,
    ast.Return: _return,
    ast.Break: lambda frame, node: frame.variables.update({SKIP: True, STOP: True}),
    ast.Continue: lambda frame, node: frame.variables.update({SKIP: True}),
    ast.Assert: _assert,
    ast.Raise: _raise,
    ast.FunctionDef: _define,
    ast.Pass: lambda frame, node: None,
    ast.Nonlocal: lambda frame, node: None,
}

"""Calls: the author's functions are inlined, and all others run in Python."""

from __future__ import annotations

import ast
import functools
import inspect
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from cake.lang.interpreter import expressions, limits, loops, replacements, statements
from cake.lang.interpreter.frames import RESULT, Frame, Holder
from cake.lang.interpreter.source import Syntax, find_syntax, is_library, is_native, summarize
from cake.lang.trace import Site, current, fail, mismatch
from cake.lang.values import Value, describe, usable

MAX_CALL_DEPTH = 40
_Parameter = inspect.Parameter


class Function(Holder):
    """A function to inline. One that was written inside a kernel has that scope as `parent`."""

    def __init__(
        self,
        syntax: Syntax,
        globals: dict[str, Any],
        defaults: Iterable[Any],
        keyword_defaults: dict[str, Any],
        *,
        parent: Frame | None = None,
        closure: dict[str, Any] | None = None,
    ) -> None:
        self.syntax = syntax
        self.__name__ = getattr(syntax.node, "name", "lambda")
        self._globals = globals
        self._defaults = tuple(defaults)
        self._keyword_defaults = keyword_defaults
        self._parent = parent
        self._closure = closure

    @classmethod
    def of(cls, function: types.FunctionType, syntax: Syntax) -> Function:
        closure = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        defaults, keywords = function.__defaults__ or (), function.__kwdefaults__ or {}
        return cls(syntax, function.__globals__, defaults, keywords, closure=closure)

    def held(self) -> Iterable[Any]:
        return self._parent, *self._defaults, *self._keyword_defaults.values()

    def _signature(self) -> inspect.Signature:
        names = self.syntax.node.args
        positional = [(a.arg, _Parameter.POSITIONAL_ONLY) for a in names.posonlyargs]
        parameters: list[tuple[str, Any]] = [*positional]
        parameters += [(a.arg, _Parameter.POSITIONAL_OR_KEYWORD) for a in names.args]
        defaults = dict(
            zip((name for name, _ in parameters[::-1]), self._defaults[::-1], strict=False)
        )
        defaults.update(self._keyword_defaults)
        parameters += [(names.vararg.arg, _Parameter.VAR_POSITIONAL)] if names.vararg else []
        parameters += [(a.arg, _Parameter.KEYWORD_ONLY) for a in names.kwonlyargs]
        parameters += [(names.kwarg.arg, _Parameter.VAR_KEYWORD)] if names.kwarg else []
        return inspect.Signature(
            [
                _Parameter(name, kind, default=defaults.get(name, _Parameter.empty))
                for name, kind in parameters
            ]
        )

    def frame(self, arguments: dict[str, Any], caller: Site | None) -> Frame:
        frame = Frame(
            self.syntax.source,
            self.syntax.node,
            self._globals,
            parent=self._parent,
            caller=caller,
            summary=summarize(self.syntax.node),
            closure=self._closure,
            hidden=is_library(self._globals.get("__name__")),
        )
        frame.variables.update(arguments)
        # For `super()`.
        frame.variables[".first"] = next(iter(arguments.values()), None)
        return frame

    def run(self, frame: Frame) -> Any:
        frames = current().frames
        if len(frames) > MAX_CALL_DEPTH:
            fail(
                f"calls are nested more than {MAX_CALL_DEPTH} deep at `{self.__name__}`",
                help="helpers are inlined, so recursion must end on a compile-time condition",
            )
        frames.append(frame)
        node = self.syntax.node
        if isinstance(node, ast.Lambda):
            result = expressions.evaluate(frame, node.body)
        else:
            statements.run_function(frame, node)
            result = frame.variables[RESULT]
        frames.pop()
        return usable(result)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        try:
            bound = self._signature().bind(*args, **keywords)
        except TypeError as error:
            fail(f"cannot call `{self.__name__}`: {error}")
        bound.apply_defaults()
        if summarize(self.syntax.node).yields:
            return Generator(self, bound.arguments)
        return self.run(self.frame(bound.arguments, current().site()))


class Generator(Holder):
    """A call of a generator function. Each loop over it inlines it from its start."""

    def __init__(self, function: Function, arguments: dict[str, Any]) -> None:
        self._function = function
        self._arguments = arguments

    def held(self) -> Iterable[Any]:
        return self._function, *self._arguments.values()

    def run(self, consumer: Callable[[Any], Any]) -> None:
        """Calls `consumer` at each `yield`. Its answer says whether to stop."""
        frame = self._function.frame(self._arguments, current().site())
        frame.consumer = consumer
        self._function.run(frame)

    def __iter__(self) -> Iterator[Any]:
        trace = current()
        depth = trace.control_depth
        # In a scope, so that an attempt that is given up takes its items back.
        scope = trace.frames[-1].inner()
        items: list[Any] = []
        scope.variables[".items"] = items

        def collect(item: Any) -> bool:
            if trace.control_depth != depth:
                trace.admit()
                trace.frames.append(scope)
                fail(
                    f"needs a compile-time sequence, but `{self._function.__name__}` yields "
                    "inside a run-time loop or branch",
                    help="loop over it with a `for` statement",
                )
            items.append(item)
            return False

        trace.frames.append(scope)
        self.run(collect)
        trace.frames.pop()
        return iter(items)


def inlinable(function: Any) -> Function | None:
    """The author's function, if its source can be read."""
    if type(function) is not types.FunctionType or is_native(function.__globals__.get("__name__")):
        return None
    syntax = find_syntax(function, current().texts.get(function.__code__.co_filename))
    return None if syntax is None else Function.of(function, syntax)


def special_method(value: Any, name: str) -> Callable[..., Any] | None:
    """A method such as `__iter__`, if the author wrote it."""
    if isinstance(value, Value):
        return None
    method = inlinable(getattr(type(value), name, None))
    return None if method is None else functools.partial(method, value)


def iterable_of(value: Any) -> Any:
    method = special_method(value, "__iter__")
    return value if method is None else method()


def _construct(cls: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    initializer = inlinable(cls.__init__)
    if (
        initializer is None
        or type(cls).__call__ is not type.__call__
        or cls.__new__ is not object.__new__
    ):
        return cls(*args, **keywords)
    instance: Any = object.__new__(cls)
    initializer(instance, *args, **keywords)
    return instance


def _all_constant(values: Iterable[Any]) -> bool:
    return not any(
        isinstance(value, Value) or (isinstance(value, tuple | list) and not _all_constant(value))
        for value in values
    )


def _suits_python(syntax: Syntax) -> bool:
    return syntax.source.is_third_party or statements.is_python_only(syntax.node)


def _call_in_python(callee: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    for argument in args:
        loops.check_iterator(argument)
    if isinstance(callee, type):
        result = _construct(callee, args, keywords)
    else:
        result = (special_method(callee, "__call__") or callee)(*args, **keywords)
    loops.note_iterator(result)
    return result


def invoke(callee: Any, /, *args: Any, **keywords: Any) -> Any:
    if type(callee) is types.MethodType:
        return invoke(callee.__func__, callee.__self__, *args, **keywords)
    if type(callee) is functools.partial:
        return invoke(callee.func, *callee.args, *args, **{**callee.keywords, **keywords})
    if (function := inlinable(callee)) is not None:
        if _suits_python(function.syntax) and _all_constant([*args, *keywords.values()]):
            call = functools.partial(_call_in_python, callee, args, keywords)
            is_own = not function.syntax.source.is_third_party
            return limits.run_counted(callee, call) if is_own else call()
        return function(*args, **keywords)
    if (replacement := replacements.find(callee)) is not None:
        return replacement(*args, **keywords)
    if not callable(callee):
        mismatch(f"cannot call {describe(callee)}")
    return _call_in_python(callee, args, keywords)

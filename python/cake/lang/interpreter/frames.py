"""The variables of one inlined call, and the place that it has reached."""

from __future__ import annotations

import ast
import builtins
import difflib
from collections.abc import Callable, Iterable
from typing import Any

from cake.lang.interpreter.source import Source, Summary
from cake.lang.trace import Site, current, fail
from cake.lang.values import usable

# Jumps are variables, so that run-time branches and loops merge them like any other. Each flag
# is a Python bool or a run-time i1.
SKIP = ".skip"  # The rest of the body does not run: `continue`, `break` or `return`.
STOP = ".stop"  # No further iteration runs: `break` or `return`.
RETURNED = ".returned"
RESULT = ".result"

_NO_NAMES = Summary(frozenset(), frozenset(), False)


class _Marker:
    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return self._name


UNSET = _Marker("unset")
# The value on a path on which it is never read.
ANYTHING = _Marker("anything")


class Holder:
    """An object of the interpreter through which the author's mutable objects can be reached."""

    def held(self) -> Iterable[Any]:
        raise NotImplementedError


class Frame(Holder):
    """A function's scope or a comprehension's. `parent` is the scope that it was written in."""

    def __init__(
        self,
        source: Source,
        node: ast.expr | ast.stmt | ast.arg,
        globals: dict[str, Any],
        *,
        parent: Frame | None = None,
        caller: Site | None = None,
        summary: Summary = _NO_NAMES,
        closure: dict[str, Any] | None = None,
        hidden: bool = False,
    ) -> None:
        self.source = source
        self.node = node
        self.globals = globals
        self.parent = parent
        self.caller = caller
        self.summary = summary
        # Python's cells, for a function that was made outside the kernel.
        self.closure = closure or {}
        # Whether its ops and errors take the place of its caller.
        self.hidden = hidden
        self.variables: dict[str, Any] = {
            SKIP: False,
            STOP: False,
            RETURNED: False,
            RESULT: ANYTHING,
        }
        # In a generator: runs the body of the loop over it, and says whether that loop stops.
        self.consumer: Callable[[Any], Any] | None = None

    def held(self) -> Iterable[Any]:
        return self.variables, self.parent

    def inner(self) -> Frame:
        """A scope for a comprehension."""
        return Frame(
            self.source,
            self.node,
            self.globals,
            parent=self,
            caller=self.caller,
            hidden=self.hidden,
        )

    def site(self) -> Site:
        if self.hidden and self.caller is not None:
            return self.caller
        line = self.node.lineno
        return Site(
            self.source.file, line, self.source.column(line, self.node.col_offset), self.caller
        )

    def clear_jumps(self) -> None:
        """For code that runs only if nothing has jumped."""
        self.variables[SKIP] = self.variables[STOP] = self.variables[RETURNED] = False

    def lookup(self, name: str) -> Any:
        frame: Frame | None = self
        while frame is not None:
            if name in frame.variables:
                return usable(frame.variables[name])
            if name in frame.summary.assigned:
                fail(f"`{name}` is used before it is assigned")
            if name in frame.closure:
                try:
                    return _from_outside(frame.closure[name].cell_contents)
                except ValueError:
                    fail(f"`{name}` is used before it is assigned")
            frame = frame.parent
        if name in self.globals:
            return _from_outside(self.globals[name])
        if not hasattr(builtins, name):
            fail(f"`{name}` is not defined", help=self._advice(name))
        return getattr(builtins, name)

    def _advice(self, name: str) -> str:
        from cake import lang

        if name in lang.__all__:
            return "import it from `cake.lang`"
        return suggest(name, [*self.variables, *self.globals, *lang.__all__])

    def owner(self, name: str) -> Frame:
        """The scope in which an assignment to `name` lands."""
        if name not in self.summary.nonlocals:
            return self
        frame = self.parent
        while frame and name not in frame.variables and name not in frame.summary.assigned:
            frame = frame.parent
        if frame is None:
            fail(f"`{name}` belongs to a function outside the kernel, so it is a constant")
        return frame


def suggest(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, [k for k in known if not k.startswith((".", "_"))], n=1)
    return f"did you mean `{close[0]}`?" if close else ""


def _from_outside(value: Any) -> Any:
    """Lets loops and branches notice changes to an object that the kernel did not make."""
    if not callable(value) and not isinstance(value, int | float | str):
        trace = current()
        if id(value) not in trace.outside:
            trace.outside[id(value)] = value
            for watcher in trace.watchers:
                watcher(value)
    return value

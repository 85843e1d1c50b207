"""`cake.kernel` and `cake.program`: Python functions that translate to IR."""

from __future__ import annotations

import inspect
import re
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from cake.errors import CakeError, CompileError, UsageError
from cake.lang import arithmetic, attributes, host, signature
from cake.lang.interpreter import calls
from cake.lang.interpreter.frames import Frame
from cake.lang.interpreter.source import find_syntax, read_source
from cake.lang.trace import Block, Entry, Site, Trace, active, current, fail, make_finding, mismatch
from cake.lang.types import DTYPES_BY_IR
from cake.lang.values import Value, describe, emit, wrap
from cake.targets import DEFAULT_TARGET

Space = Mapping[str, Iterable[Any]]


class Definition:
    """A kernel or a program. `parameters` holds the compile-time parameters and their defaults.

    `space` holds the values worth trying for those of them that change only the schedule.
    """

    def __init__(
        self,
        function: Any,
        target: str | None,
        options: Mapping[str, Any] | None,
        space: Space | None = None,
    ) -> None:
        if not isinstance(function, types.FunctionType):
            raise UsageError(f"a kernel or a program must be a function, but got {function!r}")
        self.name = self.__name__ = function.__name__
        self.__doc__ = function.__doc__
        self.target = target
        self.parameters: Mapping[str, Any] = signature.parameter_defaults(function)
        self.space = _read_space({} if space is None else space, self.parameters)
        self.is_program = options is None
        self._python = function
        self._options = options or {}
        # The file may change before the function is traced.
        self._text = read_source(function)

    def __repr__(self) -> str:
        return f"<cake.{'program' if self.is_program else 'kernel'} {self.name}>"

    def ir(self, target: str | None = None, **parameters: Any) -> str:
        """The verified IR, with the author's locations."""
        if target is not None and not isinstance(target, str):
            raise UsageError(f"a target is a name such as `{DEFAULT_TARGET}`, but got {target!r}")
        bound = signature.bind_parameters(self._python, parameters)
        trace = Trace(target or self.target)
        token = active.set(trace)
        try:
            self._emit(bound)
            return trace.finish()
        except CakeError:
            raise
        except (Exception, SystemExit) as error:
            if not trace.frames:
                raise
            raise CompileError([make_finding(trace.site(), _explain(error))]) from None
        finally:
            active.reset(token)

    def _function(self) -> calls.Function:
        syntax = find_syntax(self._python, self._text)
        code = self._python.__code__
        if syntax is not None:
            current().texts[code.co_filename] = self._text
            return calls.Function.of(self._python, syntax)
        site = Site(code.co_filename, code.co_firstlineno, 0, None)
        if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise CompileError([make_finding(site, "a kernel cannot be `async`")])
        raise UsageError(
            f"{site.location}: cannot read the source of `{self.name}`; define it in a file"
        )

    def _option(self, name: str, value_of: Callable[[str], Any]) -> Any:
        """An option of the decorator. A function takes the values that its arguments name."""
        option = self._options.get(name)
        if not callable(option):
            return option
        names = inspect.signature(option).parameters
        return calls.invoke(option, **{key: value_of(key) for key in names})

    def _attributes(
        self, symbol: str, arguments: list[signature.Argument], parameters: dict[str, Any]
    ) -> str:
        def parameter(name: str) -> Any:
            if name not in parameters:
                known = ", ".join(parameters) or "none"
                fail(f"an option names `{name}`, but the compile-time parameters are {known}")
            return parameters[name]

        names = ", ".join(attributes.string(argument.name) for argument in arguments)
        target = current().target or self.target
        return attributes.entries(
            sym_name=attributes.string(symbol),
            names=f"[{names}]",
            target=None if self.is_program else attributes.string(target, "`target`"),
            warps=attributes.count(self._option("warps", parameter), "`warps`"),
            cluster=attributes.array(self._option("cluster", parameter), "`cluster`"),
            occupancy=attributes.count(self._option("occupancy", parameter), "`occupancy`"),
            cooperative=attributes.unit(
                self._option("cooperative", parameter) or False, "`cooperative`"
            ),
        )

    def _declare_grid(self, variables: dict[str, Any]) -> None:
        entry = current().entry
        device = {"sms": host.multiprocessors, "resident": host.resident_ctas}

        def value_of(name: str) -> Any:
            if name in entry.settable or name in entry.parameters:
                return host.size(name) if name not in entry.parameters else entry.parameters[name]
            if name not in device and name not in variables:
                known = ", ".join([*entry.settable, *entry.parameters, *device])
                fail(f"`grid` names `{name}`, but can take only {known}")
            return variables[name] if name in variables else device[name]()

        if self._options.get("grid") is not None:
            host.grid(self._option("grid", value_of))

    def _emit(self, parameters: dict[str, Any]) -> tuple[str, list[signature.Argument]]:
        """Adds the kernel or the program to the module, once for each set of parameters."""
        trace = current()
        for symbol, (definition, bound, arguments) in trace.symbols.items():
            if definition is self and repr(bound) == repr(parameters) and bound == parameters:
                return symbol, arguments
        symbol = stem = re.sub(r"[^A-Za-z0-9_]", lambda c: f"_u{ord(c[0]):04x}", self.name)
        while symbol in trace.symbols:
            symbol = f"{stem}_{len(trace.symbols)}" if symbol == stem else f"{symbol}_"

        function = self._function()
        node = function.syntax.node
        outer = trace.blocks, trace.frames, getattr(trace, "entry", None), trace.control_depth
        hint, trace.name_hint = trace.name_hint, None
        head = function.frame(parameters, None)
        trace.blocks, trace.frames = [Block(0, [])], [head]
        arguments = signature.read_arguments(head, node, self._python, parameters)
        trace.symbols[symbol] = self, parameters, arguments
        text = self._attributes(symbol, arguments, parameters)
        domains: dict[str, Any] = {}
        open_ops, watchers, mode = trace.open_ops, len(trace.watchers), trace.mode
        while True:
            trace.blocks, trace.frames, trace.control_depth = [Block(0, [])], [head], 0
            try:
                self._trace_body(function, arguments, parameters, text, domains)
                break
            except host.LateDomain:
                while trace.open_ops > open_ops:
                    trace.discard()
                del trace.watchers[watchers:]
                trace.mode, trace.name_hint = mode, None
        trace.blocks, trace.frames, entry, trace.control_depth = outer
        trace.name_hint = hint
        if entry is not None:
            trace.entry = entry
        return symbol, arguments

    def _trace_body(
        self,
        function: calls.Function,
        arguments: list[signature.Argument],
        parameters: dict[str, Any],
        text: str,
        domains: dict[str, Any],
    ) -> None:
        trace = current()
        op = "cake.program" if self.is_program else "cake.kernel"
        trace.blocks = trace.open(op, [], text, [[argument.type for argument in arguments]])
        (block,) = trace.blocks
        settable = {argument.name: False for argument in arguments if argument.type == "i32"}
        settable |= {size: True for argument in arguments for size in argument.sizes}
        trace.entry = Entry(self.is_program, parameters, block, settable, domains)
        values = {
            a.name: wrap(result) for a, result in zip(arguments, block.arguments, strict=True)
        }
        self._run_body(function, values, parameters)
        trace.close([])

    def _run_body(
        self, function: calls.Function, values: dict[str, Any], parameters: dict[str, Any]
    ) -> None:
        self._declare_grid(values)
        frame: Frame = function.frame({**values, **parameters}, None)
        if (result := function.run(frame)) is not None:
            fail(
                f"`{self.name}` cannot return a value, but returns {describe(result)}",
                help="store it in an `Out` tensor",
            )

    def __call__(self, /, *args: Any, **keywords: Any) -> None:
        """In a program, launches the kernel."""
        trace = active.get(None)
        if trace is None:
            raise UsageError(
                f"`{self.name}` must be compiled first: `cake.compile({self.name})(...)`"
            )
        if not trace.entry.is_program:
            fail(
                f"only a program can launch `{self.name}`",
                rule="misplaced",
                help="a helper of a kernel is a plain function, without a decorator",
            )
        trace.admit()
        names = [n for n in inspect.signature(self._python).parameters if n not in self.parameters]
        given = dict(zip(names, args, strict=False))
        given |= {name: keywords.pop(name) for name in names[len(args) :] if name in keywords}
        if len(args) > len(names) or len(given) != len(names):
            count = max(len(args), len(given))
            mismatch(
                f"`{self.name}` takes {len(names)} arguments ({', '.join(names)}), but got {count}"
            )
        try:
            parameters = signature.bind_parameters(self._python, keywords)
        except UsageError as error:
            fail(str(error))
        if self.is_program:
            self._function()(*given.values(), **parameters)
            return
        with trace.own_limits():
            symbol, arguments = self._emit(parameters)
        operands = [_operand(given[argument.name], argument) for argument in arguments]
        emit("cake.launch", *operands, attributes=f"kernel = @{symbol}")


def _read_space(space: Space, parameters: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    if not isinstance(space, Mapping):
        raise UsageError(f"`space` needs values for each parameter's name, but got {space!r}")
    result = {}
    for name, values in space.items():
        if name not in parameters:
            known = ", ".join(parameters) or "none"
            raise UsageError(f"`space` names `{name}`, but the compile-time parameters are {known}")
        listed = isinstance(values, Iterable) and not isinstance(values, str)
        choices = result[name] = tuple(values) if listed else ()
        if not choices or not all(isinstance(choice, int | float | str) for choice in choices):
            raise UsageError(
                f"`space` needs a list of numbers, flags or strings for `{name}`, "
                f"but got {values!r}"
            )
    return result


def _operand(value: Any, argument: signature.Argument) -> Any:
    if argument.type in DTYPES_BY_IR:
        return arithmetic.scalar(value, DTYPES_BY_IR[argument.type], f"`{argument.name}`")
    if not isinstance(value, Value):
        mismatch(f"`{argument.name}` must be a tensor, but got {describe(value)}")
    return value


def _explain(error: BaseException) -> str:
    """Words an exception from compile-time code."""
    if isinstance(error, RecursionError):
        return "the code is nested too deeply, or recurses without end"
    if isinstance(error, KeyError):
        return f"there is no key {error}"
    if isinstance(error, TypeError | IndexError | AssertionError) and str(error):
        return str(error)
    return f"compile-time code raised {type(error).__name__}" + (f": {error}" if str(error) else "")


def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    target: str = DEFAULT_TARGET,
    warps: Any = None,
    cluster: Any = None,
    occupancy: Any = None,
    grid: Any = None,
    cooperative: Any = False,
    space: Space | None = None,
) -> Any:
    """Makes a function a kernel.

    Each option is a constant, or a function whose arguments name compile-time parameters. That of
    `grid` may also name sizes, `sms` and `resident`. `space` lists the values that `cake evolve`
    may give to compile-time parameters.
    """
    options = {
        "warps": warps,
        "cluster": cluster,
        "occupancy": occupancy,
        "grid": grid,
        "cooperative": cooperative,
    }
    if function is None:
        return lambda decorated: Definition(decorated, target, options, space)
    return Definition(function, target, options, space)


def program(
    function: Callable[..., Any] | None = None,
    /,
    *,
    target: str | None = None,
    space: Space | None = None,
) -> Any:
    """Makes a function host code that launches kernels. A `target` replaces the kernels' own."""
    if function is None:
        return lambda decorated: Definition(decorated, target, None, space)
    return Definition(function, target, None, space)

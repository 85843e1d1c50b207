"""The state of one translation to IR: the builder, the place in the source, and errors."""

from __future__ import annotations

import contextlib
import enum
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from cake import _cake
from cake.errors import CompileError, InternalError, UsageError
from cake.findings import Finding, Location, Note

if TYPE_CHECKING:
    from cake.lang.interpreter.frames import Frame

MAX_OPS = 100_000
MAX_STEPS = 500_000
# How far an attempt goes before the general way is taken instead.
MAX_CONSTANT_STEPS = 50_000
MAX_SPECULATED_OPS = 16

_GATES = {
    "invalid-python": "conformance",
    "type-mismatch": "consistency",
    "misplaced": "schedule",
    "out-of-bounds": "safety",
    "division-by-zero": "safety",
    "endless-loop": "safety",
}

# A value's handle in the builder, and its type.
Result = tuple[int, str]


class Site(NamedTuple):
    """A place in the source, and the call that led there."""

    file: str
    line: int
    column: int
    caller: Site | None

    @property
    def location(self) -> Location:
        return Location(self.file, self.line, self.column)


class Mode(enum.Enum):
    """Which ops may be added."""

    ANY = enum.auto()
    # An attempt to run code at compile time: none.
    CONSTANT = enum.auto()
    # An attempt to run both arms of a branch and select: a little harmless arithmetic.
    SPECULATIVE = enum.auto()
    # The body of a map or a reduction, whose branches are always selects.
    ELEMENT = enum.auto()


class _Abandon(BaseException):
    """The current attempt needs an op that its mode forbids."""


@dataclass
class Block:
    handle: int
    arguments: list[Result]
    # Results that equal ops may share, here and in the blocks inside.
    shared: dict[Any, Any] = field(default_factory=dict)


@dataclass
class Entry:
    """The kernel or program being traced."""

    is_program: bool
    parameters: dict[str, Any]
    block: Block
    # The sizes that its arguments can set, and whether they are dimensions.
    settable: dict[str, bool]
    # For each declared size, its domain and the place of the declaration.
    domains: dict[str, tuple[dict[str, int], Site]]
    sizes: dict[str, Any] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)
    role: str | None = None
    in_route: bool = False
    # For each variable that a role has changed: its cell, what it holds now, and what it held.
    before_roles: list[tuple[Any, Any, Any]] = field(default_factory=list)


class Trace:
    """Adds ops to one module. An error ends the trace, so nothing here cleans up after one."""

    entry: Entry

    def __init__(self, target: str | None) -> None:
        self.target = target
        self.builder = _cake.Builder()
        self.identity = object()
        # The files of the kernels, as they were when those were defined.
        self.texts: dict[str, str] = {}
        self.blocks = [Block(0, [])]
        self.frames: list[Frame] = []
        # Mutable objects from outside the kernel that it has named, and who must hear of more.
        self.outside: dict[int, Any] = {}
        self.watchers: list[Callable[[Any], None]] = []
        # Python's iterators, and how many watchers there were when each was made.
        self.iterators: dict[int, tuple[Any, int]] = {}
        self.mode = Mode.ANY
        # How many run-time loops and branches enclose the code being traced.
        self.control_depth = 0
        # The variable that the current statement assigns, after which resources are named.
        self.name_hint: str | None = None
        # The symbol of each kernel that has been emitted, with its parameters.
        self.symbols: dict[str, Any] = {}
        self._locations: dict[Site, int] = {}
        self._open_ops = 0
        self._ops = 0
        self._steps = 0
        self._attempt_limit = 0

    def site(self) -> Site:
        return self.frames[-1].site()

    def _location(self, site: Site | None) -> int:
        if site is None:
            return 0
        if site not in self._locations:
            caller = self._location(site.caller)
            # A path need not be UTF-8.
            file = site.file.encode(errors="replace").decode()
            self._locations[site] = self.builder.location(file, site.line, site.column, caller)
        return self._locations[site]

    def _raise_findings(self) -> NoReturn:
        findings = [Finding.from_json(data) for data in json.loads(self.builder.take_findings())]
        if not findings:
            raise InternalError(f"{self.site().location}: an op was refused without a reason")
        raise CompileError(findings)

    def step(self) -> None:
        """Counts one statement or iteration of the interpreter."""
        self._steps += 1
        if self.mode is Mode.CONSTANT and self._steps > self._attempt_limit:
            raise _Abandon
        if self._steps > MAX_STEPS:
            fail(f"compile-time code still runs after {MAX_STEPS} steps", help=_UNROLLING_HELP)

    @contextlib.contextmanager
    def own_limits(self) -> Iterator[None]:
        """Each kernel of a program may be as large as one on its own."""
        spent, self._ops, self._steps = (self._ops, self._steps), 0, 0
        yield
        self._ops, self._steps = spent

    def admit(self, *, harmless: bool = False) -> None:
        """Announces an op, and gives up the current attempt if that may not have it."""
        self._ops += 1
        if self.mode is Mode.CONSTANT:
            raise _Abandon
        if self.mode is Mode.SPECULATIVE and (not harmless or self._ops > self._attempt_limit):
            raise _Abandon
        if self._ops > MAX_OPS:
            fail(f"the kernel unrolls to more than {MAX_OPS} ops", help=_UNROLLING_HELP)

    def attempt(self, mode: Mode, action: Callable[[], object]) -> bool:
        """Runs `action` with only the ops of `mode`, and says whether it got through."""
        if self.mode in (Mode.CONSTANT, mode):
            action()
            return True
        outer = self.mode, self._attempt_limit
        frames, nodes = list(self.frames), [frame.node for frame in self.frames]
        before = self.control_depth, self.name_hint, self._steps, len(self.watchers)
        self.mode = mode
        if mode is Mode.CONSTANT:
            self._attempt_limit = self._steps + MAX_CONSTANT_STEPS
        else:
            self._attempt_limit = self._ops + MAX_SPECULATED_OPS
        try:
            action()
        except _Abandon:
            self.control_depth, self.name_hint, self._steps, watchers = before
            del self.watchers[watchers:]
            self.frames[:] = frames
            for frame, node in zip(frames, nodes, strict=True):
                frame.node = node
            return False
        finally:
            self.mode, self._attempt_limit = outer
        return True

    def add(
        self,
        name: str,
        operands: list[int],
        attributes: str = "",
        types: str | None = None,
        *,
        harmless: bool = False,
        block: Block | None = None,
        site: Site | None = None,
    ) -> list[Result]:
        """Adds an op. A `harmless` one has no effect, is cheap and cannot fail."""
        self.admit(harmless=harmless)
        handle = (block or self.blocks[-1]).handle
        location = self._location(site or self.site())
        results = self.builder.add(name, handle, location, operands, attributes, types)
        if results is None:
            self._raise_findings()
        return results

    def open(
        self, name: str, operands: list[int], attributes: str, regions: Iterable[Iterable[str]]
    ) -> list[Block]:
        """Starts an op with one block for each list of argument types."""
        self.admit()
        location = self._location(self.site())
        types = [", ".join(region) for region in regions]
        blocks = self.builder.open(
            name, self.blocks[-1].handle, location, operands, attributes, types
        )
        if blocks is None:
            self._raise_findings()
        self._open_ops += 1
        return [Block(handle, arguments) for handle, arguments in blocks]

    def close(self, types: Iterable[str] | None = None) -> list[Result]:
        self._open_ops -= 1
        results = self.builder.close(None if types is None else ", ".join(types))
        if results is None:
            self._raise_findings()
        return results

    @property
    def open_ops(self) -> int:
        return self._open_ops

    def discard(self) -> None:
        self._open_ops -= 1
        self.builder.discard()

    def find_shared(self, key: Any) -> Any:
        for block in reversed(self.blocks):
            if key in block.shared:
                return block.shared[key]
        return None

    def finish(self) -> str:
        text = self.builder.finish()
        if text is None:
            self._raise_findings()
        return text

    def resource_name(self, given: str | None, default: str) -> str:
        """`given`, or else the name of the variable being assigned, made unique."""
        self.admit()
        if given is not None and not isinstance(given, str):
            fail(f"a name must be a string, but got {given!r}")
        # Several routes may call one program.
        if given in self.entry.names and not self.entry.in_route:
            fail(f"the name `{given}` is already taken")
        name = stem = given or self.name_hint or default
        count = 0
        while name in self.entry.names:
            count += 1
            name = f"{stem}_{count}"
        self.entry.names.add(name)
        return name


_UNROLLING_HELP = "loop at run time with `range`"

active: ContextVar[Trace] = ContextVar("trace")


def current() -> Trace:
    trace = active.get(None)
    if trace is None:
        raise UsageError("this is an operation of a kernel, but no kernel is being compiled")
    return trace


def make_finding(
    site: Site,
    message: str,
    rule: str = "invalid-python",
    help: str = "",
    notes: Sequence[Note] = (),
) -> Finding:
    calls = []
    caller = site.caller
    while caller is not None:
        calls.append(Note(caller.location, "called from here"))
        caller = caller.caller
    # Recursion repeats its calls.
    all_notes = (*notes, *dict.fromkeys(calls))
    return Finding(rule, _GATES[rule], "error", message, site.location, all_notes, help)


def fail(
    message: str, *, rule: str = "invalid-python", help: str = "", notes: Sequence[Note] = ()
) -> NoReturn:
    """Reports an error at the place that is being traced."""
    raise CompileError([make_finding(current().site(), message, rule, help, notes)])


def mismatch(message: str, *, help: str = "") -> NoReturn:
    fail(message, rule="type-mismatch", help=help)

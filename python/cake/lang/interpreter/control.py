"""Run-time branches and loops: traces their bodies, and carries whatever those change."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from cake.lang import arithmetic, numeric, threads
from cake.lang.interpreter import state
from cake.lang.interpreter.frames import ANYTHING, RESULT, SKIP, UNSET
from cake.lang.interpreter.state import Cell, Snapshot, Varying
from cake.lang.trace import Block, Mode, Result, current, fail
from cake.lang.values import Unusable, Value, classify, emit, usable, wrap

Action = Callable[[], object]

# Each pass over a loop's body but the last finds more that the loop must carry.
_MAX_PASSES = 64


def try_in(mode: Mode, action: Action, *roots: Any) -> bool:
    """Runs `action` if it needs only the ops of `mode`; otherwise it has no effect."""
    before = Snapshot(*roots)
    done = current().attempt(mode, action)
    if not done:
        before.restore()
    before.release()
    return done


def _trace_body(block: Block | None, action: Action) -> None:
    trace = current()
    trace.control_depth += 1
    if block is not None:
        trace.blocks.append(block)
    action()
    if block is not None:
        trace.blocks.pop()
    trace.control_depth -= 1


def _end_block(block: Block, op: str, values: Callable[[], Iterable[Value]]) -> None:
    _trace_body(block, lambda: emit(op, *values()))


def _trace_arms(
    arms: Iterable[tuple[Block | None, Action]], roots: tuple[Any, ...]
) -> tuple[dict[Cell, Any], list[list[tuple[Varying, Any]]]]:
    """The forms of the cells that either arm changes, and each arm's values for them."""
    variables = current().frames[-1].variables
    before = Snapshot(*roots)
    outcomes = []
    for block, action in arms:
        _trace_body(block, action)
        outcomes.append((before.changes(), variables[SKIP] is True))
        before.restore()

    cells = list({cell: None for changes, _ in outcomes for cell in changes})
    views = []
    for changes, jumped in outcomes:
        for cell, (_, new) in changes.items():
            cell.set(new)
        values = [cell.get() for cell in cells]
        # What follows a jump does not read the variables that were still to be set.
        values = [ANYTHING if jumped and value is UNSET else value for value in values]
        views.append([(x, state.detach(x, cells)) for x in values])
        before.restore()
    before.release()

    forms = {}
    leaves: list[list[tuple[Varying, Any]]] = [[], []]
    for cell, (a, copy_a), (b, copy_b) in zip(cells, *views, strict=True):
        if a is b:
            forms[cell] = UNSET if a is ANYTHING and cell.key != RESULT else a
            continue
        forms[cell] = form = state.join(copy_a, copy_b, cell.name, "branch")
        leaves[0] += state.leaves(form, copy_a)
        leaves[1] += state.leaves(form, copy_b)
    return forms, leaves


def _select(condition: Any, form: Varying, a: Any, b: Any) -> Any:
    if a is ANYTHING or b is ANYTHING:
        return state.materialize(form, b if a is ANYTHING else a)
    if isinstance(a, bool) and isinstance(b, bool):
        return condition if a else ~condition
    if form.type == "i1" and (b is False or a is True):
        return condition & a if b is False else condition | b
    x, y = state.materialize(form, a), state.materialize(form, b)
    if classify(form.type)[0] in (numeric.Scalar, numeric.Vector):
        return arithmetic.select(condition, x, y)
    return emit("arith.select", condition, x, y)


def branch(condition: Any, then: Action, otherwise: Action, *roots: Any) -> None:
    """`if` on a run-time i1. Arms of a little harmless arithmetic become selects."""
    trace = current()

    def with_selects() -> None:
        if trace.mode is Mode.CONSTANT:
            trace.admit()
        forms, (left, right) = _trace_arms([(None, then), (None, otherwise)], roots)
        pairs = zip(left, right, strict=True)
        state.assign(forms, [_select(condition, form, a, b) for (form, a), (_, b) in pairs])

    if trace.mode is Mode.ELEMENT:
        with_selects()
        return
    if try_in(Mode.SPECULATIVE, with_selects, *roots):
        return
    blocks = trace.open("scf.if", [condition.handle], "", [[], []])
    forms, leaves = _trace_arms(zip(blocks, (then, otherwise), strict=True), roots)
    for block, pairs in zip(blocks, leaves, strict=True):
        trace.blocks.append(block)
        emit("scf.yield", *(state.materialize(form, value) for form, value in pairs))
        trace.blocks.pop()
    results = trace.close(form.type for form, _ in leaves[0])
    state.assign(
        forms,
        [
            _select(condition, form, a, b) if type(a) is type(b) is bool else wrap(result)
            for result, (form, a), (_, b) in zip(results, *leaves, strict=True)
        ],
    )


def choose(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then() if condition else otherwise()`, for a Python bool or a run-time i1."""
    if isinstance(condition, bool):
        return then() if condition else otherwise()
    box = {RESULT: None}
    branch(
        condition,
        lambda: box.update({RESULT: then()}),
        lambda: box.update({RESULT: otherwise()}),
        box,
    )
    return usable(box[RESULT])


def confine(region: threads.Region, body: Callable[[Any], object]) -> None:
    """A `with` block. Only some threads run it, so no other code may see what it changes."""
    trace = current()
    entered = region.enter()
    before = Snapshot()
    if region.team is not None:
        # Roles run side by side, so each starts from the values that were set before them all.
        for cell, lost, old in trace.entry.before_roles:
            if cell.get() is lost:
                cell.set(old)
    start = Snapshot()
    body(entered)
    region.leave()
    changes = start.changes()
    start.release()
    before.restore()
    before.release()
    what = "a role" if region.team else "`elect`"
    for cell, (old, new) in changes.items():
        if state.join(old, new, cell.name, "block") is old:
            continue
        message = f"{cell.name} is set inside {what}, so other threads do not have it"
        advice = "compute it before the block, or pass it through shared memory"
        if trace.entry.is_program:
            message = f"{cell.name} is set inside a route, which not every call takes"
            advice = "compute it before the routes"
        lost = Unusable(message, advice, "invalid-python", trace.site(), "block")
        cell.set(lost)
        if region.team is not None and old is not UNSET:
            trace.entry.before_roles.append((cell, lost, old))


class _Carried:
    """The cells that a loop carries. Their forms grow until they cover what an iteration leaves.

    `likely` are cells with run-time values that the body seems to assign, which saves a pass.
    """

    def __init__(self, likely: Iterable[Cell], *roots: Any) -> None:
        self._before = Snapshot(*roots)
        self._likely = list(likely)
        self.forms = {cell: state.vary(cell.get()) for cell in self._likely}
        self._at_entry: dict[Cell, Any] = {}
        # Cells that need no carrying, as the body cannot read them before it sets them.
        self._local: dict[Cell, Any] = {}
        self._passes = 0

    def values(self) -> list[Value]:
        return [
            state.materialize(part, value)
            for cell, form in self.forms.items()
            for part, value in state.leaves(form, cell.get())
        ]

    def enter(self, arguments: Iterable[Result]) -> None:
        state.assign_results(self.forms, arguments)
        self._at_entry = {cell: cell.get() for cell in self._likely if self._passes == 0}

    def settle(self) -> bool:
        """After a pass over the body: whether the forms held. If not, takes the pass back."""
        changes = self._before.changes()
        ends = {cell: cell.get() for cell in (*changes, *self.forms)}
        copies = {cell: state.detach(value, changes) for cell, value in ends.items()}
        self._before.restore()
        held = True
        self._local = {}
        for cell, end in ends.items():
            old = self.forms.get(cell, cell.get())
            form = old if end is old else state.join(old, copies[cell], cell.name, "loop")
            if cell in self._at_entry and self._at_entry[cell] is end:
                del self.forms[cell]
                held = False
            elif old is UNSET:
                self._local[cell] = form
            elif form is not old:
                self.forms[cell] = form
                held = False
        if held:
            for cell, end in ends.items():
                cell.set(end)
            return True
        self._passes += 1
        if self._passes > _MAX_PASSES:
            fail(f"the values that this loop carries still change after {_MAX_PASSES} passes")
        current().discard()
        return False

    def finish(self, types: list[str]) -> None:
        results = current().close(types)
        self.abandon()
        state.assign_results(self.forms, results)
        for cell, form in self._local.items():
            cell.set(form)

    def abandon(self) -> None:
        self._before.restore()
        self._before.release()


def counted_loop(
    bounds: tuple[Any, Any, Any], body: Callable[[Any], Any], likely: Iterable[Cell]
) -> bool:
    """An `scf.for`. It is not added, and the answer is False, if `body` says that it may stop."""
    trace = current()
    carried = _Carried(likely)
    while True:
        initial = carried.values()
        types = [value.type for value in initial]
        operands = [value.handle for value in (*bounds, *initial)]
        (block,) = trace.open("scf.for", operands, "", [["i32", *types]])
        index = arithmetic.mark_nonnegative(wrap(block.arguments[0]), bounds[0].nonnegative)
        carried.enter(block.arguments[1:])
        trace.blocks.append(block)
        trace.control_depth += 1
        stops = body(index)
        trace.control_depth -= 1
        trace.blocks.pop()
        if stops is not False:
            trace.discard()
            carried.abandon()
            return False
        if carried.settle():
            _end_block(block, "scf.yield", carried.values)
            carried.finish(types)
            return True


def conditional_loop(
    first: Any, body: Callable[[], Any], likely: Iterable[Cell], *roots: Any
) -> None:
    """An `scf.while` that starts if `first` holds, and goes on as long as `body` says so."""
    trace = current()
    flag = {"go": first}
    carried = _Carried(likely, flag, *roots)
    carried.forms = {Cell(flag, "go"): Varying("i1", False), **carried.forms}
    while True:
        initial = carried.values()
        types = [value.type for value in initial]
        head, block = trace.open(
            "scf.while", [value.handle for value in initial], "", [types, types]
        )
        carried.enter(block.arguments)
        _trace_body(block, lambda: flag.update(go=body()))
        endless = flag["go"] is True
        if carried.settle():
            break
    if endless:
        fail("this loop never ends", rule="endless-loop")
    _end_block(block, "scf.yield", carried.values)
    _end_block(head, "scf.condition", lambda: map(wrap, [head.arguments[0], *head.arguments]))
    carried.finish(types)

"""A kernel compiled twice: as it ships, and with instruments."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from cake.compiler import Compiled, Source, compile
from cake.compiler.source import source_of
from cake.errors import UsageError

if TYPE_CHECKING:
    from cake.lang import Definition

# The assembler's findings that instruments can cause.
_HARMS = ("serialized-wgmma", "ignored-budget")


@dataclass(frozen=True)
class Options:
    """What an instrumented build records."""

    # Where a new piece of work begins: lines of the kernel's file, or such as "helper.py:40".
    marks: tuple[int | str, ...] = ()
    # Otherwise the first warp of each instance of a role stands for the others.
    every_warp: bool = False
    # The events that a warp has room for, at least. The totals count those that do not fit too.
    events: int = 8000
    # The most CTAs that record. A larger grid is sampled evenly.
    ctas: int = 160


@dataclass(frozen=True)
class Builds:
    plain: Compiled
    instrumented: Compiled

    @property
    def layouts(self) -> dict[str, Any]:
        """How to read the records of each kernel, by name."""
        assert self.instrumented.profile is not None
        return dict(self.instrumented.profile["kernels"])

    @property
    def side_effects(self) -> list[str]:
        """What the assembler does worse because of the instruments."""
        effects = []
        for name, after in self.instrumented.resources.items():
            before = self.plain.resources[name]
            if after.spill_store_bytes > before.spill_store_bytes:
                effects.append(
                    f"[register-spill] `{name}` spills {after.spill_store_bytes} bytes, "
                    f"where the plain build spills {before.spill_store_bytes}"
                )
        known = {finding.rule for finding in self.plain.findings}
        effects += [
            f"[{finding.rule}] {finding.message}"
            for finding in self.instrumented.findings
            if finding.rule in _HARMS and finding.rule not in known
        ]
        return effects


def build(
    source: Definition | Source | str,
    options: Options | None = None,
    /,
    *,
    forward_to: str | None = None,
    **parameters: Any,
) -> Builds:
    """Checks and compiles both builds. It takes what `cake.compile` takes, and needs no GPU."""
    ir, options = source_of(source, parameters), options or Options()
    marks = [str(mark) for mark in options.marks]
    recorded = asdict(options) | {"marks": marks}
    with ThreadPoolExecutor(1) as thread:
        plain = thread.submit(compile, ir, forward_to=forward_to)
        instrumented = compile(ir, forward_to=forward_to, profile=recorded)
        builds = Builds(plain.result(), instrumented)
    for mark in marks:
        if not any(mark in layout["marks"] for layout in builds.layouts.values()):
            raise UsageError(f"cannot mark line {mark}: the kernel has no code from it")
    return builds

"""Tries the checker on mutants: kernels that differ from a correct one by one edit."""

import enum
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cake
from cake import _cake
from cake.compiler import Source
from cake.errors import CakeError, UsageError
from cake.findings import Finding, Location, Report
from cake.harness.arrays import NumpyArrays
from cake.harness.problem import Instance, Problem
from cake.harness.worker import call_each, step

# So few that the CTAs of a persistent grid take several tiles each.
_MULTIPROCESSORS = 2


class Fate(enum.StrEnum):
    REPORTED = "reported"
    UNDECIDED = "undecided"
    CORRECT = "correct"
    WRONG = "wrong"
    MISSED = "missed"
    CRASHED = "crashed"


MEANINGS = {
    Fate.REPORTED: "the checker gives an error, or a new warning about a wrong result",
    Fate.UNDECIDED: "the checker or the simulator gives up",
    Fate.CORRECT: "passes, and matches the oracle under every timing",
    Fate.WRONG: "passes, and gives the same wrong result under every timing",
    Fate.MISSED: "passes, but hangs, faults or depends on timing",
    Fate.CRASHED: "the checker or the simulator fails",
}


@dataclass(frozen=True)
class Mutant:
    # Whether the edit is to the `authored` or the `derived` IR.
    level: str
    position: int
    kind: str
    description: str
    location: Location
    original: Source
    roles: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.level}-{self.position}"

    def source(self) -> Source:
        text = _cake.mutate(self.original.text, self.original.name, self.position)
        return Source(text, self.original.name)


@dataclass(frozen=True)
class Judgement:
    fate: Fate
    # The first finding's rule, where one decides the fate.
    rule: str | None = None
    detail: str = ""


def _list(source: Source) -> Any:
    return json.loads(_cake.list_mutations(source.text, source.name))


def roles_of(source: Source) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_list(source)["roles"]))


def mutants_of(source: Source) -> list[Mutant]:
    """Edits to what the author wrote, then to the barriers and fences derived from it."""
    roles = roles_of(source)
    derived = Source(cake.emit(source, "derived"), source.name)
    levels = {"authored": source} if "cake_hw.kernel" not in source.text else {}
    return [
        Mutant(
            level,
            position,
            entry["kind"],
            entry["description"],
            Location.from_json(entry["location"]),
            original,
            roles,
        )
        for level, original in (levels | {"derived": derived}).items()
        for position, entry in enumerate(_list(original)["mutations"])
    ]


def adverse_timings(roles: Sequence[str], seed: int) -> Iterator[dict[str, Any]]:
    """Each role as early and as late as allowed, against each extreme of the asynchronous ops."""
    extremes = ("early", "late")
    schedules = [
        {option: role, "warps": warps}
        for role in roles
        for option, warps in zip(("eager_role", "lazy_role"), extremes, strict=True)
    ] or [{"warps": warps} for warps in extremes]
    for schedule, copies, products in itertools.product(schedules, extremes, extremes):
        yield {**schedule, "copies": copies, "products": products}
    for turn in (1, 2):
        yield {"warps": "random", "copies": "random", "products": "random", "seed": 2 * seed + turn}


_problems: list[Problem] = []


def _problem(instance: Instance) -> Problem:
    if not _problems or _problems[0].instance != instance:
        step("running the oracle")
        _problems[:] = [Problem(instance, NumpyArrays(instance.seed))]
    return _problems[0]


def _first(fate: Fate, report: Report, context: str = "") -> Judgement:
    finding = (report.errors or [f for f in report.findings if f.rule == "undecided"])[0]
    return Judgement(fate, finding.rule, f"{context}{finding.location}: {finding.message}")


def simulate_adversely(source: Source, roles: Sequence[str], instance: Instance) -> Judgement:
    """The fate of a kernel that the checker passed."""
    problem = _problem(instance)
    # What is wrong with each distinct result.
    results: dict[bytes, list[str]] = {}
    for timing in adverse_timings(roles, instance.seed):
        step("simulating")
        problem.reset()
        arguments = problem.arguments().values()
        report = cake.simulate(
            source, *arguments, multiprocessors=_MULTIPROCESSORS, keep_going=True, **timing
        )
        if report.verdict != "pass":
            fate = Fate.MISSED if report.errors else Fate.UNDECIDED
            return _first(fate, report, f"in simulation with {timing}: ")
        result = b"".join(b.memory.tobytes() for b in problem.outputs if b.tensor.repeatable)
        if not all(buffer.tensor.repeatable for buffer in problem.outputs):
            # Timing may choose the bits of such an output, but not whether it is right.
            found = problem.faults()
            results[result + bytes([bool(found)])] = found
        elif result not in results:
            results[result] = problem.faults()
    faults = [fault for found in results.values() for fault in found]
    if not faults:
        return Judgement(Fate.CORRECT)
    if len(results) == 1:
        return Judgement(Fate.WRONG, detail=faults[0])
    return Judgement(Fate.MISSED, detail=f"{len(results)} results by timing; in one, {faults[0]}")


def _new_findings(report: Report, original: Source) -> list[Finding]:
    known = {(finding.rule, finding.location) for finding in cake.check(original).findings}
    return [finding for finding in report.findings if (finding.rule, finding.location) not in known]


def judge(
    source: Source, roles: Sequence[str], instance: Instance, original: Source | None = None
) -> Judgement:
    step("checking")
    report = cake.check(source)
    if report.verdict != "pass":
        return _first(Fate.REPORTED if report.errors else Fate.UNDECIDED, report)
    try:
        judgement = simulate_adversely(source, roles, instance)
    except UsageError as error:
        return Judgement(Fate.UNDECIDED, detail=f"it cannot be simulated: {error}")
    # A warning lets a build go on, so it excuses no hang and no race.
    warned = judgement.fate == Fate.WRONG and report.findings
    if warned and original and (new := _new_findings(report, original)):
        return Judgement(Fate.REPORTED, new[0].rule, f"{new[0].location}: {new[0].message}")
    return judgement


def judge_mutant(mutant: Mutant, instance: Instance) -> Judgement:
    step("mutating")
    return judge(mutant.source(), mutant.roles, instance, mutant.original)


def judge_all(mutants: Sequence[Mutant], instance: Instance) -> list[Judgement]:
    """Judges in parallel processes, so that a crash costs one mutant."""
    results = call_each(judge_mutant, [(mutant, instance) for mutant in mutants])
    return [
        Judgement(Fate.CRASHED, detail=str(result)) if isinstance(result, CakeError) else result
        for result in results
    ]

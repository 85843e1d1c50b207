"""A failure that passed the gates becomes a check of the verifier."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cake import lang
from cake.judge import Evaluation
from cake.learn import reduce
from cake.learn.evidence import Record, Run
from cake.learn.proposal import REPRODUCER, Proposal
from cake.learn.replay import Replay

_WRONG = "wrong result"
_TWIN, _RECORDED = "twin", "recorded"
_MOST_RECORDED = 3
# A right candidate that has less than this part of a wrong one's lines is another kernel.
_LEAST_LIKENESS = 0.5


def _objections(e: Evaluation) -> set[str]:
    """The rules by which the gates reported it."""
    passed = e.passed("gates")
    return {
        finding.rule
        for finding in e.findings
        if finding.gate != "hint"
        and finding.rule != "undecided"
        # Once it has passed them, an error is a later stage's.
        and not (passed and finding.severity == "error")
    }


def _symptom(e: Evaluation) -> str | None:
    """How it failed, if the gates had said nothing."""
    if not e.refused or not e.passed("gates") or _objections(e):
        return None
    if errors := [finding.rule for finding in e.findings if finding.severity == "error"]:
        return errors[0]
    fault = " ".join(e.faults[:1])
    # These are about the contract's shapes and the judge's means, and no fault of the schedule.
    if re.search("refuses its arguments|small enough|did not finish|datasheet", fault):
        return None
    return _WRONG if fault.startswith("in the case") else f"failure to {e.stage}"


def _find_twin(record: Record) -> Record | None:
    """The right candidate of the same run that is most like it."""
    own = record.candidate

    def likeness(other: Record) -> tuple[float, int]:
        ours, theirs = own.text.splitlines(), other.candidate.text.splitlines()
        shared = own.settings.items() & other.candidate.settings.items()
        return difflib.SequenceMatcher(None, ours, theirs).ratio(), len(shared)

    right = [other for other in record.run.records if other.is_right]
    best = max(right, key=likeness, default=None)
    return best if best and likeness(best)[0] >= _LEAST_LIKENESS else None


@dataclass(frozen=True)
class _Case:
    record: Record
    twin: Record | None
    signature: str
    text: str
    reduction: str


def _study(record: Record, symptom: str, replay: Replay, tries: int) -> _Case:
    text, twin = record.candidate.text, _find_twin(record)
    until = "simulate" if record.evaluation.stage == "simulate" else "validate"

    def fails_alike(text: str) -> bool:
        return _symptom(replay.evaluate(record.sample(REPRODUCER, text), until)) == symptom

    shows = reduce.limited(fails_alike, tries)
    if not fails_alike(text):
        return _Case(record, twin, symptom, text, "as recorded: it does not fail without a GPU")
    if symptom != _WRONG:
        smaller = reduce.cut_down(text, record.candidate.language, shows)
        sizes = f"{len(text.splitlines())} lines to {len(smaller.splitlines())}"
        return _Case(record, twin, symptom, smaller, f"cut down from {sizes}")
    # Deleting code leaves any kernel wrong, so what shrinks is the distance from a right one.
    if twin is None:
        return _Case(record, None, symptom, text, "as recorded: no right candidate is like it")
    nearer = reduce.narrow_edit(twin.candidate.text, text, shows)
    before, after = (reduce.changed_lines(twin.candidate.text, each) for each in (text, nearer))
    called = set(re.findall(r"(?<![.\w])(\w+)\(", "\n".join(after))) & set(lang.__all__)
    signature = f"{symptom} at {', '.join(sorted(called))}" if called else symptom
    how = f"its difference from `{_TWIN}` is cut down from {len(before)} lines to {len(after)}"
    return _Case(record, twin, signature, nearer, how)


def _size(case: _Case) -> tuple[int, int]:
    """A case that is near its twin says the most."""
    near = case.twin and case.signature.startswith(_WRONG)
    right = case.twin.candidate.text if case.twin and near else ""
    return len(reduce.changed_lines(right, case.text)), len(case.text)


def _detail(e: Evaluation) -> str:
    errors = (f"[{f.rule}] {f.message}" for f in e.findings if f.severity == "error")
    return next(iter([*errors, *e.faults]))


def find(runs: Sequence[Run], replay: Replay, least: int, tries: int) -> Iterator[Proposal]:
    failures: defaultdict[str, list[Record]] = defaultdict(list)
    for record in (record for run in runs for record in run.records):
        if symptom := _symptom(record.evaluation):
            failures[symptom].append(record)
    groups: defaultdict[str, list[_Case]] = defaultdict(list)
    for symptom, records in failures.items():
        for record in records if len(records) >= least else ():
            today = replay.evaluate(record.sample(_RECORDED), "gates")
            if not today.refused and not _objections(today):
                case = _study(record, symptom, replay, tries)
                groups[case.signature].append(case)
    for signature, cases in groups.items():
        if len(cases) < least:
            continue
        best, *others = sorted(cases, key=_size)
        samples = [best.record.sample(REPRODUCER, best.text)]
        samples += [best.twin.sample(_TWIN)] if best.twin else []
        for number, case in enumerate(others[:_MOST_RECORDED], 1):
            samples.append(case.record.sample(f"{_RECORDED}-{number}"))
        yield Proposal(
            "rule",
            signature,
            f"{len(cases)} candidates passed the gates, and then failed: {signature}",
            [case.record.occurrence(_detail(case.record.evaluation)) for case in cases],
            samples,
            best.reduction,
            f"The gates report `{REPRODUCER}`, with an error or a warning, "
            f"and say nothing about `{_TWIN}` if there is one. `{_RECORDED}-N` failed alike, and "
            "are there to be read. Catch the kind of fault, and not this kernel.",
        )


def unmet(proposal: Proposal, replay: Replay) -> Iterator[str]:
    (reproducer,) = proposal.named(REPRODUCER)
    e = replay.evaluate(reproducer, "gates")
    if not _objections(e):
        yield f"the gates say nothing about `{REPRODUCER}`"
    for twin in proposal.named(_TWIN):
        e = replay.evaluate(twin, "gates")
        if e.refused or _objections(e):
            yield f"`{_TWIN}` is right, but is reported: {', '.join([*_objections(e), *e.faults])}"

"""An operation that authors reach for, and that the language lacks, becomes a primitive."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from cake import lang
from cake.judge import Candidate, Evaluation
from cake.learn import reduce
from cake.learn.evidence import Record, Run
from cake.learn.proposal import REPRODUCER, Occurrence, Proposal, Sample
from cake.learn.replay import Replay

_RECORDED = "recorded"
_MOST_RECORDED = 3
# Python's and the front end's messages have no member for the name.
_NOT_IN_LANGUAGE = re.compile(
    r"cannot import name '(\w+)' from 'cake\.lang"
    r"|(?:a run-time \w+|fragment[^`\n]*|a vector[^`\n]*|<module 'cake[^`\n]*`) "
    r"has no attribute `(\w+)`"
    r"|\[unsupported-op\][^\n]*\b(?:arith|math|vector|gpu|nvvm)\.(\w+)"
)
_IMPORT_ONLY = """\
import cake
from cake.lang import {name}


@cake.kernel(warps=1)
def empty():
    pass
"""
_UNDEFINED = re.compile(r"`(\w+)` is not defined")


def _messages(e: Evaluation) -> str:
    errors = [f"[{f.rule}] {f.message}" for f in e.findings if f.severity == "error"]
    return "\n".join([*errors, *e.faults])


def _named_in(text: str) -> Iterator[str]:
    return (next(filter(None, match.groups())) for match in _NOT_IN_LANGUAGE.finditer(text))


def _calls(candidate_text: str, name: str) -> bool:
    tree = reduce.parse(candidate_text)
    return tree is not None and any(
        isinstance(node, ast.Call)
        and getattr(node.func, "id", getattr(node.func, "attr", None)) == name
        for node in ast.walk(tree)
    )


def _missing(e: Evaluation) -> str | None:
    """An undefined name counts only if it is called, and is not merely left unimported."""
    if not e.refused or e.passed("gates"):
        return None
    text = _messages(e)
    undefined = (
        name
        for name in _UNDEFINED.findall(text)
        if name not in lang.__all__ and any(_calls(t, name) for t in e.candidate.texts.values())
    )
    return next(iter([*_named_in(text), *undefined]), None)


def _strings(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for member in data.values() if isinstance(data, dict) else data:
            yield from _strings(member)


def _met_by_agent(run: Run) -> set[str]:
    """An agent tries most things with its own tools, and works round them before it submits."""
    texts = (text for event in run.history.named("log") for text in _strings(event["data"]))
    return {name for text in texts for name in _named_in(text)}


def _cut_down(record: Record, name: str, replay: Replay, tries: int) -> tuple[Sample, str]:
    text, language = record.candidate.text, record.candidate.language
    lacks = reduce.limited(
        lambda text: _missing(replay.evaluate(record.sample(REPRODUCER, text), "gates")) == name,
        tries,
    )
    # An import alone would fail too, and would not show how the operation is meant to be used.
    used = language == "python" and _calls(text, name)
    smaller = reduce.cut_down(text, language, lambda t: (not used or _calls(t, name)) and lacks(t))
    sizes = f"{len(text.splitlines())} lines to {len(smaller.splitlines())}"
    return record.sample(REPRODUCER, smaller), f"cut down from {sizes}"


def find(runs: Sequence[Run], replay: Replay, least: int, tries: int) -> Iterator[Proposal]:
    records: defaultdict[str, list[Record]] = defaultdict(list)
    occurrences: defaultdict[str, list[Occurrence]] = defaultdict(list)
    for run in runs:
        met = _met_by_agent(run)
        for record in run.records:
            if name := _missing(record.evaluation):
                met.discard(name)
                records[name].append(record)
                # The rest of an import's message is a path on the run's machine.
                detail = re.sub(r" \(/.*\)$", "", _messages(record.evaluation).partition("\n")[0])
                occurrences[name].append(record.occurrence(detail))
        for name in sorted(met):
            occurrences[name].append(Occurrence(run.name, "", "in an agent's own call of a tool"))
    for name, seen in occurrences.items():
        if len(seen) < least:
            continue
        shortest = sorted(records[name], key=lambda record: len(record.candidate.text))
        samples = [r.sample(f"{_RECORDED}-{n}") for n, r in enumerate(shortest[:_MOST_RECORDED], 1)]
        if shortest:
            reproducer, reduction = _cut_down(shortest[0], name, replay, tries)
        else:
            task = next(run for run in runs if run.name == seen[0].run).history.task
            reproducer = Sample(REPRODUCER, task, Candidate(_IMPORT_ONLY.format(name=name)))
            reduction = "only the import: no candidate that uses it was submitted"
        yield Proposal(
            "primitive",
            name,
            f"authors reached for `{name}` {len(seen)} times, and the language lacks it",
            seen,
            [reproducer, *samples],
            reduction,
            f"`{REPRODUCER}` no longer lacks `{name}`, and it or a `{_RECORDED}-N` translates. Of "
            "those that pass the gates, at least one matches its oracle in the simulator.",
        )


def unmet(proposal: Proposal, replay: Replay) -> Iterator[str]:
    (reproducer,) = proposal.named(REPRODUCER)
    if _missing(own := replay.evaluate(reproducer, "gates")) == proposal.signature:
        yield f"`{REPRODUCER}` still lacks `{proposal.signature}`"
        return
    # A candidate that never ran may have other faults, so not all need be right.
    results = [replay.evaluate(sample, "validate") for sample in proposal.named(_RECORDED)]
    if not any(e.passed("translate") for e in (own, *results)):
        yield f"no kernel that uses `{proposal.signature}` translates: {_messages(own)}"
    ran = [e for e in results if e.passed("gates")]
    if ran and all(e.refused for e in ran):
        yield f"no candidate that uses `{proposal.signature}` is right: {_messages(ran[0])}"

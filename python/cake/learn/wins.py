"""A change that has paid more than once becomes a tactic."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median, quantiles

from cake import tactics
from cake.harness.contract import format_entries
from cake.judge import Evaluation
from cake.learn import reduce
from cake.learn.evidence import Record, Run
from cake.learn.proposal import REPRODUCER, Proposal, Sample
from cake.learn.replay import Replay

# A smaller ratio of times is no win, and its inverse no loss.
LEAST_RATIO = 1.05
_AFTER = "after"
_MOST_PAIRS = 4


def _count_ops(ir: str) -> Counter[str]:
    return Counter(re.findall(r"^\s*(?:%[^=\n]*= )?\"?(\w+\.\w+)", ir, re.MULTILINE))


def describe_edit(before: str, after: str) -> str:
    """Names a change of IR by the ops that it adds and drops. Arithmetic counts only by itself."""
    old, new = _count_ops(before), _count_ops(after)
    changed = sorted(op for op in old | new if old[op] != new[op])
    telling = [op for op in changed if op.startswith(("cake", "scf.for", "scf.if"))] or changed
    parts = [f"{'more' if new[op] > old[op] else 'fewer'} {op}" for op in telling]
    return ", ".join(parts) or "other constants or attributes"


def _settings(e: Evaluation) -> dict[str, object]:
    return {name: values[0] for name, values in e.space.items()} | dict(e.candidate.settings)


def _describe_change(before: Evaluation, after: Evaluation) -> str | None:
    """None unless they differ in one parameter alone, or one is an edit of the other."""
    old, new = _settings(before), _settings(after)
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    if before.candidate.tactics != after.candidate.tactics:
        return None
    if before.candidate.texts != after.candidate.texts:
        edited = before.id in after.candidate.parents and not changed
        return describe_edit(before.ir, after.ir) if edited else None
    if len(changed) != 1:
        return None
    was, now = old.get(changed[0]), new.get(changed[0])
    if type(was) is type(now) is int:
        assert isinstance(was, int) and isinstance(now, int)
        return f"{'larger' if now > was else 'smaller'} {changed[0]}"
    return None if now is None else f"{changed[0]}={now}"


@dataclass(frozen=True)
class _Pair:
    before: Record
    after: Record
    # Takes the GPU's drift out of a time.
    level: Callable[[Evaluation], float]

    @property
    def ratio(self) -> float:
        return self.level(self.before.evaluation) / self.level(self.after.evaluation)

    @property
    def is_win(self) -> bool:
        """The middle halves of the two sets of times must not meet."""
        slow, fast = (record.evaluation.times_us for record in (self.before, self.after))
        apart = min(len(slow), len(fast)) < 2 or quantiles(fast)[2] < quantiles(slow)[0]
        return self.ratio >= LEAST_RATIO and apart

    @property
    def size(self) -> tuple[int, int]:
        texts = self.before.candidate.text, self.after.candidate.text
        return len(reduce.changed_lines(*texts)), len(texts[0])

    @property
    def detail(self) -> str:
        shape = format_entries(self.after.run.history.task.shape)
        times = f"{self.before.time_us:g} us to {self.after.time_us:g} us"
        return f"from {self.before.evaluation.id}: {times} at {shape}"


def _covering(signature: str) -> list[tactics.Tactic]:
    return [tactic for tactic in tactics.catalogue() if signature in tactic.covers]


def find(runs: Sequence[Run], replay: Replay, least: int, tries: int) -> Iterator[Proposal]:
    del replay, tries
    groups: defaultdict[str, list[_Pair]] = defaultdict(list)
    for run in runs:
        timed = [record for record in run.records if record.time_us]
        level = run.history.leveller()
        for before, after in itertools.permutations(timed, 2):
            same_card = before.evaluation.device == after.evaluation.device
            if same_card and (change := _describe_change(before.evaluation, after.evaluation)):
                groups[change].append(_Pair(before, after, level))
    for signature, pairs in groups.items():
        wins = sorted((pair for pair in pairs if pair.is_win), key=lambda pair: pair.size)
        losses = [pair for pair in pairs if pair.ratio <= 1 / LEAST_RATIO]
        if len(wins) < max(least, 2 * len(losses)) or _covering(signature):
            continue
        # The first of each run comes before the second of any.
        firsts = {pair.after.run: pair for pair in reversed(wins)}.values()
        shown = sorted(wins, key=lambda pair: pair not in firsts)[:_MOST_PAIRS]
        samples = []
        for number, pair in enumerate(shown):
            suffix = f"-{number + 1}" * bool(number)
            samples += [pair.before.sample(REPRODUCER + suffix), pair.after.sample(_AFTER + suffix)]
        yield Proposal(
            "tactic",
            signature,
            f"`{signature}` won {len(wins)} of {len(pairs)} times and lost {len(losses)}; "
            f"the median win is {median(pair.ratio for pair in wins):.2f}x",
            [pair.after.occurrence(pair.detail) for pair in (*wins, *losses)],
            samples,
            f"the nearest of {len(wins)} measured pairs; `{_AFTER}` differs in "
            + (f"{wins[0].size[0]} lines" if wins[0].size[0] else "one parameter"),
            f"A tactic in python/cake/tactics has `{signature}` in its `covers`, a precondition, a "
            f"change, and as evidence the recorded times of `{REPRODUCER}` and `{_AFTER}`. If the "
            f"change is mechanical, make it a pass: on each `{REPRODUCER}` it must then make the "
            "same kind of change, and leave the kernel right.",
        )


def _check_pass(
    tactic: tactics.Tactic, before: Sample, after: Sample, replay: Replay
) -> str | None:
    old, new = (replay.evaluate(sample, "translate").ir for sample in (before, after))
    for spelling in tactic.spellings:
        candidate = replace(before.candidate, tactics=[*before.candidate.tactics, spelling])
        changed = replace(before, candidate=candidate)
        ir = replay.evaluate(changed, "translate").ir
        if ir != old and describe_edit(old, ir) == describe_edit(old, new):
            e = replay.evaluate(changed, "validate")
            if not e.refused and e.verdict == replay.evaluate(before, "gates").verdict:
                return None
            causes = [*e.faults, *(finding.message for finding in e.findings)]
            return f"`{spelling}` spoils `{before.name}`: {'; '.join(causes)}"
    return f"`{tactic.name}` does not do to `{before.name}` what `{after.name}` does"


def unmet(proposal: Proposal, replay: Replay) -> Iterator[str]:
    if not (covering := _covering(proposal.signature)):
        yield f"no tactic covers `{proposal.signature}`"
        return
    tactic = covering[0]
    pairs = list(zip(proposal.named(REPRODUCER), proposal.named(_AFTER), strict=True))
    before, after = pairs[0]
    if not (tactic.precondition.strip() and tactic.change.strip()):
        yield f"`{tactic.name}` needs a precondition and a change"
    # A file rounds its times to a tenth of a microsecond.
    if not any(
        max(abs(each.before_us - (before.time_us or 0)), abs(each.after_us - (after.time_us or 0)))
        < 0.1
        for each in tactic.evidence
    ):
        yield f"`{tactic.name}` lacks the evidence of {before.time_us} us to {after.time_us} us"
    if tactic.flag:
        yield from filter(None, (_check_pass(tactic, *pair, replay) for pair in pairs))

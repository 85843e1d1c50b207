"""A misprediction that recurs becomes a correction of the cost model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from cake.compiler.calibrations import card_name
from cake.learn.evidence import Record, Run
from cake.learn.proposal import REPRODUCER, Proposal
from cake.learn.replay import Replay

# The error that the model is meant to keep to for nine kernels in ten.
TOLERANCE = 0.25
_RECORDED = "recorded"
_MOST_RECORDED = 4


def _is_suspect(record: Record) -> bool:
    """What the run itself predicted well is not estimated again."""
    then = record.evaluation.estimate_us
    return bool(record.time_us) and (then is None or abs(then / record.time_us - 1) > TOLERANCE)


def _detail(predicted_us: float, measured_us: float) -> str:
    error = predicted_us / measured_us - 1
    return f"predicted {predicted_us:.1f} us, measured {measured_us:.1f} us ({error:+.0%})"


def find(runs: Sequence[Run], replay: Replay, least: int, tries: int) -> Iterator[Proposal]:
    del tries
    groups: defaultdict[str, list[tuple[Record, float]]] = defaultdict(list)
    for record in (record for run in runs for record in run.records if _is_suspect(record)):
        estimate = replay.estimate(record.sample(_RECORDED), record.evaluation)
        if estimate and abs(estimate.time_us / record.time_us - 1) > TOLERANCE:
            side = "high" if estimate.time_us > record.time_us else "low"
            card = card_name(record.evaluation.device or "")
            groups[f"{card} {estimate.bottleneck} too {side}"].append((record, estimate.time_us))
    for signature, members in groups.items():
        if len(members) < least:
            continue
        # A kernel that was cut down would have no measured time.
        simplest, *others = sorted(
            (r for r, _ in members), key=lambda r: r.evaluation.ir.count("\n")
        )
        step = max(len(others) // _MOST_RECORDED, 1)
        samples = [simplest.sample(REPRODUCER)]
        for number, record in enumerate(others[::step][:_MOST_RECORDED], 1):
            samples.append(record.sample(f"{_RECORDED}-{number}"))
        error = median(predicted_us / record.time_us - 1 for record, predicted_us in members)
        card, bottleneck, *_ = signature.split()
        yield Proposal(
            "calibration",
            signature,
            f"on the {card}, {len(members)} estimates that are limited by {bottleneck} "
            f"are off by {error:+.0%} in the median",
            [record.occurrence(_detail(us, record.time_us)) for record, us in members],
            samples,
            f"the shortest of {len(members)} measured kernels; a shorter one would have no time",
            f"The estimate of `{REPRODUCER}`, and of at least half of the `{_RECORDED}-N`, is "
            f"within {TOLERANCE:.0%} of the recorded time. Correct the mechanism or its "
            "microbenchmark: constants are fitted on microbenchmarks only, never on these kernels.",
        )


def unmet(proposal: Proposal, replay: Replay) -> Iterator[str]:
    misses = {}
    for sample in proposal.samples:
        estimate, measured_us = replay.estimate(sample), sample.time_us or 0
        if estimate is None:
            misses[sample.name] = "there is no calibrated estimate"
        elif abs(estimate.time_us - measured_us) > TOLERANCE * measured_us:
            misses[sample.name] = _detail(estimate.time_us, measured_us)
    if REPRODUCER in misses or 2 * len(misses) > len(proposal.named(_RECORDED)):
        yield from (f"`{name}`: {miss}" for name, miss in misses.items())

"""Gathers the proposals of all four kinds, and tests them."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cake.learn import calibrations, primitives, rules, wins
from cake.learn.evidence import Run
from cake.learn.proposal import KINDS, Proposal
from cake.learn.replay import Replay

DEFAULT_LEAST, DEFAULT_TRIES = 2, 40


class _Kind(NamedTuple):
    find: Callable[[Sequence[Run], Replay, int, int], Iterator[Proposal]]
    unmet: Callable[[Proposal, Replay], Iterator[str]]


_KINDS = {
    "rule": _Kind(rules.find, rules.unmet),
    "primitive": _Kind(primitives.find, primitives.unmet),
    "calibration": _Kind(calibrations.find, calibrations.unmet),
    "tactic": _Kind(wins.find, wins.unmet),
}


def learn(
    runs: Sequence[Run],
    replay: Replay,
    kinds: Sequence[str] = KINDS,
    least: int = DEFAULT_LEAST,
    tries: int = DEFAULT_TRIES,
) -> list[Proposal]:
    """What has occurred at least `least` times, and whose test fails today; the commonest first.

    `tries` bounds the kernels that are judged in cutting one candidate down.
    """
    proposals = []
    for kind in (_KINDS[name] for name in kinds):
        for proposal in kind.find(runs, replay, least, tries):
            if failures := list(kind.unmet(proposal, replay)):
                proposals.append(replace(proposal, failures=failures))
    return sorted(proposals, key=lambda proposal: -len(proposal.occurrences))


def unmet(folder: Path, replay: Replay | None = None) -> list[str]:
    """The test of the proposal in `folder`: the ways in which today's compiler fails it."""
    proposal = Proposal.read(folder)
    with contextlib.nullcontext(replay) if replay else Replay() as judges:
        return list(_KINDS[proposal.kind].unmet(proposal, judges))

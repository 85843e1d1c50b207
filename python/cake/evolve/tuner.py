"""The default proposer: a search of the start's declared parameters, and of the tactics."""

import argparse
import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cake import tactics
from cake.errors import UsageError
from cake.evolve import surrogate
from cake.evolve.search import Search
from cake.harness.worker import progress
from cake.judge import Candidate, Evaluation

# A larger space is sampled, since every point costs some seconds of a core.
MOST_POINTS = 400


def point_of(candidate: Candidate, space: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """The candidate's place on each axis of the search."""
    point = {name: candidate.settings.get(name, values[0]) for name, values in space.items()}
    for name, _, value in (tactic.partition("=") for tactic in candidate.tactics):
        point[name] = int(value) if value.isdecimal() else value or True
    return point


class Tuner:
    """It keeps nothing that the archive lacks, so a resumed run goes on as the first would have."""

    name = "search"

    def __init__(self, seed: int = 0, use_tactics: bool = True, exhaustive: bool = False) -> None:
        self._seed, self._use_tactics, self._exhaustive = seed, use_tactics, exhaustive
        self._points: list[Candidate] = []
        self._space: Mapping[str, Sequence[Any]] = {}

    def _sample(self, count: int, room: int) -> list[int]:
        if count > room > 0:
            progress(f"the space is large, so trying {room} of these {count} points")
        return sorted(random.Random(self._seed).sample(range(count), min(count, room)))

    def _room(self, search: Search, share: float = 1) -> int:
        room = int((MOST_POINTS - len(self._points)) * share)
        if search.budget.candidates is not None:
            room = min(room, search.budget.candidates - len(self._points))
        return max(room, 0)

    def _extend(self, search: Search, proposals: list[Candidate], room: int) -> None:
        """Adds those that change something: a tactic may not apply, or may undo a parameter."""
        known = {p.key: e for p in proposals if (e := search.find(p))}
        unknown = [p for p in proposals if p.key not in known]
        known |= {e.candidate.key: e for _, e in search.judge.screen(unknown, "translate")}
        seen = {e.ir for e in search.screen(self._points, "translate")}
        new = []
        for e in (known[proposal.key] for proposal in proposals):
            if not e.passed("translate") or e.ir not in seen:
                seen.add(e.ir)
                new.append(e)
        new = [new[index] for index in self._sample(len(new), room)]
        self._points += [e.candidate for e in search.screen(new, "translate")]

    def _enumerate(self, search: Search) -> None:
        if search.start is None:
            raise UsageError("the default proposer needs a kernel to start from; use --start FILE")
        (first,) = search.screen([search.start], "translate")
        start = replace(first.candidate, parents=[first.id], note="")
        self._points = [first.candidate]
        self._space = {n: values for n, values in first.space.items() if n not in start.settings}
        proposals = []
        combinations = math.prod(map(len, self._space.values()))
        room = self._room(search, 0.5 if self._use_tactics else 1)
        for number in self._sample(combinations - 1, room):
            settings, rest = dict(start.settings), number + 1
            for name, values in reversed(list(self._space.items())):
                rest, position = divmod(rest, len(values))
                settings = {name: values[position], **settings} if position else settings
            proposals.append(replace(start, settings=settings))
        self._extend(search, proposals, room)
        usable = self._use_tactics and start.language != "cuda"
        passes = [tactic for tactic in tactics.catalogue() if usable and tactic.flag]
        for tactic in passes:
            bases = [e for e in search.screen(self._points, "translate") if e.passed("translate")]
            proposals = [
                replace(e.candidate, tactics=[*e.candidate.tactics, spelling], parents=[e.id])
                for e in bases
                for spelling in tactic.spellings
            ]
            self._extend(search, proposals, self._room(search, 1 if tactic is passes[-1] else 0.7))
        progress(f"the space has {len(self._points)} points; running the gates and the cost model")

    def _choose(self, search: Search, valid: list[Evaluation]) -> list[Evaluation]:
        judge = search.judge
        estimates = [e.estimate_us if judge.findings else None for e in valid]
        if self._exhaustive:
            return [e for e in valid if not judge.measured(e)]
        if judge.device is None:
            ranked = [e for e, estimate in zip(valid, estimates, strict=True) if estimate]
            leader = min(ranked, key=lambda e: e.estimate_us or 0) if ranked else None
            if leader is None and not any(map(judge.measured, valid)):
                return valid[:1]
            return [leader] if leader and not judge.measured(leader) else []
        level = search.history.leveller()
        times = {i: level(e) for i, e in enumerate(valid) if e.time_us and judge.measured(e)}
        points = [point_of(e.candidate, self._space) for e in valid]
        order = surrogate.rank(points, estimates, times, self._seed)
        return [valid[index] for index in order[: len(judge.pool.gpus.slots)]]

    def step(self, search: Search) -> bool:
        if not self._points:
            self._enumerate(search)
        valid = [e for e in search.screen(self._points, "cost") if not e.refused]
        if chosen := self._choose(search, valid):
            search.measure(chosen)
        return bool(chosen)


def configure(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the default proposer")
    group.add_argument(
        "--no-tactics",
        dest="tactics",
        action="store_false",
        help="search only the kernel's declared parameters",
    )
    group.add_argument("--exhaustive", action="store_true", help="measure every valid point")


def make(args: argparse.Namespace) -> Tuner:
    return Tuner(args.search_seed, args.tactics, args.exhaustive)

"""The state of a run, which is a function of its journal."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from cake.evolve.budget import LEAST_GAIN, Spent
from cake.judge import Evaluation, Task

Event = dict[str, Any]


@dataclass
class History:
    task: Task
    # The arm, the proposer and its seed.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # Each has `spent`, as it stood after the event.
    events: list[Event] = field(default_factory=list)
    by_id: dict[str, Evaluation] = field(default_factory=dict)
    # The latest fresh measurement of each candidate that has had one.
    confirmations: dict[str, Evaluation] = field(default_factory=dict)
    spent: Spent = field(default_factory=Spent)
    # The GPU whose times count: that of the last sitting that had one.
    device: str | None = None

    def add(self, event: Event, evaluation: Evaluation | None = None) -> None:
        spent = self.spent = replace(self.spent, seconds=event["elapsed_s"])
        if event["event"] == "started":
            self.device = event["device"] or self.device
        elif event["event"] == "tokens":
            spent.input_tokens += event["input_tokens"] or 0
            spent.output_tokens += event["output_tokens"] or 0
        elif event["event"] == "confirmed" and evaluation:
            self.confirmations[evaluation.id] = evaluation
            spent.gpu_runs += 1
        elif event["event"] == "evaluated" and evaluation:
            earlier = self.by_id.get(evaluation.id)
            self.by_id[evaluation.id] = evaluation
            spent.gpu_runs += max(evaluation.gpu_runs - (earlier.gpu_runs if earlier else 0), 0)
            spent.candidates = len(self.by_id)
        self.events.append(event | {"spent": spent})

    def named(self, event: str) -> list[Event]:
        return [each for each in self.events if each["event"] == event]

    @property
    def evaluations(self) -> list[Evaluation]:
        return sorted(self.by_id.values(), key=lambda e: (len(e.id), e.id))

    def confirmation(self, e: Evaluation) -> Evaluation | None:
        fresh = self.confirmations.get(e.id)
        return fresh if fresh and fresh.device == self.device else None

    def leveller(self) -> Callable[[Evaluation], float]:
        """Gives a time as it would have been at the GPU's usual pace, or infinity for none.

        A GPU's pace differs by some percent between cards and over time, and the baseline shows by
        how much. One speedup has the baseline's noise too, so a whole series is scaled alike.
        """
        baselines = defaultdict(list)
        for e in (*self.by_id.values(), *self.confirmations.values()):
            if e.baseline_us and e.device == self.device and not e.same_as:
                baselines[e.series].append(e.baseline_us)
        paces = {series: statistics.median(times) for series, times in baselines.items()}
        usual = statistics.median(paces.values() or [1])
        return lambda e: (e.time_us or float("inf")) * (usual / paces.get(e.series, usual))

    def timed(self) -> list[Evaluation]:
        """Fastest first, by levelled times. A fresh measurement stands in for the first one."""
        latest = [self.confirmation(e) or e for e in self.evaluations if not e.same_as]
        right = [e for e in latest if e.time_us and e.device == self.device and not e.refused]
        return sorted(right, key=self.leveller())

    def _validated(self) -> list[Evaluation]:
        return [e for e in self.evaluations if e.passed("validate") and not e.refused]

    @property
    def ranked_by(self) -> str:
        """`time`, `cost model`, or `nothing`."""
        if self.timed():
            return "time"
        estimated = any(e.estimate_us for e in self._validated())
        return "cost model" if estimated and self.settings.get("arm") != "bare" else "nothing"

    @property
    def best(self) -> Evaluation | None:
        """With nothing to rank by, it is the latest that is right."""
        if timed := self.timed():
            return timed[0]
        if self.ranked_by == "cost model":
            return min(self._validated(), key=lambda e: e.estimate_us or float("inf"))
        return next(reversed(self._validated()), None)

    @property
    def winner(self) -> Evaluation | None:
        """The best of those that a fresh measurement has confirmed, if there is one."""
        return next((e for e in self.timed() if self.confirmation(e)), self.best)

    def measurements(self) -> list[Event]:
        """The events of the search's runs on the present GPU."""
        first: dict[str, Event] = {}
        for event in self.named("evaluated"):
            concluded = (event["time_us"] or event["refused"]) and not event["same_as"]
            if concluded and self.device and event["device"] == self.device:
                first.setdefault(event["id"], event)
        return list(first.values())

    @property
    def fruitless(self) -> int:
        """How many measurements have been made since the last real gain."""
        best, count, level = float("inf"), 0, self.leveller()
        for event in self.measurements():
            time_us = level(self.by_id[event["id"]])
            best, count = (time_us, 0) if time_us < best * (1 - LEAST_GAIN) else (best, count + 1)
        return count

    def lineage(self, e: Evaluation) -> list[Evaluation]:
        """From the first ancestor to `e`, by first parents."""
        line = [e]
        while parent := self.by_id.get(next(iter(line[0].candidate.parents), "")):
            if any(parent.id == each.id for each in line):
                break
            line.insert(0, parent)
        return line

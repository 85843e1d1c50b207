"""Judges recorded candidates again, with today's compiler and no GPU."""

from dataclasses import replace
from typing import NamedTuple, Self

from cake.compiler import calibrations
from cake.judge import Evaluation, Judge, LocalPool, Pool
from cake.judge.candidate import digest
from cake.judge.stages import Session, run_stage
from cake.learn.proposal import Sample
from cake.targets import DEFAULT_TARGET


class Prediction(NamedTuple):
    time_us: float
    bottleneck: str


class Replay:
    """A candidate's Python is confined, as in the run. It closes its pool when it is closed."""

    def __init__(self, pool: Pool | None = None) -> None:
        self._pool = pool or LocalPool(DEFAULT_TARGET, gpu=False)
        self._judges: dict[str, Judge] = {}
        self._known: dict[tuple[str, str, str], Evaluation] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()

    def evaluate(self, sample: Sample, until: str) -> Evaluation:
        task = digest(sample.task.to_json(), sample.task.files)
        if task not in self._judges:
            self._judges[task] = Judge(sample.task, pool=self._pool)
        if (key := (task, sample.candidate.key, until)) not in self._known:
            self._known[key] = self._judges[task].evaluate(sample.candidate, until)
        return self._known[key]

    def estimate(self, sample: Sample, e: Evaluation | None = None) -> Prediction | None:
        """For the card that the sample was timed on. None if that or an op has no calibration.

        `e` saves translating it again.
        """
        card = calibrations.card_name(sample.device or "")
        e = e or self.evaluate(sample, "gates")
        if e.refused or card not in calibrations.available():
            return None
        session = Session(sample.task, seed=0, rounds=0, device=sample.device, baseline=False)
        blank = replace(e, estimate=None, findings=[], remarks=[], seconds={})
        today = self._pool.cpus.submit(
            lambda slot: slot.call(run_stage, "cost", session, blank)
        ).result()
        if today.estimate is None or today.estimate_us is None:
            return None
        return Prediction(today.estimate_us, today.estimate["bottleneck"])

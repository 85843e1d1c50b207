"""Takes candidates through the stages, cheapest first, until one refuses them."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import Any, Self

from cake.errors import DeviceError, InternalError, UsageError
from cake.harness.prepare import fresh_seed
from cake.harness.worker import ChildLost, KernelFailure
from cake.judge import feedback, sandbox
from cake.judge.candidate import STAGES, Candidate, Evaluation
from cake.judge.pool import Lanes, LocalPool, Pool, Slot
from cake.judge.stages import Session, run_stage
from cake.judge.task import Task

_NEED_IR = ("gates", "simulate", "cost", "profile")
# These only inform, so their failure refuses no candidate.
_ADVISORY = ("cost", "profile")
_CPU_STAGES = STAGES[: STAGES.index("validate")]
# An evaluation's results on a GPU, and those of a stress run in the simulator.
MEASURED = (
    *("stage", "refused", "faults", "cases", "device", "seed", "profile"),
    *("time_us", "times_us", "series", "baseline", "baseline_us", "speedup", "ci95"),
)


def _up_to(until: str) -> Sequence[str]:
    if until not in STAGES:
        raise UsageError(f"a stage is one of {', '.join(STAGES)}, but got `{until}`")
    return STAGES[: STAGES.index(until) + 1]


class Judge:
    """Threads may share one. It closes its pool when it is closed.

    Without `findings` the stages and guards are the same, but `feedback` leaves out what the
    gates, the cost model and the profiler say. With `gpu` None, it uses one if there is one.
    """

    def __init__(
        self,
        task: Task,
        *,
        findings: bool = True,
        languages: Sequence[str] = ("python", "mlir"),
        gpu: bool | None = None,
        rounds: int = 30,
        baseline: bool = True,
        pool: Pool | None = None,
    ) -> None:
        self.task, self.findings, self.languages = task, findings, tuple(languages)
        self.pool = pool or LocalPool(task.target, gpu)
        self.device = self.pool.device
        self._session = Session(task, fresh_seed(), rounds, self.device, baseline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.close()

    @property
    def confinement(self) -> str:
        """On this host. Each evaluation records what its own candidate had."""
        return sandbox.describe()

    def feedback(self, evaluation: Evaluation) -> str:
        return feedback.render(evaluation, self.findings)

    def visible(self, evaluation: Evaluation) -> dict[str, Any]:
        return feedback.visible(evaluation, self.findings)

    def _advance(
        self, session: Session, e: Evaluation, stages: Iterable[str], slot: Slot
    ) -> Evaluation:
        for stage in stages:
            if e.refused or (e.candidate.language == "cuda" and stage in _NEED_IR):
                continue
            on_gpu = session.device is not None and stage not in _CPU_STAGES
            if self.pool.cpus.closed:
                raise DeviceError("the judge is closed")
            try:
                e = slot.call(run_stage, stage, session, e)
            except (KernelFailure, ChildLost, InternalError) as error:
                # Off the GPU, only the candidate's IR is new. On it, so is the host's set-up.
                if on_gpu and not isinstance(error, KernelFailure):
                    raise
                if stage in _ADVISORY:
                    e = replace(e, stage=stage, remarks=[*e.remarks, f"`{stage}` failed: {error}"])
                else:
                    e = replace(e, stage=stage, refused=True, faults=[str(error)])
            # The watchdog's trap ends a process's use of the GPU, and wrong CUDA may have written
            # anywhere in its memory.
            trapped = any(finding.severity == "error" for finding in e.findings)
            if on_gpu and (trapped or (e.refused and e.candidate.language == "cuda")):
                slot.stop()
        return e

    def _gather(
        self,
        futures: dict[Future[Evaluation], int],
        then: Callable[[Evaluation], Any] | None = None,
    ) -> Iterator[tuple[int, Evaluation]]:
        """Yields results as they come. `then` may give a result's next future, once."""
        first = set(futures)
        try:
            while futures:
                for future in wait(futures, return_when=FIRST_COMPLETED).done:
                    index, result = futures.pop(future), future.result()
                    if then and future in first and (following := then(result)):
                        futures[following] = index
                    else:
                        yield index, result
        finally:
            for future in futures:
                future.cancel()

    def _submit(
        self, lanes: Lanes, session: Session, e: Evaluation, stages: Iterable[str]
    ) -> Future[Evaluation]:
        return lanes.submit(functools.partial(self._advance, session, e, list(stages)))

    def screen(
        self, candidates: Iterable[Candidate | Evaluation], until: str = "compile"
    ) -> Iterator[tuple[int, Evaluation]]:
        """Runs the stages that need no GPU, and yields each result with its candidate's position.

        An evaluation goes on from where it stopped.
        """
        stages, futures = [stage for stage in _up_to(until) if stage in _CPU_STAGES], {}
        for index, given in enumerate(candidates):
            e = Evaluation(given) if isinstance(given, Candidate) else copy.copy(given)
            if e.candidate.language not in self.languages:
                fault = f"needs {' or '.join(self.languages)}, but got {e.candidate.language}"
                e.stage, e.refused, e.faults = "translate", True, [fault]
            left = [stage for stage in stages if not e.passed(stage)]
            futures[self._submit(self.pool.cpus, self._session, e, left)] = index
        return self._gather(futures)

    def measured(self, e: Evaluation, until: str = "time") -> bool:
        """Whether `measure` has nothing to add here."""
        if e.refused:
            return True
        if self.device is None:
            return e.passed("compile" if e.candidate.language == "cuda" else "validate")
        last = "time" if until == "profile" and e.candidate.language == "cuda" else until
        return e.device == self.device and e.passed(last)

    def measure(
        self, evaluations: Iterable[Evaluation], until: str = "time", *, fresh: bool = False
    ) -> Iterator[tuple[int, Evaluation]]:
        """Validates and times, which takes one GPU run each, after any stage still to run.

        Without a GPU, it validates in the simulator. A `fresh` measurement repeats an earlier one
        on new inputs, with three times the rounds.
        """
        session = self._session
        if fresh:
            session = replace(session, seed=fresh_seed(), rounds=3 * session.rounds)
        later = [stage for stage in _up_to(until) if stage not in _CPU_STAGES]

        def run(e: Evaluation) -> Future[Evaluation] | None:
            if not later or e.refused or (self.measured(e, until) and not fresh):
                return None
            if self.device is None:
                simulated = ["validate"] * (e.candidate.language != "cuda")
                return self._submit(
                    self.pool.cpus, session, replace(e, seed=session.seed), simulated
                )
            if fresh or e.device != self.device:
                blank = Evaluation(e.candidate, stage="compile", cases=dict(e.cases))
                e = replace(e, **{name: getattr(blank, name) for name in MEASURED})
            e = replace(e, device=self.device, seed=session.seed, gpu_runs=e.gpu_runs + 1)
            return self._submit(self.pool.gpus, session, e, (s for s in later if not e.passed(s)))

        def prepare(e: Evaluation, slot: Slot) -> Evaluation:
            e = self._advance(session, e, (s for s in _CPU_STAGES if not e.passed(s)), slot)
            if e.refused or e.build or self.device is None:
                return e
            again = self._advance(session, e, ["compile"], slot)
            return again if again.refused else replace(again, stage=e.stage)

        futures = {}
        for index, e in enumerate(evaluations):
            futures[self.pool.cpus.submit(functools.partial(prepare, e))] = index
        return self._gather(futures, run)

    def evaluate(self, candidate: Candidate, until: str = "time") -> Evaluation:
        """A fault of the candidate is in the result, and is never raised."""
        ((_, e),) = self.screen([candidate], until)
        if until not in _CPU_STAGES:
            ((_, e),) = self.measure([e], until)
        return e

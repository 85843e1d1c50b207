"""What a proposer works through: the judge, with an archive and a budget."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from cake.evolve.budget import Budget, Spent, Stop
from cake.evolve.folder import RunFolder
from cake.judge import STAGES, Candidate, Evaluation, Judge
from cake.judge.judge import MEASURED


class Search:
    """Every result is on the disk before a method returns it. Threads may share one."""

    def __init__(
        self,
        folder: RunFolder,
        judge: Judge,
        budget: Budget,
        start: Candidate | None = None,
        show: Callable[[Evaluation], None] = lambda e: None,
    ) -> None:
        self.folder, self.judge, self.budget = folder, judge, budget
        self.task, self.history = judge.task, folder.history
        self.start = start
        self._show = show
        self._lock = threading.RLock()
        self._ids = {e.candidate.key: e.id for e in self.archive}
        self._last = max((int(e.id[1:]) for e in self.archive), default=0)
        self._runs_in_flight = 0

    @property
    def archive(self) -> list[Evaluation]:
        with self._lock:
            return self.history.evaluations

    @property
    def best(self) -> Evaluation | None:
        with self._lock:
            return self.history.best

    @property
    def spent(self) -> Spent:
        return replace(self.history.spent, seconds=self.folder.elapsed_s)

    def left(self) -> Budget:
        return self.budget.less(self.spent)

    def spend(
        self, input_tokens: int | None = None, output_tokens: int | None = None, model: str = ""
    ) -> None:
        """None is a count that is not known."""
        self.folder.note(
            "tokens", input_tokens=input_tokens, output_tokens=output_tokens, model=model
        )

    def log(self, kind: str, /, **data: Any) -> None:
        self.folder.note("log", kind=kind, data=data)

    def logs(self, kind: str) -> list[dict[str, Any]]:
        return [event["data"] for event in self.history.named("log") if event["kind"] == kind]

    def runs_left(self) -> int | None:
        """The GPU runs that are left for the search. The last is kept for the confirmation."""
        left = self.left().gpu_runs
        if left is None or self.judge.device is None:
            return None
        return max(left - (self.budget.gpu_runs != 1) - self._runs_in_flight, 0)

    def _check_time(self) -> None:
        if self.left().seconds == 0:
            raise Stop(f"the budget of {self.budget.seconds:g} seconds is spent")

    def _check_runs(self) -> None:
        self._check_time()
        if self.runs_left() == 0:
            raise Stop(f"the budget of {self.budget.gpu_runs} GPU runs is spent")
        patience = self.budget.patience
        if patience and self.judge.device and self.history.fruitless >= patience:
            raise Stop(f"a plateau: {patience} measurements in a row gained less than 1%")

    def check(self) -> None:
        """Raises `Stop` if there should be no further proposal.

        What the last tokens paid for is still judged, so `submit` does not stop for tokens.
        """
        self._check_runs()
        for name in ("input_tokens", "output_tokens"):
            if getattr(self.left(), name) == 0:
                limit = getattr(self.budget, name)
                raise Stop(f"the budget of {limit} {name.replace('_', ' ')} is spent")

    def find(self, candidate: Candidate) -> Evaluation | None:
        """The evaluation of this candidate, or of the earlier one that has its IR."""
        with self._lock:
            e = self.history.by_id.get(self._ids.get(candidate.key, ""))
            return self.history.by_id[e.same_as] if e and e.same_as and not e.code_sha256 else e

    def _record(self, e: Evaluation) -> None:
        with self._lock:
            self.folder.record(e)
        self._show(e)

    def _admit(self, e: Evaluation) -> None:
        """Gives a translated candidate its id."""
        with self._lock:
            if e.candidate.key in self._ids:
                return
            if self.left().candidates == 0:
                raise Stop(f"the budget of {self.budget.candidates} candidates is spent")
            # CUDA's launch is not in its PTX.
            comparable = not e.refused and e.candidate.language != "cuda"
            twins = (x.id for x in self.archive if x.ir == e.ir and x.passed("translate"))
            self._last += 1
            e = replace(
                e, id=f"c{self._last:04}", same_as=next(twins, None) if comparable else None
            )
            self._record(e)
            self._ids[e.candidate.key] = e.id

    def _current(self, given: Iterable[Candidate | Evaluation]) -> list[Evaluation]:
        found = (self.find(g if isinstance(g, Candidate) else g.candidate) for g in given)
        return [e for e in found if e is not None]

    def screen(
        self, candidates: Sequence[Candidate | Evaluation], until: str = "compile"
    ) -> list[Evaluation]:
        """Runs the stages that need no GPU. A repeat is answered from the archive."""
        self._check_time()
        new = [c for c in candidates if not self._current([c])]
        # Ids follow the order of the proposals, not that of the workers.
        done: dict[int, Evaluation] = {}
        admitted = 0
        for index, e in self.judge.screen(new, "translate"):
            done[index] = e
            while admitted in done:
                self._admit(done.pop(admitted))
                admitted += 1
            self._check_time()
        last = min(until, "compile", key=STAGES.index)
        unfinished = {
            e.id: e for e in self._current(candidates) if not (e.refused or e.passed(last))
        }
        for _, e in self.judge.screen(unfinished.values(), last):
            self._record(e)
            if len(unfinished) > 1:
                self._check_time()
        return self._current(candidates)

    def _share(self, e: Evaluation, until: str) -> bool:
        """Gives `e` the results of a candidate with the same code, if there is one."""
        for twin in self.archive:
            same = twin.code_sha256 == e.code_sha256 and twin.id != e.id and not twin.same_as
            if same and self.judge.measured(twin, min(until, "time", key=STAGES.index)):
                # A profile names the lines of its own text.
                results = {name: getattr(twin, name) for name in MEASURED if name != "profile"}
                e = replace(e, **results, same_as=twin.id, findings=list(e.findings))
                e.add_findings([f for f in twin.findings if f.severity == "error"])
                self._record(e)
                return True
        return False

    def measure(self, evaluations: Sequence[Evaluation], until: str = "time") -> list[Evaluation]:
        """Validates and times as many as the budget allows, in order.

        Without a GPU it validates them in the simulator, and a later sitting with one times them.
        """
        pending = {e.id: e for e in self.screen(evaluations) if not e.refused}
        if pending:
            self.folder.note("queued", ids=list(pending), until=until)
        wanted = [e for e in pending.values() if not self.judge.measured(e, until)]
        if not (wanted := [e for e in wanted if not self._share(e, until)]):
            return self._current(evaluations)
        with self._lock:
            self._check_runs()
            wanted = wanted[: self.runs_left()]
            self._runs_in_flight += (outstanding := len(wanted))
        try:
            for _, e in self.judge.measure(wanted, until):
                with self._lock:
                    self._record(replace(e, same_as=None))
                    self._runs_in_flight -= 1
                    outstanding -= 1
                if outstanding:
                    self._check_time()
        finally:
            with self._lock:
                self._runs_in_flight -= outstanding
        return self._current(evaluations)

    def submit(self, candidate: Candidate, until: str = "profile") -> Evaluation:
        """Takes one candidate through every stage up to `until`."""
        (e,) = self.screen([candidate], until)
        if STAGES.index(until) <= STAGES.index("compile"):
            return e
        shown = self.judge.findings or until != "profile"
        return self.measure([e], until if shown else "time")[0]

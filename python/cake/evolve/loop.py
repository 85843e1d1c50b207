"""Runs a proposer until it is done or out of budget, and confirms the winner."""

import contextlib
import platform
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, Protocol

from cake import _cake
from cake.errors import CakeError
from cake.evolve import report
from cake.evolve.budget import LEAST_GAIN, Budget, Stop
from cake.evolve.folder import RunFolder, StorageError
from cake.evolve.search import Search
from cake.evolve.summary import summarise
from cake.judge import Candidate, Evaluation, Judge

_MOST_CONFIRMATIONS = 3


class ProposerError(CakeError):
    """A model or an agent has failed. The run is kept, and can be resumed."""


class Proposer(Protocol):
    name: str

    def step(self, search: Search) -> bool:
        """One round of proposals. False if there are no more to make."""


def _catch_up(search: Search) -> None:
    """Measures what an earlier sitting asked for: it was killed, or had no GPU or another."""
    queued = {i: event["until"] for event in search.history.named("queued") for i in event["ids"]}
    # Those that did well elsewhere come first, in case the budget runs out.
    late = [search.history.by_id[name] for name in queued]
    estimates = search.judge.findings
    late.sort(key=lambda e: e.time_us or (estimates and e.estimate_us) or float("inf"))
    for until in dict.fromkeys(queued.values()):
        due = [e for e in late if queued[e.id] == until and not search.judge.measured(e, until)]
        if due:
            search.measure(due, until)


def _propose(search: Search, proposer: Proposer) -> str:
    """Returns why it ended."""
    try:
        _catch_up(search)
        if search.start is not None:
            search.submit(search.start, "time")
        while True:
            search.check()
            if not proposer.step(search):
                return "the proposer has nothing more to try"
    except Stop as stop:
        return str(stop)


def _confirm(search: Search, show: Callable[[Evaluation], None]) -> None:
    """The least of many noisy times is too low, so the leader is measured again on new inputs.

    If it then fails, or falls behind by more than the noise, so is the next.
    """
    history, judge = search.history, search.judge
    for _ in range(_MOST_CONFIRMATIONS):
        timed = history.timed()
        if judge.device is None or not timed or search.left().gpu_runs == 0:
            return
        level = history.leveller()
        known = next((level(e) for e in timed if history.confirmation(e)), None)
        if known and known * (1 - LEAST_GAIN) <= level(timed[0]):
            return
        ((_, fresh),) = judge.measure(
            timed[:1], "profile" if judge.findings else "time", fresh=True
        )
        search.folder.record(fresh, "confirmed")
        show(fresh)


def publish(folder: RunFolder) -> dict[str, Any]:
    """Writes what is derived from the journal, and returns the summary."""
    history = folder.history
    summary: dict[str, Any] = folder.scrub(summarise(history))
    for stale in folder.path.glob("best.*"):
        stale.unlink()
    if winner := history.winner:
        cuda = winner.candidate.language == "cuda"
        folder.write(
            "best.cu" if cuda else "best.mlir", winner.candidate.text if cuda else winner.ir
        )
    folder.write_json("summary.json", summary)
    folder.write("report.html", report.render(history, folder.scrub))
    return summary


def evolve(
    folder: RunFolder,
    judge: Judge,
    proposer: Proposer,
    budget: Budget,
    start: Candidate | None = None,
    show: Callable[[Evaluation], None] = lambda e: None,
) -> dict[str, Any]:
    """One sitting of a run, new or resumed. `show` sees each result. Returns the summary."""
    folder.note(
        "started",
        proposer=proposer.name,
        device=judge.device,
        absence=judge.pool.absence if judge.device is None else "",
        confinement=judge.confinement,
        budget=asdict(budget),
        versions={"cake": _cake.version, "python": platform.python_version()},
    )
    search = Search(folder, judge, budget, start, show)
    try:
        reason = _propose(search, proposer)
        _confirm(search, show)
    except (CakeError, KeyboardInterrupt) as error:
        with contextlib.suppress(StorageError):
            folder.note("stopped", reason=str(error) or "interrupted", failed=True)
            publish(folder)
        if isinstance(error, ProposerError):
            message = f"{error}\nthe run is kept in {folder.path}; the same command resumes it"
            raise ProposerError(folder.scrub(message)) from None
        raise
    folder.note("stopped", reason=reason, failed=False)
    return publish(folder)

"""The runs that are learned from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from cake.errors import UsageError
from cake.evolve import History, RunFolder, read_run
from cake.judge import Candidate, Evaluation
from cake.learn.proposal import Occurrence, Sample


@dataclass(frozen=True, eq=False)
class Run:
    name: str
    history: History

    @property
    def records(self) -> list["Record"]:
        """A fresh measurement stands in for the first. CUDA says nothing about the compiler."""
        history = self.history
        return [
            Record(self, history.confirmation(e) or e)
            for e in history.evaluations
            if e.candidate.language != "cuda" and not e.same_as
        ]


@dataclass(frozen=True, eq=False)
class Record:
    """One candidate of one run."""

    run: Run
    evaluation: Evaluation

    @property
    def candidate(self) -> Candidate:
        return self.evaluation.candidate

    @property
    def is_right(self) -> bool:
        return self.evaluation.passed("validate") and not self.evaluation.refused

    @property
    def time_us(self) -> float:
        """Zero unless it is right, and was timed."""
        return (self.evaluation.time_us or 0) if self.is_right else 0

    def occurrence(self, detail: str) -> Occurrence:
        return Occurrence(self.run.name, self.evaluation.id, detail)

    def sample(self, name: str, text: str | None = None) -> Sample:
        """With `text` in place of its own, it has no time."""
        task, e = self.run.history.task, self.evaluation
        if text is not None:
            return Sample(name, task, replace(e.candidate, text=text))
        return Sample(name, task, e.candidate, self.time_us or None, e.device)


def _find_runs(folder: Path) -> Iterator[Path]:
    if RunFolder.exists(folder):
        yield folder
    else:
        for child in sorted(folder.iterdir()):
            if child.is_dir() and not child.is_symlink():
                yield from _find_runs(child)


def read_runs(folders: Iterable[Path]) -> list[Run]:
    """Each folder is a run's, or has runs somewhere inside, as an experiment's has."""
    runs: dict[Path, Run] = {}
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"needs a run's folder, but {folder} is not a folder")
        if not (paths := list(_find_runs(folder))):
            raise UsageError(f"{folder} holds no run: there is no run.json in it")
        for path in paths:
            name = str(folder.resolve().name / path.relative_to(folder))
            if any(run.name == name for run in runs.values()):
                name = str(path)
            runs.setdefault(path.resolve(), Run(name, read_run(path)))
    return list(runs.values())

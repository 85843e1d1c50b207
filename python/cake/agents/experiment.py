"""Matched experiments: one agent, contract, judge and budget, in arms that differ in its kit.

experiment.json         the plan, and the results so far
ARM-N/                  a run's folder
ARM-N/manifest.json     all that the agent of that run could read
"""

import functools
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cake
from cake import formats
from cake.agents import command, outcomes, workspace
from cake.agents.kit import Kit
from cake.agents.seal import Entry, Seal
from cake.errors import UsageError
from cake.evolve import Budget, Proposer, RunFolder, evolve, read_run
from cake.harness.loading import read_json, read_text
from cake.judge import Evaluation, Judge, Task
from cake.judge.candidate import digest
from cake.judge.translate import REFERENCES

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Agent:
    # A command line, or a model's name.
    text: str
    # Gives a proposer with a fresh context.
    make: Callable[[], Proposer]
    built_in: bool
    # The built-in agent has no files, so it is sealed without a `seal`.
    sealed: bool
    seal: Seal | None = None


class Experiment:
    """Its runs can be made in any order, in one sitting or in many."""

    def __init__(
        self, path: Path, task: Task, agent: Agent, families: Sequence[str], budget: Budget
    ) -> None:
        self.path, self.task, self.agent = path, task, agent
        self.families, self.budget = sorted(families), budget
        seal = agent.seal
        # A command may hold a key, so only the runs' folders, which scrub it, have its text.
        self._plan = {
            "task": task.to_json(),
            "contract_sha256": digest(task.files),
            "agent_sha256": digest(agent.text),
            "sealed": agent.sealed,
            "seal_sha256": seal and digest(seal.allowed, seal.variables, seal.network),
            "families": self.families,
            "budget": asdict(budget),
        }
        if (file := path / "experiment.json").exists():
            self._check_plan(file)
        elif path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UsageError(f"a new experiment needs an empty folder, but {path} is not one")
        self.report()

    def _check_plan(self, file: Path) -> None:
        try:
            stored = read_json(file)
            formats.EXPERIMENT.check(stored, file)
            differing = [key for key, value in self._plan.items() if stored["plan"][key] != value]
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{file} is damaged: {error!r}") from None
        if differing:
            what = {"sealed": "seal", "families": "family"}.get(differing[0], differing[0])
            raise UsageError(
                f"{self.path} holds an experiment with another {what.removesuffix('_sha256')}, "
                "and its runs would not match; choose another folder"
            )

    @functools.cached_property
    def _host_files(self) -> list[Entry]:
        return self.agent.seal.entries() if self.agent.seal else []

    def _manifest(self, arm: str, judge: Judge) -> dict[str, Any]:
        agent, kit = self.agent, Kit.for_judge(judge, self.families)
        if agent.built_in:
            texts = {f"manual/{name}.md": text for name, text in kit.pages.items()}
        else:
            files = workspace.tool_files(kit)
            texts = {f"{command.SEALED_TOOLS}/{name}": text for name, text in files.items()}
        given = [Entry.of_text(name, text) for name, text in sorted(texts.items())]
        body = {
            "arm": arm,
            "agent": agent.text,
            "sealed": agent.sealed,
            "network": agent.seal.network if agent.seal else not agent.built_in,
            "variables": list(agent.seal.variables) if agent.seal else None,
            "withheld_families": self.families,
            "tools": [tool.name for tool in kit.tools],
            "task_sha256": Entry.of_text("", self.task.describe()).sha256,
            "given": list(map(asdict, given)),
            "host": list(map(asdict, self._host_files)),
            "kernel_confinement": judge.confinement,
            "kernel_package": list(map(asdict, _package_files())) * (kit.language != "cuda"),
        }
        return formats.MANIFEST.header | body

    def _keep_manifest(self, folder: RunFolder, manifest: dict[str, Any]) -> None:
        """A run may be resumed, but not with other things to read."""
        file, manifest = folder.path / MANIFEST, folder.scrub(manifest)
        if not file.exists() or not folder.history.named("tokens"):
            folder.write_json(MANIFEST, manifest)
        elif read_text(file) != json.dumps(manifest, indent=2) + "\n":
            raise UsageError(
                f"what the agent can read has changed since {folder.path} began, so its manifest "
                "would be wrong; remove that folder to run it again"
            )

    def folder_of(self, arm: str, number: int) -> Path:
        return self.path / f"{arm}-{number}"

    def finished(self, arm: str, number: int) -> bool:
        path = self.folder_of(arm, number)
        return RunFolder.exists(path) and bool(outcomes.of_run(read_run(path))["finished"])

    def run(
        self,
        arm: str,
        number: int,
        judge: Judge,
        show: Callable[[Evaluation], None] = lambda e: None,
    ) -> None:
        """Starts or resumes one run. `judge` is the arm's."""
        path, proposer = self.folder_of(arm, number), self.agent.make()
        settings = {"arm": arm, "proposer": proposer.name, "has_start": False, "run": number}
        opened = (
            RunFolder.open(path)
            if RunFolder.exists(path)
            else RunFolder.create(path, self.task, settings)
        )
        try:
            with opened as folder:
                self._keep_manifest(folder, self._manifest(arm, judge))
                evolve(folder, judge, proposer, self.budget, None, show)
        finally:
            self.report()

    def report(self) -> dict[str, Any]:
        """Writes the results of the runs that there are, and returns them."""
        runs = []
        for manifest in self.path.glob(f"*/{MANIFEST}"):
            history = read_run(manifest.parent)
            runs.append(
                {
                    "arm": history.settings["arm"],
                    "run": history.settings["run"],
                    "folder": manifest.parent.name,
                    "sealed": self.agent.sealed,
                    "manifest_sha256": hashlib.sha256(manifest.read_bytes()).hexdigest(),
                    **outcomes.of_run(history),
                }
            )
        runs.sort(key=lambda run: (run["arm"] != "cake", run["arm"], run["run"]))
        arms = dict.fromkeys(run["arm"] for run in runs)
        report = {
            **formats.EXPERIMENT.header,
            "plan": self._plan,
            "runs": runs,
            "arms": {arm: outcomes.of_arm([r for r in runs if r["arm"] == arm]) for arm in arms},
        }
        partial = self.path / ".experiment.json.partial"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            partial.write_text(json.dumps(report, indent=2) + "\n")
            partial.replace(self.path / "experiment.json")
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise UsageError(f"cannot write to {self.path}: {error.strerror}") from None
        return report


@functools.cache
def _package_files() -> list[Entry]:
    """What of CAKE a kernel's own Python can read in the judge's sandbox, and so could quote."""
    package = Path(cake.__file__).resolve().parent
    names = sorted(path.relative_to(package) for path in package.rglob("*") if path.is_file())
    return [
        Entry.of_file(f"cake/{name}", package / name)
        for name in names
        if name.parts[0] not in REFERENCES and "__pycache__" not in name.parts
    ]

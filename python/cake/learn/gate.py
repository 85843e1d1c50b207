"""The corpus gate: a change must meet its proposal, and make nothing else worse.

Each figure is taken twice in one worktree, before the change and after it.
"""

import json
import re
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from xml.etree import ElementTree

from cake.errors import CakeError
from cake.harness.worker import progress
from cake.learn import survey
from cake.learn.worktree import Worktree

# Where the tests of proposals are kept in the repository.
LEARNED = "test/python/learned"
_FAULTS = "test/python/faults"
_SCORER = "benchmarks/cost/score.py"
# What a change is measured with. It may add to these, but alter nothing that is there.
YARDSTICKS = (
    *("corpus/", "benchmarks/cost/", f"{_FAULTS}/", f"{LEARNED}/", "scripts/", "pyproject.toml"),
    *("python/cake/harness/", "python/cake/judge/", "python/cake/learn/"),
)
# How much each figure of the cost model's absolute error may rise. Quantiles jump; a mean does not.
_SLACK = {"mean": 0.0001, "median": 0.005, "90th percentile": 0.005}
_BAD = "the bad example of "
_LIMIT_S = 3600
_SHOWN_CHARACTERS = 3000


class StepError(CakeError):
    """A command in the worktree has failed."""


@dataclass(frozen=True)
class Step:
    """One test of the gate. It has passed if there are no `objections`."""

    name: str
    objections: Sequence[str] = ()
    result: str = ""


class Gate:
    """`good` has the IR of further kernels that are known to be right, by name."""

    def __init__(self, worktree: Worktree, build: Sequence[str], good: Mapping[str, str]) -> None:
        """Builds the unchanged worktree, and takes its figures."""
        self._worktree, self._build = worktree, build
        self._kernels = self._copy_kernels(good)
        progress(f"building and measuring {worktree.base[:12]}, in {worktree.path}")
        self._run(build)
        self._findings, self._tests = self._survey(), self._run_tests(_FAULTS, LEARNED)
        self._errors = self._score()

    def _copy_kernels(self, good: Mapping[str, str]) -> dict[str, str]:
        """A change may edit a rule's page, so the page's examples are kept as they were."""
        texts = {name: (text, ".mlir") for name, text in good.items()}
        for page in sorted(self._worktree.path.glob("docs/rules/*.md")):
            blocks = re.findall(r"^```(python|mlir)\n(.*?)^```", page.read_text(), re.M | re.S)
            for start, (language, text) in zip(
                (_BAD, "the good example of "), blocks, strict=False
            ):
                texts[start + page.stem] = (text, ".py" if language == "python" else ".mlir")
        paths = {}
        for number, (name, (text, suffix)) in enumerate(texts.items()):
            (path := self._worktree.scratch / f"kernel{number}{suffix}").write_text(text)
            paths[name] = str(path)
        return paths

    def _run(self, words: Sequence[str], stdin: str = "", accepted: Sequence[int] = (0,)) -> str:
        ended = self._worktree.run(words, stdin, _LIMIT_S)
        if ended.status not in accepted:
            how = "ran out of time" if ended.status is None else f"ended with status {ended.status}"
            said = (ended.stdout + ended.stderr).strip()[-_SHOWN_CHARACTERS:]
            raise StepError(f"`{' '.join(words)}` {how}\n{said}".strip())
        return ended.stdout

    def _run_script(self, *words: str, stdin: str = "") -> Any:
        output = self._run([self._worktree.python, *words], stdin)
        try:
            return json.loads(output)
        except ValueError:
            raise StepError(f"`{' '.join(words)}` printed no JSON") from None

    def _survey(self) -> dict[str, list[str]]:
        return dict(self._run_script("-P", survey.__file__, stdin=json.dumps(self._kernels)))

    def _run_tests(self, *folders: str) -> dict[str, str | None]:
        """For each test, None if it passes, and otherwise why not."""
        (report := self._worktree.scratch / "tests.xml").unlink(missing_ok=True)
        present = [folder for folder in folders if (self._worktree.path / folder).exists()]
        pytest = [self._worktree.python, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        self._run([*pytest, f"--junitxml={report}", *present], accepted=(0, 1))
        if not report.exists():
            raise StepError(f"pytest did not run with {self._worktree.python}")
        outcomes = {}
        for case in ElementTree.parse(report).iter("testcase"):
            causes = (part.get("message", part.tag) for part in case if part.tag != "properties")
            outcomes[f"{case.get('classname')}::{case.get('name')}"] = next(causes, None)
        return outcomes

    def _score(self) -> dict[str, float]:
        rows = self._run_script(_SCORER, "development", "--json")["rows"]
        return {
            row["variant"]: abs(row["predicted_us"] / row["measured_us"] - 1)
            for row in rows
            if row["predicted_us"] is not None
        }

    def try_test(self, folder: str) -> list[str]:
        """Why the tests in `folder` fail, if they do."""
        return [cause for cause in self._run_tests(folder).values() if cause is not None]

    def _check_scope(self, own: Mapping[str, bytes]) -> Step:
        def is_kept(path: str) -> bool:
            file = self._worktree.path / path
            return file.is_file() and file.read_bytes() == own[path]

        changes = {path: how for path, how in self._worktree.changes().items() if path not in own}
        altered = [path for path in own if not is_kept(path)] + [
            path
            for path, how in changes.items()
            if (how != "A" and path.startswith(YARDSTICKS))
            or PurePosixPath(path).name in ("conftest.py", "pytest.ini", "sitecustomize.py")
        ]
        objections = [f"it alters {path}, which the gate measures with" for path in altered]
        nothing = ["it changes nothing"] * (not changes)
        return Step("scope", objections or nothing, f"{len(changes)} files")

    def _check_build(self) -> Step:
        self._run(self._build)
        return Step("build")

    def _check_proposal(self, folder: str) -> Step:
        return Step("proposal", self.try_test(folder), "its test passes")

    def _check_good_kernels(self, findings: Mapping[str, Sequence[str]]) -> Step:
        good = [name for name in self._findings if not name.startswith(_BAD)]
        objections = [
            f"{name} is now reported: {rule}"
            for name in good
            for rule in findings.get(name, ["it is gone"])
            if rule not in self._findings[name]
        ]
        return Step("good kernels", objections, f"{len(good)} kernels")

    def _check_known_faults(self, findings: Mapping[str, Sequence[str]]) -> Step:
        known = [
            name
            for name, rules in self._findings.items()
            if name.startswith(_BAD) and name.removeprefix(_BAD) in rules
        ]
        objections = [
            f"{name} is no longer reported"
            for name in known
            if name.removeprefix(_BAD) not in findings[name]
        ]
        passed = [name for name, cause in self._tests.items() if cause is None]
        now = self._run_tests(_FAULTS, LEARNED)
        objections += [
            f"{name} now fails: {cause.splitlines()[0][:200]}"
            for name in passed
            if (cause := now.get(name, "it is gone"))
        ]
        return Step("known faults", objections, f"{len(known)} examples and {len(passed)} tests")

    def _check_cost_model(self) -> Step:
        errors = self._score()
        if lost := [name for name in self._errors if name not in errors]:
            return Step("cost model", [f"{name} no longer has an estimate" for name in lost])
        before, after = (
            _summarise([e[name] for name in self._errors]) for e in (self._errors, errors)
        )
        moves = {name: f"{name} {before[name]:.2%} to {after[name]:.2%}" for name in _SLACK}
        worse = [name for name, slack in _SLACK.items() if after[name] > before[name] + slack]
        result = f"errors of {len(self._errors)} variants: {', '.join(moves.values())}"
        return Step("cost model", [f"the error rises: {moves[name]}" for name in worse], result)

    def judge(self, folder: str, own: Mapping[str, bytes]) -> Iterator[Step]:
        """Ends at the first step that objects. `own` are the proposal's files, in `folder`."""
        findings: dict[str, list[str]] = {}

        def check_good_kernels() -> Step:
            findings.update(self._survey())
            return self._check_good_kernels(findings)

        checks: dict[str, Callable[[], Step]] = {
            "scope": partial(self._check_scope, own),
            "build": self._check_build,
            "proposal": partial(self._check_proposal, folder),
            "good kernels": check_good_kernels,
            "known faults": partial(self._check_known_faults, findings),
            "cost model": self._check_cost_model,
        }
        for name, check in checks.items():
            try:
                step = check()
            except StepError as error:
                step = Step(name, [str(error)])
            yield step
            if step.objections:
                return


def _summarise(errors: Sequence[float]) -> dict[str, float]:
    deciles = statistics.quantiles(errors, n=10, method="inclusive")
    return dict(zip(_SLACK, (statistics.fmean(errors), deciles[4], deciles[8]), strict=True))

"""Hands a proposal to a coding agent, or takes a patch for it, and gates the result."""

import itertools
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from cake.agents.command import PROMPT
from cake.agents.usage import read_usage
from cake.errors import UsageError
from cake.evolve import ProposerError
from cake.harness.worker import progress
from cake.learn.evidence import Run
from cake.learn.gate import LEARNED, YARDSTICKS, Gate, Step
from cake.learn.proposal import HEADER, Proposal
from cake.learn.worktree import Worktree, git, open_worktree

# Makes a change in the worktree, given a prompt. Returns its input and output tokens, if known.
Author = Callable[[Worktree, str], tuple[int, int] | None]

_MOST_GOOD_KERNELS = 40
_SHOWN_OBJECTIONS = 10
_WHERE = {
    "rule": "docs/verifier.md and docs/checking.md describe the checks; each rule has a page in "
    "docs/rules. Prefer a new check of an existing rule to a new rule.",
    "primitive": "docs/architecture.md says how to add an op. Prefer a function in "
    "python/cake/lang that expands to existing ops, and list it in docs/language.md.",
    "calibration": "docs/cost.md describes the model, which is in lib/Analysis/Cost; its "
    "microbenchmarks are in python/cake/calibration.",
    "tactic": "docs/evolve.md describes tactics; passes are in lib/Transforms/Tactics.",
}


@dataclass(frozen=True)
class Attempt:
    steps: Sequence[Step]
    patch: Path
    base: str
    tokens: tuple[int, int] | None

    @property
    def accepted(self) -> bool:
        return not any(step.objections for step in self.steps)

    def to_json(self) -> dict[str, Any]:
        read, written = self.tokens or (None, None)
        return {
            "accepted": self.accepted,
            "patch": str(self.patch),
            "base": self.base,
            "steps": [asdict(step) for step in self.steps],
            "input_tokens": read,
            "output_tokens": written,
        }

    def render(self) -> str:
        lines = []
        for step in self.steps:
            shown, count = step.objections[:_SHOWN_OBJECTIONS], len(step.objections)
            verdict = "REJECTED" if count else f"passed ({step.result})".removesuffix(" ()")
            lines += [f"{step.name}: {verdict}", *(f"  {objection}" for objection in shown)]
            lines += [f"  and {count - len(shown)} more"] * (count > len(shown))
        return "\n".join(lines)


def agent(words: Sequence[str], limit_s: float | None) -> Author:
    """Any coding agent's command line. What it has written when its time is up is still gated."""

    def write(worktree: Worktree, prompt: str) -> tuple[int, int] | None:
        before = worktree.patch()
        stdin = "" if any(PROMPT in word for word in words) else prompt
        ended = worktree.run([word.replace(PROMPT, prompt) for word in words], stdin, limit_s)
        if ended.status and worktree.patch() == before:
            said = (ended.stderr.strip() or ended.stdout.strip())[-2000:]
            raise ProposerError(
                f"the agent failed with exit status {ended.status}:\n{said}".strip()
            )
        return read_usage(ended.stdout)

    return write


def patch_file(path: Path) -> Author:
    """A patch that is already written. The proposal's own files are those of today."""

    def write(worktree: Worktree, prompt: str) -> None:
        del prompt
        git(worktree.path, "apply", f"--exclude={LEARNED}/*", str(path.resolve()))

    return write


def check_patch(path: Path, repository: Path) -> None:
    """Finds a patch that does not apply before the build, which takes minutes."""
    with open_worktree(repository) as worktree:
        try:
            patch_file(path)(worktree, "")
        except UsageError as error:
            raise UsageError(f"{path} does not apply to {worktree.base[:12]}: {error}") from None


def good_kernels(runs: Sequence[Run]) -> dict[str, str]:
    """The IR of candidates that were right, taken from each run in turn."""
    each = [[record for record in run.records if record.is_right] for run in runs]
    records = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*each)))
    return {
        f"{record.evaluation.id} of {record.run.name}": record.evaluation.ir
        for record in itertools.islice(records, _MOST_GOOD_KERNELS)
    }


def _prompt(proposal: Proposal, home: str, build: Sequence[str], last: Attempt | None) -> str:
    failures = "".join(f"\n- {failure}" for failure in proposal.failures)
    paragraphs = [
        "This folder is a scratch worktree of CAKE, a compiler for GPU kernels. Improve the "
        "compiler so that it meets this proposal.",
        f"The proposal, a {proposal.kind}: {proposal.summary}. Its evidence is in {home}/{HEADER}, "
        f"and its kernels are in the folders beside that. The reproducer: {proposal.reduction}.",
        f"The goal: {proposal.goal}",
        f"`python -m pytest {home}` is its test. Today it fails:{failures}",
        f"{_WHERE[proposal.kind]} Add tests of your own, and update the manual. "
        f"`{shlex.join(build)}` builds. There is no need to commit.",
        "When you end, a gate builds your change and runs that test. It rejects a change that "
        "reports a good kernel, loses a known fault, or raises the cost model's error on its "
        f"stored measurements, and one that alters a file in {', '.join(YARDSTICKS)}.",
    ]
    if last is not None:
        paragraphs.append(f"Your last change is still here, and was rejected:\n{last.render()}")
    return "\n\n".join(paragraphs) + "\n"


def _save(patch: str, out: Path, name: str) -> Path:
    """No earlier patch is overwritten."""
    paths = (out / f"{name}{f'-{n}' * (n > 1)}.patch" for n in itertools.count(1))
    path = next(path for path in paths if not path.exists())
    path.write_bytes(patch.encode(errors="surrogateescape"))
    return path


def solve(
    folder: Path,
    author: Author,
    repository: Path,
    build: Sequence[str],
    good: Mapping[str, str],
    attempts: int = 1,
) -> Iterator[Attempt]:
    """Yields each attempt at the proposal in `folder`, beside which its patch is written.

    A patch holds the proposal's test too. One that the gate rejects has that in its name.
    """
    proposal = Proposal.read(folder)
    home = f"{LEARNED}/{proposal.name}"
    with open_worktree(repository) as worktree:
        gate = Gate(worktree, build, good)
        shutil.rmtree(copy := worktree.path / home, ignore_errors=True)
        shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("__pycache__"))
        files = (path for path in copy.rglob("*") if path.is_file())
        own = {str(path.relative_to(worktree.path)): path.read_bytes() for path in files}
        if not gate.try_test(home):
            raise UsageError(f"{worktree.base[:12]} of {repository} already meets {proposal.name}")
        last = None
        for number in range(1, attempts + 1):
            progress(f"attempt {number} of {attempts} at {proposal.name}")
            tokens = author(worktree, _prompt(proposal, home, build, last))
            # The work is on the disk before the gate, which is slow, can be interrupted.
            kept = _save(patch := worktree.patch(), folder.parent, f"{proposal.name}.ungated")
            progress("running the gate")
            steps = list(gate.judge(home, own))
            rejected = any(step.objections for step in steps)
            path = _save(patch, folder.parent, proposal.name + ".rejected" * rejected)
            kept.unlink()
            yield (last := Attempt(steps, path, worktree.base, tokens))
            if last.accepted:
                return

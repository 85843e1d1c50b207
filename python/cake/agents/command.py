"""The proposer that runs any coding agent's command line, once for each try."""

import argparse
import contextlib
import ctypes
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cake.agents import briefing, workspace
from cake.agents.kit import Kit
from cake.agents.seal import Seal
from cake.agents.toolbox import Toolbox
from cake.agents.usage import read_usage
from cake.errors import UsageError
from cake.evolve import ProposerError, Search, Stop
from cake.harness.worker import progress
from cake.judge import Candidate
from cake.judge.candidate import SUFFIXES

PROMPT, TASK, NOTES = "{prompt}", "TASK.md", "NOTES.md"
# Where a sealed agent finds its folders.
SEALED_WORK, SEALED_TOOLS = "/agent/work", "/agent/tools"
_KEPT_CHARACTERS = 200_000
_PR_SET_PDEATHSIG = 1


def split_command(command: str) -> tuple[list[str], list[Path]]:
    """The words, and the files among them. Those get full paths, as the agent runs elsewhere."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"cannot read the agent's command: {error}") from None
    if not words or shutil.which(words[0]) is None:
        raise UsageError(f"cannot find the agent's program `{next(iter(words), '')}`")
    own = (TASK, NOTES, *(f"kernel{suffix}" for suffix in SUFFIXES.values()))
    files = []
    for position, word in enumerate(words):
        with contextlib.suppress(OSError):
            if word not in own and (position or "/" in word) and Path(word).is_file():
                files.append(path := Path(word).absolute())
                words[position] = str(path)
    return words, [path for path in files if str(path) != words[0]]


@dataclass(frozen=True)
class Exit:
    # None if it ran out of time.
    status: int | None
    stdout: str
    stderr: str


def run_process(
    words: Sequence[str], text: str, folder: Path, variables: dict[str, str], limit_s: float | None
) -> Exit:
    prctl = ctypes.CDLL(None).prctl
    with (
        tempfile.TemporaryFile() as stdin,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        stdin.write(text.encode())
        stdin.seek(0)
        try:
            process = subprocess.Popen(
                words,
                cwd=folder,
                env=variables,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                # An agent must not go on spending after its run is killed.
                preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
        except OSError as error:
            raise ProposerError(f"cannot start {words[0]}: {error.strerror}") from None
        status = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(limit_s)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        stdout.seek(0)
        stderr.seek(0)
        return Exit(status, *(file.read().decode(errors="replace") for file in (stdout, stderr)))


class CommandProposer:
    """Each turn starts in a fresh folder that is made from the run, so any turn can be resumed."""

    name = "command"

    def __init__(
        self, words: Sequence[str], withheld: Sequence[str] | None = None, seal: Seal | None = None
    ) -> None:
        self._words, self._withheld, self._seal = words, withheld, seal
        self._warned = False

    def _files(self, search: Search) -> dict[str, str]:
        last, best, turns = briefing.latest(search), search.best, search.logs("turn")
        files = dict(last.candidate.texts) if last else {}
        if last and best and best.id != last.id:
            files |= {f"best/{name}": text for name, text in best.candidate.texts.items()}
        return files | {NOTES: turns[-1]["notes"] if turns else ""}

    def _prompt(self, search: Search, kit: Kit, name: str, files: dict[str, str]) -> str:
        given = f" `{name}` holds the last try." * (name in files)
        given += " `best/` holds the best." * any(path.startswith("best/") for path in files)
        return (
            f"{briefing.goal(search, kit.language)}\n\n"
            f"Read `../tools/manual/guide.md` first. Write the kernel to `{name}` in this folder."
            f"{given} These commands are free, and need no GPU:\n\n{workspace.usage(kit)}\n\n"
            f"When you end your turn, the judge validates and times `{name}` as it stands, with "
            "the defaults of its parameters. That is one try. You then get another turn, with its "
            f"result. Only the kernel and `{NOTES}` are kept between turns, so note there what you "
            "learn. The fastest correct try counts, allowing for the GPU's drift. To stop,"
            " leave the kernel unchanged.\n\n"
            f"{briefing.budget(search)}\n\n{briefing.history(search)}\n"
        )

    def _start(self, space: workspace.Workspace, prompt: str, limit_s: float | None) -> Exit:
        words = [word.replace(PROMPT, prompt) for word in self._words]
        stdin = "" if any(PROMPT in word for word in self._words) else prompt
        if self._seal is None:
            variables, tools = dict(os.environ, PWD=str(space.work)), str(space.tools)
        else:
            variables, tools = self._seal.environment(), SEALED_TOOLS
            places = {"work": (space.work, SEALED_WORK), "tools": (space.tools, SEALED_TOOLS)}
            words = self._seal.wrap(words[1:], **places)
        variables["PATH"] = f"{tools}/bin:{variables.get('PATH', os.defpath)}"
        return run_process(words, stdin, space.work, variables, limit_s)

    def _count(self, search: Search, ended: Exit) -> None:
        tokens = read_usage(ended.stdout)
        read, written = tokens or (None, None)
        search.spend(read, written, Path(self._words[0]).name)
        limited = (search.budget.input_tokens, search.budget.output_tokens) != (None, None)
        if tokens is None and limited and ended.status == 0 and not self._warned:
            self._warned = True
            progress("warning: the agent reports no tokens, so the budget of tokens cannot stop it")
        if tokens is None and limited and len(search.logs("turn")) >= briefing.DEFAULT_TRIES:
            others = (search.budget.candidates, search.budget.seconds, search.runs_left())
            if others == (None, None, None):
                raise Stop("the agent reports no tokens, and the run has no other budget")

    def step(self, search: Search) -> bool:
        briefing.submit_pending(search)
        briefing.check_budget(search)
        for variable in self._seal.variables if self._seal else ():
            search.folder.hide(os.environ[variable])
        kit, last = Kit.for_judge(search.judge, self._withheld), briefing.latest(search)
        name = (last.candidate if last else Candidate("", kit.language)).file_name
        files = self._files(search)
        prompt = self._prompt(search, kit, name, files)
        # Some time is kept for judging what the agent has written by then.
        left_s = search.left().seconds
        limit_s = None if left_s is None else left_s - min(left_s / 10, 60)
        progress(f"the agent's turn {len(search.logs('turn')) + 1}")
        with (
            Toolbox(kit, search.judge) as toolbox,
            workspace.open_workspace(toolbox, files | {TASK: prompt}) as space,
        ):
            ended = self._start(space, prompt, limit_s)
            written = search.folder.scrub(space.read())
        search.log(
            "turn",
            prompt=prompt,
            files=sorted(files),
            calls=space.calls,
            status=ended.status,
            stdout=search.folder.scrub(ended.stdout)[-_KEPT_CHARACTERS:],
            stderr=search.folder.scrub(ended.stderr)[-_KEPT_CHARACTERS:],
            notes=written.get(NOTES, ""),
        )
        candidate = workspace.candidate_of(written, name) if name in written else None
        if candidate and last and candidate.texts == last.candidate.texts:
            candidate = None
        if candidate and search.find(candidate):
            candidate = None
        if candidate and last and last.candidate.entry:
            still_there = f"def {last.candidate.entry}(" in candidate.text
            candidate = replace(candidate, entry=last.candidate.entry if still_there else None)
        if candidate:
            briefing.propose(search, candidate)
        self._count(search, ended)
        if candidate:
            briefing.submit_pending(search)
        if ended.status is None:
            raise Stop(f"the budget of {search.budget.seconds:g} seconds is spent")
        if ended.status != 0 and not candidate:
            said = search.folder.scrub(ended.stderr.strip() or ended.stdout.strip())[-2000:]
            raise ProposerError(
                f"the agent failed with exit status {ended.status}:\n{said}".strip()
            )
        if name not in written and last is None:
            said = search.folder.scrub(ended.stdout.strip())[-2000:]
            progress(
                f"the agent wrote no {name}; it may need leave to edit files. It said:\n{said}"
            )
        return candidate is not None


def add_option(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--agent",
        metavar="COMMAND",
        help=f"a coding agent's command line; the prompt is on its stdin, or in place of {PROMPT}",
    )


def configure(parser: argparse.ArgumentParser) -> None:
    add_option(parser.add_argument_group("a coding agent as the proposer"))


def make(args: argparse.Namespace) -> CommandProposer:
    if not args.agent:
        raise UsageError("this run's proposer is a coding agent, and needs --agent COMMAND")
    return CommandProposer(split_command(args.agent)[0])

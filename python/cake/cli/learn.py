"""Turn what recurs in runs into proposals for the compiler, and a proposal into a gated patch.

A failure that passed the gates becomes a rule, a missing operation a primitive, a misprediction a
calibration, and a repeated win a tactic. Each gets a reproducer, and a test that fails today.
"""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from cake.agents import command
from cake.arguments import parse_count, parse_positive
from cake.cli.options import Status, add_json, print_json
from cake.errors import UsageError
from cake.harness.worker import progress
from cake.learn import KINDS, Proposal, Replay, learn, propose, solve
from cake.learn.evidence import Run, read_runs
from cake.learn.worktree import find_repository


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="DIR", help="a run's folder, or a folder of runs"
    )
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        default=Path("cake-proposals"),
        metavar="DIR",
        help="where proposals and patches go (default: cake-proposals)",
    )
    parser.add_argument(
        "--kind", dest="kinds", choices=KINDS, action="append", help="only this kind; may repeat"
    )
    parser.add_argument(
        "--least",
        type=parse_positive,
        default=propose.DEFAULT_LEAST,
        metavar="N",
        help="the occurrences that make a proposal (default: %(default)s)",
    )
    parser.add_argument(
        "--tries",
        type=parse_count,
        default=propose.DEFAULT_TRIES,
        metavar="N",
        help="the kernels to judge in cutting one candidate down (default: %(default)s)",
    )
    add_json(parser)
    group = parser.add_argument_group("from a proposal to a patch")
    group.add_argument("--solve", metavar="NAME", help="the proposal; needs --agent or --patch")
    author = group.add_mutually_exclusive_group()
    command.add_option(author)
    author.add_argument("--patch", type=Path, metavar="FILE", help="gate this patch")
    group.add_argument(
        "--attempts", type=parse_positive, default=3, metavar="N", help="the agent's turns (3)"
    )
    group.add_argument("--seconds", type=parse_positive, metavar="N", help="the limit of a turn")
    group.add_argument(
        "--repository", type=Path, metavar="DIR", help="CAKE's checkout (default: this package's)"
    )
    group.add_argument(
        "--build",
        default="scripts/build",
        metavar="COMMAND",
        help="builds the worktree, from its root (default: %(default)s)",
    )


def choose_author(args: argparse.Namespace) -> solve.Author | None:
    if (args.solve is None) != (args.agent is None and args.patch is None):
        raise UsageError("--solve NAME goes with either --agent COMMAND or --patch FILE")
    if args.patch is not None:
        if not args.patch.is_file():
            raise UsageError(f"cannot read the patch {args.patch}")
        return solve.patch_file(args.patch)
    if args.agent is not None:
        return solve.agent(command.split_command(args.agent)[0], args.seconds)
    return None


def split_build(text: str) -> list[str]:
    try:
        if words := shlex.split(text):
            return words
    except ValueError as error:
        raise UsageError(f"cannot read the command of --build: {error}") from None
    raise UsageError("--build needs a command")


def find_proposals(args: argparse.Namespace, runs: Sequence[Run]) -> list[Proposal]:
    """A proposal's name starts with its kind, so only that kind is needed to solve it."""
    wanted = [kind for kind in KINDS if (args.solve or "").startswith(f"{kind}-")]
    count = sum(len(run.records) for run in runs)
    progress(f"studying {count} candidates of {len(runs)} runs")
    with Replay() as replay:
        kinds = list(dict.fromkeys(wanted or args.kinds or KINDS))
        proposals = learn(runs, replay, kinds, args.least, args.tries)
    if args.solve is not None:
        names = ", ".join(proposal.name for proposal in proposals) or "none"
        if not (proposals := [each for each in proposals if each.name == args.solve]):
            kind = " of that kind" * bool(wanted)
            raise UsageError(f"these runs give no proposal `{args.solve}`; they give {names}{kind}")
    for proposal in proposals:
        proposal.write(args.out / proposal.name)
    return proposals


def print_proposal(proposal: Proposal, folder: Path) -> None:
    described = proposal.to_json(folder)
    print(f"{proposal.name}: {proposal.summary}")
    print(f"  reproducer: {described['reproducer']} ({proposal.reduction})")
    print(f"  test: {described['test']} ({proposal.failures[0]})", flush=True)


def main(args: argparse.Namespace) -> Status:
    author, build = choose_author(args), split_build(args.build)
    repository = find_repository(args.repository) if author else None
    if args.out.exists() and not args.out.is_dir():
        raise UsageError(f"--out needs a folder, but {args.out} is not one")
    runs = read_runs(args.runs)
    if repository and args.patch:
        solve.check_patch(args.patch, repository)
    proposals = find_proposals(args, runs)
    if not args.json:
        for proposal in proposals:
            print_proposal(proposal, args.out / proposal.name)
        if not proposals:
            print(f"no proposals: nothing that still fails has occurred {args.least} times")
    attempts = []
    if author and repository:
        turns, good = 1 if args.patch else args.attempts, solve.good_kernels(runs)
        for attempt in solve.solve(args.out / args.solve, author, repository, build, good, turns):
            attempts.append(attempt)
            verdict = "accepted, for a person to merge" if attempt.accepted else "rejected"
            text = f"{attempt.render()}\n{verdict}: {attempt.patch}"
            print(text, file=sys.stderr if args.json else sys.stdout, flush=True)
    if args.json:
        print_json(
            {
                "runs": [run.name for run in runs],
                "proposals": [each.to_json(args.out / each.name) for each in proposals],
                "attempts": [attempt.to_json() for attempt in attempts],
            }
        )
    return Status.FAULT if attempts and not attempts[-1].accepted else Status.OK

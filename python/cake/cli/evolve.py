"""Improve a kernel for one shape: propose, gate, rank, validate, time and confirm.

The run is kept in --out, and the same command resumes it. Without a GPU, candidates are validated
in the simulator and ranked by the cost model.
"""

import argparse
import contextlib
import importlib
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from cake.arguments import parse_count, parse_positive
from cake.cli import options
from cake.cli.options import Status, print_json
from cake.errors import UsageError
from cake.evolve import Budget, History, Proposer, RunFolder, evolve
from cake.evolve.proposers import PROPOSERS
from cake.harness import corpus
from cake.harness.contract import format_entries
from cake.harness.loading import read_text
from cake.harness.worker import progress
from cake.judge import Candidate, Evaluation, Judge, LocalPool, Pool, Task, feedback
from cake.judge.ray_pool import RayPool

# The judge's options for each arm of a matched experiment.
ARMS: dict[str, dict[str, Any]] = {
    "cake": {},
    "bare": {"findings": False},
    "cuda": {"languages": ("cuda",)},
}
_DEFAULTS = {"arm": "cake", "proposer": "search", "search_seed": 0}
_BUDGETS = {
    "input-tokens": "that an agent reads, cached ones too",
    "output-tokens": "that an agent writes, reasoning too",
    "seconds": "of wall time; work that has started still finishes",
    "gpu-runs": "candidates measured; the last is the winner's confirmation",
    "candidates": "judged, refused ones too (default: 20 for an agent with no other budget)",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workload",
        metavar="WORKLOAD",
        help="a corpus name, a contract's .py file, or a FlashInfer-Bench definition's .json file",
    )
    parser.add_argument(
        "-o", "--out", required=True, type=Path, metavar="DIR", help="the run's folder"
    )
    options.add_target(parser)
    options.add_shape_and_settings(parser)
    start = parser.add_mutually_exclusive_group()
    start.add_argument(
        "--start",
        metavar="FILE[::NAME]",
        help="the first candidate (default: the kernel beside the contract)",
    )
    start.add_argument("--from-scratch", action="store_true", help="have no first candidate")
    parser.add_argument(
        "--proposer", choices=PROPOSERS, help="(default: search, or as --agent or --model imply)"
    )
    parser.add_argument(
        "--arm", choices=ARMS, help="bare withholds findings and estimates; cuda takes .cu files"
    )
    parser.add_argument(
        "--seed", dest="search_seed", type=parse_count, metavar="N", help="of the proposer (0)"
    )
    options.add_json(parser)
    add_budgets(parser, "budgets, over all sittings of a run")
    add_evaluation(parser)
    for module in PROPOSERS.values():
        importlib.import_module(module).configure(parser)


def add_budgets(parser: argparse.ArgumentParser, title: str) -> None:
    budgets = parser.add_argument_group(title)
    for name, meaning in _BUDGETS.items():
        budgets.add_argument(f"--{name}", type=parse_count, metavar="N", help=meaning)
    budgets.add_argument(
        "--patience",
        type=parse_count,
        metavar="N",
        help="stop after N measurements in a row that gain under 1%% (default: 20; 0: never)",
    )


def add_evaluation(parser: argparse.ArgumentParser) -> None:
    where = parser.add_argument_group("evaluation")
    where.add_argument("--on", choices=("gpu", "sim"), help="(default: a GPU, if one fits)")
    where.add_argument("--ray", metavar="ADDRESS", help="use this Ray cluster, or `auto`")
    where.add_argument("--jobs", type=parse_positive, metavar="N", help="cores to use (all)")
    where.add_argument("--rounds", type=parse_positive, default=30, help="timed calls (30)")
    where.add_argument(
        "--timeout",
        type=parse_positive,
        default=20,
        metavar="SECONDS",
        help="how long a kernel may keep the GPU before it counts as hung (20)",
    )
    where.add_argument(
        "--no-baseline", dest="baseline", action="store_false", help="time the candidates alone"
    )


def _start(args: argparse.Namespace, task: Task) -> Candidate | None:
    if args.from_scratch:
        return None
    arguments = {argument.name for argument in task.contract.arguments}
    settings = {k: v for k, v in args.settings.items() if k not in (*task.types, *arguments)}
    if args.start:
        file, _, name = args.start.partition("::")
        return Candidate.from_file(Path(file), name or None, settings=settings)
    workload = corpus.Workload(task.name, task.folder or Path())
    if not workload.kernel_paths or args.arm == "cuda":
        return None
    return Candidate.from_file(workload.kernel_path(task.target), settings=settings)


def _check_same(args: argparse.Namespace, history: History) -> None:
    """A run is resumed from its own copy of the contract, so the workload's file need not exist."""
    task, name = history.task, Path(args.workload).name
    named = name.removesuffix(corpus.CONTRACT_SUFFIX).removesuffix(".py")
    asked = {"workload": None if name.lower().endswith(".json") else named, "target": args.target}
    asked |= {**args.shape, **{key: getattr(args, key) for key in _DEFAULTS if key != "proposer"}}
    kept = {"workload": task.name, "target": task.target, **task.shape, **history.settings}
    for key, value in asked.items():
        if value is not None and value != kept.get(key, value if key not in args.shape else None):
            raise UsageError(
                f"{args.out} holds a run whose {key.replace('_', ' ')} is {kept.get(key)}, "
                f"not {value}; choose another folder"
            )
    start = _kept_start(history)
    settings = {**task.shape, **task.types, **(start.settings if start else {})}
    scalars = {argument.name for argument in task.contract.arguments}
    for key, value in args.settings.items():
        known = key in settings or (start is not None and key not in scalars)
        if known and str(value) != str(settings.get(key)):
            raise UsageError(
                f"{args.out} holds a run whose {key} is {settings.get(key, 'not set')}, "
                f"not {value}; choose another folder"
            )


def _kept_start(history: History) -> Candidate | None:
    started = history.evaluations and history.settings.get("has_start", True)
    return history.evaluations[0].candidate if started else None


def _warn_of_edits(args: argparse.Namespace, folder: RunFolder) -> None:
    """A run goes on with its own copies, which may surprise someone who has changed the files."""
    task, start = folder.history.task, _kept_start(folder.history)
    copies = {(args.start or "").partition("::")[0]: start.text if start else None}
    if args.workload.endswith(".py"):
        copies[args.workload] = task.files[task.contract_name]
    for name, kept in copies.items():
        if Path(name).is_file() and folder.scrub(read_text(Path(name))) != kept:
            progress(f"warning: {name} is not what the run began with; only a new --out uses it")


def _open(
    args: argparse.Namespace, stack: contextlib.ExitStack
) -> tuple[RunFolder, Candidate | None, Proposer]:
    """Bad usage is found before a folder is made."""
    resumed = RunFolder.exists(args.out)
    if resumed:
        folder = stack.enter_context(RunFolder.open(args.out))
        if "run" in folder.history.settings:
            raise UsageError(
                f"{args.out} is a run of an experiment, whose seal and manifest `cake evolve` "
                "would not keep to; resume it with `cake experiment`"
            )
        _check_same(args, folder.history)
    for key, default in (_DEFAULTS | dict(folder.history.settings if resumed else {})).items():
        if key in _DEFAULTS and getattr(args, key) is None:
            setattr(args, key, default)
    if args.proposer != "search" and (args.exhaustive or not args.tactics):
        raise UsageError("--exhaustive and --no-tactics are for the default proposer, not an agent")
    if args.proposer != "model" and args.base_url:
        raise UsageError("--base-url is for --model")
    proposer = importlib.import_module(PROPOSERS[args.proposer]).make(args)
    if resumed:
        history = folder.history
        progress(f"resuming {args.out}, which has {len(history.by_id)} candidates")
        if history.evaluations:
            _warn_of_edits(args, folder)
            return folder, _kept_start(history), proposer
    task = Task.of(args.workload, args.shape, args.target, args.settings)
    start = _start(args, task)
    if start is None and args.proposer == "search":
        raise UsageError("the default proposer needs a kernel to start from; use --start FILE")
    if start is not None and (start.language == "cuda") != (args.arm == "cuda"):
        raise UsageError(
            f"a .cu file goes with --arm cuda, but the start is {start.language} "
            f"and the arm is {args.arm}"
        )
    if not resumed:
        settings = {key: getattr(args, key) for key in _DEFAULTS} | {"has_start": start is not None}
        folder = stack.enter_context(RunFolder.create(args.out, task, settings))
    return folder, start, proposer


def _budget(args: argparse.Namespace, history: History) -> Budget:
    """A limit that is not given again stays as it was."""
    earlier = [event["budget"] for event in history.named("started")]
    given = {f.name: value for f in fields(Budget) if (value := getattr(args, f.name)) is not None}
    kept = Budget(**earlier[-1] if earlier else {})
    return replace(replace(kept, patience=None) if args.exhaustive else kept, **given)


def _pool(args: argparse.Namespace, target: str) -> Pool:
    gpu = None if args.on is None else args.on == "gpu"
    if args.ray:
        return RayPool(args.ray, target, gpu, args.jobs, args.timeout)
    return LocalPool(target, gpu, args.jobs, args.timeout)


def make_judge(args: argparse.Namespace, task: Task, arm: str) -> Judge:
    pool = _pool(args, task.target)
    return Judge(task, rounds=args.rounds, baseline=args.baseline, pool=pool, **ARMS[arm])


def show(e: Evaluation) -> None:
    if e.refused or e.passed("validate"):
        cause = next((f" [{f.rule}]" for f in e.findings if f.severity == "error"), "")
        progress(f"{' '.join([e.id, e.candidate.label]).strip()}: {feedback.headline(e)}{cause}")


def _print(summary: dict[str, Any], history: History, out: Path) -> None:
    spent = summary["spent"]
    print(f"{history.task.name} {format_entries(history.task.shape)}: {summary['ranking']}")
    print(f"stopped: {summary['stopped']}")
    print(
        f"spent: {spent['candidates']} candidates, {spent['gpu_runs']} GPU runs, "
        f"{spent['seconds']:.0f} s, {spent['input_tokens']} input and "
        f"{spent['output_tokens']} output tokens"
    )
    if (winner := history.winner) is None:
        print("no candidate was validated")
        for e in history.evaluations[:1]:
            print(feedback.render(e, findings=True))
        if _kept_start(history) and history.evaluations[0].refused:
            print("this run keeps its start; a mended one needs a new --out")
    else:
        fresh = (
            "confirmed by a fresh measurement" if summary["best"]["confirmed"] else "unconfirmed"
        )
        estimate = f"{winner.estimate_us:.1f} us by the cost model" if winner.estimate_us else ""
        result = f"{feedback.headline(winner)}; {fresh}" if winner.time_us else estimate
        print(f"best: {winner.id} {winner.candidate.label}".strip() + f": {result}" * bool(result))
    print("wrote", *sorted(out.glob("best.*")), out / "report.html")


def main(args: argparse.Namespace) -> Status:
    chosen = {args.proposer, args.agent and "command", args.model and "model"} - {None, ""}
    if len(chosen) > 1:
        raise UsageError(f"needs one proposer, but got {' and '.join(sorted(chosen))}")
    args.proposer = next(iter(chosen), None)
    with contextlib.ExitStack() as stack:
        folder, start, proposer = _open(args, stack)
        history = folder.history
        judge = stack.enter_context(make_judge(args, history.task, args.arm))
        progress(f"a candidate's own code runs under {judge.confinement}")
        if judge.device is None:
            progress(
                f"no GPU ({judge.pool.absence}): validating in the simulator, "
                "ranking by the cost model"
            )
        summary = evolve(folder, judge, proposer, _budget(args, history), start, show)
    if args.json:
        print_json(summary)
    else:
        _print(summary, history, args.out)
    return Status.OK if summary["best"] else Status.FAULT

"""Run a kernel against its oracle, on a matching GPU if there is one, or else in the simulator."""

import argparse
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cake.cli.options import Status, add_json, add_kernel, add_trial, kernel_of, print_json
from cake.compiler import Source
from cake.errors import CakeError, CompileError, DeviceError, UsageError
from cake.harness import run
from cake.harness.contract import format_entries, load_contract
from cake.harness.kernel import Kernel, corpus_kernels, load_kernel
from cake.harness.prepare import Build, build_all, find_contract, fresh_seed, make_instance
from cake.harness.problem import Instance
from cake.harness.run import Outcome
from cake.harness.worker import KernelFailure, Worker, call_each, progress
from cake.runtime import Device


def configure(parser: argparse.ArgumentParser) -> None:
    add_kernel(parser, optional=True)
    parser.add_argument(
        "--all", action="store_true", help="run every kernel of the corpus, or those for --target"
    )
    parser.add_argument("--on", choices=("sim", "gpu"), help="where to run")
    parser.add_argument(
        "--cases",
        action="store_true",
        help="also run the contract's stress cases: tails, ties, extreme values",
    )
    parser.add_argument(
        "--compare",
        action="store_true",
        help="run on the GPU and in the simulator, and demand that they agree",
    )
    add_trial(parser)
    add_json(parser)


@dataclass(frozen=True)
class Trial:
    name: str
    instance: Instance
    # Or why the kernel has no IR for this case.
    source: Source | CakeError


def choose_gpu(args: argparse.Namespace, kernel: Kernel, worker: Worker) -> Device | None:
    """The GPU, or None for the simulator."""
    if args.on == "sim":
        if args.compare:
            raise UsageError("--compare runs on the GPU too, so it cannot go with --on sim")
        return None
    try:
        return worker.call(run.find_gpu, kernel.target, args.forward_compatible)
    except DeviceError as error:
        if args.on == "gpu" or args.compare:
            raise
        progress(f"using the simulator: {error}")
        return None


def plan_trials(args: argparse.Namespace, kernel: Kernel, gpu: bool) -> list[Trial]:
    contract = load_contract(path := find_contract(kernel, args.contract))
    translated: dict[str, Source] = {}

    def source_of(instance: Instance, settings: dict[str, Any]) -> Source:
        fixed = {k: size for k, size in instance.shape.items() if k in kernel.parameters}
        if (key := repr((fixed, settings))) not in translated:
            translated[key] = kernel.named_ir(fixed, settings)
        return translated[key]

    seed = fresh_seed() if args.seed is None else args.seed
    shape = args.shape
    sized = shape or contract.small.keys() & args.settings.keys()
    if gpu and contract.shapes and run.has_torch() and not (sized or args.compare):
        shape = contract.shapes[0]
    instance = make_instance(path, shape, args.settings, seed)
    trials = [Trial("random", instance, source_of(instance, args.settings))]
    for position, case in enumerate(contract.cases if args.cases else ()):
        if case.large and (not gpu or args.compare or not run.has_torch()):
            progress(f"leaving out the case `{case.name}`: it runs only on a GPU, with PyTorch")
            continue
        if lacking := [name for name in case.settings if name not in kernel.parameters]:
            progress(f"leaving out the case `{case.name}`: the kernel has no `{lacking[0]}`")
            continue
        settings = {k: v for k, v in args.settings.items() if k not in case.shape}
        settings |= case.settings
        instance = make_instance(path, case.shape, settings, seed, position)
        try:
            trials.append(Trial(case.name, instance, source_of(instance, settings)))
        except CompileError as error:
            trials.append(Trial(case.name, instance, error))
    return trials


def plan_file(args: argparse.Namespace, path: Path, gpu: bool) -> list[Trial]:
    return plan_trials(args, load_kernel(path, target=args.target), gpu)


def plan_all(
    args: argparse.Namespace, kernels: list[Kernel], gpus: list[Device | None]
) -> list[list[Trial]]:
    """The trials of each kernel. The corpus is translated in parallel processes."""
    if not args.all:
        return [plan_trials(args, kernels[0], gpus[0] is not None)]
    jobs = [(args, kernel.path, gpu is not None) for kernel, gpu in zip(kernels, gpus, strict=True)]
    plans = []
    for plan in call_each(plan_file, jobs):
        if isinstance(plan, CakeError):
            raise plan
        plans.append(plan)
    return plans


def build_trials(
    args: argparse.Namespace, trials: list[Trial], gpu: Device
) -> dict[Source, Build | CakeError]:
    sources = [trial.source for trial in trials if isinstance(trial.source, Source)]
    return build_all(sources, args.watchdog, gpu.target if args.forward_compatible else None)


def run_trial(
    trial: Trial, build: Build | CakeError | None, compare: bool, worker: Worker
) -> Outcome:
    try:
        if isinstance(trial.source, CakeError):
            raise trial.source
        if isinstance(build, CakeError):
            raise build
        if build is None:
            return worker.call(run.run_in_simulator, trial.source, trial.instance)
        if compare:
            outcome = worker.call(run.run_on_both, trial.source, build, trial.instance)
        else:
            outcome = worker.call(run.run_on_gpu, build, trial.instance)
        outcome.findings += build.release.findings
    except CompileError as error:
        return Outcome(findings=list(error.findings))
    except KernelFailure as error:
        return Outcome([str(error)])
    except UsageError as error:
        # The user chose the first trial's shape. The others are the contract's own.
        if trial.instance.case is None:
            raise
        return Outcome([f"refused: {error}"])
    return outcome


def describe(outcome: Outcome) -> str:
    if outcome.at_fault:
        return "WRONG" if outcome.faults else "FAILED"
    if outcome.undecided:
        return "undecided"
    if outcome.differing is None:
        return "correct"
    rounding = f"{outcome.differing} elements round differently" if outcome.differing else "exactly"
    return f"correct, and the simulator agrees ({rounding})"


def to_json(trial: Trial, outcome: Outcome) -> dict[str, Any]:
    return {
        "name": trial.name,
        "shape": trial.instance.shape,
        "correct": not (outcome.at_fault or outcome.undecided),
        "faults": outcome.faults,
        "findings": [finding.to_json() for finding in outcome.findings],
        **({} if outcome.differing is None else {"differing": outcome.differing}),
    }


def run_kernel(
    args: argparse.Namespace,
    kernel: Kernel,
    gpu: Device | None,
    trials: list[Trial],
    builds: dict[Source, Build | CakeError],
    worker: Worker,
) -> tuple[Status, dict[str, Any]]:
    """Runs the trials of one kernel, and returns their report."""
    outcomes: list[Outcome] = []
    shown: set[str] = set()
    where = f"on the GPU ({gpu.name})" if gpu else "in the simulator"
    seed = trials[0].instance.seed
    progress(f"running {kernel.name} {where}, with seed {seed}")
    for trial in trials:
        build = builds.get(trial.source) if isinstance(trial.source, Source) else None
        outcomes.append(outcome := run_trial(trial, build, args.compare, worker))
        for text in map(str, outcome.findings):
            if text not in shown:
                print(text, file=sys.stderr)
                shown.add(text)
        label = f"{kernel.name} {format_entries(trial.instance.shape)}"
        label += f" ({trial.name})" if args.cases else ""
        lines = [f"{label} {where}: {describe(outcome)}", *outcome.faults]
        print("\n  ".join(lines), file=sys.stderr if args.json else sys.stdout, flush=True)

    cases = [to_json(*pair) for pair in zip(trials, outcomes, strict=True)]
    right = sum(case["correct"] for case in cases)
    report = {
        "kernel": kernel.name,
        "correct": right == len(cases),
        "on": "gpu" if gpu else "sim",
        "device": gpu.name if gpu else None,
        "shape": trials[0].instance.shape,
        "seed": seed,
        "faults": [fault for case in cases for fault in case["faults"]],
        "findings": [finding for case in cases for finding in case["findings"]],
        "cases": cases,
    }
    if any(outcome.at_fault for outcome in outcomes):
        return Status.FAULT, report
    return Status.OK if report["correct"] else Status.UNDECIDED, report


def choose_kernels(args: argparse.Namespace) -> list[Kernel]:
    if args.all == (args.kernel is not None):
        raise UsageError("needs either a KERNEL or --all")
    if not args.all:
        return [kernel_of(args)]
    if args.shape or args.settings or args.contract:
        raise UsageError("--shape, --set and --contract need a KERNEL, and cannot go with --all")
    return corpus_kernels(args.target)


def main(args: argparse.Namespace) -> Status:
    kernels = choose_kernels(args)
    for kernel in kernels:
        find_contract(kernel, args.contract)
    with Worker(args.timeout) as worker:
        gpus = [choose_gpu(args, kernel, worker) for kernel in kernels]
        plans = list(zip(kernels, gpus, plan_all(args, kernels, gpus), strict=True))
        builds = {}
        if device := next(filter(None, gpus), None):
            progress(f"compiling {'the corpus' if args.all else kernels[0].name}")
            builds = build_trials(args, [t for _, gpu, ts in plans if gpu for t in ts], device)
        results = [run_kernel(args, *plan, builds, worker) for plan in plans]
    statuses, reports = zip(*results, strict=True)
    if args.json:
        print_json(reports if args.all else reports[0])
    elif args.cases or args.all:
        cases = [case["correct"] for report in reports for case in report["cases"]]
        print(f"{sum(cases)} of {len(cases)} cases are correct")
    return Status.FAULT if Status.FAULT in statuses else max(statuses)

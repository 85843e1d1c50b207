"""Try the checker on a kernel's mutants, and simulate those that it passes.

A mutant deletes, duplicates, moves or alters one wait, arrival, fence, count, party, view offset or
trip count. The command fails if one that the checker passes can hang or depends on timing.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from cake import formats
from cake.arguments import parse_count, parse_positive
from cake.cli.options import Status, add_json, add_kernel, kernel_of, print_json
from cake.cli.table import print_table
from cake.compiler import Source
from cake.errors import CakeError, CompileError, UsageError
from cake.harness import mutation, run
from cake.harness.contract import format_entries
from cake.harness.kernel import Kernel
from cake.harness.loading import read_json, read_text
from cake.harness.mutation import Fate, Judgement, Mutant
from cake.harness.prepare import Build, build_all, find_contract, make_instance
from cake.harness.problem import Instance
from cake.harness.worker import KernelFailure, Worker, progress

T = TypeVar("T")

MANIFEST = "mutants.json"


def configure(parser: argparse.ArgumentParser) -> None:
    add_kernel(parser)
    parser.add_argument(
        "--contract",
        metavar="FILE",
        help="a contract's file or a corpus workload (default: NAME_contract.py beside the kernel)",
    )
    parser.add_argument("--sample", type=parse_positive, metavar="N", help="try only N mutants")
    parser.add_argument(
        "--seed",
        type=parse_count,
        default=0,
        help="of the sample, the inputs and the random timings (default: 0)",
    )
    folder = parser.add_mutually_exclusive_group()
    folder.add_argument(
        "--save",
        type=Path,
        metavar="FOLDER",
        help="write the report there, and the IR of each mutant that the checker does not refuse",
    )
    folder.add_argument(
        "--replay",
        type=Path,
        metavar="FOLDER",
        help="run the correct mutants that were saved there on the GPU, against the oracle",
    )
    add_json(parser)


def choose(items: Sequence[T], args: argparse.Namespace) -> list[T]:
    count = min(args.sample or len(items), len(items))
    return [items[i] for i in sorted(random.Random(args.seed).sample(range(len(items)), count))]


def to_json(mutant: Mutant, judgement: Judgement) -> dict[str, Any]:
    return {
        "name": mutant.name,
        "kind": mutant.kind,
        "description": mutant.description,
        "location": mutant.location.to_json(),
        "fate": judgement.fate,
        "rule": judgement.rule,
        "detail": judgement.detail,
    }


def show(judged: Sequence[tuple[Mutant, Judgement]], report: dict[str, Any]) -> None:
    for mutant, judgement in judged:
        if judgement.fate not in (Fate.REPORTED, Fate.CORRECT):
            print(f"{mutant.location}: {judgement.fate}: {mutant.description} ({mutant.name})")
            print(f"  {judgement.detail}")
    print(f"{report['kernel']}: {len(judged)} of {report['total']} mutants")
    print_table(
        [[f"  {fate}", str(report["counts"][fate]), mutation.MEANINGS[fate]] for fate in Fate]
    )
    if report["rules"]:
        print("reported as:", ", ".join(f"{rule} {n}" for rule, n in report["rules"].items()))


def judge_original(kernel: Kernel, source: Source, instance: Instance) -> None:
    with Worker() as worker:
        judgement = worker.call(mutation.judge, source, mutation.roles_of(source), instance)
    if judgement.fate != Fate.CORRECT:
        raise KernelFailure(
            f"`{kernel.name}` itself needs to pass and match its oracle, "
            f"but is {judgement.fate}: {judgement.detail}"
        )


def mutate(args: argparse.Namespace, kernel: Kernel, contract: Path) -> Status:
    instance = make_instance(contract, args.shape, args.settings, args.seed)
    source = kernel.named_ir(instance.shape, args.settings)
    everyone = mutation.mutants_of(source)
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
    judge_original(kernel, source, instance)
    mutants = choose(everyone, args)
    progress(f"trying {len(mutants)} mutants of {kernel.name}, {format_entries(instance.shape)}")
    judged = list(zip(mutants, mutation.judge_all(mutants, instance), strict=True))
    fates = Counter(judgement.fate for _, judgement in judged)
    rules = Counter(judgement.rule for _, judgement in judged if judgement.fate == Fate.REPORTED)
    report = {
        **formats.MUTANTS.header,
        "kernel": kernel.name,
        "shape": instance.shape,
        "types": instance.types,
        "seed": args.seed,
        "total": len(everyone),
        "counts": {fate: fates[fate] for fate in Fate},
        "rules": dict(rules.most_common()),
        "mutants": [to_json(*pair) for pair in judged],
    }
    if args.save:
        for mutant, judgement in judged:
            if judgement.fate != Fate.REPORTED:
                (args.save / f"{mutant.name}.mlir").write_text(mutant.source().text)
        (args.save / MANIFEST).write_text(json.dumps(report, indent=2))
    if args.json:
        print_json(report)
    else:
        show(judged, report)
    if fates[Fate.MISSED] or fates[Fate.CRASHED]:
        return Status.FAULT
    return Status.UNDECIDED if fates[Fate.UNDECIDED] else Status.OK


def read_manifest(path: Path, kernel: Kernel, contract: Path) -> tuple[Instance, list[str]]:
    """The problem that the saved mutants were simulated on, and the names of the correct ones."""
    try:
        saved = read_json(path)
        formats.MUTANTS.check(saved, path)
        if saved["kernel"] != kernel.name:
            raise UsageError(f"{path} has mutants of `{saved['kernel']}`, not of `{kernel.name}`")
        names = [str(entry["name"]) for entry in saved["mutants"] if entry["fate"] == Fate.CORRECT]
        instance = make_instance(contract, saved["shape"], saved["types"], int(saved["seed"]))
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{path} is not a report that --save wrote") from None
    if not names:
        raise UsageError(f"{path} lists no correct mutant")
    return instance, names


def run_on_gpu(build: Build | CakeError, instance: Instance, worker: Worker) -> list[str]:
    if isinstance(build, CakeError):
        return [f"it does not compile: {build}"]
    try:
        return worker.call(run.run_on_gpu, build, instance).faults
    except (CompileError, KernelFailure) as error:
        return [str(error)]


def replay(args: argparse.Namespace, kernel: Kernel, contract: Path) -> Status:
    if args.shape or args.settings:
        raise UsageError(
            "saved mutants keep their own shape, so --replay takes no --shape or --set"
        )
    instance, names = read_manifest(args.replay / MANIFEST, kernel, contract)
    paths = [args.replay / f"{name}.mlir" for name in choose(names, args)]
    sources = {path.stem: Source(read_text(path), str(path)) for path in paths}
    with Worker() as worker:
        gpu = worker.call(run.find_gpu, kernel.target).name
        progress(f"compiling {len(sources)} mutants of {kernel.name}")
        builds = build_all(sources.values(), watchdog=True)
        faults: dict[str, list[str]] = {}
        for name, source in sources.items():
            faults[name] = run_on_gpu(builds[source], instance, worker)
            progress(f"{name}: {next(iter(faults[name]), 'correct')}")
    right = sum(not found for found in faults.values())
    if args.json:
        mutants = [{"name": name, "faults": found} for name, found in faults.items()]
        print_json({"kernel": kernel.name, "device": gpu, "correct": right, "mutants": mutants})
    else:
        for name, found in faults.items():
            for fault in found:
                print(f"{name}: {fault}")
        print(f"{kernel.name}: {right} of {len(faults)} mutants are correct on the GPU ({gpu})")
    return Status.OK if right == len(faults) else Status.FAULT


def main(args: argparse.Namespace) -> Status:
    kernel = kernel_of(args)
    return (replay if args.replay else mutate)(args, kernel, find_contract(kernel, args.contract))

"""Measure on the GPU what each role waits for and works on, by source line.

An instrumented build reads the clock at every wait. It is checked against the oracle, and timed
beside the plain build.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor

import cake
from cake import profile, timeline
from cake.arguments import parse_positive
from cake.cli import options
from cake.cli.options import Status
from cake.compiler import Source
from cake.compiler.calibrations import card_name
from cake.errors import CakeError
from cake.harness import run
from cake.harness.contract import format_entries, load_contract
from cake.harness.cost import integer_inputs
from cake.harness.kernel import Kernel
from cake.harness.prepare import Build, find_contract, fresh_seed, make_instance
from cake.harness.problem import Instance
from cake.harness.profile import profile_instance
from cake.harness.worker import Worker, progress


def parse_marks(text: str) -> list[str]:
    marks = [part.strip() for part in text.split(",")]
    if not all(mark.rpartition(":")[2].isdecimal() for mark in marks):
        raise argparse.ArgumentTypeError(f"needs LINE or FILE:LINE, but got `{text}`")
    return marks


def configure(parser: argparse.ArgumentParser) -> None:
    defaults = profile.Options()
    options.add_kernel(parser)
    parser.add_argument(
        "--mark",
        dest="marks",
        type=parse_marks,
        action="extend",
        default=[],
        metavar="[FILE:]LINE,...",
        help="begin a new piece of work at these lines; the default file is the kernel's",
    )
    parser.add_argument(
        "--every-warp",
        action="store_true",
        help="record all warps, and not only the first of each instance of a role",
    )
    for name, default, text in (
        ("--events", defaults.events, "the events that a warp has room for"),
        ("--ctas", defaults.ctas, "the most CTAs that record"),
        ("--rounds", 10, "timed calls of each build"),
    ):
        parser.add_argument(
            name,
            type=parse_positive,
            default=default,
            help=f"{text} (default: {default})",
        )
    options.add_timeline(parser)
    only = parser.add_mutually_exclusive_group()
    only.add_argument(
        "--compile-only",
        action="store_true",
        help="without a GPU: build, and say what the instruments do to the code",
    )
    only.add_argument(
        "--plain",
        action="store_true",
        help="only run the plain build once, with line information, for Nsight Compute",
    )
    options.add_trial(parser)
    options.add_json(parser)


def choose_instance(args: argparse.Namespace, kernel: Kernel) -> Instance:
    """As for `cake bench`, the contract's first timed shape fills the gaps."""
    path = find_contract(kernel, args.contract)
    usual = next(iter(load_contract(path).shapes), {})
    shape = {name: size for name, size in usual.items() if name not in args.settings} | args.shape
    seed = fresh_seed() if args.seed is None else args.seed
    return make_instance(path, shape, args.settings, seed)


def run_plain(
    args: argparse.Namespace, source: Source, instance: Instance, forward_to: str | None
) -> Status:
    """Stays in this process and has no time limit, as a profiler replays the kernel many times."""
    compiled = cake.compile(source, line_info=True, forward_to=forward_to)
    faults = run.run_on_gpu(Build(compiled, None), instance).faults
    if args.json:
        options.print_json({"correct": not faults, "faults": faults})
    else:
        print("\n".join(faults) or "correct")
    return Status.FAULT if faults else Status.OK


def predict(kernel: Kernel, source: Source, instance: Instance, device: str) -> timeline.Timeline:
    """The cost model's view. Where it has none, the measurement stands alone."""
    try:
        estimate = cake.cost(
            source,
            shape=kernel.sizes(instance.shape),
            data=integer_inputs(instance),
            calibration=card_name(device),
            timeline=True,
            assemble=True,
        )
    except CakeError as error:
        return timeline.Timeline("predicted", (), notes=[f"there is no estimate: {error}"])
    return timeline.from_estimate(estimate.to_json())


def main(args: argparse.Namespace) -> Status:
    kernel = options.kernel_of(args)
    instance = choose_instance(args, kernel)
    source = kernel.named_ir(instance.shape, args.settings)
    title = " ".join([kernel.name, *map(format_entries, (instance.shape, args.settings))]).strip()
    recorded = profile.Options(tuple(args.marks), args.every_warp, args.events, args.ctas)
    with Worker(args.timeout) as worker, ThreadPoolExecutor(2) as threads:
        forward_to = None
        if not args.compile_only:
            gpu = worker.call(run.find_gpu, kernel.target, args.forward_compatible)
            forward_to = gpu.target if args.forward_compatible else None
        if args.plain:
            return run_plain(args, source, instance, forward_to)
        progress(f"compiling {title}")
        bounded = args.watchdog and threads.submit(
            cake.compile, source, watchdog=True, forward_to=forward_to
        )
        builds = profile.build(source, recorded, forward_to=forward_to)
        watchdog = bounded.result() if bounded else None
        for finding in builds.plain.findings:
            print(finding, file=sys.stderr)
        if args.compile_only:
            if args.json:
                options.print_json({"side_effects": builds.side_effects})
            else:
                print("\n".join(builds.side_effects) or "no spills and no serialised wgmma")
            return Status.OK
        predicting = threads.submit(predict, kernel, source, instance, gpu.name)
        result, faults = worker.call(profile_instance, builds, watchdog, instance, args.rounds)
        predicted = predicting.result()

    if args.json:
        outcome = {"shape": instance.shape, "correct": not faults, "faults": faults}
        options.print_json(result.to_json(predicted) | outcome)
    else:
        print(
            "\n".join([title, *(f"WRONG: {fault}" for fault in faults), result.render(predicted)])
        )
    timeline.write([predicted, result.timeline], title, args.trace, args.html)
    return Status.FAULT if faults else Status.OK

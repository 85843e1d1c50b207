"""Validate kernels on the GPU, and time them beside their baselines.

Without KERNEL, the whole corpus. The rows of corpus kernels at their contracts' shapes, with no
parameter set, replace those in corpus/results/<card>.json.
"""

import argparse
import itertools
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cake.arguments import Merge, parse_choices, parse_positive, parse_shape
from cake.cli import options
from cake.cli.options import Status
from cake.cli.table import print_table
from cake.compiler import Source
from cake.errors import CompileError, UsageError
from cake.harness import results
from cake.harness.contract import format_entries, load_contract
from cake.harness.kernel import Kernel, corpus_kernels, find_kernel
from cake.harness.prepare import find_contract, fresh_seed, make_instance
from cake.harness.results import Row, describe
from cake.harness.run import find_gpu
from cake.harness.sweep import Variant, sweep
from cake.harness.worker import Worker, progress


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=options.KERNEL_HELP)
    options.add_target(parser)
    parser.add_argument(
        "--shape",
        dest="shapes",
        type=parse_shape,
        action="append",
        default=[],
        metavar="M=128,N=256",
        help="a shape to time in place of the contract's, whose first fills the gaps; may repeat",
    )
    parser.add_argument(
        "--set",
        dest="choices",
        type=parse_choices,
        action=Merge,
        default={},
        metavar="NAME=VALUE[,VALUE...]",
        help="compile-time parameters; every combination of the values is timed",
    )
    parser.add_argument(
        "--variant",
        dest="variants",
        type=parse_choices,
        action="append",
        default=[],
        metavar="NAME=VALUE[,...]",
        help="like --set, but each --variant is timed apart from the others",
    )
    parser.add_argument(
        "--rounds",
        type=parse_positive,
        default=50,
        help="timed calls of each side (default: 50)",
    )
    parser.add_argument(
        "-o", "--output", "--out", type=Path, metavar="FILE", help="write every row here"
    )
    options.add_trial(parser)
    options.add_json(parser)


def settings_for(kernel: Kernel, args: argparse.Namespace) -> list[dict[str, Any]]:
    """Every combination asked for, of the parameters that this kernel has."""
    combinations = []
    for group in args.variants or [{}]:
        choices = {k: v for k, v in (args.choices | group).items() if k in kernel.parameters}
        for values in itertools.product(*choices.values()):
            if (settings := dict(zip(choices, values, strict=True))) not in combinations:
                combinations.append(settings)
    return combinations


def plan_variants(kernels: Sequence[Kernel], args: argparse.Namespace) -> list[Variant]:
    known = dict.fromkeys(name for kernel in kernels for name in kernel.parameters)
    for name in itertools.chain(args.choices, *args.variants):
        if name not in known:
            raise UsageError(
                f"no kernel here has a compile-time parameter `{name}`; "
                f"there are {', '.join(known) or 'none'}"
            )
    seed = fresh_seed() if args.seed is None else args.seed
    variants: list[Variant] = []
    for kernel in kernels:
        path = find_contract(kernel, args.contract)
        usual = load_contract(path).shapes
        if not usual and not args.shapes:
            raise UsageError(f"{path} lists no shapes to time; give one with --shape")
        for shape, settings in itertools.product(args.shapes or usual, settings_for(kernel, args)):
            # A size that is set takes the place of the contract's, but not of the user's.
            filled = {**(usual[0] if usual and args.shapes else {}), **shape}
            filled = {k: v for k, v in filled.items() if k not in settings}
            instance = make_instance(path, filled | (shape if args.shapes else {}), settings, seed)
            source: Source | CompileError
            try:
                source = kernel.named_ir(instance.shape, settings)
            except CompileError as error:
                source = error
            if not any(
                (v.kernel, v.settings, v.instance) == (kernel, settings, instance) for v in variants
            ):
                variants.append(Variant(kernel, settings, instance, source))
    return variants


def print_rows(rows: Sequence[Row]) -> None:
    table = [
        ["kernel", "shape", "set", "us", "rate", "baseline", "us", "speedup", "95%", "regs", ""]
    ]
    for row in rows:
        cells = [str(row.get("kernel", row["workload"])), format_entries(row["shape"])]
        cells.append(format_entries(row.get("settings", {})))
        if not row["correct"]:
            table.append([*cells, *["-"] * 7, describe(row)[:100]])
            continue
        flops = row.get("teraflops")
        cells.append(f"{row['time_us']:.1f}")
        cells.append(f"{flops:.0f} TFLOP/s" if flops else f"{row['terabytes_per_s']:.2f} TB/s")
        if row["speedup"] is None:
            cells += ["-"] * 4
        else:
            cells += [row["baseline"], f"{row['baseline_us']:.1f}", f"{row['speedup']:.3f}"]
            cells.append("{:.3f}-{:.3f}".format(*row["ci95"]))
        remarks = list(row["warnings"])
        if row.get("baseline_timing", "graph") != "graph":
            remarks.append("baseline not captured: summed kernel time")
        if row["floor_us"] is None:
            remarks.append("no datasheet, so no roofline check")
        table.append([*cells, str(row["registers"]), ", ".join(remarks)])
    print_table(table)
    groups: dict[str, list[float | None]] = {}
    for cells, row in zip(table[1:], rows, strict=True):
        groups.setdefault(f"{cells[0]} {cells[2]}".strip(), []).append(row["speedup"])
    for name, values in groups.items():
        speedups = [value for value in values if value is not None]
        if len(speedups) == len(values) > 1:
            mean = statistics.geometric_mean(speedups)
            print(f"{name}: geometric mean {mean:.3f}, worst {min(speedups):.3f}")


def main(args: argparse.Namespace) -> Status:
    kernels = [find_kernel(spec, args.target) for spec in args.kernels] or corpus_kernels(
        args.target
    )
    variants = plan_variants(kernels, args)
    if args.output is not None and args.output.exists():
        results.read(args.output)
    rows = []
    written = None
    with Worker(args.timeout) as worker:
        for target in {kernel.target for kernel in kernels}:
            gpu = worker.call(find_gpu, target, args.forward_compatible)
        device, forward_to = gpu.name, gpu.target if args.forward_compatible else None
        for row in sweep(variants, worker, device, args.rounds, args.watchdog, forward_to):
            progress(f"  {describe(row)}")
            rows.append(row)
            current = not (args.shapes or args.contract or "kernel" in row or "settings" in row)
            # Each row is saved as it comes, so that an interrupted run keeps what it measured.
            if args.output or (current and not forward_to):
                results.update(written := args.output or results.default_path(device), [row])
    if written:
        progress(f"wrote {written}")
    if args.json:
        options.print_json(rows)
    else:
        print(f"{device}, median of {args.rounds} rounds")
        print_rows(rows)
    return Status.OK if all(row["correct"] for row in rows) else Status.FAULT

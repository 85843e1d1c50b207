"""Estimate a kernel's time, what limits it and what to change, without a GPU."""

import argparse

from cake import timeline
from cake.cli.options import Status, add_json, add_kernel, add_timeline, kernel_of, print_json
from cake.compiler import find_ptxas
from cake.errors import DeviceError, UsageError
from cake.harness.contract import format_entries
from cake.harness.cost import estimate


def configure(parser: argparse.ArgumentParser) -> None:
    add_kernel(parser)
    parser.add_argument(
        "--contract",
        metavar="FILE",
        help="where integer inputs and missing sizes come from (default: the kernel's, if any)",
    )
    parser.add_argument(
        "--calibration",
        metavar="CARD",
        help="a card such as h200, or a file from `cake calibrate` (default: by the target)",
    )
    parser.add_argument(
        "--no-assemble",
        dest="assemble",
        action="store_false",
        help="do not ask ptxas for the registers and the spills, which takes most of the time",
    )
    add_timeline(parser)
    add_json(parser)


def _has_ptxas() -> bool:
    try:
        find_ptxas()
    except DeviceError:
        return False
    return True


def main(args: argparse.Namespace) -> Status:
    kernel = kernel_of(args)
    draws = bool(args.trace or args.html)
    found = estimate(
        kernel,
        args.shape,
        args.settings,
        contract=args.contract,
        calibration=args.calibration,
        assemble=args.assemble and _has_ptxas(),
        timeline=draws,
    )
    record = found.to_json()
    title = f"{kernel.name} {format_entries(record['shape'])}".strip()
    if draws and not found.calibrated:
        raise UsageError(f"a timeline needs a calibration, but {found.reason}")
    if draws:
        timeline.write([timeline.from_estimate(record)], title, args.trace, args.html)
    if args.json:
        for launch in record["launches"]:
            launch.pop("timeline", None)
        print_json(record)
    else:
        print(title, found, sep="\n")
    return Status.OK

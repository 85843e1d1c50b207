"""Options and exit statuses that the commands share."""

import argparse
import enum
import json
from pathlib import Path

from cake.arguments import Merge, parse_count, parse_positive, parse_settings, parse_shape
from cake.harness.kernel import Kernel, find_kernel

KERNEL_HELP = "a corpus name, file.py[::name] or file.mlir"


class Status(enum.IntEnum):
    OK = 0
    FAULT = 1
    USAGE = 2
    UNDECIDED = 3


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", help="the architecture, such as sm_90a (default: the kernel's)")


def add_kernel(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    """Adds KERNEL, --target, --shape and --set."""
    parser.add_argument(
        "kernel", metavar="KERNEL", nargs="?" if optional else None, help=KERNEL_HELP
    )
    add_target(parser)
    add_shape_and_settings(parser)


def add_shape_and_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        type=parse_shape,
        action=Merge,
        default={},
        metavar="M=128,N=256",
        help="sizes; one that names a compile-time parameter sets it",
    )
    parser.add_argument(
        "--set",
        dest="settings",
        type=parse_settings,
        action=Merge,
        default={},
        metavar="NAME=VALUE",
        help="compile-time parameters",
    )


def add_trial(parser: argparse.ArgumentParser) -> None:
    """Adds the options of the commands that run a kernel against its contract."""
    parser.add_argument(
        "--contract",
        metavar="FILE",
        help="a contract's file or a corpus workload (default: NAME_contract.py beside the kernel)",
    )
    parser.add_argument("--seed", type=parse_count, help="of the inputs (default: a fresh one)")
    parser.add_argument(
        "--timeout",
        type=parse_positive,
        default=20,
        metavar="SECONDS",
        help="how long a kernel may keep the GPU before it counts as hung (default: 20)",
    )
    parser.add_argument(
        "--no-watchdog",
        dest="watchdog",
        action="store_false",
        help="do not run the watchdog build before the real one",
    )
    parser.add_argument(
        "--forward-compatible",
        action="store_true",
        help="on a GPU that is newer than the target, assemble the target's PTX for that GPU",
    )


def add_timeline(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trace", type=Path, metavar="FILE", help="write a trace for Perfetto")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write the timeline as a page")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def kernel_of(args: argparse.Namespace) -> Kernel:
    return find_kernel(args.kernel, args.target)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))

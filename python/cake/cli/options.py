"""Options and exit statuses that the commands share."""

import argparse
import ast
import enum
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cake.harness.kernel import Kernel, find_kernel

KERNEL_HELP = "a corpus name, file.py[::name] or file.mlir"


class Status(enum.IntEnum):
    OK = 0
    FAULT = 1
    USAGE = 2
    UNDECIDED = 3


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


def parse_choices(text: str) -> dict[str, list[Any]]:
    """Reads `a=1,2,b=(3,4)` as `{"a": [1, 2], "b": [(3, 4)]}`."""
    choices: dict[str, list[Any]] = {}
    values: list[Any] | None = None
    for item in re.split(r",(?![^()]*\))", text):
        name, equals, value = (part.strip() for part in item.rpartition("="))
        if name in choices:
            raise argparse.ArgumentTypeError(f"`{name}` is given twice")
        if equals:
            values = choices.setdefault(name, [])
        if values is None or not value or (equals and not name.isidentifier()):
            raise argparse.ArgumentTypeError(f"needs NAME=VALUE[,NAME=VALUE...], but got `{text}`")
        values.append(_literal(value))
    return choices


def parse_settings(text: str) -> dict[str, Any]:
    choices = parse_choices(text)
    for name, values in choices.items():
        if len(values) != 1:
            raise argparse.ArgumentTypeError(f"needs one value for `{name}`, but got {len(values)}")
    return {name: values[0] for name, values in choices.items()}


def parse_shape(text: str) -> dict[str, int]:
    shape = parse_settings(text)
    for name, size in shape.items():
        if type(size) is not int or not 0 <= size < 2**63:
            raise argparse.ArgumentTypeError(
                f"needs a whole number from 0 to 2^63 - 1 for `{name}`, but got `{size}`"
            )
    return shape


def parse_count(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"needs a whole number below 2^31, but got `{text}`")
    return int(text)


def parse_positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10**6:
        raise argparse.ArgumentTypeError(f"needs a whole number from 1 to 10^6, but got `{text}`")
    return int(text)


class Merge(argparse.Action):
    """Gathers the dictionaries of a repeated option into one."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        assert isinstance(values, dict)
        setattr(namespace, self.dest, getattr(namespace, self.dest) | values)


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

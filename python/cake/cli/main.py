"""Parses the command line, runs one command and turns errors into exit statuses."""

import argparse
import contextlib
import importlib
import io
import os
import sys
from collections.abc import Sequence

from cake import __version__
from cake.cli.options import Status, print_json
from cake.errors import CakeError, CompileError

# Each module has a docstring, `configure(parser)` and `main(args) -> Status`.
COMMANDS = (
    "list",
    "check",
    "explain",
    "manual",
    "build",
    "run",
    "cost",
    "bench",
    "profile",
    "calibrate",
    "evolve",
    "learn",
    "experiment",
    "portfolio",
    "export",
    "serve",
    "mutate",
    "doctor",
)


def make_parser(names: Sequence[str] = COMMANDS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cake",
        description="Check, compile, run and time CAKE kernels.",
        epilog="exit status: 0 success, 1 the kernel is at fault, "
        "2 bad usage, input or environment, 3 undecided",
        # An abbreviation would stop working when a later release adds a flag.
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"cake {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in names:
        module = importlib.import_module(f"cake.cli.{name}")
        description = module.__doc__ or ""
        command = commands.add_parser(
            name, help=description.partition("\n")[0], description=description, allow_abbrev=False
        )
        module.configure(command)
        command.set_defaults(main=module.main)
    return parser


def report_error(error: Exception, as_json: bool) -> None:
    findings = error.findings if isinstance(error, CompileError) else ()
    cause = str(error)
    if isinstance(error, OSError) and error.strerror:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    print(cause if findings else f"cake: error: {cause}", file=sys.stderr)
    if as_json:
        print_json({"error": cause, "findings": [finding.to_json() for finding in findings]})


def prepare_streams() -> None:
    """Neither a closed stream nor a name that the locale cannot spell may end a command."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def main(argv: Sequence[str] | None = None) -> int:
    prepare_streams()
    words = sys.argv[1:] if argv is None else argv
    # Importing only the chosen command spares `check` and `build` the time that NumPy takes.
    chosen = [name for name in words[:1] if name in COMMANDS]
    args = make_parser(chosen or COMMANDS).parse_args(words)
    try:
        status = int(args.main(args))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone. Python flushes once more at exit, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Status.USAGE
    except (CakeError, OSError) as error:
        # The error may be that these very streams cannot be written.
        with contextlib.suppress(OSError):
            report_error(error, getattr(args, "json", False))
        return error.exit_status if isinstance(error, CakeError) else Status.USAGE
    except KeyboardInterrupt:
        return 130
    return status

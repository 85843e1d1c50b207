"""Compile a kernel, and write its IR, PTX or cubin."""

import argparse
import sys
from pathlib import Path

import cake
from cake.cli.options import Status, add_kernel, kernel_of
from cake.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    add_kernel(parser)
    parser.add_argument(
        "--emit",
        choices=("mlir", "derived", "nvvm", "llvm", "ptx", "cubin"),
        default="ptx",
        help="the step to stop after (default: ptx)",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help="where to write (default: stdout for text, NAME.cubin for a cubin)",
    )


def main(args: argparse.Namespace) -> Status:
    kernel = kernel_of(args)
    ir = kernel.ir(args.shape, args.settings)
    output: Path | None = args.output
    if args.emit == "cubin":
        compiled = cake.compile(ir)
        for finding in compiled.findings:
            print(finding, file=sys.stderr)
        content = compiled.cubin
        output = output or Path(f"{kernel.name}.cubin")
    else:
        content = cake.emit(ir, args.emit).encode()
    if output is None:
        sys.stdout.write(content.decode())
        return Status.OK
    try:
        output.write_bytes(content)
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}") from None
    print(f"wrote {output} ({len(content)} bytes)", file=sys.stderr)
    return Status.OK

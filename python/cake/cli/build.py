"""Compile a kernel, and write its IR, PTX or cubin."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import cake
from cake.cli.options import Status, add_kernel, kernel_of
from cake.errors import CompileError, UsageError
from cake.findings import Finding
from cake.harness.worker import progress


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
        "--out",
        type=Path,
        metavar="FILE",
        help="where to write (default: stdout for text, NAME.cubin for a cubin)",
    )


def main(args: argparse.Namespace) -> Status:
    kernel = kernel_of(args)
    if unknown := kernel.sizes(args.shape):
        progress(f"{', '.join(unknown)}: no compile-time parameter, so the build does not change")
    source = kernel.named_ir(args.shape, args.settings)
    output: Path | None = args.output
    findings: Sequence[Finding] = ()
    if args.emit == "cubin":
        compiled = cake.compile(source)
        findings, content = compiled.findings, compiled.cubin
        output = output or Path(f"{kernel.name}.cubin")
    else:
        # The first two forms are there to be read, a faulty kernel's too.
        if args.emit not in ("mlir", "derived"):
            report = cake.check(source)
            if report.errors:
                raise CompileError(report.findings)
            findings = report.findings
        content = str(cake.emit(source, args.emit)).encode()
    for finding in findings:
        print(finding, file=sys.stderr)
    if output is None:
        sys.stdout.write(content.decode())
        return Status.OK
    try:
        output.write_bytes(content)
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}") from None
    progress(f"wrote {output} ({len(content)} bytes)")
    return Status.OK

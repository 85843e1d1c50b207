"""Write a kernel, a program or a dispatcher as a source package that needs no CAKE.

The package has the PTX, a C header and launcher, a CMake file, TVM-FFI and PyTorch bindings, and
a FlashInfer-Bench Solution.
"""

import argparse
import sys
from pathlib import Path

import cake
from cake import export
from cake.arguments import Merge, parse_settings
from cake.cli.options import Status, add_json, add_kernel, kernel_of, print_json
from cake.harness.flashinfer import read_definition
from cake.harness.worker import progress


def configure(parser: argparse.ArgumentParser) -> None:
    add_kernel(parser)
    parser.add_argument("-o", "--output", "--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--name", help="starts the names of files and symbols (default: KERNEL's)")
    parser.add_argument(
        "--definition",
        type=Path,
        metavar="FILE",
        help="the FlashInfer-Bench Definition that the Solution is for",
    )
    parser.add_argument(
        "--bind",
        type=parse_settings,
        action=Merge,
        default={},
        metavar="ARGUMENT=VALUE",
        help="gives an argument an input or an output of the definition, or a number",
    )
    parser.add_argument("--author", default="cake", help="of the Solution (default: cake)")
    parser.add_argument("--force", action="store_true", help="overwrite edited and foreign files")
    add_json(parser)


def main(args: argparse.Namespace) -> Status:
    kernel = kernel_of(args)
    definition = args.definition and read_definition(args.definition)
    if unknown := kernel.sizes(args.shape):
        progress(f"{', '.join(unknown)}: no compile-time parameter, so the package does not change")
    compiled = cake.compile(kernel.named_ir(args.shape, args.settings))
    for finding in compiled.findings:
        if finding.rule != "undecided":
            print(finding, file=sys.stderr)
    fixed = {name: size for name, size in args.shape.items() if name not in unknown}
    files = export.package(
        compiled,
        name=args.name,
        settings=fixed | args.settings,
        definition=definition,
        bind=args.bind,
        author=args.author,
    )
    export.write(files, args.output, force=args.force)
    if args.json:
        print_json({"folder": str(args.output), "target": compiled.target, "files": sorted(files)})
    else:
        progress(f"wrote {len(files)} files to {args.output}; its README.md says how to use them")
    return Status.OK

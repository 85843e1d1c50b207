"""List the corpus."""

import argparse

from cake.cli.options import Status, add_json, print_json
from cake.cli.table import print_table
from cake.harness import corpus
from cake.harness.kernel import load_kernel


def configure(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def main(args: argparse.Namespace) -> Status:
    entries = [
        (workload, [load_kernel(path).target for path in workload.kernel_paths])
        for workload in corpus.workloads()
    ]
    if args.json:
        print_json([{"name": w.name, "family": w.family, "targets": t} for w, t in entries])
    else:
        rows = [(w.name, w.family, ", ".join(map(str, targets))) for w, targets in entries]
        print_table([("name", "family", "targets"), *rows])
    return Status.OK

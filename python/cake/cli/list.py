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
        print_json([describe(workload, targets) for workload, targets in entries])
        return Status.OK
    rows = [(w.name, w.family, ", ".join(map(str, targets))) for w, targets in entries]
    print_table([("name", "family", "targets"), *rows])
    for target in corpus.SIMULATED_ONLY:
        if any(target in targets for _, targets in entries):
            print(
                f"\nThe {target} kernels are simulated and assembled, and have not run on hardware."
                f"\nOn such a card, `cake run --all --target {target} --cases --on gpu` "
                "validates them."
            )
    return Status.OK


def describe(workload: corpus.Workload, targets: list[str | None]) -> dict[str, object]:
    entry: dict[str, object] = {"name": workload.name, "family": workload.family}
    entry["targets"] = targets
    if unproven := [target for target in targets if target in corpus.SIMULATED_ONLY]:
        entry["not_run_on_hardware"] = unproven
    return entry

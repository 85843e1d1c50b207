"""Measures the prefill kernels, fla and FlashKDA side by side: error against fp64, and time.

An error is the RMS of the difference over the RMS of the reference. The exit status is 1 if one of
the kernel's is more than 1.5 times fla's. Needs a GPU, PyTorch and `fla-core`.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any

import cake
from cake.cli.table import print_table
from cake.harness import baseline
from cake.harness.arrays import TorchArrays
from cake.harness.contract import format_entries, load_contract
from cake.harness.kernel import find_kernel
from cake.harness.loading import load_module
from cake.harness.prepare import find_contract, fresh_seed, make_instance
from cake.harness.problem import Instance, Problem
from cake.harness.run import TorchLaunch, find_gpu
from cake.harness.timing import Timer

ALLOWANCE = 1.5
ROUNDS = 15
# With the heads of a timed shape, so that fla need not tune again.
STRESS_SHAPE = {"T": 2048, "H": 64, "N1": 2, "Ni": 1, "Nf": 1}
STRESS_CASES = ("saturated gate", "flickering gate", "slow decay", "parallel keys")


def instances(workload: str, seed: int) -> Iterator[tuple[str, Instance]]:
    path = find_contract(find_kernel(workload))
    contract = load_contract(path)
    for shape in contract.shapes:
        yield "realistic", make_instance(path, shape, {}, seed)
    for position, case in enumerate(contract.cases):
        if case.name in STRESS_CASES:
            yield case.name, make_instance(path, STRESS_SHAPE, {}, seed, position)


def errors(problem: Problem, call: Callable[[], object]) -> dict[str, float]:
    baseline.run_once(problem, call)
    return {
        name: float((problem.buffers[name].array - reference).norm() / reference.norm())
        for name, reference in problem.references.items()
    }


def measure(compiled: cake.Compiled, instance: Instance, timer: Timer) -> dict[str, Any]:
    problem = Problem(instance, TorchArrays(instance.seed))
    library = load_module(instance.contract_path.with_name("delta_rule_baselines.py"))
    replays = {"CAKE": timer.capture(TorchLaunch(compiled, problem))}
    others = {x.name: x for x in (library.FLA_PREFILL, problem.baseline) if x is not None}
    for name, other in others.items():
        problem.baseline = other
        replays[name] = baseline.tune(problem, timer, None).replay
    rounds = [[timer.time_us(replay) for replay in replays.values()] for _ in range(ROUNDS)]
    return {
        name: {"time_us": statistics.median(times), **errors(problem, replay.call)}
        for (name, replay), times in zip(replays.items(), zip(*rounds, strict=True), strict=True)
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", action="append", choices=("kda_prefill", "gdn_prefill"))
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    timer, rows = Timer(find_gpu("sm_90a")), []
    table = [["workload", "shape", "inputs", "by", "us", "error of o", "of the state"]]
    for workload in args.workload or ("kda_prefill", "gdn_prefill"):
        compiled = cake.compile(find_kernel(workload).named_ir({}, {}))
        for inputs, instance in instances(workload, fresh_seed()):
            found = measure(compiled, instance, timer)
            rows.append({"workload": workload, "shape": instance.shape, "inputs": inputs, **found})
            start = [workload, format_entries(instance.shape), inputs]
            table += [
                [*start, name, f"{x['time_us']:.0f}", f"{x['o']:.5f}", f"{x['final']:.5f}"]
                for name, x in found.items()
            ]
    ratios = [row["CAKE"][name] / row["fla"][name] for row in rows for name in ("o", "final")]
    if args.json:
        print(json.dumps({"version": 1, "rows": rows}))
    else:
        print_table(table)
        print(f"CAKE's error is at most {max(ratios):.2f} times fla's")
    return 0 if all(ratio <= ALLOWANCE for ratio in ratios) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except cake.CakeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)

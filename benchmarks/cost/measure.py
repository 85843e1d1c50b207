"""Validates and times a set of variants on the GPU, as `cake bench` does but with no baseline.

Rows whose PTX is unchanged are kept, unless --all is given.
"""

import argparse
import itertools
import statistics
import sys
from pathlib import Path

import variants
from variants import Row, Variant

from cake import runtime
from cake.errors import CakeError
from cake.harness.arrays import TorchArrays
from cake.harness.prepare import Build, build_all
from cake.harness.problem import Problem
from cake.harness.run import TorchLaunch, find_gpu, validate
from cake.harness.timing import Timer
from cake.harness.worker import progress

ROUNDS, WARM_UP_ROUNDS = 15, 3


def time_variant(variant: Variant, build: Build, problem: Problem, timer: Timer) -> Row:
    launch = TorchLaunch(build.release, problem)
    replay = timer.capture(launch)
    if not replay.captured:
        raise SystemExit(f"{variant} could not be captured in a CUDA graph")
    times = [timer.time_us(replay) for _ in range(WARM_UP_ROUNDS + ROUNDS)][WARM_UP_ROUNDS:]
    low, median, high = statistics.quantiles(times)
    return {
        "kernel": variant.name,
        "shape": variant.shape,
        "settings": variant.settings,
        "time_us": round(median, 3),
        "quartiles_us": [round(low, 3), round(high, 3)],
        "ptx_sha256": variants.ptx_hash(build.release.ptx),
    }


def build_set(chosen: list[Variant]) -> dict[str, Build]:
    results = build_all((variant.source for variant in chosen), watchdog=False)
    builds = {}
    for variant in chosen:
        if isinstance(result := results[variant.source], CakeError):
            progress(f"{variant} does not compile: {result}")
        else:
            builds[str(variant)] = result
    return builds


def measure_set(name: str, folder: Path, timer: Timer, keep: bool) -> bool:
    """Whether every variant is correct. The file is rewritten after each shape."""
    chosen, device = variants.declared(name), find_gpu(variants.TARGET)
    builds, known = build_set(chosen), variants.times_path(name)
    rows: dict[str, Row] = {}
    if keep and known.exists() and (old := variants.read_times(known))["device"] == device.name:
        for row in old["rows"]:
            build = builds.get(label := str(variants.variant_of(row)))
            if build and variants.ptx_hash(build.release.ptx) == row["ptx_sha256"]:
                rows[label] = row
    header = {"device": device.name, "driver": runtime.driver_version(), "rounds": ROUNDS}

    def save() -> None:
        ordered = [rows[label] for label in builds if label in rows]
        variants.write_times(folder / known.name, header, ordered)

    wanted = [variant for variant in chosen if str(variant) in builds.keys() - rows.keys()]
    for _, members in itertools.groupby(wanted, lambda variant: variant.problem):
        group = list(members)
        instance = group[0].instance
        problem = Problem(instance, TorchArrays(instance.seed))
        for variant in group:
            if faults := validate(build := builds[str(variant)], problem):
                progress(f"{variant} is wrong: {'; '.join(faults)}")
                continue
            rows[str(variant)] = row = time_variant(variant, build, problem, timer)
            progress(f"{variant}: {row['time_us']:.1f} us")
        del problem
        save()
    save()
    return len(rows) == len(chosen)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=variants.SETS)
    parser.add_argument("--all", action="store_true", help="measure unchanged rows again")
    parser.add_argument("--compile-only", action="store_true", help="just fill the cache")
    parser.add_argument("-o", "--output", type=Path, default=variants.HERE / "times", metavar="DIR")
    args = parser.parse_args()
    if args.compile_only:
        build_set([variant for name in args.sets for variant in variants.declared(name)])
        return 0
    timer = Timer(find_gpu(variants.TARGET))
    correct = [measure_set(name, args.output, timer, keep=not args.all) for name in args.sets]
    return 0 if all(correct) else 1


if __name__ == "__main__":
    sys.exit(main())

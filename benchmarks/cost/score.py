"""Scores the cost model on a set of measured variants, kernel by kernel. It needs no GPU."""

import argparse
import functools
import json
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import variants
from figures import Point, Summary, by_kernel, summarize
from variants import Variant

import cake
from cake.cli.table import print_table
from cake.compiler import Source, calibrations
from cake.errors import CakeError, UsageError
from cake.harness import roofline
from cake.harness.contract import load_contract
from cake.harness.cost import integer_inputs

HEADINGS = [
    "Variants",
    "Median error",
    "90th percentile",
    "Rank correlation",
    "The same within shapes",
    "Fastest in top three",
    "Loss by the first choice",
]


@functools.cache
def ptx_hash_of(source: Source) -> str:
    return variants.ptx_hash(cake.emit(source, "ptx"))


def estimate(variant: Variant, card: str, **options: Any) -> cake.Estimate:
    """As `cake cost` does, with the shipped calibration of the card."""
    found = cake.cost(
        variant.source,
        shape=variant.kernel.sizes(variant.shape),
        data=integer_inputs(variant.instance),
        calibration=calibrations.SHIPPED / f"{card}.json",
        assemble=True,
        **options,
    )
    if not found.calibrated:
        raise UsageError(f"{variant} is not calibrated: {found.reason}")
    return found


class Measured:
    """A set's stored times, which must be those of exactly the variants that it declares."""

    def __init__(self, name: str, kernels: Sequence[str] = ()) -> None:
        times = variants.read_times(variants.times_path(name))
        self.device: str = times["device"]
        declared = variants.declared(name)
        if list(map(variants.variant_of, times["rows"])) != declared:
            raise UsageError(f"{name}.toml lists other variants than were timed; run measure.py")
        if unknown := set(kernels) - {variant.name for variant in declared}:
            raise UsageError(f"{name}.toml has no kernel `{min(unknown)}`")
        pairs = zip(declared, times["rows"], strict=True)
        self.rows = [(v, row) for v, row in pairs if not kernels or v.name in kernels]

    def stale(self) -> list[Variant]:
        """Those whose PTX is no longer what was timed."""
        return [v for v, row in self.rows if ptx_hash_of(v.source) != row["ptx_sha256"]]

    def estimate(self, variant: Variant, **options: Any) -> cake.Estimate:
        return estimate(variant, calibrations.card_name(self.device), **options)

    def by_model(self) -> list[Point]:
        estimates = [self.estimate(variant, hints=False) for variant, _ in self.rows]
        return [
            Point(variant, row["time_us"], estimate.time_us, estimate.bottleneck)
            for (variant, row), estimate in zip(self.rows, estimates, strict=True)
        ]

    def by_roofline(self) -> list[Point]:
        """The contract's matrix operations and bytes, at the datasheet's rates."""
        points = []
        for variant, row in self.rows:
            instance = variant.instance
            contract = load_contract(instance.contract_path)
            flops = contract.count_flops(instance.shape) * contract.flop_bits / 16
            size = contract.compulsory_bytes(instance.shape, instance.types)
            if (time_us := roofline.floor_us(self.device, 0, flops, size)) is None:
                raise UsageError(f"there is no datasheet for the {self.device}")
            points.append(Point(variant, row["time_us"], time_us))
        return points


def cells(summary: Summary) -> list[str]:
    """Under `HEADINGS`."""
    start = [str(summary.count), f"{summary.median_error:.1%}", f"{summary.p90_error:.1%}"]
    start.append(f"{summary.rank_correlation:.2f}")
    if summary.top_three is None:
        return [*start, "", "", ""]
    found = f"{summary.top_three:.0%} of {summary.shapes}"
    return [*start, f"{summary.shape_correlation:.2f}", found, f"{summary.regret:.1%}"]


def show(measured: Measured, rows: bool) -> None:
    points = measured.by_model()
    if rows:
        lines = [["variant", "measured", "predicted", "error", "bottleneck"]]
        for p in points:
            times = f"{p.measured_us:.1f}", f"{p.predicted_us:.1f}", f"{p.error:+.0%}"
            lines.append([str(p.variant), *times, p.bottleneck])
        print_table(lines)
    groups = by_kernel(points) | {"all": points, "roofline": measured.by_roofline()}
    print_table([["", *HEADINGS], *([name, *cells(summarize(g))] for name, g in groups.items())])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=variants.SETS)
    parser.add_argument("-k", "--kernels", nargs="+", default=[], help="score only these")
    parser.add_argument("--rows", action="store_true", help="also show each variant")
    parser.add_argument("--json", action="store_true", help="print only each variant, as JSON")
    args = parser.parse_args()
    try:
        measured = Measured(args.set, args.kernels)
        if args.json:
            rows = [asdict(p) | {"variant": str(p.variant)} for p in measured.by_model()]
            print(json.dumps({"rows": rows}))
        else:
            show(measured, args.rows)
    except CakeError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    return 0


if __name__ == "__main__":
    sys.exit(main())

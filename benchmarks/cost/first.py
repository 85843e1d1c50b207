"""Stores what the cost model predicts for workloads that it has not been corrected on.

A prediction is kept for as long as its kernel compiles to the same PTX, so a later correction of
the model can be set beside it. It needs no GPU.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import variants
from figures import Point
from score import estimate, ptx_hash_of
from variants import Row, Variant

from cake.errors import CakeError, UsageError
from cake.harness import corpus, results
from cake.harness.contract import load_contract

PATH = variants.HERE / "first.json"
FORMAT = {"format": "cake-predictions", "version": 1}
CARD = "h100"
WORKLOADS = [
    "gemm_fp8",
    "gemm_stream_k",
    "grouped_gemm",
    "sparse_gemm",
    "tiny_gemm",
    "moe_fused",
    "layernorm",
    "softmax",
    "quantize_fp8",
    "topk",
]


@dataclass(frozen=True)
class Compared:
    """One workload's measured shapes, as first predicted and as predicted now."""

    first: list[Point]
    now: list[Point]


def timed(name: str) -> list[Variant]:
    """The workload's kernel at each shape that `cake bench` times."""
    paths = {workload.name: workload.contract_path for workload in corpus.workloads()}
    if name not in paths:
        raise UsageError(f"the corpus has no workload `{name}`")
    contract = load_contract(paths[name])
    return [Variant(name, dict(contract.complete(shape)), {}) for shape in contract.shapes]


def _find(rows: Sequence[Row], variant: Variant) -> Row | None:
    """The row of a variant's shape, if it is for the PTX that the variant has now."""
    same = [r for r in rows if (r["workload"], r["shape"]) == (variant.name, variant.shape)]
    return next((r for r in same if r.get("ptx_sha256") == ptx_hash_of(variant.source)), None)


def _predict(variant: Variant) -> float:
    return estimate(variant, CARD, hints=False).time_us


def store(path: Path, names: Sequence[str]) -> int:
    """Predicts the shapes that have no prediction for their PTX, and returns how many."""
    old = variants.read_times(path, FORMAT)["rows"] if path.exists() else []
    rows = [row for row in old if row["workload"] not in names]
    for variant in (variant for name in names for variant in timed(name)):
        rows.append(
            _find(old, variant)
            or {
                "workload": variant.name,
                "shape": variant.shape,
                "ptx_sha256": ptx_hash_of(variant.source),
                "predicted_us": round(_predict(variant), 3),
            }
        )
    rows.sort(key=lambda row: row["workload"])
    variants.write_times(path, {**FORMAT, "calibration": CARD}, rows)
    return sum(row not in old for row in rows)


def compare(name: str, path: Path = PATH, measured: Path | None = None) -> Compared:
    """Leaves out the shapes that have not been timed with the PTX that they have now."""
    stored = variants.read_times(path, FORMAT)["rows"]
    rows = [row for row in results.read(measured or results.default_path(CARD)) if row["correct"]]
    compared = Compared([], [])
    for variant in timed(name):
        if (row := _find(rows, variant)) is None:
            continue
        if (first := _find(stored, variant)) is None:
            raise UsageError(f"{variant} has no first prediction for its PTX; run first.py")
        compared.first.append(Point(variant, row["time_us"], first["predicted_us"]))
        compared.now.append(Point(variant, row["time_us"], _predict(variant)))
    return compared


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help="predict only these")
    try:
        added = store(PATH, parser.parse_args().workloads)
    except CakeError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    print(f"{added} new predictions in {PATH}")
    return 0


if __name__ == "__main__":
    sys.exit(main())

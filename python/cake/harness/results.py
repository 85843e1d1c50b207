"""The rows that `cake bench` writes, and the statistics in them."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cake import formats
from cake.errors import UsageError
from cake.harness import corpus
from cake.harness.loading import read_json

Row = dict[str, Any]

FORMAT = formats.ROW.version
_RESAMPLES = 4000


def speedup_interval(times: Sequence[float], baseline_times: Sequence[float]) -> list[float]:
    """A bootstrap 95% interval of the ratio of medians. Whole rounds are resampled."""
    picks = np.random.default_rng(0).integers(len(times), size=(_RESAMPLES, len(times)))
    ours, theirs = (np.median(np.asarray(t)[picks], axis=1) for t in (times, baseline_times))
    return [round(float(bound), 4) for bound in np.quantile(theirs / ours, [0.025, 0.975])]


def describe(row: Row) -> str:
    if not row["correct"]:
        return "FAILED: " + "; ".join(row["faults"])
    if row["speedup"] is None:
        return f"{row['time_us']:.1f} us"
    return f"{row['time_us']:.1f} us, {row['speedup']:.3f}x {row['baseline']}"


def default_path(device: str) -> Path:
    """`h100.json` for `NVIDIA H100 80GB HBM3`."""
    words = re.findall(r"[a-z0-9]+", device.lower())
    card = next((word for word in words if re.search(r"\d", word)), "-".join(words))
    return corpus.root() / "results" / f"{card}.json"


def read(path: Path) -> list[Row]:
    rows = read_json(path)
    if not isinstance(rows, list) or not all(type(r) is dict and "format" in r for r in rows):
        raise UsageError(f"{path} needs to be a list of result rows in format {FORMAT}")
    for row in rows:
        formats.ROW.check_version(row["format"], path)
    return rows


def read_portfolio(name: str) -> list[Row]:
    """The corpus's rows of a portfolio, from the first card that has any."""
    for path in sorted((corpus.root() / "results").glob("*.json")):
        if rows := [row for row in read(path) if row.get("portfolio") == name]:
            return rows
    return []


def _key(row: Row) -> str:
    names = ("workload", "portfolio", "kernel", "shape", "settings")
    return json.dumps([row.get(name) for name in names], sort_keys=True)


def update(path: Path, rows: Sequence[Row], replacing: str | None = None) -> None:
    """Replaces rows of the same kernel, shape and settings, and the portfolio `replacing`."""
    old = read(path) if path.exists() else []
    kept = [row for row in old if replacing is None or row.get("portfolio") != replacing]
    merged = {_key(row): row for row in (*kept, *rows)}
    ordered = sorted(merged.values(), key=lambda row: (row.get("portfolio", ""), row["workload"]))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(ordered, indent=2) + "\n")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None

"""Rewrites the tables and charts of docs/performance.md from corpus/results."""

import argparse
import statistics
import sys
from pathlib import Path

from performance_chart import chart

from cake.harness import results
from cake.harness.contract import format_entries
from cake.harness.results import Row

ROOT = Path(__file__).resolve().parents[1]
BEGIN = "<!-- begin: written by scripts/performance_table.py -->\n"
END = "<!-- end -->\n"


def cells(row: Row) -> list[str]:
    start = [f"`{row['workload']}`", format_entries(row["shape"]).replace(",", ", ")]
    if not row["correct"]:
        return [*start, "wrong result", *[""] * 5]
    flops = row.get("teraflops")
    rate = f"{flops:.0f} TFLOP/s" if flops else f"{row['terabytes_per_s']:.2f} TB/s"
    start += [f"{row['time_us']:.1f}", rate]
    if row["speedup"] is None:
        return [*start, *[""] * 4]
    interval = "{:.3f} to {:.3f}".format(*row["ci95"])
    return [*start, row["baseline"], f"{row['baseline_us']:.1f}", f"{row['speedup']:.3f}", interval]


def section(rows: list[Row], picture: str) -> list[str]:
    lines = [
        f"### {rows[0]['device']}",
        "",
        f"![The speedup of each row of the table below]({picture})",
        "",
        "| Workload | Shape | Time, us | Rate | Baseline | Its time, us | Speedup | 95% interval |",
        "|---|---|--:|--:|---|--:|--:|---|",
        *(f"| {' | '.join(cells(row))} |" for row in rows),
        "",
    ]
    for workload in dict.fromkeys(row["workload"] for row in rows):
        speedups = [row["speedup"] for row in rows if row["workload"] == workload]
        if len(speedups) > 1 and all(speedups):
            mean = statistics.geometric_mean(speedups)
            lines.append(f"- `{workload}`: geometric mean {mean:.3f}, worst {min(speedups):.3f}.")
    versions = sorted({item for row in rows for item in row.get("versions", {}).items()})
    listed = ", ".join(f"{name} {version}" for name, version in versions)
    return [*lines, f"- Versions: {listed}.", ""]


def render(page: Path, folder: Path) -> dict[Path, str]:
    """What the page, and the chart of each card beside it, should hold."""
    files, lines = {}, []
    for path in sorted(folder.glob("*.json")):
        if rows := results.read(path):
            picture = page.with_name(f"{page.stem}-{path.stem}.svg")
            files[picture] = chart(rows)
            lines += section(rows, picture.name)
    before, _, rest = page.read_text().partition(BEGIN)
    tables = "\n".join(["", *(lines or ["No measurements are recorded.", ""]), ""])
    return files | {page: before + BEGIN + tables + END + rest.partition(END)[2]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if the page is stale")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/performance.md")
    parser.add_argument("--results", type=Path, default=ROOT / "corpus/results")
    args = parser.parse_args()
    for path, fresh in render(args.page, args.results).items():
        if not args.check:
            path.write_text(fresh)
        elif not path.exists() or path.read_text() != fresh:
            print(f"{path} is stale; run scripts/performance_table.py", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

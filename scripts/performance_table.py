"""Rewrites the tables and charts of docs/performance.md from corpus/results."""

import argparse
import statistics
import sys
from pathlib import Path

import portfolio_chart
from performance_chart import chart

from cake.harness import results
from cake.harness.contract import format_entries
from cake.harness.results import Row
from cake.portfolio.scoring import summarize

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
    return [*lines, f"- {list_versions(rows)}", ""]


def list_versions(rows: list[Row]) -> str:
    versions = sorted({item for row in rows for item in row.get("versions", {}).items()})
    return f"Versions: {', '.join(f'{name} {version}' for name, version in versions)}."


def portfolio_cells(name: str, rows: list[Row]) -> list[str]:
    summary = summarize(rows)
    keys = ("speedup", "held_out_speedup", "round_speedup", "worst_speedup")
    return [
        f"`{name}`",
        f"{summary['correct']} of {len(rows)}",
        str(sum(row["held_out"] for row in rows)),
        summary["baseline"] or "",
        *(f"{summary[key]:.3f}" if summary[key] else "" for key in keys),
        format_entries(summary["worst_shape"] or {}).replace(",", ", "),
    ]


def portfolio_section(portfolios: dict[str, list[Row]], picture: str) -> list[str]:
    rows = [row for each in portfolios.values() for row in each]
    return [
        f"### Portfolios on an {rows[0]['device']}",
        "",
        "Speedups are geometric means. [Portfolios](portfolios.md#the-corpus) has the domains and "
        "the method.",
        "",
        "| Portfolio | Correct shapes | Held out | Baseline | Speedup | Held out "
        "| Round and corner shapes | Worst | At |",
        "|---|--:|--:|---|--:|--:|--:|--:|---|",
        *(f"| {' | '.join(portfolio_cells(*item))} |" for item in portfolios.items()),
        "",
        f"![The speedup of each shape, coloured by the variant of its route]({picture})",
        "",
        list_versions(rows),
        "",
    ]


def render(page: Path, folder: Path) -> dict[Path, str]:
    """What the page, and the chart of each card beside it, should hold."""
    files, lines = {}, []
    for path in sorted(folder.glob("*.json")):
        portfolios: dict[str, list[Row]] = {}
        for row in results.read(path):
            portfolios.setdefault(row.get("portfolio", ""), []).append(row)
        if rows := portfolios.pop("", None):
            picture = page.with_name(f"{page.stem}-{path.stem}.svg")
            files[picture] = chart(rows)
            lines += section(rows, picture.name)
        if portfolios:
            picture = page.with_name(f"portfolios-{path.stem}.svg")
            files[picture] = portfolio_chart.chart(portfolios)
            lines += portfolio_section(portfolios, picture.name)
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

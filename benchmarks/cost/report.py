"""Rewrites the tables and the chart of docs/cost-accuracy.md and docs/calibration.md."""

import argparse
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import first
import variants
from chart import chart
from figures import Point, by_kernel, error_quantile, summarize
from score import HEADINGS, Measured, cells
from spoiled import Twins, twins

from cake.compiler import calibrations

DOCS = variants.HERE.parents[1] / "docs"
# What limits each kernel's best variants.
_KERNELS = {
    "compute": "gemm_bf16 gemm_bf16_sm_80 matmul kmeans_assign kmeans_assign_sm_80 attention_fwd "
    "attention_fwd_sm_80 attention_bwd sparse_attention mqa_logits density",
    "memory": "mqa_logits_paged attention_decode mla_decode rmsnorm double transpose column_sums "
    "activated_gram",
    "latency": "recurrence bag_sums fixed_point",
}
KINDS = {name: kind for kind, names in _KERNELS.items() for name in names.split()}


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], words: int = 1) -> str:
    """The first `words` columns are text, and the others numbers."""
    rule = "|---" * words + "|--:" * (len(headings) - words) + "|"
    first, *rest = (f"| {' | '.join(row)} |" for row in (headings, *rows))
    return "\n".join([first, rule, *rest])


def fill(page: Path, *blocks: str, source: str = "") -> str:
    """The page, with `blocks` between its pairs of marks, or those that end in `source`."""
    remaining = list(blocks)
    marks = rf"(<!-- begin: written by benchmarks/cost/report.py{source} -->\n).*?(<!-- end -->)"
    text = re.sub(
        marks, lambda m: f"{m[1]}\n{remaining.pop(0)}\n\n{m[2]}", page.read_text(), flags=re.DOTALL
    )
    assert not remaining, f"{page} lacks a pair of marks"
    return text


def kernel_table(model: Sequence[Point], roofline: Sequence[Point]) -> str:
    plain, rows = by_kernel(roofline), []
    for name in KINDS:
        count, median, p90, rank, _, top, _ = cells(summarize(by_kernel(model)[name]))
        _, plain_median, _, plain_rank, *_ = cells(summarize(plain[name]))
        rows.append(
            [f"`{name}`", KINDS[name], count, median, p90, rank, top, plain_median, plain_rank]
        )
    own = [HEADINGS[index] for index in (0, 1, 2, 3, 5)]
    return table(["Kernel", "Bound", *own, "Roofline: median error", "rank correlation"], rows, 2)


def spoiled_table(pairs: Sequence[Twins]) -> str:
    headings = ["Kernel", "Fault", "Bottleneck named", "Hint", "Remedy", "Measured, us"]
    rows = [
        [
            f"`{pair.entry['kernel']}`",
            pair.entry["fault"],
            f"`{pair.of_spoiled.bottleneck}`",
            f"[{pair.hint.rule}](rules/{pair.hint.rule}.md)" if pair.hint else "none",
            pair.entry["remedy"],
            f"{pair.spoiled['time_us']:.1f} to {pair.mended['time_us']:.1f}",
            f"{pair.measured_gain:.0%}",
            f"{pair.hint.gain:.0%}" if pair.hint else "",
        ]
        for pair in pairs
    ]
    return table([*headings, "Gain", "The hint's gain"], rows, 5)


def accuracy_pages(
    model: Sequence[Point], roofline: Sequence[Point], pairs: Sequence[Twins]
) -> dict[Path, str]:
    page, predictors = DOCS / "cost-accuracy.md", {"Cost model": model, "Roofline": roofline}
    summaries = [[name, *cells(summarize(points))] for name, points in predictors.items()]
    overall = table(["", *HEADINGS], summaries)
    return {
        page: fill(page, overall, kernel_table(model, roofline), spoiled_table(pairs)),
        page.with_suffix(".svg"): chart(predictors, KINDS),
    }


def first_table(workloads: Mapping[str, first.Compared]) -> str:
    def errors(points: Sequence[Point]) -> list[str]:
        if not points:
            return ["", ""]
        worst = max((point.error for point in points), key=abs)
        return [f"{error_quantile(points, 0.5):.1%}", f"{worst:+.1%}"]

    groups = {f"`{name}`": (each.first, each.now) for name, each in workloads.items()}
    groups["All"] = (
        [point for each in workloads.values() for point in each.first],
        [point for each in workloads.values() for point in each.now],
    )
    headings = ["Workload", "Shapes timed", "First: median error", "worst"]
    rows = [[name, str(len(a)), *errors(a), *errors(b)] for name, (a, b) in groups.items()]
    return table([*headings, "Now: median error", "worst"], rows)


def first_page() -> dict[Path, str]:
    page, workloads = DOCS / "cost-accuracy.md", {n: first.compare(n) for n in first.WORKLOADS}
    return {page: fill(page, first_table(workloads), source=", from first.json")}


def calibration_page() -> dict[Path, str]:
    page = DOCS / "calibration.md"
    cards = [calibrations.read(path) for path in sorted(calibrations.SHIPPED.glob("*.json"))]
    shown = r"(tensor_(light_|fed_)?)?clock_ghz|launch_us|fill_us|(dram|l2)_(read|write)_gbs"
    shown += r"|(l2|dram|tma|wgmma)_latency_cycles|wgmma_issue_share|mbarrier_cycles"
    rows = [
        [f"`{name}`", *(f"{card['constants'][name]:g}" for card in cards)]
        for name in cards[0]["constants"]
        if re.fullmatch(shown, name)
    ]
    return {page: fill(page, table(["Some constants", *(card["device"] for card in cards)], rows))}


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    held_out = Measured("held_out")
    pages = accuracy_pages(held_out.by_model(), held_out.by_roofline(), twins())
    for path, text in (pages | calibration_page()).items():
        path.write_text(text)
    # It shares a page with the others, and so reads what they wrote.
    for path, text in first_page().items():
        path.write_text(text)
    return 0


if __name__ == "__main__":
    sys.exit(main())

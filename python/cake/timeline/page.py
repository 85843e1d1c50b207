"""Writes timelines as one HTML file that needs no network."""

from __future__ import annotations

import html
import json
import linecache
import string
from collections import Counter
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from cake.timeline.estimate import match_launch, share_out
from cake.timeline.files import save
from cake.timeline.model import Cta, Label, Launch, RoleTimes, Timeline
from cake.timeline.perfetto import stack

VERSION = 1


class _Page:
    """Gathers the page's data. Spans and rows name their labels by position."""

    def __init__(self) -> None:
        self.labels: dict[Label, int] = {}

    def number(self, label: Label) -> int:
        return self.labels.setdefault(label, len(self.labels))

    def describe_cta(self, cta: Cta) -> dict[str, Any]:
        lanes = []
        for lane in cta.lanes:
            rows = [
                [[self.number(s.label), round(s.start_us, 4), round(s.end_us, 4)] for s in row]
                for row in stack(lane.spans)
            ]
            lanes.append({"name": lane.name, "end": lane.end_us, "rows": rows})
        return {"name": cta.name, "lanes": lanes}

    def describe_role(self, role: RoleTimes, predicted: Launch | None) -> dict[str, Any]:
        shares = share_out(role, predicted)
        rows = [
            {
                "label": self.number(row.label),
                "time": row.time_us,
                "visits": row.visits,
                "predicted": shares[position] if shares else None,
            }
            for position, row in enumerate(role.rows)
        ]
        return {"name": role.role, "rows": rows, "unmatched": shares[-1] if shares else None}

    def describe_launch(
        self, main: Timeline, position: int, other: Timeline | None
    ) -> dict[str, Any]:
        launch = main.launches[position]
        twin = match_launch(main.launches, position, other) if other else None
        views = [(other.origin, twin)] if other and twin else []
        return {
            "kernel": launch.kernel,
            "views": [
                {"origin": origin, "ctas": [self.describe_cta(cta) for cta in shown.ctas]}
                for origin, shown in (*views, (main.origin, launch))
                if any(cta.lanes for cta in shown.ctas)
            ],
            "roles": [self.describe_role(role, twin) for role in launch.roles],
        }


def _read_sources(labels: Sequence[Label]) -> dict[str, list[str]]:
    """The most cited file comes first. IR can name any file as a location, so only code is read."""
    files = Counter(label.file for label in labels if label.file.endswith((".py", ".mlir")))
    texts = {file: linecache.getlines(file) for file, _ in files.most_common()}
    return {file: [line.rstrip() for line in lines] for file, lines in texts.items() if lines}


def write_html(path: Path | str, timelines: Sequence[Timeline], title: str = "") -> None:
    """Takes one timeline, or a predicted and a measured one, which it shows side by side."""
    main, *others = sorted(timelines, key=lambda timeline: timeline.origin != "measured")
    page = _Page()
    launches = [
        page.describe_launch(main, position, others[0] if others else None)
        for position in range(len(main.launches))
    ]
    data = {
        "version": VERSION,
        "origin": main.origin,
        "facts": [fact for timeline in (main, *others) for fact in timeline.facts],
        "notes": [note for timeline in (main, *others) for note in timeline.notes],
        "launches": launches,
        "labels": [
            {"kind": k.kind, "title": k.title, "where": k.where, "file": k.file, "lines": k.lines}
            for k in page.labels
        ],
        "sources": _read_sources(list(page.labels)),
    }
    parts = {
        suffix: resources.files(__package__).joinpath(f"page.{suffix}").read_text(encoding="utf-8")
        for suffix in ("html", "css", "js")
    }
    text = string.Template(parts["html"]).substitute(
        title=html.escape(title or "timeline"),
        style=parts["css"],
        script=parts["js"],
        # Without a `<`, no name and no line of source can end the element that holds it.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
    save(path, text)

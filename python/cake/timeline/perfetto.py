"""Writes timelines in the Trace Event format, which Perfetto opens."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from cake import formats
from cake.timeline.files import save
from cake.timeline.model import Cta, Span, Timeline


def stack(spans: Sequence[Span]) -> list[list[Span]]:
    """Deals spans, in order of start, to as few rows as keep them from overlapping."""
    rows: list[list[Span]] = []
    for span in spans:
        free = (row for row in rows if _to_ns(row[-1].end_us) <= _to_ns(span.start_us))
        if (row := next(free, None)) is None:
            rows.append(row := [])
        row.append(span)
    return rows


def _to_ns(time_us: float) -> int:
    """Perfetto counts whole nanoseconds, and spans that touch must still do so once rounded."""
    return round(time_us * 1e3)


def _describe_cta(cta: Cta, process: int, threads: Iterator[int]) -> Iterator[dict[str, Any]]:
    offset = _to_ns(cta.start_us)
    for lane in cta.lanes:
        for row in stack(lane.spans):
            track = {"pid": process, "tid": next(threads)}
            yield {"ph": "M", "name": "thread_name", **track, "args": {"name": lane.name}}
            for label, start_us, end_us in row:
                start, end = _to_ns(start_us), _to_ns(end_us)
                if end > start:
                    yield {
                        "ph": "X",
                        "name": f"{label.title} {label.where}".strip(),
                        "cat": label.kind,
                        "ts": (offset + start) / 1e3,
                        "dur": (end - start) / 1e3,
                        **track,
                    }


def write_trace(path: Path | str, timelines: Sequence[Timeline]) -> None:
    """Each CTA is a process, and each of its lanes a thread."""
    events: list[dict[str, Any]] = []
    numbers = itertools.count(1)
    for timeline in timelines:
        for launch in timeline.launches:
            for cta in launch.ctas:
                process, name = next(numbers), f"{timeline.origin}: {launch.kernel}, {cta.name}"
                events.append(
                    {"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}}
                )
                events += _describe_cta(cta, process, numbers)
    facts = {name: value for timeline in timelines for name, value in timeline.facts}
    trace = {
        "traceEvents": events,
        "displayTimeUnit": "ns",
        "otherData": {**formats.TRACE.header, **facts},
    }
    save(path, json.dumps(trace, separators=(",", ":")))

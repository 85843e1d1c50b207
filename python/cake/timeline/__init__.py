"""What each role of a kernel does over time, predicted or measured, and the files that show it."""

from collections.abc import Sequence
from pathlib import Path

from cake.timeline.estimate import from_estimate
from cake.timeline.model import Cta, Label, Lane, Launch, RoleTimes, Row, Span, Timeline
from cake.timeline.page import write_html
from cake.timeline.perfetto import write_trace

__all__ = [
    "Cta",
    "Label",
    "Lane",
    "Launch",
    "RoleTimes",
    "Row",
    "Span",
    "Timeline",
    "from_estimate",
    "write",
    "write_html",
    "write_trace",
]


def write(timelines: Sequence[Timeline], title: str, trace: Path | None, html: Path | None) -> None:
    """Writes the files that are named."""
    if trace is not None:
        write_trace(trace, timelines)
    if html is not None:
        write_html(html, timelines, title)

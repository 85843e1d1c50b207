"""Reads the cost model's estimates, and sets them beside measurements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from cake.timeline.model import Cta, Label, Lane, Launch, RoleTimes, Row, Span, Timeline

# Spans that are closer than this, in microseconds, touch.
_TOUCH = 1e-4


def _label(kind: str, name: str | None, at: Mapping[str, Any]) -> Label:
    file, line = at.get("file") or "", at.get("line") or 0
    return Label(kind, name or "", file, (line,) if line else (), frozenset([(file, line)]))


def _join_work(spans: Iterable[Span]) -> list[Span]:
    """Makes one span of the work between two waits, as the profiler sees it."""
    joined: list[Span] = []
    for span in spans:
        last = joined[-1] if joined else None
        if (
            last is None
            or not last.label.kind == span.label.kind == "work"
            or span.start_us - last.end_us > _TOUCH
        ):
            joined.append(span)
            continue
        file = last.label.file or span.label.file
        places = last.label.places | span.label.places
        lines = tuple(sorted(line for where, line in places if where == file and line))
        label = Label("work", last.label.name or span.label.name, file, lines, places)
        joined[-1] = Span(label, last.start_us, span.end_us)
    return joined


def _read_lanes(events: Iterable[Mapping[str, Any]], ends: Mapping[str, float]) -> Iterator[Lane]:
    spans: dict[str, list[Span]] = {}
    known_ends: dict[str, float] = {}
    for event in events:
        label = _label(event["kind"], event.get("name"), event)
        spans.setdefault(event["lane"], []).append(Span(label, event["start_us"], event["end_us"]))
        if label.kind in ("work", "wait"):
            known_ends[event["lane"]] = ends.get(event.get("role") or "", 0)
    # Warps come before the units that serve them.
    for name in sorted(spans, key=lambda name: (name not in known_ends, name)):
        ordered = _join_work(sorted(spans[name], key=lambda span: span.start_us))
        end_us = max(known_ends.get(name, 0), *(span.end_us for span in ordered))
        yield Lane(name, ordered, end_us)


def _read_role(role: Mapping[str, Any]) -> RoleTimes:
    rows = []
    for line in role["lines"]:
        if line["stalled_us"]:
            rows.append(Row(_label("wait", line.get("reason"), line), line["stalled_us"]))
        if line["busy_us"]:
            rows.append(Row(_label("work", "", line), line["busy_us"]))
    return RoleTimes(role["role"] or "", rows)


def from_estimate(estimate: Mapping[str, Any]) -> Timeline:
    """`estimate` is the JSON of `cake.cost`. It has spans only with `timeline=True`."""
    if not estimate["calibrated"]:
        bound = [("roofline", f"{estimate['time_us']:.1f} us")]
        return Timeline("predicted", (), bound, [f"not calibrated: {estimate['reason']}"])
    launches = []
    start_us = 0.0
    for launch in estimate["launches"]:
        roles = [_read_role(role) for role in launch["roles"]]
        ends = {role.role: role.busy_us + role.stalled_us for role in roles}
        lanes = list(_read_lanes(launch.get("timeline") or (), ends))
        launches.append(Launch(launch["kernel"], roles, [Cta("the longest CTA", start_us, lanes)]))
        start_us += launch["time_us"]
    facts = [("predicted", f"{estimate['time_us']:.1f} us"), ("limited by", estimate["bottleneck"])]
    hints = [f"[{hint['rule']}] {hint['message']}" for hint in estimate.get("hints", ())]
    return Timeline("predicted", launches, facts, hints)


def match_launch(launches: Sequence[Launch], position: int, others: Timeline) -> Launch | None:
    """The launch of `others` that is the same launch of the same kernel as `launches[position]`."""
    kernel = launches[position].kernel
    earlier = sum(launch.kernel == kernel for launch in launches[:position])
    same = [launch for launch in others.launches if launch.kernel == kernel]
    return same[earlier] if earlier < len(same) else None


def share_out(measured: RoleTimes, predicted: Launch | None) -> list[float] | None:
    """The predicted time of each measured row, and last that of lines which no row has.

    The profiler counts as work the stalls that are not at a wait, such as those for a load. A line
    that is part of several rows is divided among them by their visits.
    """
    roles = [role for role in predicted.roles if role.role == measured.role] if predicted else []
    if not roles:
        return None
    shares = [0.0] * (len(measured.rows) + 1)
    for row in roles[0].rows:
        sharing = {
            position: other
            for position, other in enumerate(measured.rows)
            if other.label.places & row.label.places
        }
        alike = {at: other for at, other in sharing.items() if other.label.kind == row.label.kind}
        weights = {at: other.visits or 1 for at, other in (alike or sharing).items()} or {-1: 1}
        for position, weight in weights.items():
            shares[position] += row.time_us * weight / sum(weights.values())
    return shares

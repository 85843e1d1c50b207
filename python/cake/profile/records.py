"""Reads what an instrumented kernel wrote. lib/Conversion/CakeToNVVM/Profiler.h has the layout."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cake.timeline import Cta, Label, Lane, Launch, RoleTimes, Row, Span

Layout = Mapping[str, Any]
Words = NDArray[np.uint32]

_RECORD_WORDS, _HEADER_RECORDS = 4, 3
# The words of a track's header, of an event, and of a site's totals.
_CTA, _GRID, _SM, _FIRST_CLOCK, _FIRST_NS, _LAST_NS, _LAST_CLOCK, _POSITION = range(8)
_RESUMED = 10
_START, _END, _SITE = range(3)
_WORK, _VISITS, _WAIT = range(3)
# `%globaltimer` may step by a microsecond, so a shorter life says little about the clock's rate.
_SHORTEST_NS = 4000
_LIBRARY = str(Path(__file__).parents[1] / "lang")
# A piece of work is named after the first two of these that it has.
_INSTRUCTIONS = (
    *("wgmma", "tcgen05_mma", "mma", "tma_load", "tma_store", "async_copy", "ticket"),
    *("atomic_global", "load_global", "store_global", "tmem_load", "tmem_store"),
    *("stmatrix", "ldmatrix", "arithmetic", "atomic_shared", "store_shared", "load_shared"),
)


@dataclass(frozen=True)
class LaunchProfile:
    """`grid` counts the launch's CTAs. `all_events` is false if some did not fit."""

    times: Launch
    grid: int
    recorded_ctas: int
    clock_ghz: float
    all_events: bool


def summary_words(layout: Layout) -> int:
    """How many words at the start of the records must be zero before a launch."""
    records = layout["ctas"] * len(layout["tracks"]) * (_HEADER_RECORDS + len(layout["sites"]))
    return int(records * _RECORD_WORDS)


def _since(later: Words, earlier: Words | np.uint32) -> NDArray[np.int64]:
    """The counters wrap at 32 bits."""
    return np.subtract(later, earlier, dtype=np.uint32).astype(np.int64)


def _signed_since(later: Words, earlier: np.uint32) -> NDArray[np.int64]:
    return _since(later, earlier).astype(np.int32).astype(np.int64)


def _label(kind: str, name: str, stacks: Sequence[Sequence[Sequence[Any]]]) -> Label:
    """A stack has an op's file and line, and then its callers'.

    The label gives the lines of the one file, outside CAKE's library, that tells most ops apart.
    """
    lines: dict[str, set[int]] = {}
    for stack in stacks:
        own = [(file, line) for file, line in stack if line and not file.startswith(_LIBRARY)]
        for file in dict(own):
            lines.setdefault(file, set()).add(next(line for at, line in own if at == file))
    best = max(lines, key=lambda file: len(lines[file]), default="")
    places = frozenset((stack[0][0], stack[0][1]) for stack in stacks)
    return Label(kind, name, best, tuple(sorted(lines.get(best, ()))), places)


def _label_work(site: Mapping[str, Any]) -> Label:
    named = [name for name in _INSTRUCTIONS if name in site["instructions"]][:2]
    return _label("work", " + ".join(named), site["lines"])


def _label_wait(site: Mapping[str, Any]) -> Label | None:
    wait = site["wait"]
    return _label("wait", wait["name"], [wait["frames"]]) if wait else None


def _widen(label: Label, others: Sequence[Label]) -> Label:
    """The last trip of a loop ends at a site of its own, with most of the lines of the others."""
    wider = [
        other
        for other in others
        if label.places <= other.places and len(other.places) <= 2 * len(label.places)
    ]
    return max(wider, key=lambda other: (len(other.places), other.name))


class Records:
    """The records of one launch."""

    def __init__(self, kernel: str, layout: Layout, words: Words, nominal_ghz: float) -> None:
        self.kernel, self.tracks = kernel, layout["tracks"]
        shape, split = (layout["ctas"], len(self.tracks), -1, _RECORD_WORDS), summary_words(layout)
        summaries = words[:split].reshape(shape)
        self.samples = np.flatnonzero(summaries[:, 0, 0, _GRID])
        summaries = summaries[self.samples]
        self.headers = summaries[:, :, :_HEADER_RECORDS].reshape(
            len(self.samples), len(self.tracks), _HEADER_RECORDS * _RECORD_WORDS
        )
        self.events = words[split:].reshape(shape)
        self.room = layout["room"]
        self.totals = summaries[:, :, _HEADER_RECORDS:].astype(np.int64)
        for sample, number in np.ndindex(*self.totals.shape[:2]):
            self._add_events(sample, number)
        self.lives = _since(self.headers[..., _LAST_CLOCK], self.headers[..., _FIRST_CLOCK])
        lives_ns = _since(self.headers[..., _LAST_NS], self.headers[..., _FIRST_NS])
        timed = lives_ns.size and lives_ns.mean() >= _SHORTEST_NS
        self.clock_ghz = float(self.lives.sum() / lives_ns.sum()) if timed else nominal_ghz
        self.waits = [_label_wait(site) for site in layout["sites"]]
        self.work = [_label_work(site) for site in layout["sites"]]

    def _get_events(self, sample: int, number: int) -> tuple[Words, Words]:
        """A track's events, and the clock at the end of each one's wait."""
        header = self.headers[sample, number]
        events = self.events[self.samples[sample], number, : min(header[_POSITION], self.room)]
        last = header[_RESUMED if header[_POSITION] > self.room else _LAST_CLOCK]
        return events, np.append(events[1:, _START], last)

    def _add_events(self, sample: int, number: int) -> None:
        """The kernel sums only what has no room as an event."""
        events, resumed = self._get_events(sample, number)
        totals = self.totals[sample, number]
        for word, weights in (
            (_WORK, _since(events[:, _END], events[:, _START])),
            (_VISITS, None),
            (_WAIT, _since(resumed, events[:, _END])),
        ):
            totals[:, word] += np.bincount(events[:, _SITE], weights, len(totals)).astype(np.int64)

    @property
    def first_ns(self) -> np.uint32:
        """When the first recorded CTA began."""
        starts = self.headers[:, 0, _FIRST_NS]
        return np.uint32(starts[_signed_since(starts, starts[0]).argmin()])

    def _to_us(self, cycles: Any) -> Any:
        return cycles / self.clock_ghz / 1e3

    def _tracks_of(self, role: str) -> list[int]:
        return [number for number, track in enumerate(self.tracks) if track["role"] == role]

    def _work_of(self, role: str) -> dict[int, Label]:
        """The label of each site that the role reaches."""
        visits = self.totals[:, self._tracks_of(role), :, _VISITS].sum(axis=(0, 1))
        reached = {int(site): self.work[site] for site in np.flatnonzero(visits)}
        return {site: _widen(label, [*reached.values()]) for site, label in reached.items()}

    def _read_role(self, role: str) -> RoleTimes:
        means = self.totals[:, self._tracks_of(role)].mean(axis=(0, 1))
        cycles: Counter[Label] = Counter()
        visits: Counter[Label] = Counter()
        for site, work in self._work_of(role).items():
            for label, word in ((work, _WORK), (self.waits[site], _WAIT)):
                if label:
                    cycles[label] += means[site, word]
                    visits[label] += means[site, _VISITS]
        rows = [Row(k, float(self._to_us(total)), float(visits[k])) for k, total in cycles.items()]
        return RoleTimes(role, rows)

    def _name_lane(self, track: Mapping[str, Any]) -> str:
        own = [self.tracks[number] for number in self._tracks_of(track["role"])]
        instances = {other["instance"] for other in own}
        name = track["role"] + f"[{track['instance']}]" * (len(instances) > 1)
        if name and len(own) == len(instances):
            return str(name)
        return f"{name} warp {track['warp']}".strip()

    def _read_lane(self, sample: int, number: int, origin: np.uint32) -> Lane:
        track = self.tracks[number]
        work = self._work_of(track["role"])
        events, resumed = self._get_events(sample, number)
        clocks = (events[:, _START], events[:, _END], resumed)
        times = (self._to_us(_since(clock, origin)).tolist() for clock in clocks)
        spans = []
        for site, start_us, end_us, resumed_us in zip(
            events[:, _SITE].tolist(), *times, strict=True
        ):
            spans.append(Span(work[site], start_us, end_us))
            if wait := self.waits[site]:
                spans.append(Span(wait, end_us, resumed_us))
        end = _since(self.headers[sample, number, _LAST_CLOCK], origin)
        return Lane(self._name_lane(track), spans, float(self._to_us(end)))

    def _read_cta(self, sample: int, remark: str, zero_ns: np.uint32) -> Cta:
        headers = self.headers[sample]
        clocks = headers[:, _FIRST_CLOCK]
        first = headers[_signed_since(clocks, clocks[0]).argmin()]
        lanes = [self._read_lane(sample, n, first[_FIRST_CLOCK]) for n in range(len(self.tracks))]
        start_us = max(float(_signed_since(first[_FIRST_NS], zero_ns)) / 1e3, 0)
        lanes.sort(key=lambda lane: lane.name.partition("[")[0].partition(" ")[0])
        return Cta(f"CTA {first[_CTA]} on SM {first[_SM]} ({remark})", start_us, lanes)

    def read(self, zero_ns: np.uint32) -> LaunchProfile:
        """The totals of all recorded CTAs, and the spans of three. `zero_ns` is the start."""
        by_life = np.argsort(self.lives.max(axis=1), kind="stable")
        shown: dict[int, str] = {}
        for sample, remark in (
            (by_life[len(by_life) // 2], "median"),
            (by_life[-1], "slowest"),
            (0, "first"),
        ):
            shown.setdefault(int(sample), remark)
        roles = sorted({track["role"] for track in self.tracks})
        times = Launch(
            self.kernel,
            [self._read_role(role) for role in roles],
            [self._read_cta(sample, remark, zero_ns) for sample, remark in shown.items()],
        )
        most = self.headers[..., _POSITION].max()
        grid = int(self.headers[0, 0, _GRID])
        return LaunchProfile(
            times, grid, len(self.samples), self.clock_ghz, bool(most <= self.room)
        )

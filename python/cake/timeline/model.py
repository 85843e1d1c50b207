"""The form that the cost model's estimates and the profiler's measurements share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

# A file and a line.
Place = tuple[str, int]

# Blank lines, comments and continuation lines leave gaps of about this size in a run of code.
_GAP = 3
_MOST_RUNS = 3


@dataclass(frozen=True)
class Label:
    """Something that takes time. `kind` is `work`, `wait`, `product` or `copy`.

    `lines` are in `file`. `places` are where its ops stand, inside any helpers that those call.
    """

    kind: str
    name: str
    file: str
    lines: tuple[int, ...]
    places: frozenset[Place] = frozenset()

    @property
    def where(self) -> str:
        """Such as `gemm.py:61-70,75`."""
        runs: list[list[int]] = []
        for line in self.lines:
            if runs and line - runs[-1][1] <= _GAP:
                runs[-1][1] = line
            else:
                runs.append([line, line])
        parts = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
        if len(parts) > _MOST_RUNS:
            parts[_MOST_RUNS - 1 : -1] = [".."]
        return f"{PurePath(self.file).name}:{','.join(parts)}" if parts else ""

    @property
    def title(self) -> str:
        return f"wait {self.name}".strip() if self.kind == "wait" else self.name or self.kind


class Span(NamedTuple):
    """Times count from the start of the CTA."""

    label: Label
    start_us: float
    end_us: float


@dataclass(frozen=True)
class Lane:
    """One warp, or one asynchronous unit. Its spans may stop before `end_us`, where it ends."""

    name: str
    spans: Sequence[Span]
    end_us: float


@dataclass(frozen=True)
class Cta:
    """`start_us` counts from the start of the program."""

    name: str
    start_us: float
    lanes: Sequence[Lane]


@dataclass(frozen=True)
class Row:
    """The mean over CTAs and over the instances of a role. An estimate counts no visits."""

    label: Label
    time_us: float
    visits: float | None = None


@dataclass(frozen=True)
class RoleTimes:
    """`role` is empty for a kernel without roles."""

    role: str
    rows: Sequence[Row]

    @property
    def stalled_us(self) -> float:
        return sum(row.time_us for row in self.rows if row.label.kind == "wait")

    @property
    def busy_us(self) -> float:
        return sum(row.time_us for row in self.rows if row.label.kind != "wait")


@dataclass(frozen=True)
class Launch:
    kernel: str
    roles: Sequence[RoleTimes]
    ctas: Sequence[Cta]


@dataclass(frozen=True)
class Timeline:
    """`origin` is `predicted` or `measured`. `facts` are named figures, and `notes` sentences."""

    origin: str
    launches: Sequence[Launch]
    facts: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()

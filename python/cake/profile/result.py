"""A measured profile, as JSON, as text and as a timeline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cake import formats
from cake.profile.builds import Builds
from cake.profile.records import LaunchProfile
from cake.timeline import Launch, RoleTimes, Timeline
from cake.timeline.estimate import match_launch, share_out

# Rows with less than this share of their role's time are summed in the text.
_SMALLEST_SHARE = 0.01


@dataclass(frozen=True)
class Profile:
    """Both times are medians. The launches are those of one instrumented run."""

    builds: Builds
    device: str
    time_us: float
    instrumented_us: float
    launches: Sequence[LaunchProfile]

    @property
    def overhead(self) -> float:
        """The time that the instruments add, as a fraction."""
        return self.instrumented_us / self.time_us - 1

    @property
    def notes(self) -> list[str]:
        notes = [f"the instruments cause {effect}" for effect in self.builds.side_effects]
        return notes + [
            f"the timeline of `{launch.times.kernel}` stops where its events ran out of room; "
            "the totals are complete"
            for launch in self.launches
            if not launch.all_events
        ]

    @property
    def timeline(self) -> Timeline:
        facts = [
            ("device", self.device),
            ("measured", f"{self.time_us:.1f} us"),
            ("with instruments", f"{self.instrumented_us:.1f} us ({self.overhead:+.1%})"),
        ]
        return Timeline("measured", [launch.times for launch in self.launches], facts, self.notes)

    def _pairs(self, predicted: Timeline | None) -> Iterator[tuple[LaunchProfile, Launch | None]]:
        times = [launch.times for launch in self.launches]
        for position, launch in enumerate(self.launches):
            yield launch, match_launch(times, position, predicted) if predicted else None

    def to_json(self, predicted: Timeline | None = None) -> dict[str, Any]:
        """Everything but the spans. With `predicted`, each row has the cost model's time too."""
        plain, instrumented = self.builds.plain.resources, self.builds.instrumented.resources
        return {
            **formats.PROFILE.header,
            "kernel": self.builds.plain.name,
            "device": self.device,
            "time_us": round(self.time_us, 3),
            "instrumented_us": round(self.instrumented_us, 3),
            "overhead": round(self.overhead, 4),
            "side_effects": self.builds.side_effects,
            "launches": [
                {
                    "kernel": launch.times.kernel,
                    "ctas": launch.grid,
                    "recorded_ctas": launch.recorded_ctas,
                    "clock_ghz": round(launch.clock_ghz, 3),
                    "all_events": launch.all_events,
                    "registers": plain[launch.times.kernel].registers,
                    "instrumented_registers": instrumented[launch.times.kernel].registers,
                    "roles": [_describe_role(role, twin) for role in launch.times.roles],
                }
                for launch, twin in self._pairs(predicted)
            ],
        }

    def render(self, predicted: Timeline | None = None) -> str:
        """A table for each launch. It names files and lines, and quotes none."""
        lines = [
            f"{self.time_us:.1f} us on {self.device}; {self.instrumented_us:.1f} us with "
            f"instruments ({self.overhead:+.1%})"
        ]
        if not self.builds.side_effects:
            lines.append("the instruments cause no spills and no serialised wgmma")
        lines += self.notes
        if predicted is not None:
            facts = ", ".join(" ".join(fact) for fact in predicted.facts)
            lines += filter(None, [facts, *predicted.notes])
        for launch, twin in self._pairs(predicted):
            lines += [
                "",
                f"{launch.times.kernel}: the mean of {launch.recorded_ctas} of {launch.grid} CTAs, "
                f"at {launch.clock_ghz:.2f} GHz",
                f"{'us':>10} {'predicted ' * bool(twin)}share   visits  cycles",
            ]
            for role in launch.times.roles:
                lines += _render_role(role, twin, launch.clock_ghz)
        return "\n".join(lines)


def _describe_role(role: RoleTimes, predicted: Launch | None) -> dict[str, Any]:
    shares = share_out(role, predicted)
    rows = [
        {
            "kind": row.label.kind,
            "name": row.label.name,
            "file": row.label.file,
            "line": min(row.label.lines, default=0),
            "lines": list(row.label.lines),
            "time_us": round(row.time_us, 4),
            "visits": round(row.visits or 0, 2),
            **({"predicted_us": round(shares[position], 4)} if shares else {}),
        }
        for position, row in enumerate(role.rows)
    ]
    return {
        "role": role.role,
        "busy_us": round(role.busy_us, 4),
        "stalled_us": round(role.stalled_us, 4),
        "rows": rows,
    }


def _render_role(role: RoleTimes, predicted: Launch | None, clock_ghz: float) -> Iterator[str]:
    total = role.busy_us + role.stalled_us or 1
    shares = share_out(role, predicted) or [0.0] * (len(role.rows) + 1)

    def figures(time_us: float, predicted_us: float) -> str:
        compared = f"{predicted_us:9.2f} " if predicted else ""
        return f"{time_us:10.2f} {compared}{time_us / total:5.0%}"

    name = role.role or "all warps"
    yield f"{figures(total, sum(shares))}{'':19}{name}: waits {role.stalled_us / total:.0%}"
    rest_us, rest_predicted_us = 0.0, shares[-1]
    for row, share in zip(role.rows, shares, strict=False):
        if max(row.time_us, share) < _SMALLEST_SHARE * total:
            rest_us, rest_predicted_us = rest_us + row.time_us, rest_predicted_us + share
            continue
        cycles = row.time_us * clock_ghz * 1e3 / (row.visits or 1)
        counts = f"{row.visits or 0:8.1f} {cycles:7.0f}"
        yield f"{figures(row.time_us, share)} {counts}    {row.label.title}  {row.label.where}"
    if rest_us or rest_predicted_us:
        yield f"{figures(rest_us, rest_predicted_us)}{'':21}the rest"

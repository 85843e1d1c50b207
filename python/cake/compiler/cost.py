"""Estimates a kernel's time, and what limits it, without a GPU."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cake import _cake
from cake.compiler import calibrations
from cake.compiler.check import encode_options, split_shape
from cake.compiler.pipeline import assemble_unchecked
from cake.compiler.simulate import describe_argument
from cake.compiler.source import Source, source_of, target_of
from cake.errors import CompileError, UsageError
from cake.findings import Finding

if TYPE_CHECKING:
    from cake.lang import Definition


@dataclass(frozen=True)
class Hint(Finding):
    """A finding with the part of the time that following it would save, and the time left."""

    gain: float = 0
    time_us: float = 0

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Hint:
        finding = Finding.from_json(data)
        members = {member.name: getattr(finding, member.name) for member in fields(finding)}
        return cls(**members, gain=data["gain"], time_us=data["time_us"])

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"gain": self.gain, "time_us": self.time_us}

    def render(self, *, source: bool = True) -> str:
        gain = f"note: predicted gain: {self.gain:.0%}, to {self.time_us:.1f} us"
        return f"{super().render(source=source)}\n{self.location}: {gain}"


@dataclass(frozen=True)
class Estimate:
    """Unless it is `calibrated`, `reason` says why, and `time_us` is only the roofline."""

    calibrated: bool
    time_us: float
    bottleneck: str
    roofline_us: float
    hints: tuple[Hint, ...]
    reason: str | None
    _record: Mapping[str, Any] = field(repr=False, hash=False)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Estimate:
        hints = tuple(Hint.from_json(hint) for hint in data["hints"])
        times = data["time_us"], data["bottleneck"], data["roofline"]["time_us"]
        return cls(data["calibrated"], *times, hints, data["reason"], data)

    def to_json(self) -> dict[str, Any]:
        return dict(self._record)

    def render(self, *, source: bool = True) -> str:
        """Each launch by resource, role and line; then the hints, and the time."""
        record = self._record
        lines = [line for launch in record["launches"] for line in _describe_launch(launch)]
        lines += [f"assumed: {assumption}" for assumption in record["assumptions"]]
        lines += [hint.render(source=source) for hint in self.hints]
        roofline = f"roofline {self.roofline_us:.1f} us ({record['roofline']['bound']})"
        if self.calibrated:
            verdict = f"{self.time_us:.1f} us, limited by {self.bottleneck}; {roofline}"
        else:
            verdict = f"not calibrated: {self.reason}; {roofline}"
        return "\n".join([*lines, f"{verdict} on {record['device']}"])

    def __str__(self) -> str:
        return self.render()


# Resources and lines with a smaller part of the time are left out of the text.
_LEAST_SHOWN = 0.03
_ISSUE = "  (`issue` is the schedulers' slots; a running product takes three quarters of them)"


def _describe_launch(launch: Mapping[str, Any]) -> list[str]:
    terms = sorted(launch["terms"].items(), key=lambda term: -term[1])
    busy = [f"{name} {us:.1f}" for name, us in terms if us >= _LEAST_SHOWN * launch["time_us"]]
    # A persistent grid's own loop makes its waves, which the grid does not show.
    waves = f"{launch['waves']:.2f} waves" if launch["waves"] > 1 else "all resident at once"
    busiest, busiest_us = terms[0]
    overrun = (
        f"  `{busiest}` is counted over the grid and the time is extrapolated from a replay, "
        f"so expect {busiest_us:.1f} us or more"
    )
    lines = [
        f"{launch['kernel']}: {launch['time_us']:.1f} us, limited by {launch['bottleneck']}",
        f"  {launch['ctas']} CTAs, up to {launch['occupancy']} a multiprocessor, "
        f"{waves}, {launch['clock_ghz']:.2f} GHz",
        f"  busy, us: {', '.join(busy) or 'nothing'}",
        *[_ISSUE] * ({"issue", "tensor"} <= {term.split()[0] for term in busy}),
        *[overrun] * (round(busiest_us, 1) > round(launch["time_us"], 1)),
        f"  {'the longest CTA':<36}{'busy, us':>10}{'stalled':>10}",
    ]

    def row(name: str, times: Mapping[str, Any]) -> str:
        figures = f"{times['busy_us']:>10.2f}{times['stalled_us']:>10.2f}"
        reason = times.get("reason", "") if times["stalled_us"] >= 0.005 else ""
        return f"  {name:<36}{figures}  {reason}".rstrip()

    for role in launch["roles"]:
        lines.append(row(role["role"] or "all warps", role))
        least = _LEAST_SHOWN * (role["busy_us"] + role["stalled_us"])
        lines += [
            row(f"  {Path(line['file']).name}:{line['line']}", line)
            for line in role["lines"]
            if line["busy_us"] + line["stalled_us"] >= least
        ]
    return lines


def _assemblies(ir: Source) -> dict[str, Any]:
    record = assemble_unchecked(ir)
    serialized = [f["message"] for f in record["findings"] if f["rule"] == "serialized-wgmma"]
    return {
        name: {
            "registers": used["registers"],
            "spill_bytes": used["spill_store_bytes"] + used["spill_load_bytes"],
            "serialized": any(f"`{name}` one at a time" in message for message in serialized),
        }
        for name, used in record["resources"].items()
    }


def cost(
    source: Definition | Source | str,
    /,
    *,
    shape: Mapping[str, int] | None = None,
    data: Mapping[str, Any] | None = None,
    calibration: str | os.PathLike[str] | None = None,
    hints: bool = True,
    timeline: bool = False,
    assemble: bool = False,
    **parameters: Any,
) -> Estimate:
    """Estimates the time of a kernel or a program at one `shape`, which needs every size.

    - `data` has, by name, the integer scalars and the NumPy contents of the integer tensors that
      steer it. Those that it lacks are made up, and listed among the assumptions.
    - `calibration` is a card's name or a file. The default is the preferred one for the target.
    - `hints=False` saves the replays that find the hints' gains.
    - `timeline` adds each launch's events to `to_json()`.
    - `assemble` runs ptxas, to learn the registers and the spills. Otherwise registers are
      estimated, and nothing spills.

    `parameters` are the definition's compile-time parameters, and `target`. It does not run the
    gates: a kernel that does not translate, or whose trace hangs, raises `CompileError`.
    """
    if not isinstance(data, Mapping | None):
        raise UsageError(f"`data` needs a value for each name, but got {type(data).__name__}")
    sizes = split_shape(source, shape, parameters)
    ir = source_of(source, parameters)
    card = calibrations.find(calibration, target_of(ir.text) or "")
    options = {
        "shape": sizes,
        "calibration": card and {k: v for k, v in card.items() if k != "measurements"},
        "hints": hints,
        "timeline": timeline,
        "assemblies": _assemblies(ir) if assemble and card else None,
    }
    given = {str(name): describe_argument(f"`{name}`", v) for name, v in (data or {}).items()}
    result = json.loads(_cake.cost(ir.text, ir.name, given, encode_options(options)))
    if result["estimate"] is None:
        raise CompileError(Finding.from_json(finding) for finding in result["findings"])
    return Estimate.from_json(result["estimate"])

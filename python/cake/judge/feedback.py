"""What a candidate's author is told."""

import statistics
from typing import Any

from cake.findings import Finding, Location
from cake.judge.candidate import JUDGED, Evaluation

_MOST_FINDINGS = 8
_MOST_LINES = 4
_ALWAYS = ("id", "stage", "refused", "faults", "remarks", "fixed", "cases", "same_as", "device")
_COMPILED = ("resources", "budgets", "warnings")
_TIMES = ("time_us", "times_us", "baseline", "baseline_us", "speedup", "ci95")


def _findings(e: Evaluation, findings: bool) -> list[Finding]:
    """An author is always told why the text is not a program."""
    shown = e.findings if findings or (e.refused and e.stage == "translate") else []
    return sorted(shown, key=lambda finding: ("error", "warning", "hint").index(finding.severity))


def visible(e: Evaluation, findings: bool) -> dict[str, Any]:
    """Without `findings`, nothing from the gates, the cost model or the profiler."""
    data = e.to_json()
    names = (
        *_ALWAYS,
        *_COMPILED,
        *_TIMES,
        *(("verdict", "estimate", "profile") if findings else ()),
    )
    shown = [finding.to_json() for finding in _findings(e, findings)]
    return {name: data[name] for name in names} | {"findings": shown}


def render_finding(e: Evaluation, finding: Finding) -> str:
    """A location may name any file, so it quotes only the candidate's own text."""
    texts = {JUDGED: e.ir, **e.candidate.texts}

    def quote(place: Location) -> list[str]:
        lines = texts.get(place.file, "").split("\n")
        known = isinstance(place.line, int) and 1 <= place.line <= len(lines)
        line = lines[place.line - 1].strip()[:200] if known else ""
        return [f"    {place.line} | {line}"] if line else []

    places = dict.fromkeys([finding.location, *(note.location for note in finding.notes)])
    return "\n".join([finding.render(source=False), *(q for p in places for q in quote(p))])


def _profile(profile: dict[str, Any]) -> list[str]:
    clocks = ", ".join(f"{launch['clock_ghz']:.2f}" for launch in profile["launches"])
    lines = [f"profile: the clock is {clocks} GHz"]
    for role in (role for launch in profile["launches"] for role in launch["roles"]):
        lines.append(
            f"profile: `{role['role']}` works {role['busy_us']:.1f} us "
            f"and waits {role['stalled_us']:.1f} us"
        )
        for row in sorted(role["rows"], key=lambda row: -row["time_us"])[:_MOST_LINES]:
            what = f"{row['kind']} {row['name'] or ''}".strip()
            lines.append(f"    {row['file']}:{row['line']}: {what}, {row['time_us']:.1f} us")
    return lines


def _spread(e: Evaluation) -> list[str]:
    lines = []
    if len(e.times_us) > 1:
        low, _, high = statistics.quantiles(e.times_us, method="inclusive")
        lines.append(f"half of its {len(e.times_us)} calls took {low:.1f} to {high:.1f} us")
    if e.ci95:
        lines.append(
            f"the speedup{f' over {e.baseline}' * bool(e.baseline)} is {e.ci95[0]:.3f} to "
            f"{e.ci95[1]:.3f} (95%); a change in the baseline's time is drift or noise"
        )
    return lines


def _compiled(e: Evaluation, findings: bool) -> list[str]:
    lines = []
    for name, used in e.resources.items():
        budgets = ", ".join(f"{role} {count}" for role, count in e.budgets.get(name, {}).items())
        later = f" at launch, then budgets ({budgets})" * bool(budgets)
        lines.append(
            f"`{name}`: {used['registers']} registers{later}, {used['spill_store_bytes']} bytes "
            f"spilled, {used['shared_bytes']} bytes of shared memory"
        )
    # Otherwise they are among the findings.
    if not findings or e.candidate.language == "cuda":
        lines += [warning[:400] for warning in e.warnings[:_MOST_FINDINGS]]
    warned = any("ptxas" in warning for warning in e.warnings)
    if e.resources and "wgmma" in e.ir and not warned:
        lines.append("ptxas has no warning: it leaves every wgmma asynchronous")
    return lines


def headline(e: Evaluation) -> str:
    if e.refused:
        return f"refused at the stage `{e.stage}`"
    if e.time_us is not None:
        ratio = (
            f", {e.speedup:.3f}x the baseline's speed ({e.baseline_us:.1f} us)" if e.speedup else ""
        )
        return f"correct; {e.time_us:.1f} us on the {e.device}{ratio}"
    if e.candidate.language == "cuda":
        return f"passed the stage `{e.stage}`; not timed" + "; never run" * (not e.cases)
    where = " in the simulator" * (e.stage == "validate" and "gpu" not in e.cases)
    return f"passed the stage `{e.stage}`{where}; not timed"


def render(e: Evaluation, findings: bool) -> str:
    lines = [f"{e.id}: " * bool(e.id) + headline(e), *e.faults, *_spread(e)]
    if e.same_as:
        lines.append(f"its code is that of {e.same_as}")
    shown = _findings(e, findings)
    lines += [render_finding(e, finding) for finding in shown[:_MOST_FINDINGS]]
    if len(shown) > _MOST_FINDINGS:
        lines.append(f"and {len(shown) - _MOST_FINDINGS} more findings")
    lines += _compiled(e, findings)
    if findings and e.verdict == "undecided":
        lines.append("the gates are undecided, so only the cases that ran vouch for it")
    if findings and e.estimate and e.estimate_us is not None:
        lines.append(f"cost model: {e.estimate_us:.1f} us, limited by {e.estimate['bottleneck']}")
    elif findings and e.estimate:
        lines.append(f"cost model: not calibrated: {e.estimate['reason']}")
    if findings and e.profile:
        lines += _profile(e.profile)
    return "\n".join([*lines, *e.remarks])

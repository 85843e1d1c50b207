"""What a run has found, as `cake evolve --json` prints it."""

from dataclasses import asdict
from typing import Any

from cake import formats
from cake.evolve.history import History
from cake.judge import Evaluation


def status(e: Evaluation) -> str:
    if e.refused:
        return "refused"
    if e.same_as:
        return "repeat"
    return "timed" if e.time_us else "validated" if e.passed("validate") else "screened"


def _row(e: Evaluation) -> dict[str, Any]:
    return {
        "id": e.id,
        "parents": list(e.candidate.parents),
        "file": f"candidates/{e.id}/{e.candidate.file_name}",
        "settings": dict(e.candidate.settings),
        "tactics": list(e.candidate.tactics),
        "status": status(e),
        "stage": e.stage,
        "verdict": e.verdict,
        "rules": list(dict.fromkeys(finding.rule for finding in e.findings)),
        "faults": e.faults,
        "estimate_us": e.estimate_us,
        "time_us": e.time_us,
        "baseline": e.baseline,
        "baseline_us": e.baseline_us,
        "speedup": e.speedup,
    }


def explain_ranking(history: History) -> str:
    if history.ranked_by == "time":
        levelled = len({e.series for e in history.timed() if e.baseline_us}) > 1
        return f"ranked by time on the {history.device}" + ", levelled by the baseline's" * levelled
    absence = next((event["absence"] for event in reversed(history.named("started"))), "")
    cause = f"no GPU was used ({absence}), so nothing was timed" if absence else "nothing was timed"
    if history.ranked_by == "cost model":
        return f"{cause}: candidates were validated in the simulator and ranked by the cost model"
    return f"{cause}, and there is no estimate to rank by: the best is the latest that is right"


def summarise(history: History) -> dict[str, Any]:
    best = None
    if winner := history.winner:
        best = _row(winner) | {
            "confirmed": history.confirmation(winner) is not None,
            "first_time_us": history.by_id[winner.id].time_us,
            "ci95": winner.ci95,
            "fixed": winner.fixed,
            "ptx_sha256": winner.ptx_sha256,
            "lineage": [e.id for e in history.lineage(winner)],
        }
    evaluations = history.evaluations
    return {
        **formats.EVOLVE.header,
        "task": history.task.to_json(),
        "settings": dict(history.settings),
        "device": history.device,
        "ranked_by": history.ranked_by,
        "ranking": explain_ranking(history),
        "confinement": sorted({e.confinement for e in evaluations if e.confinement}),
        "stopped": next((event["reason"] for event in reversed(history.named("stopped"))), None),
        "spent": asdict(history.spent),
        "best": best,
        "candidates": [_row(e) for e in evaluations],
    }

"""The results of an experiment's runs, and of its arms, with their intervals."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from cake.evolve import History

Row = dict[str, Any]

_CONFIDENCE = 0.95


def _tokens(history: History, name: str) -> int | None:
    """None unless every turn was counted."""
    counts = [event[name] for event in history.named("tokens")]
    return None if not counts or None in counts else sum(counts)


def of_run(history: History) -> Row:
    """`correct` is None for a kernel that compiled, but could run nowhere."""
    winner, stopped = history.winner, history.named("stopped")
    tries = history.evaluations
    right = [number for number, e in enumerate(tries, 1) if e.passed("validate") and not e.refused]
    unjudged = history.device is None and any(not e.refused for e in tries)
    calls = sum(len(log["data"].get("calls", ())) for log in history.named("log"))
    return {
        "finished": bool(stopped) and not stopped[-1]["failed"],
        "stopped": stopped[-1]["reason"] if stopped else None,
        "device": history.device,
        "correct": True if winner else None if unjudged else False,
        "best": winner and winner.id,
        "confirmed": bool(winner and history.confirmation(winner)),
        **{name: getattr(winner, name, None) for name in ("time_us", "baseline_us", "speedup")},
        "ci95": winner and winner.ci95,
        "tries": len(tries),
        "first_correct_try": next(iter(right), None),
        "try_times_us": [None if e.refused else e.time_us for e in tries],
        "try_speedups": [None if e.refused else e.speedup for e in tries],
        "refused_at": [e.stage if e.refused else None for e in tries],
        "tool_calls": calls,
        "gpu_runs": history.spent.gpu_runs,
        "input_tokens": _tokens(history, "input_tokens"),
        "output_tokens": _tokens(history, "output_tokens"),
        "seconds": round(history.spent.seconds),
    }


def success_interval(successes: int, runs: int) -> list[float]:
    """Wilson's 95% interval."""
    z = statistics.NormalDist().inv_cdf((1 + _CONFIDENCE) / 2)
    middle = (successes + z * z / 2) / (runs + z * z)
    half = z * math.sqrt(successes * (runs - successes) / runs + z * z / 4) / (runs + z * z)
    return [round(max(middle - half, 0), 3), round(min(middle + half, 1), 3)]


def median_interval(values: Sequence[float]) -> tuple[list[float], float]:
    """Two of the values, and the chance that the true median lies between them.

    It assumes no distribution. It is the narrowest with 95%, which takes six values, or else the
    whole range.
    """
    ordered, count = sorted(values), len(values)

    def coverage(dropped: int) -> float:
        return 1 - 2 * sum(math.comb(count, k) for k in range(dropped + 1)) / (1 << count)

    dropped = max((k for k in range(count // 2) if coverage(k) >= _CONFIDENCE), default=0)
    return [ordered[dropped], ordered[-1 - dropped]], round(coverage(dropped), 3)


def of_arm(runs: Sequence[Row]) -> Row:
    """Over its finished runs. One without a correct kernel has a speedup of 0."""
    judged = [run for run in runs if run["finished"] and run["correct"] is not None]
    successes = sum(run["correct"] for run in judged)
    row: Row = {"runs": len(judged), "correct": successes}
    row["correct_ci95"] = success_interval(successes, len(judged)) if judged else None
    row |= {"median_speedup": None, "interval": None, "coverage": None}
    speedups = [run["speedup"] if run["correct"] else 0.0 for run in judged if run["device"]]
    if speedups and None not in speedups:
        row["median_speedup"] = round(statistics.median(speedups), 4)
        if len(speedups) > 1:
            row["interval"], row["coverage"] = median_interval(speedups)
    return row

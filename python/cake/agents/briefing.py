"""What both kinds of agent are told, and how their kernels reach the judge."""

from dataclasses import asdict, replace

from cake.evolve import Search, Stop
from cake.judge import Candidate, Evaluation, feedback

# Every try costs money, so a run that states no budget still ends.
DEFAULT_TRIES = 20
_MOST_LISTED = 30
_LANGUAGES = {"python": "CAKE", "cuda": "CUDA"}


def goal(search: Search, language: str) -> str:
    return (
        f"Write the fastest correct GPU kernel that you can for this workload, in "
        f"{_LANGUAGES[language]}.\n\n{search.task.describe()}"
    )


def _unlimited(search: Search) -> bool:
    limits = asdict(search.budget) | {"patience": None}
    if search.judge.device is None:
        limits["gpu_runs"] = None
    return all(limit is None for limit in limits.values())


def tries_left(search: Search) -> int | None:
    if _unlimited(search):
        return max(DEFAULT_TRIES - search.spent.candidates, 0)
    return search.left().candidates


def check_budget(search: Search) -> None:
    """Raises `Stop` before a proposal is paid for that could not be judged."""
    search.check()
    if tries_left(search) == 0:
        limit = DEFAULT_TRIES if _unlimited(search) else search.budget.candidates
        raise Stop(f"the budget of {limit} candidates is spent")


def budget(search: Search) -> str:
    left, runs = search.left(), search.runs_left()
    amounts = {
        "tries": tries_left(search),
        "tries that are timed": runs,
        "seconds": left.seconds,
        "input tokens": left.input_tokens,
        "output tokens": left.output_tokens,
    }
    text = ", ".join(
        f"{name} {amount:.0f}" for name, amount in amounts.items() if amount is not None
    )
    if search.judge.device is None:
        text += ". The judge has no GPU, so it times nothing"
    elif runs is not None:
        text += (
            ". The judge times each try that passes its checks, and the run ends after the last "
            "such try. You have no other way to the GPU"
        )
    return f"Left in the budget: {text}."


def latest(search: Search) -> Evaluation | None:
    return next(reversed(search.archive), None)


def history(search: Search) -> str:
    """Every try in a line, and all that may be known of the best and of the last."""
    if (last := latest(search)) is None:
        return "Nothing has been tried yet."
    lines = ["Tries so far:"]
    for e in search.archive[-_MOST_LISTED:]:
        note = f" ({e.candidate.note})" * bool(e.candidate.note)
        lines.append(f"- {e.id}{note}: {feedback.headline(e)}")
    best = search.best
    if best is not None and best.id != last.id:
        lines += ["", "The best:", search.judge.feedback(best)]
    return "\n".join([*lines, "", "The last:", search.judge.feedback(last)])


def propose(search: Search, candidate: Candidate) -> Candidate:
    """Journals the text, so that a run which stops before it is judged has not paid in vain."""
    last = latest(search)
    candidate = replace(candidate, parents=[last.id] if last else [])
    search.log("proposed", **asdict(candidate))
    return candidate


def submit_pending(search: Search) -> None:
    """Judges the last proposal, unless that is done."""
    if proposed := search.logs("proposed"):
        known = search.find(candidate := Candidate(**proposed[-1]))
        if known is None or not search.judge.measured(known):
            search.submit(candidate)

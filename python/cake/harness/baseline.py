"""Finds the fastest configuration of a contract's baseline."""

import os
import statistics
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from cake.errors import DeviceError, UsageError
from cake.harness.contract import Bandwidth, Baseline, call_by_name
from cake.harness.loading import user_code
from cake.harness.problem import Problem
from cake.harness.timing import Replay, Timer
from cake.harness.worker import progress, step

Call = Callable[[], object]

# Every configuration is timed briefly, and the best few for longer.
_FIRST_REPEATS = 3
_FINALISTS = 4
_FINAL_REPEATS = 12


@dataclass(frozen=True)
class Tuned:
    label: str
    replay: Replay
    # Whether its outputs satisfy the oracle. None if it computes something else.
    correct: bool | None


def _copies(problem: Problem) -> dict[str, Call]:
    """Both ways of copying half the compulsory bytes, which reads and writes them all."""
    torch, instance = problem.arrays.xp, problem.instance
    words = max(problem.contract.compulsory_bytes(instance.shape, instance.types) // 8, 1)
    source = torch.randn(words, device="cuda")
    destination = torch.empty_like(source)
    return {
        "memcpy": lambda: destination.copy_(source),
        "copy kernel": lambda: torch.neg(source, out=destination),
    }


def configurations(problem: Problem) -> Mapping[str, Call]:
    baseline = problem.baseline
    if isinstance(baseline, Bandwidth):
        return _copies(problem)
    assert baseline is not None and baseline.configurations is not None
    instance = problem.instance
    given: dict[str, Any] = {**instance.options, **instance.shape, **problem.arguments()}
    with user_code(problem.instance.contract_path):
        try:
            made = call_by_name(baseline.configurations, given.__getitem__)
        except ImportError as error:
            raise DeviceError(f"the baseline {baseline.name} cannot be imported: {error}") from None
    if not made:
        raise UsageError(f"the baseline {baseline.name} has no configuration")
    return made if isinstance(made, Mapping) else {"default": made}


def _usable(problem: Problem, calls: Mapping[str, Call]) -> dict[str, Call]:
    """Runs each once, side by side, since a first call mostly waits for a compiler."""

    def attempt(label: str) -> str | None:
        try:
            calls[label]()
        except Exception as error:
            return f"{type(error).__name__}: {error}".partition("\n")[0]
        return None

    cuda = problem.arrays.xp.cuda
    first, *others = calls
    failures = {first: attempt(first)}
    cuda.synchronize()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        failures |= zip(others, threads.map(attempt, others), strict=True)
    cuda.synchronize()
    if all(failures.values()):
        raise DeviceError(f"the baseline does not run: {failures[first]}")
    for label, failure in failures.items():
        if failure:
            progress(f"the baseline does not run as {label}: {failure}")
    return {label: call for label, call in calls.items() if not failures[label]}


def _rank(timer: Timer, replays: Mapping[str, Replay], repeats: int) -> list[str]:
    rounds = [[timer.time_us(replay) for replay in replays.values()] for _ in range(repeats)]
    medians = dict(zip(replays, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    return sorted(medians, key=medians.__getitem__)


def run_once(problem: Problem, call: Call) -> None:
    """Runs a configuration on the original inputs, and leaves its results in the outputs."""
    problem.reset()
    returned = call()
    if isinstance(returned, Mapping):
        for name, output in returned.items():
            array = problem.buffers[name].array
            array[...] = (output() if callable(output) else output).reshape(array.shape)


def tune(problem: Problem, timer: Timer, known: str | None) -> Tuned:
    """`known` is the label that an earlier process chose for this problem."""
    step("loading the baseline")
    calls = configurations(problem)
    if known is not None:
        calls = {known: calls[known]}
    step(f"tuning the baseline over {len(calls)} configurations", show=len(calls) > 2)
    replays = {label: timer.capture(call) for label, call in _usable(problem, calls).items()}
    if len(replays) > _FINALISTS:
        replays = {k: replays[k] for k in _rank(timer, replays, _FIRST_REPEATS)[:_FINALISTS]}
    label = _rank(timer, replays, _FINAL_REPEATS if len(replays) > 1 else 1)[0]
    best = replays[label]
    if not isinstance(problem.baseline, Baseline):
        return Tuned(label, best, None)
    run_once(problem, best.call)
    faults = problem.faults()
    for fault in faults:
        progress(f"warning: the baseline fails the contract: {fault}")
    return Tuned(label, best, not faults)

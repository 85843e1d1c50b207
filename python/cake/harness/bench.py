"""Validates a build and times it beside its baseline. These functions run in a `Worker`."""

import functools
import importlib.metadata
import random
import statistics
from dataclasses import dataclass, field
from typing import Any

from cake import runtime
from cake.errors import DeviceError
from cake.harness import baseline, roofline
from cake.harness.arrays import TorchArrays
from cake.harness.contract import Baseline, Rate, format_entries
from cake.harness.prepare import Build
from cake.harness.problem import POISON, Instance, Problem
from cake.harness.run import TorchLaunch, find_gpu, validate
from cake.harness.timing import Replay, Timer
from cake.harness.worker import step

_WARM_UP_ROUNDS = 3
# However long the calls are.
_LEAST_ROUNDS = 5


@dataclass
class Measurement:
    faults: list[str] = field(default_factory=list)
    # One of each for every round. Empty after a fault.
    times_us: list[float] = field(default_factory=list)
    baseline_times_us: list[float] = field(default_factory=list)
    floor_us: float | None = None


@dataclass(frozen=True)
class Setting:
    """What the measurements of one instance have in common."""

    versions: dict[str, str]
    baseline_label: str | None = None
    baseline_correct: bool | None = None
    baseline_captured: bool = True


@functools.cache
def shared_timer() -> Timer:
    return Timer(find_gpu(None))


def warm_up() -> None:
    """Does the slow part of starting, which can overlap with compiling."""
    step("loading PyTorch and CUPTI")
    shared_timer()


def _versions(problem: Problem) -> dict[str, str]:
    versions = {
        "driver": runtime.driver_version(),
        "cupti": str(runtime.cupti_version()),
        "torch": str(problem.arrays.xp.__version__),
    }
    packages = problem.baseline.packages if isinstance(problem.baseline, Baseline | Rate) else ()
    for package in packages:
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            versions[package] = "unknown"
    return versions


class Bench:
    """One problem in GPU memory, with its tuned baseline unless it is to be timed `alone`."""

    def __init__(self, instance: Instance, known_label: str | None, alone: bool = False) -> None:
        self.timer = shared_timer()
        step(f"making inputs and running the oracle for {format_entries(instance.shape)}")
        self.problem = problem = Problem(instance, TorchArrays(instance.seed))
        self.setting = Setting(_versions(problem))
        self.baseline: Replay | None = None
        published = isinstance(problem.baseline, Rate) and problem.baseline.teraflops
        if problem.baseline is not None and not (published or alone):
            tuned = baseline.tune(problem, self.timer, known_label)
            self.baseline = tuned.replay
            self.setting = Setting(
                self.setting.versions, tuned.label, tuned.correct, tuned.replay.captured
            )

    def floor_us(self) -> float | None:
        device, contract, instance = find_gpu(None), self.problem.contract, self.problem.instance
        flops = contract.count_flops(instance.shape) * contract.flop_bits / 16
        size = contract.compulsory_bytes(instance.shape, instance.types)
        return roofline.floor_us(device.name, device.l2_bytes, flops, size)

    def _at_rate(self, rate: Rate, result: Measurement) -> list[float]:
        """The baseline's times, had it done the contract's operations."""
        flops = self.problem.contract.count_flops(self.problem.instance.shape)
        if rate.teraflops:
            return [flops / rate.teraflops / 1e6] * len(result.times_us)
        assert rate.flops is not None
        return [time_us * flops / rate.flops for time_us in result.baseline_times_us]

    def _time(self, replay: Replay, workspace: Any) -> float:
        """No call finds anything that an earlier one left, so none can skip its work."""
        for buffer in self.problem.outputs:
            buffer.content[:] = POISON if buffer.original is None else buffer.original
        if workspace is not None:
            workspace[:] = POISON
        return self.timer.time_us(replay)

    def measure(self, build: Build, rounds: int, budget_us: float | None = None) -> Measurement:
        """With a `budget_us`, it warms up once, and stops when the timed calls have spent that."""
        problem = self.problem
        if faults := validate(build, problem):
            return Measurement(faults)
        result = Measurement(floor_us=self.floor_us())
        step("timing the kernel", runs_kernel=True)
        launch = TorchLaunch(build.release, problem)
        candidate = self.timer.capture(launch)
        if not candidate.captured:
            raise DeviceError("the kernel's launch could not be captured in a CUDA graph")
        least = rounds if budget_us is None else min(rounds, _LEAST_ROUNDS)
        checked_round = random.randrange(least)
        for number in range(-_WARM_UP_ROUNDS if budget_us is None else -1, rounds):
            spent_us = sum(result.times_us) + sum(result.baseline_times_us)
            if number >= least and spent_us > (budget_us or 0):
                break
            step("timing the kernel", runs_kernel=True)
            # The two sides take turns to go first.
            for replay in (candidate, self.baseline)[:: 1 if number % 2 else -1]:
                if replay is None:
                    continue
                time_us = self._time(replay, launch.workspace)
                if replay is candidate and number == checked_round:
                    outputs = problem.snapshot()
                if number >= 0:
                    times = result.times_us if replay is candidate else result.baseline_times_us
                    times.append(time_us)
        step("comparing with the oracle")
        if faults := problem.output_faults(outputs) + problem.memory_faults():
            return Measurement([f"in the timed loop, {fault}" for fault in faults])
        median = statistics.median(result.times_us)
        if result.floor_us is not None and median < result.floor_us:
            return Measurement(
                [f"{median:.1f} us is refused: the datasheet allows {result.floor_us:.1f} at best"]
            )
        if isinstance(problem.baseline, Rate):
            result.baseline_times_us = self._at_rate(problem.baseline, result)
        return result


_current: Bench | None = None


def prepare(instance: Instance, known_label: str | None) -> Setting:
    """Makes `instance` the problem that `measure` uses, unless it already is."""
    global _current
    if _current is None or _current.problem.instance != instance:
        _current = None
        _current = Bench(instance, known_label)
    return _current.setting


def measure(build: Build, rounds: int) -> Measurement:
    assert _current is not None
    return _current.measure(build, rounds)

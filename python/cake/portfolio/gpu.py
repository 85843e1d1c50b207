"""The GPU's part: one process that times, and others that let the baseline compile ahead of it.

A library such as Triton compiles at a shape's first call, and keeps the result on disk. So the
other processes make that call. They share a lock with each other while they use the GPU, and the
process that times holds it alone.
"""

import contextlib
import fcntl
import functools
import gc
import importlib
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from cake import runtime
from cake.compiler import Compiled
from cake.errors import CakeError
from cake.harness import baseline, bench
from cake.harness.arrays import TorchArrays, import_torch
from cake.harness.bench import Bench, Measurement, Setting
from cake.harness.prepare import Build
from cake.harness.problem import POISON, Instance, Problem
from cake.harness.run import find_gpu
from cake.harness.worker import Worker, step

T = TypeVar("T")

# A variant that is slower than the best by more than this is not timed again.
_CONTENDING = 1.25
_RACE_ROUNDS, _RACE_BUDGET_US = 7, 20e3
_SCORE_BUDGET_US = 30e3
# More cached memory than this goes back to the driver, for the other processes.
_KEPT_BYTES = 12 << 30

_programs: dict[str, Compiled] = {}


@contextlib.contextmanager
def _alone(lock: Path) -> Iterator[None]:
    cuda = import_torch().cuda
    step("waiting for the GPU")
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
        if cuda.memory_reserved() > _KEPT_BYTES:
            gc.collect()
            cuda.empty_cache()


@contextlib.contextmanager
def _sharing(lock: Path) -> Iterator[None]:
    """Holds `lock` with the others, except while Triton compiles."""
    cuda = import_torch().cuda
    with lock.open("a") as file:

        def take(**_: object) -> None:
            fcntl.flock(file, fcntl.LOCK_SH)

        def release(**_: object) -> None:
            cuda.synchronize()
            cuda.empty_cache()
            fcntl.flock(file, fcntl.LOCK_UN)

        with contextlib.suppress(ImportError):
            hooks = importlib.import_module("triton.knobs").runtime
            hooks.jit_cache_hook, hooks.jit_post_compile_hook = release, take
        take()
        try:
            yield
        finally:
            take()
            release()


def start_warming(lock: Path) -> None:
    with _sharing(lock):
        TorchArrays(0).normal((1,))


def warm_baseline(instance: Instance, lock: Path) -> None:
    def call_each() -> None:
        problem = Problem(instance, TorchArrays(instance.seed), judged=False)
        for call in baseline.configurations(problem).values():
            # The process that times reports what does not run.
            with contextlib.suppress(Exception):
                call()

    with _sharing(lock):
        call_each()


def _keep(programs: Mapping[str, Compiled]) -> None:
    _programs.update(programs)


def _race(instance: Instance, keys: Sequence[str]) -> dict[str, float]:
    timer = bench.shared_timer()
    step("making inputs")
    problem = Problem(instance, TorchArrays(instance.seed), judged=False)
    arguments = list(problem.arguments().values())
    size = max(_programs[key].workspace_bytes(*arguments) for key in keys)
    workspace = problem.arrays.filled(size, POISON) if size else None
    stream = problem.arrays.xp.cuda.current_stream().cuda_stream
    replays = {}
    for key in keys:
        _programs[key].load()
        call = functools.partial(_programs[key], *arguments, stream=stream, workspace=workspace)
        replays[key] = timer.capture(call)
    times: dict[str, list[float]] = {key: [] for key in keys}
    for number in range(_RACE_ROUNDS):
        for key, replay in replays.items():
            step("timing a variant", runs_kernel=True)
            for buffer in problem.outputs:
                if buffer.original is not None:
                    buffer.content[:] = buffer.original
            times[key].append(timer.time_us(replay))
        best = min(min(each) for each in times.values())
        # A first call can be slow, so a short one always gets a second.
        if number or best > _RACE_BUDGET_US / len(keys):
            replays = {k: r for k, r in replays.items() if min(times[k]) <= _CONTENDING * best}
        if number and sum(sum(times[key]) for key in replays) > _RACE_BUDGET_US:
            break
    return {key: round(statistics.median_low(each), 2) for key, each in times.items()}


def _score(instance: Instance, key: str, rounds: int) -> tuple[Setting, Measurement]:
    trial = Bench(instance, None)
    return trial.setting, trial.measure(Build(_programs[key], None), rounds, _SCORE_BUDGET_US)


def _call_alone(lock: Path, function: Callable[..., T], *args: Any) -> T:
    with _alone(lock):
        return function(*args)


class Gpu:
    """Sends each program to `worker` once."""

    def __init__(self, worker: Worker, lock: Path) -> None:
        self._worker, self.lock = worker, lock
        self._sent: set[str] = set()

    def find(self, target: str | None) -> runtime.Device:
        return self._worker.call(find_gpu, target)

    def start(self) -> None:
        self._worker.call(bench.warm_up)

    def _call(self, programs: Mapping[str, Compiled], function: Callable[..., T], *args: Any) -> T:
        try:
            if new := {key: x for key, x in programs.items() if key not in self._sent}:
                self._worker.call(_keep, new)
                self._sent.update(new)
            return self._worker.call(_call_alone, self.lock, function, *args)  # type: ignore[no-any-return]
        except CakeError:
            # The worker may have a new process now.
            self._sent.clear()
            raise

    def race(self, instance: Instance, programs: Mapping[str, Compiled]) -> dict[str, float]:
        """The time of each program, in few rounds and without an oracle."""
        return self._call(programs, _race, instance, list(programs))

    def score(
        self, instance: Instance, key: str, program: Compiled, rounds: int
    ) -> tuple[Setting, Measurement]:
        """Validates `program` and times it as `cake bench` does, in fewer rounds if it is long."""
        return self._call({key: program}, _score, instance, key, rounds)

"""Profiles a kernel on one instance of its contract. These functions run in a `Worker`."""

from cake import runtime
from cake.compiler import Compiled
from cake.harness.arrays import TorchArrays
from cake.harness.prepare import Build
from cake.harness.problem import Instance, Problem
from cake.harness.run import TorchLaunch, find_gpu, validate
from cake.harness.timing import Replay, Timer
from cake.harness.worker import step
from cake.profile import Builds, Profile, Recording


def measure(
    builds: Builds, problem: Problem, timer: Timer, rounds: int
) -> tuple[Profile, list[str]]:
    """Times both builds as `cake bench` does. Also returns the instrumented build's faults."""
    recording = Recording(builds)
    step("running the instrumented build", runs_kernel=True)

    def capture(compiled: Compiled, *extra: object) -> Replay:
        problem.reset()
        launch = TorchLaunch(compiled, problem, *extra)
        launch()
        runtime.synchronize()
        return timer.capture(launch)

    def time_us(replay: Replay) -> float:
        step("timing the kernel", runs_kernel=True)
        for buffer in problem.outputs:
            if buffer.tensor.is_input:
                buffer.reset()
        return timer.time_us(replay)

    plain, instrumented = capture(builds.plain), capture(builds.instrumented, *recording.arguments)
    step("comparing with the oracle")
    faults = [f"in the instrumented build, {fault}" for fault in problem.faults()]
    return recording.compare(lambda: time_us(plain), lambda: time_us(instrumented), rounds), faults


def profile_instance(
    builds: Builds, watchdog: Compiled | None, instance: Instance, rounds: int
) -> tuple[Profile, list[str]]:
    """A wrong kernel is profiled all the same: leaving work out is a way to learn its cost."""
    step("loading PyTorch and CUPTI")
    timer = Timer(find_gpu(None))
    step("running the oracle")
    problem = Problem(instance, TorchArrays(instance.seed))
    faults = validate(Build(builds.plain, watchdog), problem)
    profile, more = measure(builds, problem, timer, rounds)
    return profile, faults or more

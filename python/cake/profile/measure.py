"""Runs both builds by turns, and reads the records of the last run."""

from __future__ import annotations

import statistics
from collections.abc import Callable

import numpy as np

from cake import runtime
from cake.errors import UsageError
from cake.profile.builds import Builds
from cake.profile.records import LaunchProfile, Records, summary_words
from cake.profile.result import Profile

_WARM_UP_ROUNDS = 2
# The clock has 32 bits, and differences of it are taken with a sign.
_LONGEST_US = 1e6


class Recording:
    """The memory that an instrumented build writes to. `arguments` follow the kernel's own."""

    def __init__(self, builds: Builds, device: int = 0) -> None:
        self._builds, self._layouts = builds, builds.layouts
        steps = builds.instrumented.plan["program"]["steps"]
        self._kernels = [step["launch"] for step in steps if "launch" in step]
        self.arguments = [
            runtime.DeviceArray.empty(self._layouts[kernel]["words"], "i32", device)
            for kernel in self._kernels
        ]
        self._device = runtime.devices()[device]
        self.clear()

    def clear(self) -> None:
        for kernel, memory in zip(self._kernels, self.arguments, strict=True):
            words = summary_words(self._layouts[kernel])
            memory.view("i32", words).copy_from(np.zeros(words, np.int32))

    def read(self) -> list[LaunchProfile]:
        """Leaves out the launches that a guard or an empty grid skipped."""
        nominal_ghz = self._device.clock_khz / 1e6
        launches = [
            Records(kernel, self._layouts[kernel], memory.numpy().view(np.uint32), nominal_ghz)
            for kernel, memory in zip(self._kernels, self.arguments, strict=True)
        ]
        ran = [records for records in launches if len(records.samples)]
        return [records.read(ran[0].first_ns) for records in ran]

    def compare(
        self, time_plain: Callable[[], float], time_instrumented: Callable[[], float], rounds: int
    ) -> Profile:
        """Each function runs its build once, and gives the time in microseconds."""
        if rounds < 1:
            raise UsageError(f"needs at least one round, but got {rounds}")
        plain, instrumented = [], []
        for _ in range(_WARM_UP_ROUNDS + rounds):
            # Clearing before both leaves the GPU equally long idle before each.
            self.clear()
            plain.append(time_plain())
            if plain[-1] > _LONGEST_US:
                raise UsageError(
                    f"can profile up to {_LONGEST_US / 1e6:g} s, but the kernel takes "
                    f"{plain[-1] / 1e6:.1f} s; choose a smaller shape"
                )
            self.clear()
            instrumented.append(time_instrumented())
        return Profile(
            self._builds,
            self._device.name,
            statistics.median(plain[_WARM_UP_ROUNDS:]),
            statistics.median(instrumented[_WARM_UP_ROUNDS:]),
            self.read(),
        )


def measure(builds: Builds, /, *arguments: object, rounds: int = 10, device: int = 0) -> Profile:
    """Profiles a call on tensors in the memory of GPU `device`. It needs CUPTI, but no framework.

    The kernel runs many times on the same arguments, and the L2 is not flushed in between.
    """
    recording = Recording(builds, device)
    with runtime.Recorder() as recorder:
        return recording.compare(
            lambda: recorder.measure(lambda: builds.plain(*arguments)).busy_ns / 1e3,
            lambda: (
                recorder.measure(
                    lambda: builds.instrumented(*arguments, *recording.arguments)
                ).busy_ns
                / 1e3
            ),
            rounds,
        )

"""The GPUs of this host."""

from __future__ import annotations

import json
from dataclasses import dataclass

from cake import _cake
from cake.runtime.watchdog import explaining_timeouts
from cake.targets import TARGETS


@dataclass(frozen=True)
class Device:
    """One GPU. `capability` is 10 * major + minor."""

    index: int
    name: str
    capability: int
    multiprocessors: int
    clock_khz: int
    l2_bytes: int
    memory_bytes: int
    memory_clock_khz: int
    memory_bus_bits: int

    @property
    def target(self) -> str:
        """The name of its architecture as a target."""
        names = (name for name, row in TARGETS.items() if row.capability == self.capability)
        return next(names, f"sm_{self.capability}")

    def runs(self, target: str) -> bool:
        """Whether this is the architecture of `target`, such as `sm_90a`."""
        return target.removesuffix("a") == f"sm_{self.capability}"


def devices() -> list[Device]:
    """The visible GPUs. Raises `DeviceError`, with the cause, if there is none."""
    return [Device(**fields) for fields in json.loads(_cake.devices())["devices"]]


def driver_version() -> str:
    """The newest CUDA that the driver supports, such as `13.0`."""
    number = json.loads(_cake.devices())["driver_version"]
    return f"{number // 1000}.{number % 1000 // 10}"


def synchronize() -> None:
    """Waits for all work on every GPU that this process uses.

    Raises `CompileError` if a watchdog build timed out, and `KernelFaultError` for other faults.
    """
    with explaining_timeouts():
        _cake.synchronize()


def reset_persisting_l2() -> None:
    """Waits like `synchronize`, then makes the lines of L2 that `evict_last` marked ordinary again.

    A flush of L2 needs this first, as no amount of other traffic pushes such lines out.
    """
    with explaining_timeouts():
        _cake.reset_persisting_l2()

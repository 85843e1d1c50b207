"""GPU times from CUPTI's activity records, for any code in the process."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from cake import _cake
from cake.errors import UsageError
from cake.runtime import toolkit
from cake.runtime.watchdog import explaining_timeouts


class Activity(NamedTuple):
    """One `kernel`, `copy` or `fill` on the GPU.

    `correlation` numbers the host's calls, and one replay of a graph is one call.
    """

    kind: str
    name: str
    start_ns: int
    end_ns: int
    graph_id: int
    stream: int
    correlation: int


@dataclass(frozen=True)
class Timing:
    """`span_ns` runs from the first start to the last end; `busy_ns` sums the durations."""

    span_ns: int
    busy_ns: int

    @classmethod
    def of(cls, activities: Sequence[Activity]) -> Timing:
        if not activities:
            raise UsageError("nothing ran on the GPU, so there is nothing to time")
        return cls(
            max(a.end_ns for a in activities) - min(a.start_ns for a in activities),
            sum(a.end_ns - a.start_ns for a in activities),
        )


def cupti_version() -> int:
    """Loads CUPTI, preferring a copy that the process already has, and gives its version."""
    # A wheel's copy is the one that PyTorch would load later.
    roots = [*toolkit.wheel_roots(), *toolkit.named_roots(), toolkit.DEFAULT_ROOT]
    paths = [
        os.fsencode(root / folder / f"libcupti.so.{major}")
        for root in roots
        for folder in ("lib", "lib64", "extras/CUPTI/lib64")
        for major in (13, 12)
    ]
    return _cake.load_cupti([path for path in paths if os.access(path, os.R_OK)])


class Recorder:
    """Records all that the process runs on its GPUs inside a `with` block, graphs included."""

    def __enter__(self) -> Self:
        cupti_version()
        with explaining_timeouts():
            _cake.start_recording()
        return self

    def __exit__(self, *exception: object) -> None:
        _cake.stop_recording()

    def drain(self) -> list[Activity]:
        """Waits for the GPUs, and gives what has run since the last drain, in order of start."""
        with explaining_timeouts():
            return [Activity(*fields) for fields in json.loads(_cake.drain_recording())]

    def measure(
        self, call: Callable[[], object], before: Callable[[], object] | None = None
    ) -> Timing:
        """Times one `call`. What `before` runs, such as a flush of the L2, is left out."""
        if before is not None:
            before()
        self.drain()
        call()
        return Timing.of(self.drain())

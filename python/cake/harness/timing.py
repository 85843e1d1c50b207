"""Times calls on the GPU from CUPTI's records, each replayed from a graph after a flush of L2."""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cake import runtime
from cake.errors import DeviceError
from cake.harness.arrays import import_torch


@dataclass(frozen=True)
class Replay:
    # A graph holds only addresses, so the call is kept for the tensors that it refers to.
    call: Callable[[], object]
    # Without a graph, the host's gaps are left out by summing the times of the call's kernels.
    graph: Any = None

    @property
    def captured(self) -> bool:
        return self.graph is not None

    def run(self) -> None:
        (self.graph.replay if self.captured else self.call)()


class Timer:
    """Makes a stream of its own PyTorch's current one, as graphs cannot capture the default."""

    def __init__(self, device: runtime.Device) -> None:
        self._torch = torch = import_torch()
        torch.cuda.synchronize()
        torch.cuda.set_stream(torch.cuda.Stream())
        self._recorder = runtime.Recorder().__enter__()
        words = 2 * device.l2_bytes // 4
        self._written, self._read = (torch.zeros(words, device="cuda") for _ in range(2))

    def capture(self, call: Callable[[], object]) -> Replay:
        """`call` has already run once, so that it has nothing left to load or to compile."""
        graph = self._torch.cuda.CUDAGraph()
        graph.capture_begin()
        try:
            call()
            graph.capture_end()
        except RuntimeError:
            with contextlib.suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
                graph.capture_end()
            return Replay(call)
        return Replay(call, graph)

    def _flush_l2(self) -> None:
        runtime.reset_persisting_l2()
        # The reads push out the dirty lines, which would otherwise be written inside the call.
        self._written.fill_(1)
        self._read.sum()

    def time_us(self, replay: Replay) -> float:
        timing = self._recorder.measure(replay.run, before=self._flush_l2)
        nanoseconds = timing.span_ns if replay.captured else timing.busy_ns
        if nanoseconds <= 0:
            raise DeviceError("CUPTI recorded no work on the GPU for the timed call")
        return float(nanoseconds) / 1e3

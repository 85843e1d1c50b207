"""A launch plan and its cubin, as a callable."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from cake import _cake
from cake.errors import DeviceError, UsageError
from cake.runtime import watchdog
from cake.runtime.interop import device_index, stream_handle


class Program:
    """Launches the kernels of `cubin` as `plan` says. Threads may share one.

    `watchdog_sites` marks a watchdog build. Nothing needs a GPU until the first call.
    """

    def __init__(
        self,
        plan: Mapping[str, Any],
        cubin: bytes,
        watchdog_sites: watchdog.Sites | None = None,
    ) -> None:
        if not isinstance(cubin, bytes):
            raise UsageError(f"needs a cubin as bytes, but got {type(cubin).__name__}")
        self.plan: dict[str, Any] = json.loads(_cake.normalize_plan(json.dumps(plan)))
        self.name: str = self.plan["program"]["name"]
        self.cubin = cubin
        self.watchdog_sites = watchdog_sites

    @cached_property
    def _handle(self) -> _cake.Program:
        watched = bool(self.watchdog_sites)
        return _cake.Program(self.name, json.dumps(self.plan), self.cubin, watched)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_handle"}

    def __call__(self, *args: object, stream: object = None, workspace: object = None) -> None:
        """Checks the arguments and queues the program. It does not wait for the GPU.

        Tensors are anything on a CUDA device that speaks DLPack. `stream` defaults to the current
        stream of the first tensor's framework. `workspace` is a contiguous tensor of at least
        `workspace_bytes(*args)` bytes; without one, a buffer kept for the stream serves, unless a
        graph is capturing the call.
        """
        if self.watchdog_sites:
            watchdog.watch(self.cubin, self._handle, self.watchdog_sites)
        try:
            self._handle.launch(args, None if stream is None else stream_handle(stream), workspace)
        except DeviceError:
            watchdog.raise_timeouts()
            raise

    def workspace_bytes(self, *args: object) -> int:
        """The scratch memory that a call with these arguments needs."""
        return self._handle.workspace_bytes(args)

    def load(self, device: int = 0) -> None:
        """Loads the code onto a GPU now, which the first call there would otherwise do."""
        self._handle.load(device_index(device))

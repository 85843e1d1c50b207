"""Captures calls in CUDA graphs without a framework. Gaps between kernels are shorter there."""

import contextlib
import ctypes
import os
from collections.abc import Callable, Iterator
from ctypes import byref, c_int, c_ulonglong, c_void_p

from cake.errors import DeviceError

_NON_BLOCKING, _THREAD_LOCAL = 1, 1


class Graphs:
    """A stream in the primary context of a device, which becomes the thread's current one."""

    def __init__(self, index: int) -> None:
        self._driver = ctypes.CDLL(os.environ.get("CAKE_CUDA_DRIVER") or "libcuda.so.1")
        device, context, self._stream = c_int(), c_void_p(), c_void_p()
        self._call("cuDeviceGet", byref(device), index)
        self._call("cuDevicePrimaryCtxRetain", byref(context), device)
        self._call("cuCtxPushCurrent_v2", context)
        self._call("cuStreamCreate", byref(self._stream), _NON_BLOCKING)

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._driver, name)(*arguments):
            raise DeviceError(f"{name} failed with CUDA error {status}")

    @contextlib.contextmanager
    def captured(self, call: Callable[[int | None], object]) -> Iterator[Callable[[], None]]:
        """Yields a function that replays what `call` queues on the stream that it is given."""
        graph, executable = c_void_p(), c_void_p()
        self._call("cuStreamBeginCapture_v2", self._stream, _THREAD_LOCAL)
        call(self._stream.value)
        self._call("cuStreamEndCapture", self._stream, byref(graph))
        self._call("cuGraphInstantiateWithFlags", byref(executable), graph, c_ulonglong(0))
        self._call("cuGraphDestroy", graph)
        yield lambda: self._call("cuGraphLaunch", executable, self._stream)
        self._call("cuGraphExecDestroy", executable)

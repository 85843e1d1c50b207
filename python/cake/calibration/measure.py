"""Times the microbenchmarks as `cake bench` times kernels: from a graph, after a flush of L2."""

import functools
import statistics
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cake import runtime
from cake.calibration.graphs import Graphs
from cake.calibration.kernels import memory, synchronization
from cake.calibration.suite import MB, Sweep, sweeps
from cake.compiler import Compiled, Source
from cake.errors import CakeError
from cake.harness.prepare import build_all
from cake.harness.worker import step
from cake.lang import Definition
from cake.runtime import DeviceArray

Record = dict[str, Any]
# A kernel's name and its compile-time parameters.
Key = tuple[str, tuple[tuple[str, Any], ...]]

TARGET = "sm_90a"
CLUSTERS = (2, 4, 8)
_FLUSHES = {"reads": 0, "writes": 4}, {"reads": 4, "writes": 0}
_CONSTANTS = {"one": 1.0, "zero": 0}
_POOL_BYTES, _NOISE_BYTES, _TILE_BYTES = 576 * MB, 16 * MB, 16384


def _key(kernel: Definition, settings: Mapping[str, Any]) -> Key:
    chosen = {name: settings.get(name, value) for name, value in kernel.parameters.items()}
    return kernel.name, tuple(chosen.items())


def sources(sms: int) -> dict[Key, Source]:
    """The IR of all that `measure` launches."""
    wanted = [(sweep.kernel, point) for sweep in sweeps(sms) for point in sweep.points()]
    wanted += [(memory.stream, settings) for settings in _FLUSHES]
    wanted += [(synchronization.census, {"cluster": cluster}) for cluster in CLUSTERS]
    kernels = {_key(kernel, settings): kernel for kernel, settings in wanted}
    return {k: Source(kernel.ir(**dict(k[1])), f"{k[0]}.mlir") for k, kernel in kernels.items()}


def build(sms: int) -> dict[Key, Compiled]:
    texts = sources(sms)
    builds = build_all(texts.values(), watchdog=False)
    compiled = {}
    for key, source in texts.items():
        if isinstance(result := builds[source], CakeError):
            raise result
        compiled[key] = result.release
    return compiled


class _Memory:
    """Gives each tensor a view of a pool: random normal numbers or zeros to read, or scratch."""

    def __init__(self, l2_bytes: int) -> None:
        noise = np.random.default_rng(0).standard_normal(_NOISE_BYTES // 2, np.float32)
        block = noise.astype(runtime.numpy_dtype("bf16"))
        self._random, self._scratch = (DeviceArray.empty(_POOL_BYTES, "u8") for _ in range(2))
        for offset in range(0, _POOL_BYTES, _NOISE_BYTES):
            self._random.view("bf16", block.shape, offset).copy_from(block)
        self._narrow = DeviceArray.from_numpy(noise[:MB].astype(runtime.numpy_dtype("f8e4m3")))
        self._zeros = DeviceArray.from_numpy(np.zeros(_NOISE_BYTES, np.uint8))
        self.workspace = DeviceArray.empty(MB, "u8")
        self.flushed = [DeviceArray.empty(2 * l2_bytes, "u8") for _ in range(2)]

    def tensor(self, argument: Record, settings: Mapping[str, Any]) -> DeviceArray:
        if argument.get("access", "in") != "in":
            pool = self._scratch
        elif settings.get("zeros"):
            pool = self._zeros
        else:
            pool = self._narrow if argument["dtype"].startswith("f8") else self._random
        shape = [settings.get(extent, extent) for extent in argument["shape"]]
        return pool.view(argument["dtype"], shape)


class _Bench:
    def __init__(
        self, compiled: Mapping[Key, Compiled], device: runtime.Device, recorder: runtime.Recorder
    ) -> None:
        self._compiled, self._recorder = compiled, recorder
        self._memory, self._graphs = _Memory(device.l2_bytes), Graphs(device.index)
        shape = (1, 2 * device.l2_bytes // _TILE_BYTES, 4, 256, 4)
        first, second = (pool.view("i32", shape) for pool in self._memory.flushed)
        write, read = (compiled[_key(memory.stream, settings)] for settings in _FLUSHES)
        self._flushes = [functools.partial(kernel, first, second, 1, 0) for kernel in (write, read)]

    def _flush(self) -> None:
        for launch in self._flushes:
            launch()

    def _bind(
        self, kernel: Definition, settings: Mapping[str, Any]
    ) -> Callable[[int | None], None]:
        compiled = self._compiled[_key(kernel, settings)]
        values = {**_CONSTANTS, **settings}
        arguments = [
            self._memory.tensor(argument, values)
            if "shape" in argument
            else values[argument["name"]]
            for argument in compiled.plan["program"]["arguments"]
        ]
        return lambda stream: compiled(*arguments, stream=stream, workspace=self._memory.workspace)

    def time(self, sweep: Sweep, rounds: int) -> Record:
        times = []
        for point in sweep.points():
            step(f"timing `{sweep.kernel.name}`", runs_kernel=True)
            with self._graphs.captured(self._bind(sweep.kernel, point)) as replay:
                timings = [self._recorder.measure(replay, self._flush) for _ in range(1 + rounds)]
            times.append(statistics.median_low(timing.span_ns for timing in timings[1:]))
        return {
            "kernel": sweep.kernel.name,
            "settings": dict(sweep.settings),
            "over": sweep.over,
            "at": list(sweep.at),
            "ns": times,
        }

    def usable(self, cluster: int) -> int:
        found = DeviceArray.empty(1, "i32")
        self._compiled[_key(synchronization.census, {"cluster": cluster})](found)
        return int(found.numpy()[0])


def measure(compiled: Mapping[Key, Compiled], device: runtime.Device, rounds: int) -> Record:
    """A calibration without its constants. It runs in a `Worker`."""
    step("preparing the GPU's memory")
    with runtime.Recorder() as recorder:
        bench = _Bench(compiled, device, recorder)
        return {
            "device": device.name,
            "target": device.target,
            "multiprocessors": device.multiprocessors,
            "l2_bytes": device.l2_bytes,
            "versions": {"driver": runtime.driver_version(), "cupti": str(runtime.cupti_version())},
            "rounds": rounds,
            "usable_multiprocessors": {str(cluster): bench.usable(cluster) for cluster in CLUSTERS},
            "measurements": [bench.time(sweep, rounds) for sweep in sweeps(device.multiprocessors)],
        }

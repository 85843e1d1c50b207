"""Where the stages run: one child process for each core, and one for each GPU."""

import os
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from cake import runtime
from cake.errors import DeviceError
from cake.harness import run
from cake.harness.worker import Worker

T = TypeVar("T")


class Slot(Protocol):
    """A process that takes one call at a time, as a `Worker` does."""

    def call(self, function: Callable[..., T], *args: Any) -> T: ...
    def interrupt(self) -> None: ...
    def stop(self) -> None: ...


class Lanes:
    """Runs jobs side by side. A job has a slot to itself from its start to its end."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self.slots = slots
        # The last one used comes first, since it has its problems in memory.
        self._free: queue.LifoQueue[Slot] = queue.LifoQueue()
        for slot in reversed(slots):
            self._free.put(slot)
        self._threads = ThreadPoolExecutor(max(len(slots), 1))
        self.closed = False

    def _run(self, job: Callable[[Slot], T]) -> T:
        slot = self._free.get()
        try:
            return job(slot)
        finally:
            self._free.put(slot)

    def submit(self, job: Callable[[Slot], T]) -> Future[T]:
        return self._threads.submit(self._run, job)

    def close(self) -> None:
        self.closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for slot in self.slots:
            slot.interrupt()
        self._threads.shutdown()
        for slot in self.slots:
            slot.stop()


class Pool:
    """`device` names the GPUs, which are all of one kind. Without any, `absence` says why."""

    def __init__(
        self, cpus: Sequence[Slot], gpus: Sequence[Slot], device: str | None, absence: str = ""
    ) -> None:
        self.cpus, self.gpus = Lanes(cpus), Lanes(gpus)
        self.device, self.absence = device, absence

    def close(self) -> None:
        self.cpus.close()
        self.gpus.close()


def usable_gpus(target: str) -> list[runtime.Device]:
    """The visible GPUs of the first kind that runs `target`."""
    devices = [device for device in runtime.devices() if device.runs(target)]
    if not devices:
        run.find_gpu(target)
    return [device for device in devices if device.name == devices[0].name]


class LocalPool(Pool):
    """This host's cores and GPUs. With `gpu` None, it takes the GPUs if there are any."""

    def __init__(
        self, target: str, gpu: bool | None = None, jobs: int | None = None, timeout_s: float = 20
    ) -> None:
        count = jobs or len(os.sched_getaffinity(0))
        cpus = [Worker(timeout_s, {"OPENBLAS_NUM_THREADS": "1"}) for _ in range(count)]
        devices, absence = [], "none was asked for"
        if gpu is not False:
            try:
                with Worker() as worker:
                    devices = worker.call(usable_gpus, target)
            except DeviceError as error:
                if gpu:
                    raise
                absence = str(error)
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = [visible.split(",")[d.index] if visible else str(d.index) for d in devices]
        gpus = [Worker(timeout_s, {"CUDA_VISIBLE_DEVICES": name}) for name in names]
        super().__init__(cpus, gpus, devices[0].name if devices else None, absence)

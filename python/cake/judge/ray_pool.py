"""A pool over a Ray cluster. Each slot is an actor that owns a core or a whole GPU.

The actor only relays calls to a child process, as on one host, so a candidate that hangs or crashes
costs no actor. If an actor or its node is lost, Ray starts another and the call is made again.
"""

import contextlib
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

from cake import _cake
from cake.errors import CakeError, DeviceError
from cake.harness.worker import Worker, progress
from cake.judge.pool import Pool, usable_gpus

T = TypeVar("T")

_ATTEMPTS = 3
# For Ray to place an actor. After that, the cluster has nowhere to put it.
_PLACEMENT_S = 120


class _Relay:
    def __init__(self, timeout_s: float) -> None:
        self._worker = Worker(timeout_s, {"OPENBLAS_NUM_THREADS": "1"})

    def identify(self) -> tuple[str, int]:
        return _cake.version, os.getpid()

    def call(self, function: Callable[..., Any], *args: Any) -> tuple[Any, CakeError | None]:
        """Ray would wrap an exception in a class of its own."""
        try:
            return self._worker.call(function, *args), None
        except CakeError as error:
            return None, error

    def stop(self) -> None:
        self._worker.stop()


class RaySlot:
    def __init__(self, ray: Any, timeout_s: float, gpus: int) -> None:
        self._ray = ray
        self._actor_class = ray.remote(num_cpus=1 - gpus, num_gpus=gpus)(_Relay)
        self._timeout_s = timeout_s
        self._actor: Any = None
        self._closed = False
        # The actor's process, on its own node.
        self.pid: int | None = None

    def _start(self) -> Any:
        actor = self._actor = self._actor_class.remote(self._timeout_s)
        try:
            version, self.pid = self._ray.get(actor.identify.remote(), timeout=_PLACEMENT_S)
        except self._ray.exceptions.GetTimeoutError:
            raise DeviceError(f"Ray found no room for a worker within {_PLACEMENT_S} s") from None
        if version != _cake.version:
            raise DeviceError(f"needs CAKE {_cake.version} on every node, but one has {version}")
        return actor

    def call(self, function: Callable[..., T], *args: Any) -> T:
        cause = "the pool is closed"
        for _ in range(_ATTEMPTS):
            if self._closed:
                break
            try:
                actor = self._actor or self._start()
                result, error = self._ray.get(actor.call.remote(function, *args))
            except self._ray.exceptions.RayError as lost:
                self._kill()
                cause = " ".join(str(lost).split())[-400:]
                if not self._closed:
                    progress("a Ray worker was lost; its job runs again on another")
                continue
            if error is not None:
                raise error
            return cast(T, result)
        raise DeviceError(f"Ray cannot keep a worker alive: {cause}")

    def _kill(self) -> None:
        actor, self._actor = self._actor, None
        if actor is not None:
            self._ray.kill(actor)

    def interrupt(self) -> None:
        self._closed = True
        self._kill()

    def stop(self) -> None:
        if self._actor is not None:
            with contextlib.suppress(self._ray.exceptions.RayError):
                self._ray.get(self._actor.stop.remote())


class RayPool(Pool):
    """The free cores and GPUs of the cluster at `address`. Every node needs CAKE installed."""

    def __init__(
        self,
        address: str,
        target: str,
        gpu: bool | None = None,
        jobs: int | None = None,
        timeout_s: float = 20,
    ) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise DeviceError("needs Ray; install it with `pip install cake-ir[ray]`") from None
        self._ray, self._connected = ray, not ray.is_initialized()
        if self._connected:
            try:
                ray.init(address, log_to_driver=False, logging_level="error")
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise DeviceError(f"cannot join a Ray cluster at `{address}`: {error}") from None
        free = ray.available_resources()
        count = min(int(free.get("CPU", 0)), jobs or 1 << 30)
        gpus = [
            RaySlot(ray, timeout_s, 1) for _ in range(int(free.get("GPU", 0)) * (gpu is not False))
        ]
        absence = "none was asked for" if gpu is False else "the Ray cluster has none free"
        super().__init__([RaySlot(ray, timeout_s, 0) for _ in range(count)], gpus, None, absence)
        try:
            if not count or (gpu and not gpus):
                raise DeviceError(f"the Ray cluster has no free {'GPU' if count else 'CPU'}")
            names = {slot.call(usable_gpus, target)[0].name for slot in gpus}
            if len(names) > 1:
                raise DeviceError(
                    f"times need one kind of GPU, but the cluster has {sorted(names)}"
                )
        except BaseException:
            self.close()
            raise
        self.device = next(iter(names), None)

    def close(self) -> None:
        super().close()
        if self._connected:
            self._ray.shutdown()

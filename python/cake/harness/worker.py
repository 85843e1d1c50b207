"""Runs functions in a child process, so that a crash or a hang costs one call.

The function announces each step of its work. The time limit starts again at every step, and a
failure is the kernel's fault only if it happens in a step that runs the kernel.
"""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from cake.errors import CakeError, CompileError, DeviceError, InternalError, UsageError

T = TypeVar("T")

# For imports, oracles, simulations and a baseline's tuning.
PREPARATION_LIMIT_S = 1800.0
_PR_SET_PDEATHSIG = 1

_parent: Connection | None = None


class KernelFailure(CakeError):
    """The kernel hung, trapped or took its process down."""

    exit_status = 1


class ChildLost(DeviceError):
    """The child died or fell silent, in a step that runs no kernel."""


def progress(text: str) -> None:
    print(f"cake: {text}", file=sys.stderr, flush=True)


def step(text: str, *, runs_kernel: bool = False, show: bool = False) -> None:
    """Announces what this process does next; with `show`, to the user too."""
    if show:
        progress(text)
    if _parent is not None:
        _parent.send(("step", (text, runs_kernel)))


class Worker:
    """A child process that keeps its state between calls, and is replaced after a failure."""

    def __init__(self, limit_s: float = 60, variables: Mapping[str, str] | None = None) -> None:
        self._variables = variables or {}
        self._limit_s = limit_s
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = socket.socketpair()
        # The child runs this very package, wherever it was imported from.
        package = str(Path(__file__).resolve().parents[2])
        program = f"import sys; sys.path.append({package!r}); from {__name__} import serve; serve()"
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", program, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=2,
                env={**os.environ, **self._variables},
                pass_fds=[theirs.fileno()],
            )
        return process, Connection(ours.detach())

    def stop(self) -> None:
        if self._child is not None:
            (process, connection), self._child = self._child, None
            connection.close()
            # An idle child leaves by itself, which lets tools that watch it write their reports.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)
            process.kill()
            process.wait()

    def interrupt(self) -> None:
        """From another thread, makes the call in progress fail."""
        if child := self._child:
            child[0].kill()

    def _kill(self) -> None:
        self.interrupt()
        self.stop()

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """`function` is defined at the top level of a module, and `args` can be pickled."""
        self._child = self._child or self._start()
        process, connection = self._child
        doing, runs_kernel = "starting", False
        try:
            connection.send((function, args))
            while connection.poll(limit := self._limit_s if runs_kernel else PREPARATION_LIMIT_S):
                kind, value = connection.recv()
                if kind == "result":
                    return cast(T, value)
                if kind == "error":
                    break
                doing, runs_kernel = value
            else:
                kind, value = "lost", f"no answer within {limit:g} s while {doing}"
        except (EOFError, ConnectionError):
            status = process.wait()
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            kind, value = "lost", f"the child process died ({cause}) while {doing}"
        except KeyboardInterrupt:
            self._kill()
            raise
        if isinstance(value, CompileError | UsageError):
            raise value
        # After a fault on the GPU, the child's context is of no more use.
        self._kill()
        if runs_kernel:
            raise KernelFailure(str(value))
        raise value if kind == "error" else ChildLost(value)


def call_each(function: Callable[..., T], jobs: Sequence[tuple[Any, ...]]) -> list[T | CakeError]:
    """Calls `function` with each job's arguments, in a worker for each core."""
    pending = deque(enumerate(jobs))
    results: dict[int, T | CakeError] = {}

    def drain(_: int) -> None:
        with Worker() as worker, contextlib.suppress(IndexError):
            while True:
                position, job = pending.popleft()
                try:
                    results[position] = worker.call(function, *job)
                except CakeError as error:
                    results[position] = error

    count = max(1, min(len(jobs), len(os.sched_getaffinity(0))))
    with ThreadPoolExecutor(count) as threads:
        try:
            list(threads.map(drain, range(count)))
        finally:
            pending.clear()
    return [results[position] for position in range(len(jobs))]


def serve() -> None:
    global _parent
    _parent = Connection(int(sys.argv[1]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A hung kernel must not outlive the command.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    while True:
        try:
            function, args = _parent.recv()
        except EOFError:
            sys.stdout.flush()
            os._exit(0)
        try:
            _parent.send(("result", function(*args)))
        except CakeError as error:
            _parent.send(("error", error))
        except MemoryError as error:
            _parent.send(("error", UsageError(f"out of memory at this shape: {error}")))
        except Exception as error:
            if os.environ.get("CAKE_TRACEBACK"):
                raise
            summary = str(error).strip().partition("\n")[0]
            _parent.send(("error", InternalError(f"{type(error).__name__}: {summary}")))

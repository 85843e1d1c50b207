"""Keeps the host's cores busy ahead of the GPU."""

import contextlib
import itertools
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Self, TypeVar

from cake.errors import CakeError
from cake.harness.worker import Worker

T = TypeVar("T")

# Work that yields the futures which it needs next, and ends with a result.
Steps = Generator[Sequence[Future[Any]], None, T]

# The process that times the GPU comes first.
_NICENESS = 10


class Pool:
    """Child processes that take the call of the least `rank` first. Each begins with `start`."""

    def __init__(self, count: int, start: tuple[Any, ...] | None = None) -> None:
        self._calls: queue.PriorityQueue[Any] = queue.PriorityQueue()
        self._order = itertools.count()
        self._closed = False
        self._workers = [Worker() for _ in range(count)]
        self._threads = [
            threading.Thread(target=self._serve, args=(worker, start), daemon=True)
            for worker in self._workers
        ]
        for thread in self._threads:
            thread.start()

    def _serve(self, worker: Worker, start: tuple[Any, ...] | None) -> None:
        with worker:
            with contextlib.suppress(CakeError):
                worker.call(os.nice, _NICENESS)
                if start and not self._closed:
                    worker.call(*start)
            while (item := self._calls.get()) and not self._closed:
                *_, future, call = item
                if not future.set_running_or_notify_cancel():
                    continue
                try:
                    future.set_result(worker.call(*call))
                except Exception as error:
                    future.set_exception(error)

    def submit(self, rank: int, function: Callable[..., T], *args: Any) -> Future[T]:
        future: Future[T] = Future()
        self._calls.put((rank, next(self._order), future, (function, *args)))
        return future

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        for worker in self._workers:
            self._calls.put((-1, next(self._order)))
            worker.interrupt()
        for thread in self._threads:
            thread.join()


def interleave(works: Iterable[Steps[None]]) -> None:
    """Gives turns to those of `works` whose futures are done, until all have ended."""
    turns: deque[tuple[Steps[None], Sequence[Future[Any]]]] = deque((work, ()) for work in works)
    while turns:
        pending = [[future for future in needed if not future.done()] for _, needed in turns]
        if all(pending):
            wait([futures[-1] for futures in pending], return_when=FIRST_COMPLETED)
            continue
        turns.rotate(-pending.index([]))
        work, _ = turns.popleft()
        with contextlib.suppress(StopIteration):
            turns.append((work, next(work)))

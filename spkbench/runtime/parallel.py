"""The one `map` that all parallel work goes through, and its progress reports.

Code calls `parallel_map`. Whoever starts the work chooses where it runs with `using`, and who hears of its progress
with `reporting`; by default these are a thread per core, or the workers of an open Dask client, and a progress bar.
"""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

from threadpoolctl import OpenBLASController, ThreadpoolController
from tqdm.auto import tqdm

from spkbench.errors import InputError
from spkbench.runtime.cluster import Cluster, active_cluster

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Like the built-in `map`: answers come in the order of the items.
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
# Hears (label, items done, items in all). It may raise to abandon the work.
Listener = Callable[[str, int, int], None]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Threads:
    """A `Map` over threads. Decoding, BLAS and the numba kernels all release the interpreter lock."""

    count: int

    def __post_init__(self) -> None:
        if self.count < 1:
            raise InputError(f"workers is {self.count}; it must be at least 1.")

    def __call__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        if self.count == 1 or len(items) == 1:
            yield from map(function, items)
            return
        pool = ThreadPoolExecutor(self.count, thread_name_prefix="spkbench")
        running: deque[Future[Any]] = deque()
        try:
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > 2 * self.count:  # answers wait in memory, so only a few run ahead
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


_map: ContextVar[Map | None] = ContextVar("map", default=None)
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def _set(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def using(mapper: Map | None) -> AbstractContextManager[None]:
    """Run the parallel work of the block on `mapper`; None keeps the choice already made."""
    return _set(_map, mapper or _map.get())


def reporting(listener: Listener) -> AbstractContextManager[None]:
    """Send the progress of the block to `listener` in place of a progress bar."""
    return _set(_listener, listener)


def silent(label: str, done: int, total: int) -> None:
    """The listener that shows nothing."""


class _SingleThreadedBlas:
    """Holds BLAS at one thread while any task runs, so that answers do not depend on the number of workers."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _controller().limit(limits=1, user_api="blas")
                _give_up_control()
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()
                _give_up_control()


def _give_up_control() -> None:
    """From threadpoolctl 3.8, other threads cannot change a limit until the one that set it has done this."""
    if hasattr(OpenBLASController, "clear_controlling_thread"):
        OpenBLASController.clear_controlling_thread()


@cache
def _controller() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)

    return ThreadpoolController()


single_threaded_blas = _SingleThreadedBlas()


def _run_task(function: Callable[[Item], Answer], item: Item) -> Answer:
    # The cores are taken, so a map inside a task runs in turn.
    with single_threaded_blas, using(map), reporting(silent):
        return function(item)


def tracked(items: Iterable[Item], total: int, label: str | None) -> Iterator[Item]:
    """Pass `items` through, reporting progress under `label`. Steps under a second show no bar."""
    listener = _listener.get()
    if listener is None:
        pace = 0.3 if sys.stderr.isatty() or "ipykernel" in sys.modules else 15  # a log file wants few lines
        items, shown_from = iter(items), time.monotonic() + max(pace, 1)
        for done, item in enumerate(items, 1):
            yield item
            # Not tqdm's `delay`: in a notebook even a hidden bar sends a dozen widgets, and floods the connection.
            if label and done < total and time.monotonic() > shown_from:
                yield from tqdm(items, label, total, leave=False, mininterval=pace, initial=done)
        return
    listener(label or "", 0, total)
    for done, item in enumerate(items, 1):
        listener(label or "", done, total)
        yield item


def choose_map(workers: int | Map | None, scheduler: Any) -> Map | None:
    """`scheduler` is an address or a Dask `Client`. None leaves the choice to each call of `parallel_map`."""
    if scheduler is None:
        return Threads(workers) if isinstance(workers, int) else workers
    if workers is not None:
        raise InputError("Give either workers, for threads on this machine, or a scheduler, whose workers are its own.")
    return Cluster(scheduler) if hasattr(scheduler, "submit") else Cluster.at(scheduler)


def current_map() -> Map:
    return _map.get() or active_cluster() or Threads(available_cores())


def tasks_at_once(tasks: int) -> int:
    """How many of these tasks would share this process's memory."""
    mapper = current_map()
    return min(mapper.count, tasks) if isinstance(mapper, Threads) else 1


def remote_threads() -> int:
    """How many tasks can run at once in other processes; 0 if the work stays in this one."""
    return getattr(current_map(), "remote_threads", 0)


def parallel_map(
    function: Callable[[Item], Answer], items: Iterable[Item], label: str | None = None
) -> Iterator[Answer]:
    """`function` of each item, in order. Both may be sent to another machine: keep them small and picklable."""
    tasks = list(items)
    return tracked(current_map()(partial(_run_task, function), tasks), len(tasks), label)


def map_here(function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """For work whose data should stay in this process. A lone item keeps all the cores for itself."""
    if len(items) == 1:
        return [function(items[0])]
    with using(Threads(tasks_at_once(len(items)))):
        return list(parallel_map(function, items))


def spans(count: int, size: int) -> list[slice]:
    """Slices of at most `size` that cover `range(count)`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]

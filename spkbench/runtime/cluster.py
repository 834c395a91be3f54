"""Parallel work on the workers of a Dask scheduler that share the file system."""

import ctypes
import hashlib
import io
import pickle
import platform
import sys
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from spkbench.errors import InputError, InputWarning
from spkbench.runtime.cache import Cache

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 15  # before saying that there are no workers
_TASKS_AHEAD = 4  # for each thread of the cluster
_clients: dict[str, Any] = {}  # one for each address; Dask closes them at exit
# Read on import, so that it stands for the code that runs and not for a later edit.
_SOURCE = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))).hexdigest()
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "soundfile", "soxr", "av")


def active_cluster() -> "Cluster | None":
    """That of the Dask `Client` that is open in this process now, as in a notebook."""
    if "distributed" not in sys.modules:
        return None
    try:
        client = sys.modules["distributed"].default_client()
    except ValueError:
        return None
    return Cluster(client) if client.status == "running" and not client.asynchronous else None


@dataclass(frozen=True, eq=False)
class Cluster:
    """A `Map` over Dask workers. The function travels once to each, and the scheduler repeats a lost worker's tasks."""

    client: Any

    @classmethod
    def at(cls, address: str) -> "Cluster":
        try:
            from distributed import Client
        except ImportError:
            raise InputError('A scheduler needs Dask. Install it with: pip install "dask[distributed]"') from None
        try:
            if address not in _clients or _clients[address].status != "running":
                _clients[address] = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address!r}: {error}. Give the address that `dask scheduler` "
                "printed, such as tcp://HOST:8786."
            ) from error
        return cls(_clients[address])

    @property
    def remote_threads(self) -> int:
        return len(self._worker_threads())

    def _worker_threads(self) -> list[str]:
        """A worker's address for each of its threads, the workers taking turns."""
        try:
            counts = sorted(self.client.nthreads().items())
        except (OSError, RuntimeError, AttributeError) as error:  # the last two from a client that has closed
            raise _lost_scheduler() from error
        return [address for _, address in sorted((turn, name) for name, count in counts for turn in range(count))]

    def __call__(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        if not items:
            return
        threads, job = self._worker_threads(), uuid.uuid4().hex
        # As a task's result, and unlike scattered data, the packed function can be made again when its worker dies.
        packed = self._submit(f"function-{job}", [], _PackedFunction, _pack(function), _code())
        running: deque[Any] = deque()
        try:
            for number, item in enumerate(items):
                if number and number % max(_TASKS_AHEAD * len(threads), 32) == 0:
                    threads = self._worker_threads()  # workers come and go
                # Left alone, Dask would queue every task beside the function. An idle worker may still take this one.
                worker = [threads[number % len(threads)]] if threads else []
                running.append(
                    self._submit(f"spkbench-{job}-{number}", worker, _PackedFunction.apply, packed, _pack(item))
                )
                while len(running) > max(_TASKS_AHEAD * len(threads), 32):
                    yield self._answer(running.popleft())
            while running:
                yield self._answer(running.popleft())
        finally:
            for future in (*running, packed):
                future.release()

    def _submit(self, key: str, worker: list[str], function: Callable[..., Any], *arguments: Any) -> Any:
        if self.client.status != "running":
            raise _lost_scheduler()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(
                function, *arguments, key=key, workers=worker or None, allow_other_workers=bool(worker)
            )

    def _answer(self, future: Any) -> Any:
        from distributed import KilledWorker

        warned = False
        while not future.done():
            with suppress(TimeoutError, CancelledError):
                future.exception(PATIENCE_SECONDS)  # only waits
            if not (future.done() or warned or self._worker_threads()):
                warnings.warn("The Dask scheduler has no workers. Waiting for one.", InputWarning, stacklevel=2)
                warned = True
        try:
            return pickle.loads(future.result())
        except KilledWorker as error:
            raise InputError(
                "The same task killed several Dask workers, most likely for lack of memory. Give each thread more "
                "memory. Finished work is kept."
            ) from error
        except CancelledError as error:
            raise _lost_scheduler() from error


def _lost_scheduler() -> InputError:
    return InputError("The Dask scheduler has gone. Start it and run again; finished work is kept.")


@cache
def _code() -> str:
    """Stands for the code and the libraries between audio and scores."""
    return " ".join([_SOURCE, str(sys.version_info), *map(version, _LIBRARIES)])


def _pack(value: object) -> tuple[bytes, set[Path]]:
    """`value` in bytes, which Dask leaves alone, and the cache folders in it. A notebook's classes travel whole."""
    import cloudpickle

    folders, packed = set(), io.BytesIO()

    class Packer(cloudpickle.Pickler):
        def reducer_override(self, part: object) -> Any:
            if isinstance(part, Cache):
                folders.add(part.folder)
            return super().reducer_override(part)

    try:
        Packer(packed).dump(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"This work cannot be sent to Dask workers: {error}. Keep open files, locks and widgets out of your stage."
        ) from error
    for folder in folders:
        with suppress(OSError):  # the first write will say why
            folder.mkdir(parents=True, exist_ok=True)
    return packed.getvalue(), folders


def _unpack(packed: tuple[bytes, set[Path]]) -> Any:
    data, folders = packed
    for folder in folders:
        if not folder.is_dir():
            raise InputError(
                f"A Dask worker cannot see the cache in {folder}. Point SPKBENCH_CACHE at a folder that has the same "
                "path on every worker, as the audio must too."
            )
    try:
        return pickle.loads(data)
    except ImportError as error:
        raise InputError(
            f"A Dask worker cannot import {error.name}. Install it there, or define your stage in a notebook cell."
        ) from error


@cache
def _reuse_freed_memory() -> None:
    """Dask has glibc hand each freed array back to the system, and faulting the next one in takes an eighth of a task.

    This restores glibc's own limits: M_MMAP_THRESHOLD (-3) of 32 MB, and M_TRIM_THRESHOLD (-1) of 64 MB.
    """
    if platform.libc_ver()[0] == "glibc":
        for setting, size in ((-3, 2**25), (-1, 2**26)):
            ctypes.CDLL(None).mallopt(setting, size)


class _PackedFunction:
    """A packed function, which each worker unpacks once."""

    def __init__(self, packed: tuple[bytes, set[Path]], code: str) -> None:
        self.packed, self.code = packed, code

    def __reduce__(self) -> Any:
        return _PackedFunction, (self.packed, self.code)

    @cached_property
    def function(self) -> Callable[[Any], Any]:
        # Cache keys describe the caller's code, so other code must never store results under them.
        if self.code != _code():
            raise InputError(
                "A Dask worker runs another version of spkbench, of Python or of a library than this process. Start "
                "the workers again, from the same environment."
            )
        _reuse_freed_memory()
        return _unpack(self.packed)

    def apply(self, item: tuple[bytes, set[Path]]) -> bytes:
        return _pack(self.function(_unpack(item)))[0]

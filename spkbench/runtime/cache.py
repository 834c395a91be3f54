"""A store of arrays on disk, under keys from `fingerprint`.

An entry is an uncompressed `.npz` file that appears by an atomic rename and carries a checksum for each array. A run
that is killed, a second run on the same folder, or a damaged file therefore costs time and never a wrong result.

Above its cap the cache drops the entries that were used least recently, except those that a live run has reserved.
"""

import os
import re
import threading
import uuid
import warnings
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs
from filelock import FileLock

from spkbench.errors import InputError, InputWarning, gigabytes_setting
from spkbench.runtime.fingerprint import fingerprint

Arrays = dict[str, np.ndarray]

DEFAULT_CAP = 20e9  # bytes; the frames of some 600 hours of speech
_KEPT_SHARE = 0.9  # of the cap, so that the folder is not searched again for the very next entry
_TALLY_UNIT = 4096  # bytes of entries for each byte of the tally
_OWN_FILE = re.compile(r"([0-9a-f]{32,})\.npz|\.([0-9a-f]{32,})\.npz\.[0-9a-f]{12}\.partial")


def default_folder() -> Path:
    return Path(os.environ.get("SPKBENCH_CACHE") or platformdirs.user_cache_dir("spkbench"))


def readable_size(count: float) -> str:
    """Bytes in decimal units."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 999.5 or unit == "TB":
            break
        count /= 1000
    return f"{count:,.{int(count < 9.95 and unit != 'bytes')}f} {unit}"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class _File(NamedTuple):
    used: float  # when a run last reserved it
    size: int
    kind: str
    key: str
    path: str


class _Run:
    """The keys that one `Cache` has reserved. Others read them from a file, for as long as that file's lock is held."""

    def __init__(self, folder: Path) -> None:
        self.file, self.entries = folder / f"{uuid.uuid4().hex}.keys", set[tuple[str, str]]()
        self.lock = FileLock(self.file.with_suffix(".lock"), timeout=0, thread_local=False)
        self.turn = threading.Lock()
        self.kept_bytes = 0  # that its last trimming had to leave
        weakref.finalize(self, _end_run, self.lock, self.file)

    def add(self, keys: list[str]) -> None:
        with self.turn, suppress(OSError, NotImplementedError):  # a cache that is read-only, or a disk without locks
            if not self.lock.is_locked:
                self.file.parent.mkdir(parents=True, exist_ok=True)  # filelock would follow a link to a missing disk
                self.lock.acquire()
            with self.file.open("a") as file:
                file.writelines(f"{key}\n" for key in keys)


def _end_run(lock: FileLock, file: Path) -> None:
    with suppress(OSError):
        lock.release()
        file.unlink(missing_ok=True)
        Path(lock.lock_file).unlink(missing_ok=True)


def _reserved_keys(folder: Path) -> set[str]:
    """Those of all live runs. The files of runs that were killed are removed."""
    keys = set()
    for file in folder.glob("*.keys"):
        lock = FileLock(file.with_suffix(".lock"), timeout=0)
        try:
            lock.acquire()
            _end_run(lock, file)
        except (OSError, NotImplementedError):
            with suppress(OSError):  # it has just ended
                keys.update(file.read_text().split())
    return keys


@dataclass(frozen=True)
class Cache:
    """The arrays that studies keep on disk, in a `folder` with a `cap` in bytes. `study.cache` is one."""

    folder: Path = field(default_factory=default_folder)
    cap: float = field(default_factory=lambda: gigabytes_setting("SPKBENCH_CACHE_GB") or DEFAULT_CAP)
    _run: _Run | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # Workers elsewhere have another working directory.
        object.__setattr__(self, "folder", Path(self.folder).expanduser().absolute())
        object.__setattr__(self, "_run", _Run(self.folder / ".runs"))

    def __getstate__(self) -> dict[str, Any]:
        """A worker's copy neither reserves nor trims: the run that sent it does."""
        return vars(self) | {"_run": None}

    def key(self, *values: object) -> str:
        return fingerprint(*values)

    def path(self, kind: str, key: str) -> Path:
        return self.folder / kind / key[:2] / f"{key}.npz"

    def reserve(self, kind: str, keys: Iterable[str]) -> None:
        """Counts these entries as used now, and keeps every run from dropping them while this object lives."""
        if self._run and (new := [key for key in keys if (kind, key) not in self._run.entries]):
            self._run.entries.update((kind, key) for key in new)
            self._run.add(new)
            for key in new:
                with suppress(OSError):
                    os.utime(f"{self.folder}/{kind}/{key[:2]}/{key}.npz")  # `path` would take longer than this call

    def holds(self, kind: str, key: str) -> bool:
        """Whether there is an entry, which may yet prove damaged."""
        self.reserve(kind, [key])
        return os.path.exists(self.path(kind, key))  # noqa: PTH110  (Path.exists raises on a folder it may not enter)

    def load(self, kind: str, key: str) -> Arrays | None:
        """The entry, or None if it is missing or damaged."""
        self.reserve(kind, [key])
        try:
            with self.path(kind, key).open("rb") as file, np.load(file, allow_pickle=False) as entry:
                arrays = {name: entry[name] for name in entry.files}
            # Array names have no checksum of their own.
            return arrays if str(arrays.pop("_contents")) == _contents(key, arrays) else None
        except Exception:  # damage reaches the parsers of zip files and array headers, which raise almost anything
            return None

    def store(self, kind: str, key: str, arrays: Mapping[str, Any]) -> None:
        self.reserve(kind, [key])
        path, size = self.path(kind, key), 0
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            # Another run may finish the same entry or clear the cache, and take the unfinished file or its folder away.
            with suppress(FileNotFoundError, FileExistsError):
                with atomic_write(path) as partial, partial.open("wb") as file:
                    np.savez(file, allow_pickle=False, _contents=_contents(key, arrays), **arrays)
                    size = file.tell()
                self._count(size)
                for name in os.listdir(path.parent):  # noqa: PTH208  (a folder has thousands of entries)
                    if name.startswith(f".{path.name}") and _OWN_FILE.fullmatch(name):  # left by a run that was killed
                        (path.parent / name).unlink(missing_ok=True)
        except OSError as error:
            if size and isinstance(error, PermissionError):  # Windows cannot replace what another run has open
                return
            raise InputError(
                f"Cannot write to the cache in {self.folder}: {error.strerror}. Free some space, or point "
                "SPKBENCH_CACHE at another folder. Finished work is kept."
            ) from error

    def _count(self, size: int) -> None:
        """Trims the cache if `size` more bytes fill it. Looking at every entry would be slow, so all runs keep a tally.

        That is a file whose length stands for the entries' bytes, since any number of runs can append at once.
        """
        with (self.folder / ".tally").open("ab") as tally:
            is_new = not tally.tell()
            tally.write(bytes(size // _TALLY_UNIT + 1))
            if run := self._run:
                is_full = tally.tell() * _TALLY_UNIT > max(self.cap, run.kept_bytes / _KEPT_SHARE)
                if is_new or is_full:
                    run.kept_bytes = self._trim()
                    tally.truncate(run.kept_bytes // _TALLY_UNIT + 1)

    def _trim(self) -> int:
        """Drops the least recently used entries that no live run has reserved, and gives the bytes that remain."""
        files = sorted(self._files())
        total, reserved = sum(file.size for file in files), _reserved_keys(self.folder / ".runs")
        for file in (file for file in files if file.kind != "reports"):  # those alone cannot be computed again
            if total > _KEPT_SHARE * self.cap and file.key not in reserved and _delete(file):
                total -= file.size
        if total > self.cap:
            message = (
                f"The work in progress needs more than the cache's cap of {readable_size(self.cap)}. It is kept for "
                "now, and later runs may drop it. Set SPKBENCH_CACHE_GB higher to keep it."
            )
            warnings.warn(message, InputWarning, stacklevel=1)
        return total

    def get(self, kind: str, key: str, compute: Callable[[], Mapping[str, Any]]) -> Arrays:
        """The entry, computed and stored first if need be."""
        arrays = self.load(kind, key)
        if arrays is None:
            arrays = {name: np.asarray(value) for name, value in compute().items()}
            self.store(kind, key, arrays)
        return arrays

    def usage(self) -> dict[str, tuple[int, int]]:
        """The number of files and their bytes for each kind of entry, and for the "unfinished" files of killed runs."""
        usage: dict[str, tuple[int, int]] = {}
        for file in self._files():
            files, total = usage.get(file.kind, (0, 0))
            usage[file.kind] = files + 1, total + file.size
        return dict(sorted(usage.items()))

    def clear(self, *kinds: str) -> tuple[int, int]:
        """Delete entries, and the unfinished files of killed runs. Other files in the folder stay.

        Parameters
        ----------
        *kinds : str
            Those of `usage`, such as "frames". By default all are deleted.

        Returns
        -------
        (int, int)
            The number of files deleted, and their bytes.
        """
        found = list(self._files())
        held = sorted({file.kind for file in found})
        if unknown := [kind for kind in kinds if kind not in held]:
            message = f"The cache holds no {' or '.join(unknown)}. It holds {', '.join(held) or 'nothing'}."
            warnings.warn(message, InputWarning, stacklevel=2)
        gone = [file for file in found if (not kinds or file.kind in (*kinds, "unfinished")) and _delete(file)]
        folders = {Path(file.path).parent for file in gone}
        for folder in [*folders, *{folder.parent for folder in folders}]:
            with suppress(OSError):  # it holds other files
                folder.rmdir()
        return len(gone), sum(file.size for file in gone)

    def _files(self) -> Iterator[_File]:
        """Those with the place and the name of an entry. The folder may hold the user's files too."""
        for folder in self.folder.glob("*/[0-9a-f][0-9a-f]"):
            with suppress(OSError), os.scandir(folder) as listing:
                for each in listing:
                    name = _OWN_FILE.fullmatch(each.name)
                    if name and (key := name[1] or name[2])[:2] == folder.name and each.is_file(follow_symlinks=False):
                        with suppress(FileNotFoundError):  # another run has just renamed or dropped it
                            status, kind = each.stat(), folder.parent.name if name[1] else "unfinished"
                            yield _File(status.st_mtime, status.st_size, kind, key, each.path)


def _delete(file: _File) -> bool:
    """Whether it is gone, perhaps by another's trimming. A sound archive that is no entry is the user's, and stays."""
    with suppress(Exception), zipfile.ZipFile(file.path) as archive:  # as in `load`
        if file.kind != "unfinished" and "_contents.npy" not in archive.namelist():
            return False
    with suppress(OSError):  # another run has it open on Windows
        Path(file.path).unlink(missing_ok=True)
        return True
    return False


def _contents(key: str, arrays: Mapping[str, Any]) -> str:
    return " ".join([key, *(f"{name}{np.shape(arrays[name])}" for name in sorted(arrays))])


@dataclass(frozen=True)
class MemoryCache(Cache):
    """Keeps its entries only while it lives, for audio that should leave no trace on disk."""

    entries: dict[tuple[str, str], Arrays] = field(default_factory=dict)

    def key(self, *values: object) -> str:
        """No code changes while it lives, and reading the code is most of the work."""
        return fingerprint(*values, with_code=False)

    def reserve(self, kind: str, keys: Iterable[str]) -> None:
        """Nothing is ever dropped."""

    def holds(self, kind: str, key: str) -> bool:
        return (kind, key) in self.entries

    def load(self, kind: str, key: str) -> Arrays | None:
        return self.entries.get((kind, key))

    def store(self, kind: str, key: str, arrays: Mapping[str, Any]) -> None:
        self.entries[kind, key] = dict(arrays)

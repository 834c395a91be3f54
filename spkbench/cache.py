"""A store of arrays on disk, under keys from `fingerprint`.

An entry is an uncompressed `.npz` file that appears by an atomic rename and carries a checksum for each array. A run
that is killed, a second run on the same folder, or a damaged file therefore costs time and never a wrong result.
"""

import os
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from spkbench.errors import InputError

Arrays = dict[str, np.ndarray]


def default_folder() -> Path:
    return Path(os.environ.get("SPKBENCH_CACHE") or platformdirs.user_cache_dir("spkbench"))


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` only if the block ends without an error."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@dataclass(frozen=True)
class Cache:
    folder: Path = field(default_factory=default_folder)

    def __post_init__(self) -> None:
        # Workers elsewhere have another working directory.
        object.__setattr__(self, "folder", Path(self.folder).expanduser().absolute())

    def path(self, kind: str, key: str) -> Path:
        return self.folder / kind / key[:2] / f"{key}.npz"

    def load(self, kind: str, key: str) -> Arrays | None:
        """The entry, or None if it is missing or damaged."""
        try:
            with self.path(kind, key).open("rb") as file, np.load(file, allow_pickle=False) as entry:
                arrays = {name: entry[name] for name in entry.files}
            # Array names have no checksum of their own.
            return arrays if str(arrays.pop("_contents")) == _contents(key, arrays) else None
        except (OSError, EOFError, KeyError, ValueError, RuntimeError, SyntaxError, zipfile.BadZipFile):
            return None

    def store(self, kind: str, key: str, arrays: Mapping[str, Any]) -> None:
        path = self.path(kind, key)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as partial, partial.open("wb") as file:
                np.savez(file, allow_pickle=False, _contents=_contents(key, arrays), **arrays)
        except OSError as error:
            raise InputError(
                f"Cannot write to the cache in {self.folder}: {error.strerror}. Free some space, or point "
                "SPKBENCH_CACHE at another folder. Finished work is kept."
            ) from error

    def get(self, kind: str, key: str, compute: Callable[[], Mapping[str, Any]]) -> Arrays:
        """The entry, computed and stored first if need be."""
        arrays = self.load(kind, key)
        if arrays is None:
            arrays = {name: np.asarray(value) for name, value in compute().items()}
            self.store(kind, key, arrays)
        return arrays


def _contents(key: str, arrays: Mapping[str, Any]) -> str:
    return " ".join([key, *(f"{name}{np.shape(arrays[name])}" for name in sorted(arrays))])


class Resident:
    """Arrays that one job reads again and again, kept in this process until another job takes their place."""

    def __init__(self) -> None:
        self._held: tuple[str, dict[int, np.ndarray]] = "", {}

    def get(self, job: str, number: int, compute: Callable[[], np.ndarray]) -> np.ndarray:
        held = self._held
        if held[0] != job:
            held = self._held = job, {}
        if number not in held[1]:
            held[1][number] = compute()
        return held[1][number]

    def release(self) -> None:
        self._held = "", {}


resident = Resident()

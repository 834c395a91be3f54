"""Put files in a user's folder, whole or not at all, and harm nothing else that is there.

A ledger in the folder holds the checksum of each file written there. A file is ours to replace only while it matches.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from spkbench.errors import InputError

PRIVATE = ".spkbench"
RESULTS_VARIABLE = "SPKBENCH_RESULTS"  # tells a notebook the --out of `spkbench execute`


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputFolder:
    """The folder of some results, exported vectors or notebooks.

    Files whose names match `together` belong to one run, so that writing any of them removes the others.
    """

    def __init__(self, folder: str | os.PathLike[str], together: re.Pattern[str] | None = None) -> None:
        self.folder, self._together = Path(folder).expanduser(), together
        self._private = self.folder / PRIVATE

    def check(self, names: Iterable[str] = ()) -> None:
        """Refuse a folder in which these files, or a run's, cannot be written. Nothing is created."""
        folder = self.folder
        existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
        if not existing.is_dir():
            raise InputError(f"Cannot save in {folder}: {existing} is not a folder. Choose another folder.")
        if not os.access(existing, os.W_OK | os.X_OK):
            raise InputError(f"Cannot save in {folder}: {existing} is not writable. Choose another folder.")
        if foreign := self.foreign([*names, *self.last_run()]):
            raise InputError(
                f"{folder} holds {', '.join(foreign)}, which spkbench did not write or which changed since, so it will "
                "not be overwritten. Move it away or choose another folder."
            )

    def last_run(self) -> list[str]:
        if not self._together or not self.folder.is_dir():
            return []
        return [path.name for path in self.folder.iterdir() if self._together.fullmatch(path.name)]

    def foreign(self, names: Iterable[str]) -> list[str]:
        """Those that exist, and that we did not write or that changed since."""
        # The names come first: a run that is saving here makes the private folder, with the lock, before any of them.
        present = {self.folder / name for name in names if os.path.lexists(self.folder / name)}
        with self._lock if present and self._private.is_dir() else nullcontext():
            written = self._written()
            return sorted(
                path.name
                for path in filter(os.path.lexists, present)
                if path.is_symlink() or not path.is_file() or (path.name, checksum(path)) not in written
            )

    @contextmanager
    def replacing(self, last: Sequence[str] = ()) -> Iterator[Path]:
        """An empty folder to write in, whose files take the place of ours if the block ends without an error.

        The files in `last` are the last to come and the first to go, and no new file comes before every old one has
        gone. So whenever the process dies the folder holds files of one run only, and all of them if it holds the last.
        """
        self.check()
        staging, order = self._private / "partial", {name: place for place, name in enumerate(last, 1)}
        try:
            self._private.mkdir(parents=True, exist_ok=True)
            with self._lock:
                shutil.rmtree(staging, ignore_errors=True)
                staging.mkdir()
                try:
                    yield staging
                    new = {path.name: checksum(path) for path in staging.iterdir()}
                    self.check(new)
                    names = sorted({*new, *self.last_run()}, key=lambda name: order.get(name, 0))
                    written = self._written()
                    self._record([*written, *new.items()], staging)
                    for name in reversed(names):
                        (self.folder / name).unlink(missing_ok=True)
                    for name in filter(new.__contains__, names):
                        (staging / name).replace(self.folder / name)
                    self._record([*(entry for entry in written if entry[0] not in names), *new.items()], staging)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
        except OSError as error:
            raise InputError(
                f"Cannot save in {self.folder}: {error.strerror or error}. Free some space, close any program that has "
                "its files open, or choose another folder."
            ) from error

    def put(self, name: str, content: bytes) -> None:
        self.check([name])
        path = self.folder / name
        if not path.exists() or path.read_bytes() != content:  # an open JupyterLab minds a newer date
            with self.replacing() as staging:
                (staging / name).write_bytes(content)

    @cached_property
    def _lock(self) -> FileLock:
        return FileLock(self._private / "lock")

    def _written(self) -> set[tuple[str, str]]:
        """Names and checksums. Version 0.2 kept those of notebooks in a ledger of their own, as a dict."""
        written: set[tuple[str, str]] = set()
        for ledger in self._private.glob("*.json"):
            with suppress(OSError, ValueError, TypeError):
                entries = json.loads(ledger.read_bytes())
                written |= {(name, digest) for name, digest in (entries.items() if type(entries) is dict else entries)}
        return written

    def _record(self, entries: list[tuple[str, str]], staging: Path) -> None:
        (staging / ".ledger").write_text(json.dumps(entries), encoding="utf-8")
        (staging / ".ledger").replace(self._private / "written.json")

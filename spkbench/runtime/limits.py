"""Refuses work that cannot fit the memory or the disk, before it starts."""

import math
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from spkbench.errors import InputError, gigabytes_setting
from spkbench.runtime.cache import Cache, readable_size

_INTERPRETER = 250e6  # bytes of Python and the libraries


def memory_limit(root: Path = Path("/")) -> float:
    """Bytes: SPKBENCH_MEMORY_GB, or else the machine's memory or the limit of a container or batch job if lower."""
    return gigabytes_setting("SPKBENCH_MEMORY_GB") or min([psutil.virtual_memory().total, *_cgroup_limits(root)])


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Those of this process's control group and of each group above it, in either version of the interface."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers in ("", "memory"):
                file = "memory.limit_in_bytes" if controllers else "memory.max"
                for group in (Path(name.lstrip("/")), *Path(name.lstrip("/")).parents):
                    with suppress(OSError, ValueError):  # no such file, or "max"
                        yield int((root / "sys/fs/cgroup" / controllers / group / file).read_text())


def check_memory(what: str, needed: float, remedy: str) -> None:
    if (limit := memory_limit()) < _INTERPRETER + needed:
        raise InputError(
            f"{what} would need about {readable_size(_INTERPRETER + needed)} of memory, and there is "
            f"{readable_size(limit)}. {remedy}; or set SPKBENCH_MEMORY_GB to allow more."
        )


def free_space(cache: Cache) -> float:
    for folder in (cache.folder, *cache.folder.parents):
        with suppress(OSError):
            return shutil.disk_usage(folder).free
    return math.inf


def check_disk(cache: Cache, what: str, needed: float) -> None:
    if (free := free_space(cache)) < needed:
        raise InputError(
            f"{what} would need about {readable_size(needed)} in the cache, and {cache.folder} has "
            f"{readable_size(free)} free. Run `spkbench cache clear`, or point SPKBENCH_CACHE at a larger disk."
        )

"""Where parallel work runs."""

from spkbench.errors import InputError
from spkbench.parallel import Map, Threads


def choose_map(workers: int | Map | None, scheduler: str | None) -> Map | None:
    if scheduler is not None:
        raise InputError("This version cannot use a Dask scheduler.")
    return Threads(workers) if isinstance(workers, int) else workers

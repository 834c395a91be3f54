"""When a notebook's cell is run again, whatever was built on its last run is out of date."""

import time
from concurrent.futures import Future
from typing import Any

from IPython import get_ipython

_runs: dict[str, Future[None]] = {}  # by the cell's id
set_up: Future[None] = Future()  # the run that opened the notebook's `Chapter`, on which everything is built


def this_run() -> Future[None]:
    """Done when the cell that is running now is run again, which outside a live notebook is never."""
    shell = get_ipython()
    if not (cell := getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")):
        return Future()
    shell.events.register("pre_run_cell", _run_again)
    shell.events.register("post_run_cell", _stop_the_rest)
    return _runs.setdefault(cell, Future())


def _run_again(request: Any) -> None:
    if run := _runs.pop(request.cell_id, None):
        run.cancel()


def _stop_the_rest(outcome: Any) -> None:
    """An error cancels only the cells that have reached the kernel, and Run All may still be sending them."""
    if outcome and not outcome.success:
        time.sleep(1)

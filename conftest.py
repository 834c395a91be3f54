"""What the tests and the notebooks' nbval run share."""

import os
import tempfile

import pytest
from nbval.plugin import IPyNbCell

from spkbench.notebook.running import PICTURES_VARIABLE, PLOTLY_TYPE, RECORD_VARIABLE, lasting


def pytest_configure(config):
    """One cache, which starts empty and is never the user's. xdist's workers and the kernels inherit it."""
    config.option.nbval_sanitize_with = str(config.rootpath / "tests/notebooks/nbval.cfg")  # from any folder
    if hasattr(config, "workerinput"):
        return
    folder, patch = tempfile.TemporaryDirectory(prefix="spkbench-cache-"), pytest.MonkeyPatch()
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(patch.undo)
    patch.setenv("SPKBENCH_CACHE", folder.name)
    patch.setenv(PICTURES_VARIABLE, "off")  # nbval ignores them
    if RECORD_VARIABLE in os.environ:
        raise pytest.UsageError(f"Unset {RECORD_VARIABLE}: with it, key figures are compared with themselves.")


def pytest_itemcollected(item):
    """nbval compares the fixed text of an output, and not its markup, its figure's data or a passing progress bar."""
    if isinstance(item, IPyNbCell):
        compare, skipped = item.compare_outputs, (*item.parent.skip_compare, "text/html", PLOTLY_TYPE)
        item.compare_outputs = lambda new, saved: compare(lasting(new), lasting(saved), skipped)

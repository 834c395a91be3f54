"""What the tests, the docstrings' examples and the notebooks' nbval run share."""

import tempfile
from collections import defaultdict

import nbformat
import numpy as np
import pytest
from nbval.plugin import IPyNbCell, IPyNbFile

import spkbench
from spkbench.corpus.simulated import simulate
from spkbench.notebook.checks import KEY_FIGURES, answers, key_figure_code
from spkbench.notebook.running import PICTURES_VARIABLE, PLOTLY_TYPE, lasting
from spkbench.runtime.bundled import notebooks

LONGEST_FILES = ("06-beyond-the-papers.ipynb", "test_jupyterlab.py")


def pytest_configure(config):
    """One cache, which starts empty and is never the user's. xdist's workers and the kernels inherit it."""
    if hasattr(config, "workerinput"):
        return
    folder, patch = tempfile.TemporaryDirectory(prefix="spkbench-cache-"), pytest.MonkeyPatch()
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(patch.undo)
    patch.setenv("SPKBENCH_CACHE", folder.name)
    patch.setenv(PICTURES_VARIABLE, "off")  # nbval ignores them
    # A thread that spins while it waits for work would take the processor from the other worker.
    patch.setenv("OPENBLAS_THREAD_TIMEOUT", "4")
    patch.setenv("OMP_WAIT_POLICY", "passive")
    config.option.loadscopereorder = False  # it would leave the files of few, slow tests until last


def pytest_collection_modifyitems(items):
    """The longest files start first, so that quick ones fill the end and the workers finish together."""
    first = {name: place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: first.get(item.path.name, len(first)))


@pytest.fixture(scope="session")
def example_study():
    """Just large enough for a G of 30, on the development trials too."""
    return spkbench.Study(simulate(background_speakers=44, evaluation_speakers=12, segment_seconds=3), components=32)


@pytest.fixture(autouse=True)
def example_setting(request):
    """A docstring's example runs in an empty folder, and knows `study`, `np` and what `spkbench` exports."""
    if isinstance(request.node, pytest.DoctestItem):
        names = request.node.dtest.globs
        names.update({name: getattr(spkbench, name) for name in spkbench.__all__})
        names.update(np=np, study=request.getfixturevalue("example_study"))
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        for example in request.node.dtest.examples:
            example.want = example.want or "..."  # a line that shows no output has only to run


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """A notebook's key figures and its exercises' answers are further cells, which pass if they raise no error."""
    report = yield
    if isinstance(collector, IPyNbFile) and collector.path in notebooks():
        sources = {"Key figures": key_figure_code(collector.path.stem, "compare", KEY_FIGURES)}
        sources |= {f"Answer {number}": code for number, code in enumerate(answers(collector.nb), 1)}
        for name, source in sources.items():
            cell = {"cell": nbformat.v4.new_code_cell(source), "cell_num": len(report.result)}
            report.result.append(IPyNbCell.from_parent(collector, name=name, options=defaultdict(bool), **cell))
    return report


def pytest_itemcollected(item):
    """nbval compares the fixed text of an output, and not its markup, its figure's data or a passing progress bar."""
    if isinstance(item, IPyNbCell):
        compare, skipped = item.compare_outputs, (*item.parent.skip_compare, "text/html", PLOTLY_TYPE)
        item.compare_outputs = lambda new, saved: compare(lasting(new), lasting(saved), skipped)

import base64
import io
import json
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import papermill
import plotly.graph_objects as go
import pytest
from click.testing import CliRunner
from jupyter_client.kernelspec import KernelSpecManager
from PIL import Image

from spkbench import InputError
from spkbench.cli import main
from spkbench.explore import Explorer, slider
from spkbench.figures import export
from spkbench.notebook import Chapter, checks, display, refresh, show
from spkbench.notebook.parameters import defaults_of, distribute
from spkbench.notebook.running import PICTURES_VARIABLE, PLOTLY_TYPE, WIDGET_TYPE
from spkbench.runtime import bundled
from spkbench.runtime.folder import OutputFolder

RED = go.Figure(layout={"width": 200, "height": 100, "paper_bgcolor": "red"})


@pytest.fixture
def outputs(monkeypatch):
    shown = []
    monkeypatch.setattr(display, "display", lambda bundle, **_: shown.append(bundle))
    return shown


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = nbformat.v4.new_code_cell
    defaults = 'corpus = "simulated"  # C = 128\nk: int = 12\nflag = False\nbeta = None\noptions = {}'
    cells = [
        nbformat.v4.new_markdown_cell("# A <b>title</b>\n\n$$x^2$$"),
        code(defaults, metadata={"tags": ["parameters"]}),
        code("import os\nprint(repr(corpus), 12 // k, os.getcwd())"),
        code("from spkbench.notebook import show\nshow({'data': [{'y': [1, 2]}], 'layout': {}})"),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "mine.ipynb")
    return tmp_path / "mine.ipynb"


@pytest.fixture
def foreign_kernel(tmp_path, monkeypatch):
    """Another kernel named python3, which cannot start, and one under a name of its own."""
    for name in ("python3", "theirs"):
        (folder := tmp_path / "jupyter/kernels" / name).mkdir(parents=True)
        (folder / "kernel.json").write_text(json.dumps({"argv": [str(tmp_path / "missing")], "display_name": name}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))


def spkbench(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_a_figure_is_a_widget_and_then_a_picture(outputs, monkeypatch):
    monkeypatch.delenv(PICTURES_VARIABLE)
    show(RED)
    assert [set(each) - {"text/plain"} for each in outputs] == [{WIDGET_TYPE}, {"image/png"}]
    pixels = np.array(Image.open(io.BytesIO(base64.b64decode(outputs[1]["image/png"]))).convert("RGB"))
    assert pixels.shape == (150, 300, 3) and np.abs(pixels[0, 0] - np.array([255, 0, 0])).max() < 3


def test_without_a_browser_the_figure_itself_is_kept(outputs, monkeypatch, tmp_path):
    monkeypatch.delenv(PICTURES_VARIABLE)
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "missing"))
    export._browser.cache_clear()
    show(RED)
    assert outputs[1]["text/plain"] == "[Figure]" and outputs[1][PLOTLY_TYPE]["layout"]["paper_bgcolor"] == "red"


def test_users_text_stays_text(outputs):
    show("<b>x", pd.DataFrame({"<i>": ["<b>x" + "y" * 80]}))
    assert all("<b>" not in each["text/html"] and "&lt;b&gt;x" in each["text/html"] for each in outputs)
    assert "y" * 80 in outputs[1]["text/html"]


def test_a_broken_explorer_stops_the_cell(outputs):
    explorer = Explorer("Broken", a=slider("a", 0, [0, 1]))
    explorer.arrange(["a"], [explorer.add_panel("view", lambda a: f"{1 / a}")])
    with pytest.raises(ZeroDivisionError):
        show(explorer)


def test_key_figures_fail_outside_their_tolerance_until_they_are_refreshed(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "KEY_FIGURES", tmp_path)
    monkeypatch.setattr(refresh, "KEY_FIGURES", tmp_path)
    (tmp_path / "x.py").write_text('figures = {"EER": (eer, 0.5)}')
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("eer = 5")]), tmp_path / "x.ipynb")
    refresh.refresh(tmp_path / "x.ipynb")
    assert [cell.source for cell in nbformat.read(tmp_path / "x.ipynb", 4).cells] == ["eer = 5"]
    code = checks.key_figure_code("x", "compare", tmp_path)
    exec(code, {"eer": 5.4})
    for eer in (5.6, np.nan):
        with pytest.raises(AssertionError, match=rf"EER is {eer}, not within 0\.5 of 5"):
            exec(code, {"eer": eer})
    with pytest.raises(AssertionError, match="EER is either stored or computed"):
        checks.compare({}, tmp_path / "x.json")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"k": 2.5}, "k is 2.5"),
        ({"G": "many"}, "G is 'many'"),
        ({"beta": 0.5}, "beta is 0.5"),
        ({"components": "true"}, "components is 'true'"),
        ({"options": "seed=1"}, "must be a dict"),
        ({"options": {"segment_second": 3}}, "segment_seconds"),
        ({"corpus": None}, "corpus is None"),
    ],
)
def test_wrong_parameters_are_refused_by_name(given, message):
    with pytest.raises(InputError, match=message):
        Chapter("x", **{"corpus": "simulated", "components": 8} | given)


def test_a_folder_that_papermill_read_as_a_number_is_found_or_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "007").mkdir()
    with pytest.raises(InputError, match="007 holds no audio"):
        Chapter("x", corpus=7, components=8)
    (tmp_path / "7").mkdir()
    with pytest.raises(InputError, match="fits 007 and 7"):
        Chapter("x", corpus=7, components=8)


def test_typed_values_take_the_kind_of_the_default(notebook):
    typed = {"corpus": "007", "k": "3", "flag": "TRUE", "beta": "2.5", "options": '{"telephone": true}'}
    expected = {"corpus": "007", "k": 3, "flag": True, "beta": 2.5, "options": {"telephone": True}}
    assert distribute(list(typed.items()), [notebook]) == [expected]
    both = [bundled.find_notebook("2"), bundled.find_notebook("Bottleneck")]
    assert distribute([("k", "5"), ("beta", "none")], both) == [{"k": 5}, {"beta": None}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mine.ipynb", "-p", "K", "3"], "Did you mean k?"),
        (["mine.ipynb", "-p", "k", "many"], "must be a number"),
        (["mine.ipynb", "-p", "k", "1", "-p", "k", "2"], "given twice"),
        (["mine.ipynb", "--out", "."], "will not be overwritten"),
        (["mine.ipynb", "--out", "mine.ipynb"], "is not a folder"),
        (["nine"], "02-manifolds"),
        ([__file__], "is no notebook"),
    ],
)
def test_execute_refuses_before_it_runs(notebook, arguments, message):
    result = spkbench("execute", *arguments)
    assert result.exit_code == 1 and message in result.output
    assert list(notebook.parent.iterdir()) == [notebook]


def test_execute_writes_a_notebook_and_an_offline_page_with_its_own_python(notebook, tmp_path, foreign_kernel):
    assert spkbench("execute", notebook, "-p", "corpus", "007", "-p", "k", "4", "--out", "out").exit_code == 0
    done, page = nbformat.read(tmp_path / "out/mine.ipynb", 4), (tmp_path / "out/mine.html").read_text("utf-8")
    assert done.cells[3].outputs[0].text == f"'007' 3 {tmp_path}\n"
    assert WIDGET_TYPE not in nbformat.writes(done)
    assert "<msup>" in page and "Plotly.newPlot" in page and "<script src" not in page
    assert "<title>A &lt;b&gt;title&lt;/b&gt;</title>" in page

    failed = spkbench("execute", notebook, "-p", "k", "0", "--out", "out")
    assert failed.exit_code == 1 and "ZeroDivisionError" in failed.output and "mine.failed.ipynb" in failed.output
    assert [path.name for path in tmp_path.glob("out/mine.*")] == ["mine.failed.ipynb"]
    assert (tmp_path / "out/earlier/mine.html").read_text("utf-8") == page and "earlier" in failed.output


def test_execute_keeps_a_report_in_its_folder_and_fails_on_bad_input(notebook, tmp_path):
    code = """
from spkbench import Study
from spkbench.analysis.overview import save_report
study = Study.from_vectors([[1 + n // 3, n % 3, n % 7] for n in range(60)], [f"s{n // 3}" for n in range(60)])
save_report(study.compare("cosine"), study.corpus, None)
Study("mistyped")
"""
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), notebook)
    failed = spkbench("execute", notebook, "--out", "out")
    assert failed.exit_code == 1 and "mistyped" in failed.output and "Traceback" not in failed.output
    assert [path.parents[1] for path in tmp_path.rglob("report.html")] == [tmp_path / "out"]


def test_clearing_the_outputs_leaves_no_clip_and_no_name(notebook, tmp_path):
    """Whether they come from the run that was saved, or from widgets under plain papermill."""
    saved = nbformat.read(notebook, 4)
    saved.cells[-1].source = (
        "from spkbench.explore import Explorer, choice\nfrom spkbench.notebook import show\n"
        "explorer = Explorer('Voices', who=choice('Who', 'SECRET'.lower(), ['SECRET'.lower()]))\n"
        "explorer.arrange(['who'], [explorer.add_panel('clip', lambda who: who)])\nshow(explorer)"
    )
    nbformat.write(saved, notebook)
    plain = papermill.execute_notebook(notebook, None, kernel_name="python3", language="python", progress_bar=False)
    assert "secret" in json.dumps(plain.cells) and "secret" not in json.dumps(plain.metadata)

    plain.metadata.widgets = {"state": "secret"}
    plain.cells[1].source += "\nk = 0"  # so that the cell with the old output never runs
    nbformat.write(plain, notebook)
    assert spkbench("execute", notebook, "--out", "out").exit_code == 1
    assert "secret" not in (tmp_path / "out/mine.failed.ipynb").read_text("utf-8")


def test_lab_runs_its_own_python_and_offers_the_users_other_kernels(tmp_path, monkeypatch, foreign_kernel):
    offered = {}
    monkeypatch.setattr("jupyterlab.labapp.main", lambda argv: offered.update(KernelSpecManager().get_all_specs()))
    assert spkbench("lab", tmp_path / "books").exit_code == 0
    assert offered["python3"]["spec"]["argv"][0] == sys.executable and "theirs" in offered


def test_lab_renews_untouched_copies_and_keeps_the_users(tmp_path, monkeypatch):
    launched = []
    monkeypatch.setattr("jupyterlab.labapp.main", lambda argv: launched.append(argv))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    folder, (first, second, *_) = tmp_path / "my books", bundled.notebooks()
    OutputFolder(folder).put(first.name, b"from an earlier release")
    assert spkbench("lab", "--no-browser", folder, "--debug").exit_code == 0
    assert launched == [[f"--ServerApp.root_dir={folder}", "--debug", "--no-browser"]]
    assert all((folder / path.name).read_bytes() == path.read_bytes() for path in bundled.notebooks())
    (folder / second.name).write_text("my edits")
    assert f"Kept your {folder / second.name}" in spkbench("lab", folder).output
    assert (folder / second.name).read_text() == "my edits"


def test_lab_opens_every_notebook_on_a_corpus_and_never_in_changed_copies(tmp_path, monkeypatch):
    roots = []
    monkeypatch.setattr("jupyterlab.labapp.main", lambda argv: roots.append(Path(argv[0].partition("=")[2])))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.chdir(tmp_path)
    first, second = tmp_path / "Ann's \\1 voices", tmp_path / "second"

    def opened(corpus):
        corpus.mkdir(exist_ok=True)
        assert spkbench("lab", "books", "--corpus", corpus.name).exit_code == 0
        assert [defaults_of(path)["corpus"] for path in roots[-1].glob("*.ipynb")] == [str(corpus)] * 6
        return roots[-1]

    assert "does not exist" in spkbench("lab", "--corpus", "mistyped").output and not roots
    spkbench("lab", "books")
    mine = opened(first) / "02-manifolds.ipynb"
    assert mine.parent == tmp_path / "books" and "image/png" not in mine.read_text("utf-8")  # of simulated voices
    mine.write_text(edited := mine.read_text("utf-8").replace("k = 12", "k = 9"), "utf-8")
    assert opened(first) == mine.parent and opened(second) == opened(second) != mine.parent
    assert mine.read_text("utf-8") == edited and defaults_of(mine)["k"] == 9

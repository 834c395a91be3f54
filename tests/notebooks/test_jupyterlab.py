"""Notebooks in a real JupyterLab on a laptop's screen, started by `spkbench lab` and driven by a mouse.

Every step waits for a condition, and none for a time.
"""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from spkbench.corpus.audio.synthesis import RATE, speak

pytestmark = pytest.mark.browser

PATIENCE = 180_000  # milliseconds; only a fault waits this long
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
SPIRAL = """
from spkbench.explore.manifolds import SpiralExplorer
from spkbench.notebook import show
show(SpiralExplorer())
"""
STUDY = """
from spkbench import Study
from spkbench.corpus.simulated import simulate
from spkbench.explore import bottleneck, manifolds, speech, supervectors
from spkbench.notebook import show
corpus = simulate(background_speakers=24, evaluation_speakers=8, segment_seconds=3, takes=1)
study = Study(corpus, components=12, cepstra=3, folds=2)
"""
# Where the points of a 3-D plot are on the screen, with their names, but for those that touch another.
LONE_POINTS = """plot => {
    const scene = plot._fullLayout.scene._scene, box = scene.glplot.canvas.getBoundingClientRect();
    const { model, view, projection } = scene.glplot.cameraParams;
    const times = (v, m) => [0, 1, 2, 3].map(row => v.reduce((sum, each, n) => sum + m[4 * n + row] * each, 0));
    const points = plot._fullData.filter(trace => trace.customdata).flatMap(trace => trace.text.map((text, n) => {
        const place = [..."xyz"].map((axis, a) => trace[axis][n] * scene.dataScale[a]);
        const [x, y, , w] = [model, view, projection].reduce(times, [...place, 1]);
        return [box.x + box.width * (1 + x / w) / 2, box.y + box.height * (1 - y / w) / 2, text.split("<br>")[0]];
    }));
    const room = p => Math.min(...points.filter(q => q != p).map(q => Math.hypot(p[0] - q[0], p[1] - q[1])));
    return points.filter(p => room(p) > 8);
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def address(folder):
    for name, values in SETTINGS.items():
        path = folder / "JUPYTERLAB_SETTINGS_DIR/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    places = ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR", "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"]
    environment = {name: str(folder / name) for name in [*places, "JUPYTER_RUNTIME_DIR"]}
    environment["JUPYTER_TOKEN"] = token = secrets.token_hex()
    options = ["--no-browser", "--port=0", "--ip=127.0.0.1", "--allow-root", "--LabApp.expose_app_in_browser=True"]
    options.append("--LabApp.extension_manager=readonly")  # the default one asks the network for extensions
    command = [sys.executable, "-m", "spkbench", "lab", str(folder / "books"), *options]
    with subprocess.Popen(command, env=os.environ | environment) as server:
        try:
            deadline = time.monotonic() + PATIENCE / 1000
            while not (found := [p for p in folder.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json") if p.stat().st_size]):
                assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
                time.sleep(0.1)
            yield f"{json.loads(found[0].read_text())['url']}lab?token={token}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def page(address, folder):
    soundfile.write(folder / "microphone.wav", speak(0, 50, 0, 0, 10.0), RATE)
    microphone = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    microphone.append(f"--use-file-for-fake-audio-capture={folder / 'microphone.wav'}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=microphone)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(address)
        yield page
        browser.close()


@pytest.fixture
def run_all(page, folder, request):
    """Opens a new notebook of the cells given, and starts them all."""

    def run(*cells):
        name = f"{request.node.name}.ipynb"
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        nbformat.write(notebook, folder / "books" / name)
        command(page, "docmanager:open", path=name, kernel={"name": "python3"})
        page.wait_for_function("jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'")
        page.evaluate("() => { window.allRun = jupyterapp.commands.execute('notebook:run-all-cells') }")
        return name

    yield run
    page.evaluate("""async () => {
        const notebook = jupyterapp.shell.currentWidget;
        await notebook.sessionContext.shutdown();
        notebook.dispose();
    }""")


def command(page, name, **arguments):
    page.wait_for_function("window.jupyterapp")
    script = "async ([name, given]) => { await jupyterapp.restored; await jupyterapp.commands.execute(name, given) }"
    page.evaluate(script, [name, arguments])


def settle(page):
    page.evaluate("async () => { await window.allRun }")
    expect(page.locator(".jp-OutputArea-output.jupyter-widgets:not(:has(.spk-panel)):has(.spk-row)")).to_have_count(0)
    expect(page.locator(".spk-panel:is([data-state=stale], :not([data-state]))")).to_have_count(0)


def drag(page, explorer, control, pixels):
    handle = explorer.locator(f".spk-control-{control} .noUi-handle")
    handle.hover()
    box = handle.bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + pixels, box["y"] + box["height"] / 2, steps=4)
    page.mouse.up()
    readout = explorer.locator(f".spk-control-{control} .widget-readout")
    return int(readout.inner_text())


def test_figures_do_not_wait_for_later_cells_and_say_when_they_are_out_of_date(page, run_all, folder):
    run_all(SPIRAL, "import os, time\nwhile not os.path.exists('go'): time.sleep(0.05)")
    graph = page.locator(".spk-panel-graph")
    expect(graph).to_contain_text("its 8 nearest")
    expect(page.locator(".jp-OutputArea-child:has(.jp-RenderedPlotly)").first).to_be_hidden()  # the stand-in
    assert not graph.locator(".modebar-btn[data-title*=Share]").count()
    title, tools = (graph.locator(each).bounding_box() for each in (".gtitle", ".modebar"))
    assert title["x"] + title["width"] <= tools["x"]

    # Whether a busy kernel hears a slider depends on its version. The old figure must never pass for the new one.
    k = drag(page, page, "k", 60)
    assert graph.evaluate(f"panel => panel.dataset.state == 'stale' || panel.textContent.includes('its {k} nearest')")
    (folder / "books" / "go").touch()
    expect(graph).to_contain_text(f"its {k} nearest")
    settle(page)

    page.evaluate("async () => { await jupyterapp.shell.currentWidget.sessionContext.restartKernel() }")
    expect(graph.get_by_role("status")).to_contain_text("Out of date. The kernel has stopped or restarted")
    expect(graph.locator(".spk-content")).to_have_css("opacity", "0.3")
    icons = "all => all.map(each => getComputedStyle(each, '::before').display)"
    assert set(page.locator(".jupyter-widgets-disconnected").evaluate_all(icons)) == {"none"}


def test_a_figure_is_saved_in_one_click_and_follows_a_reload_and_the_theme(page, run_all):
    command(page, "docmanager:open", path="02-manifolds.ipynb", kernelPreference={"shouldStart": False})
    expect(page.locator(".jp-OutputArea-output img").first).to_be_attached()  # saved figures, before any run
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")

    name = run_all(SPIRAL)
    graph = page.locator(".spk-panel-graph")
    for kind, start in (("SVG", b"<svg"), ("PNG", b"\x89PNG"), ("PDF", b"%PDF")):
        with page.expect_download() as download:
            graph.get_by_role("button", name=kind, exact=True).click()
        assert download.value.path().read_bytes().startswith(start)
        assert re.fullmatch(rf".*-its-8-nearest.*-made-up.*\.{kind.lower()}", download.value.suggested_filename)
    points = float(re.search(rb"/MediaBox \[0 0 ([\d.]+)", download.value.path().read_bytes())[1])
    assert points / 72 * 25.4 == pytest.approx(80, abs=1)

    settle(page)
    command(page, "docmanager:save")
    page.reload()
    command(page, "docmanager:open", path=name)
    expect(graph).to_have_attribute("data-state", "current")
    title, subtitle = (graph.locator(each).bounding_box() for each in (".gtitle", ".gtitle-subtitle"))
    assert title["y"] + title["height"] <= subtitle["y"] + 1

    expect(graph.locator(".spk-frame")).to_have_css("filter", "none")
    command(page, "apputils:change-theme", theme="JupyterLab Dark")
    expect(graph.locator(".spk-frame")).to_have_css("filter", "invert(0.933) hue-rotate(180deg)")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)


def test_bad_input_is_its_message_alone_and_a_bare_figure_offers_no_upload(page, run_all):
    vectors = "[[n // 3, n % 3, n % 7 if n else float('nan')] for n in range(60)], [f's{n // 3}' for n in range(60)]"
    run_all(f"from spkbench import Study\nStudy.from_vectors({vectors}).compare('cosine').det()", "Study('mistyped')")
    said = page.locator("[data-mime-type='application/vnd.jupyter.stderr']")
    expect(said).to_have_count(2)
    warning, error = (text.strip() for text in said.all_text_contents())
    assert warning.startswith("Warning: Left out") and "\n" not in warning
    message, remedy = error.splitlines()
    assert message.startswith("InputError: ") and "mistyped" in message and 'options = {"pattern"' in remedy
    expect(page.locator(".modebar-btn[data-title=Zoom]")).to_be_attached()
    assert not page.locator(".modebar-btn[data-title*=Share]").count()


def test_figures_fit_their_cell_and_controls_stay_in_view(page, run_all):
    explorers = ["speech.Sound", "speech.Cepstrum", "speech.Warping", "supervectors.Blocks", "bottleneck.Bottleneck"]
    wide = "study.compare('svm', 'laplacian:6,k=5,weights=heat,transductive+distance+zt', on='development')"
    table = "study.compare('svm', 'nap:2,cap+pca:8,whole,whiten=0.5,cap+lnorm+wccn:shrinkage=0.7+cosine+s+calibrate')"
    run_all(STUDY, *(f"show({name}Explorer(study))" for name in explorers), f"show({wide}.det(), {table})")
    settle(page)
    expect(page.locator(".spk-panel-figure .legend")).to_be_attached()
    parts = page.locator(".spk-panel :is(.legend, .colorbar, .gtitle)")
    overhang = "part => part.getBoundingClientRect().right - part.closest('.spk-panel').getBoundingClientRect().right"
    assert parts.count() > 15 and max(parts.evaluate_all(f"all => all.map({overhang})")) <= 1
    window = page.locator(".jp-WindowedPanel-outer").bounding_box()
    assert all(box.bounding_box()["height"] < window["height"] for box in page.locator(".spk-panel").all())
    outputs = page.locator(".spk-panel, .jp-OutputArea table")
    edges = outputs.evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")
    assert max(edges) <= window["x"] + window["width"]

    explorer = page.locator(".spk-explorer").last
    for panel, block in (("det", "center"), ("projection", "end")):
        explorer.locator(f".spk-panel-{panel}").evaluate(f"panel => panel.scrollIntoView({{block: '{block}'}})")
        for each in (f".spk-panel-{panel}", ".spk-control-beta", ".spk-panel-player"):
            expect(explorer.locator(each)).to_be_in_viewport(ratio=0.95)


def test_the_manifold_explorer_follows_drags_and_clicks(page, run_all):
    run_all(STUDY, "show(manifolds.ManifoldExplorer(study, k=5, G=500, scorer='cosine'))")
    settle(page)
    explorer = page.locator(".spk-explorer")
    embedding, det, player, eers = (explorer.locator(f".spk-panel-{n}") for n in ("embedding", "det", "player", "map"))
    expect(explorer.locator(".spk-limits")).to_contain_text("G stops at 12 here: a block has only 12 numbers.")
    expect(det.locator(".legend")).to_contain_text("laplacian:12,k=5+cosine")
    explorer.evaluate("each => each.scrollIntoView()")

    curve = det.locator("path.js-line").nth(1)
    opening = curve.get_attribute("d")
    k, G = drag(page, explorer, "k", 30), drag(page, explorer, "G", -50)
    assert k > 5 and G < 12
    expect(embedding).to_contain_text(f"k = {k}")
    expect(det).to_contain_text(f"laplacian:{G},k={k}+cosine")
    settle(page)
    assert curve.get_attribute("d") != opening
    for each in (det, explorer.locator(".spk-panel-graph"), explorer.locator(".spk-panel-difference")):
        expect(each).to_be_in_viewport(ratio=0.7)

    speaker = embedding.locator(".legendtext").last.text_content()
    embedding.locator(".scatterlayer .point").last.click(force=True)
    page.wait_for_function("document.querySelector('.spk-panel-player audio')?.duration > 2")
    expect(player).to_contain_text(f"speaker {speaker}")
    page.wait_for_function(
        "document.querySelector('.spk-panel-embedding .js-plotly-plot').data.at(-1).name == 'selected'"
    )
    ring, dot = embedding.locator(".scatterlayer .point").all()[:-3:-1]
    assert ring.get_attribute("transform") == dot.get_attribute("transform")

    expect(explorer.locator(".spk-control-view")).to_be_hidden()
    explorer.get_by_role("button", name="More controls").click()
    explorer.locator(".spk-control-view select").select_option("3-D")
    explorer.get_by_role("button", name="More controls").click()
    expect(embedding.locator("canvas").first).to_be_visible()
    settle(page)
    points = embedding.locator(".js-plotly-plot").evaluate(LONE_POINTS)
    assert len(points) >= 3
    for x, y, segment in points[:3]:
        page.mouse.move(x, y)
        expect(embedding.locator(".hovertext")).to_contain_text(segment)
        page.mouse.click(x, y)
        expect(player).to_contain_text(segment)
        settle(page)

    explorer.get_by_role("button", name="Compute the k × G map").click()
    cell = eers.locator(".heatmap-label").nth(8)
    cell.evaluate("cell => cell.scrollIntoView({block: 'center'})")
    settle(page)
    cell.click(force=True)
    page.wait_for_function("""() => {
        const cell = document.querySelectorAll(".spk-panel-map .heatmap-label")[8].getBoundingClientRect();
        const frame = document.querySelector(".spk-panel-map .shapelayer path")?.getBoundingClientRect();
        return frame?.left < cell.left && cell.right < frame.right && frame.top < cell.top && cell.bottom < frame.bottom
    }""")


def run_cell(page, number, source=None):
    """Runs a cell again, perhaps with a new source, and waits for its end."""
    script = """async ([number, source]) => {
        const notebook = jupyterapp.shell.currentWidget.content;
        notebook.deselectAll();
        notebook.activeCellIndex = number;
        if (source) notebook.activeCell.model.sharedModel.setSource(source);
        await jupyterapp.commands.execute("notebook:run-cell");
    }"""
    page.evaluate(script, [number, source])


def saved_text(page, path):
    command(page, "docmanager:save")
    return path.read_text("utf-8")


def until_saved(page, path, holds):
    deadline = time.monotonic() + PATIENCE / 1000
    while not holds(saved_text(page, path)):
        assert time.monotonic() < deadline
        page.wait_for_timeout(200)


def test_what_was_built_on_a_cell_is_marked_when_it_runs_again_and_a_report_is_saved(page, run_all, folder):
    opening = "from spkbench.notebook import Chapter\nstudy = Chapter('x', corpus=source, components=12).study"
    exploring = "explorer = bottleneck.BottleneckExplorer(study, beta=None, G=3)\nshow(explorer)"
    reporting = "from spkbench.explore.tuning import ReportButton\nshow(ReportButton(explorer))"
    later = [f"show('sentence {number}')" for number in range(30)]
    path = folder / "books" / run_all(STUDY + "first = study", "source = first", opening, exploring, reporting, *later)
    settle(page)
    report, button = page.locator(".spk-panel-report"), page.locator("button", has_text="on the evaluation trials")
    G = drag(page, page, "G", 30)
    expect(button).to_contain_text(f"Report gib:{G}+distance+zt")

    run_cell(page, 3)
    expect(report.get_by_role("status")).to_contain_text("has been run again")
    expect(button).to_have_attribute("inert", "")
    run_cell(page, 4)
    button.click()
    expect(report).to_contain_text("gib:3+distance+zt")
    assert "tuned" not in report.inner_text()
    until_saved(page, path, lambda text: "gib:3+distance+zt" in json.dumps(json.loads(text)["cells"][4]["outputs"]))
    expect(page.locator(".jp-Cell").nth(4).locator("table:visible")).to_have_count(1)

    run_cell(page, 1, "source = 'mistyped'")
    run_cell(page, 2)
    expect(page.locator(".spk-panel-curve").get_by_role("status")).to_contain_text("Out of date. A cell that")
    run_cell(page, 5)
    expect(page.locator(".jp-Cell").nth(5)).to_contain_text("did not finish, so this would be out of date")
    run_cell(page, 0, "pass")
    page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells') }")
    expect(page.locator(".jp-OutputArea-output")).to_have_count(1)
    expect(page.locator(".jp-OutputArea-output")).to_contain_text("mistyped")


def test_voices_are_recorded_or_uploaded_and_leave_no_trace_that_was_not_asked_for(page, run_all, folder):
    voices = "from spkbench.explore.voices import *\nvoices = Voices(study)"
    shown = "show(VoiceExplorer(voices), PeopleExplorer(voices))"
    path = folder / "books" / run_all(STUDY, voices, shown, SPIRAL, "import ipywidgets\nipywidgets.Label('my' + 'own')")
    settle(page)
    recorder = page.locator(".spk-recorder")
    expect(page.locator(".spk-control-name")).to_be_hidden()
    recorder.get_by_label("Who is speaking?").fill("Ann")
    recorder.get_by_role("button", name="Record").click()
    expect(recorder.get_by_role("status")).to_contain_text(re.compile(r"Recording: ([3-9]|\d\d) s"))
    recorder.get_by_role("button", name="Stop").click()
    expect(recorder.get_by_role("status")).to_contain_text("Added Ann 1")
    expect(page.locator(".spk-panel-supervector")).to_contain_text("a supervector of 72 numbers")

    recorder.get_by_label("Who is speaking?").fill("")
    soundfile.write(folder / "Bo.wav", speak(0, 51, 0, 0, 20.0), RATE, "DOUBLE")  # so large that it goes in parts
    with page.expect_file_chooser() as chooser:
        recorder.get_by_role("button", name="Upload files").click()
    chooser.value.set_files(folder / "Bo.wav")
    expect(page.locator(".spk-panel-distances")).to_contain_text(re.compile("Ann 1.*Bo 1"))
    page.wait_for_function("document.querySelector('.spk-panel-clip audio')?.duration > 19")

    settle(page)
    command(page, "@jupyter-widgets/jupyterlab-manager:saveWidgetState")
    page.wait_for_function("jupyterapp.commands.isToggled('@jupyter-widgets/jupyterlab-manager:saveWidgetState')")
    command(page, "docmanager:save")
    saved = path.read_text("utf-8")
    assert "myown" in json.dumps(json.loads(saved)["metadata"])  # the reader's widgets were saved
    assert not [trace for trace in ("audio/mpeg", "Spectrogram", "Distances between", "Ann 1") if trace in saved]

    # The list was empty when its panels were drawn. A choice that the kernel does not hear must still mark them.
    clip, choose = page.locator(".spk-panel-clip"), page.locator(".spk-control-name select")
    page.evaluate("""() => {
        const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel, held = [];
        kernel._sendMessage = (message) => held.push(message);
        window.hear = () => (delete kernel._sendMessage, held.forEach((message) => kernel._sendMessage(message)));
    }""")
    choose.select_option("Ann 1")
    expect(clip.get_by_role("status")).to_contain_text("Out of date. Waiting for the kernel")
    page.evaluate("hear()")
    settle(page)
    page.get_by_role("button", name="Forget this one").click()
    expect(choose.locator("option")).to_have_text(["Bo 1"])

    run_cell(page, 2, f"voices.keep = True\n{shown}")
    until_saved(page, path, lambda text: "audio/mpeg" in text)
    recorder.get_by_role("button", name="Forget all").click()
    until_saved(page, path, lambda text: "audio/mpeg" not in text and "Bo 1" not in text)

    run_cell(page, 1)
    expect(page.locator(".spk-panel-distances")).to_have_attribute("data-state", "replaced")
    expect(recorder).to_have_attribute("inert", "")
    run_cell(page, 2)
    expect(recorder).not_to_have_attribute("inert", "")
    settle(page)
    command(page, "docmanager:save")
    page.evaluate("async () => { await jupyterapp.shell.currentWidget.sessionContext.restartKernel() }")
    expect(recorder).to_have_attribute("inert", "")

    page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    command(page, "docmanager:open", path=path.name)
    expect(page.get_by_text("myown", exact=True)).to_be_attached()
    expect(page.locator(".jp-Cell").nth(3).locator(".jp-RenderedPlotly").first).to_be_visible()
    expect(page.locator(".spk-panel, .jp-Cell :text('Error displaying'):visible")).to_have_count(0)

import base64
import io
import json
import threading
import warnings

import numpy as np
import pytest
import soundfile

from spkbench.errors import InputError
from spkbench.explore import Clip, Explorer, Panel, memo, slider
from spkbench.explore.explorer import CountSlider
from spkbench.figures import for_paper, save_figure
from spkbench.notebook import display
from spkbench.runtime.parallel import tracked

SECONDS = 60  # only so that a fault cannot hang the tests


def explorer_of(draw, **options):
    explorer = Explorer("Test", a=slider("a", 1, range(5)), b=slider("b", 1, range(5)))
    panel = explorer.add_panel("view", draw, **options)
    explorer.arrange(["a", "b"], [panel])
    return explorer, panel


def test_a_newer_setting_replaces_an_older_one_which_is_never_shown():
    started, release, computed, shown = threading.Event(), threading.Event(), [], []

    def draw(a):
        computed.append(a)
        if a == 2:
            started.set()
            assert release.wait(SECONDS)
        return f"a is {a}"

    explorer, panel = explorer_of(draw)
    explorer.wait(SECONDS)
    panel.observe(lambda change: shown.append(change.new), "_html")
    explorer.set(a=2)
    assert started.wait(SECONDS)
    explorer.set(a=3).set(a=4)
    assert (panel.state, panel.content) == ("stale", "a is 1")
    release.set()
    explorer.wait(SECONDS)
    assert (computed, shown, panel.state) == ([1, 2, 4], ["<p>a is 4</p>"], "current")


def test_work_shows_its_progress_and_is_abandoned_at_the_next_report():
    started, release, steps = threading.Event(), threading.Event(), []

    def draw(a):
        for step in tracked(range(3), 3, "Steps"):
            steps.append((a, step))
            started.set()
            assert release.wait(SECONDS)
        return "done"

    explorer, panel = explorer_of(draw)
    assert started.wait(SECONDS)
    assert panel.status.startswith("Steps: ") and panel.progress is not None
    explorer.set(a=2)
    release.set()
    explorer.wait(SECONDS)
    assert steps == [(1, 0), (2, 0), (2, 1), (2, 2)]


def test_an_error_shows_in_the_panel_and_the_next_setting_recovers():
    explorer, panel = explorer_of(lambda a: f"{1 / a}")
    explorer.set(a=0).wait(SECONDS, check=False)
    assert (panel.state, panel.status) == ("failed", "ZeroDivisionError: division by zero")
    with pytest.raises(ZeroDivisionError):
        explorer.wait(SECONDS)
    assert explorer.set(a=2).wait(SECONDS).panels["view"].content == "0.5"


def test_a_panel_follows_only_the_controls_that_it_names():
    calls = []
    explorer, _ = explorer_of(lambda a: str(calls.append(a)))
    explorer.wait(SECONDS).set(b=3).wait(SECONDS)
    assert calls == [1]
    with pytest.raises(InputError, match="offers 0, 1, 2, 3, 4"):
        explorer.set(a=9)


def test_a_requested_panel_goes_out_of_date_when_a_control_moves():
    explorer, panel = explorer_of(lambda a: f"a is {a}", button="Go", slow=True)
    assert (explorer.wait(SECONDS).panels["view"].state, panel.content) == ("waiting", None)
    explorer.children[1].children[0].children[0].click()
    assert explorer.wait(SECONDS).panels["view"].content == "a is 1"
    assert explorer.set(a=2).wait(SECONDS).panels["view"].state == "waiting"


def test_a_slider_that_can_go_no_higher_says_so():
    explorer = Explorer("Test", G=CountSlider("G", 500, {128: "why", 200: "no"}), k=CountSlider("k", 3, {60: "so"}))
    explorer.arrange(["G", "k"])
    assert explorer._limits.value == "G stops at 128 here: why."
    assert explorer.set(G=5)._limits.value == ""
    assert explorer.set(k=60)._limits.value == "k stops at 60 here: so."


def test_whatever_shows_one_figure_can_be_saved(tmp_path):
    figure = {"data": [{"y": [1, 2], "name": "my curve"}], "layout": {}}
    explorer, panel = explorer_of(lambda: figure)
    for thing in (figure, panel, explorer, (each for each in (figure, "a table"))):
        assert "my curve" in save_figure(thing, tmp_path / "a.html").read_text("utf-8")
    for thing in (figure, panel, explorer, (each for each in (figure, "a table"))):
        printed = for_paper(thing)
        assert (printed.data[0].name, printed.layout.width) == ("my curve", 302)
    for thing, message in (([figure, figure], "holds 2 figures"), ("a table", "holds no figure")):
        with pytest.raises(InputError, match=message):
            save_figure(thing, tmp_path / "b.html")


def test_threads_share_one_computation_and_old_answers_are_dropped():
    calls, together = [], threading.Barrier(4)
    once = memo(lambda n: calls.append(n), size=2)
    threads = [threading.Thread(target=lambda: (together.wait(), once(1))) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    for n in (2, 1, 3, 1, 2):
        once(n)
    assert calls == [1, 2, 3, 2]


def test_packed_coordinates_keep_their_values_and_shape():
    z = np.arange(6, dtype=np.float32).reshape(3, 2).T
    sent = json.loads(Panel({"data": [{"type": "heatmap", "z": z}], "layout": {}})._figure)["data"][0]["z"]
    assert sent["shape"] == "2, 3"
    assert np.frombuffer(base64.b64decode(sent["bdata"]), "f4").tolist() == z.ravel().tolist()


def test_a_clip_is_small_and_sounds_like_its_samples():
    tone = np.sin(2 * np.pi * 440 * np.arange(5 * 16000) / 16000).astype(np.float32)
    clip = Clip(tone, 16000, "<b>x")
    samples, rate = soundfile.read(io.BytesIO(clip.mp3()))
    assert len(clip.mp3()) < 40_000
    assert np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) == pytest.approx(440, abs=1)
    assert "&lt;b&gt;x" in clip._repr_html_()


def test_a_warning_follows_an_explorers_stills_since_the_widget_hides_what_comes_next(monkeypatch):
    shown, outputs = threading.Event(), []
    monkeypatch.setattr(display, "display", lambda data, **_: (outputs.append("output"), shown.set()))
    monkeypatch.setattr(display, "unattended", lambda: False)
    monkeypatch.setattr(warnings, "showwarning", lambda message, *_: outputs.append(str(message)))
    explorer = Explorer("Late")
    explorer.arrange(
        [explorer.add_panel("text", lambda: shown.wait(SECONDS) and (warnings.warn("late", stacklevel=1) or "a"))]
    )
    display.show(explorer)
    assert outputs == ["output", "output", "late"]

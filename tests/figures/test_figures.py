import shutil
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest
from scipy.stats import norm

from spkbench.corpus.protocol.trials import Trials
from spkbench.errors import InputError
from spkbench.figures import (
    bayes_error_figure,
    colour_of,
    det_figure,
    export,
    line_styles,
    save_figure,
    tippett_figure,
    to_svg,
)
from spkbench.figures.intervals import IntervalRow, interval_figure
from spkbench.results import Result


def result_of(same, different, system="svm", **fields):
    target = np.repeat([True, False], [len(same), len(different)])
    rows = np.zeros(len(target), np.int32)
    return Result(system, np.r_[same, different], Trials(np.array([""]), np.array([""]), rows, rows, target), **fields)


def normal(apart=3.0, count=5000, **fields):
    """True log-likelihood ratios."""
    spread = apart * norm.ppf((np.arange(count) + 0.5) / count)
    return result_of(spread + apart**2 / 2, spread - apart**2 / 2, **fields)


def points_of(figure):
    return next(trace for trace in figure.data if trace.text)


def test_normal_scores_give_a_light_straight_line_with_its_points_marked():
    result = normal(count=150_000)
    figure = det_figure([result])
    curve, points = figure.data[0], points_of(figure)
    shown = (curve.x > -3.1) & (curve.y > -3.1)
    assert shown.sum() > 200 and np.abs(curve.x + curve.y + 3)[shown].max() < 0.01
    assert len(figure.to_json()) < 50_000
    threshold = np.log(9.9)
    assert points.x == pytest.approx([-1.5, -(threshold + 4.5) / 3], abs=0.02)
    assert points.y == pytest.approx([-1.5, (threshold - 4.5) / 3], abs=0.02)
    axis = figure.layout.xaxis
    assert 100 * norm.cdf(axis.tickvals) == pytest.approx(np.array(axis.ticktext, float), rel=1e-3)


def test_tied_scores_draw_through_their_eer():
    figure = det_figure([result_of([1, 1, 1, 2], [0, 1])])
    curve = figure.data[0]
    assert np.hypot(curve.x - norm.ppf(0.3), curve.y - norm.ppf(0.3)).min() < 0.1


@pytest.mark.parametrize("result", [result_of([2, 3], [0, 1]), result_of([0, 1], [2, 3]), result_of([1], [1])])
def test_extreme_results_keep_their_points_in_view(result):
    figure = det_figure([result], band=True)
    low, high = figure.layout.xaxis.range
    assert all(low - 1e-6 <= value <= high + 1e-6 for value in (*points_of(figure).x, *points_of(figure).y))
    assert "nan" not in to_svg(figure)


def test_a_method_keeps_its_colour_and_its_systems_differ_by_dash():
    assert colour_of("svm") == colour_of("distance+zt") == colour_of("baseline")
    assert colour_of("laplacian:64,k=12,transductive+svm") == colour_of("laplacian")
    assert len({colour_of(f"{name}:8+svm") for name in ("pca", "lda", "gib", "isomap", "laplacian", "mine")}) == 6
    assert len({str(line) for line in line_styles([f"pca:{size}+svm" for size in range(12)])}) == 12


@pytest.mark.parametrize("draw", [det_figure, tippett_figure, bayes_error_figure])
def test_marks_show_and_names_stay_text(draw):
    figure = draw([normal(system="<b>x", simulated=True, transductive=True, calibrated=True)])
    assert "simulated, transductive" in figure.layout.title.text
    assert figure.data[0].name.startswith("&lt;b&gt;x (simulated, transductive)")
    assert "<b>x (simulated" in "".join(ElementTree.fromstring(to_svg(figure)).itertext())


def test_tippett_curves_are_the_two_distributions():
    same, different = tippett_figure([normal(calibrated=True)]).data[:2]
    assert same.y == pytest.approx(100 * norm.cdf(same.x * np.log(10), 4.5, 3), abs=0.05)
    assert different.y == pytest.approx(100 * norm.sf(different.x * np.log(10), -4.5, 3), abs=0.05)


def test_bayes_error_at_even_odds_is_twice_the_eer():
    for curve in bayes_error_figure([normal(), normal(2.0, calibrated=True)]).data[:2]:
        assert np.interp(0, curve.x, curve.y) == pytest.approx(2 * norm.cdf(-1), abs=1e-3)
    with pytest.raises(InputError, match="no result is calibrated"):
        bayes_error_figure([normal()])


@pytest.mark.parametrize(("name", "start"), [("a.svg", b"<svg"), ("a.PDF", b"%PDF"), ("a.png", b"\x89PNG")])
@pytest.mark.browser
def test_images_are_saved_in_one_call(tmp_path, name, start):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    assert save_figure(det_figure([normal()]), tmp_path / name).read_bytes().startswith(start)


@pytest.mark.browser
def test_figures_share_a_browser_and_get_a_new_one_if_it_dies(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_MOST_SECONDS", 20)
    export._browser.cache_clear()
    figure = det_figure([normal()])
    save_figure(figure, tmp_path / "a.svg")
    first = export._browser()
    save_figure(figure, tmp_path / "b.svg")
    assert export._browser() is first
    for process in psutil.Process(first.subprocess.pid).children(recursive=True):
        process.kill()
    first.subprocess.wait()
    assert save_figure(figure, tmp_path / "c.svg").read_bytes().startswith(b"<svg")


def test_without_a_browser_html_works_and_images_say_why_not(tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "absent"))
    export._browser.cache_clear()
    figure = det_figure([normal()])
    for name, cause in (("a.png", "needs Chrome"), ("a.doc", "end the name in")):
        with pytest.raises(InputError, match=cause):
            save_figure(figure, tmp_path / name)
    assert "Miss rate" in save_figure(figure, tmp_path / "a.html").read_text()
    assert [path.name for path in tmp_path.iterdir()] == ["a.html"]


def test_a_long_label_of_an_interval_is_broken_after_a_stage():
    label = "fused with ubm:64,cepstra=24,normalisation=none+ivector:200,cap+lnorm+plda: 7.34 %"
    figure = interval_figure([IntervalRow(label, 0, -1, 1)], "Steps", [], "Change")
    lines = figure.layout.yaxis.ticktext[0].split("<br>")
    assert "".join(lines) == label and max(map(len, lines)) <= 47 and all(line[-1] in " +" for line in lines[:-1])


@pytest.mark.parametrize("low", [1e-3, 1e-4, 1e-5, 1e-6])
@pytest.mark.parametrize("high", [0.5, 0.7, 0.85, 0.96, 0.995])
def test_the_labels_of_a_det_axis_do_not_touch_at_the_width_of_a_panel(low, high):
    axis = det_figure([normal()], limits=(low, high)).layout.xaxis
    shown = [(x, text) for x, text in zip(axis.tickvals, axis.ticktext, strict=True) if x >= axis.range[0] - 1e-3]
    pixels = 390 / np.ptp(axis.range)
    for (x, text), (next_x, next_text) in pairwise(shown):
        assert (next_x - x) * pixels > 7 * len(text + next_text) / 2 + 4  # a digit is about 7 pixels wide

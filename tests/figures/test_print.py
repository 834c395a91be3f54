"""What is exported is fit to print."""

import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from scipy.stats import norm

from spkbench.corpus.protocol.trials import Trials
from spkbench.corpus.tables.columns import TextColumn
from spkbench.figures import det_figure, for_paper, save_figure, to_svg
from spkbench.figures.frontier import differences_figure
from spkbench.figures.panels import det_panel
from spkbench.figures.scores import scores_figure
from spkbench.results import Comparison, Result

CHANNELS = [
    "landline telephone",
    "mobile_phone_in_a_moving_car",
    "far-field microphone array",
    "voice over the internet",
]
LONG_NAME = "ubm:64,cepstra=24,normalisation=none+laplacian:64,k=12+svm+calibrate"


def result_of(system="svm", apart=3.0, seed=0, speakers=8, **fields):
    """All pairs of eight recordings from each speaker, some of whom are harder than others."""
    random, owner = np.random.default_rng(seed), np.repeat(np.arange(speakers), 8)
    a, b = (side.astype(np.int32) for side in np.nonzero(~np.eye(len(owner), dtype=bool)))
    names, target = np.arange(len(owner)).astype(str), owner[a] == owner[b]
    scores = random.normal(size=len(a)) + (apart + random.normal(size=speakers)[owner[a]]) * target
    return Result(system, scores, Trials(names, names, a, b, target, owner.astype(str), owner.astype(str)), **fields)


def by_channel(result):
    sides = result.trials.model_rows, result.trials.test_rows
    return replace(result, conditions={"channel": tuple(TextColumn.of(CHANNELS, rows % 4) for rows in sides)})


def text_of(label):
    return label.replace("<br>", "")


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()


def test_a_band_never_rises_and_holds_every_pointwise_interval():
    rose = 0
    for seed in range(4):
        result = result_of(seed=seed, speakers=20)
        (band,) = (trace for trace in det_figure([result], band=True).data if trace.fill)
        x, (low, high) = np.split(band.x, 2)[0], np.split(norm.cdf(band.y), 2)
        pointwise = result.draws.band(norm.cdf(x))
        assert (np.diff(low) <= 0).all() and (np.diff(high[::-1]) <= 0).all()
        assert (low <= pointwise[0] + 1e-4).all() and (high[::-1] >= pointwise[1] - 1e-4).all()
        rose += (np.diff(pointwise) > 1e-3).any()
    assert rose  # or these scores would prove nothing


def test_several_bands_are_edges_in_their_curves_look():
    figure = det_figure([result_of(), result_of("cosine", 2.0), result_of("pca:8+svm", 4.0)], band=True)
    assert not any(trace.fill for trace in figure.data)
    for curve in figure.data[:3]:
        (edges,) = (t for t in figure.data[3:] if t.legendgroup == curve.legendgroup and t.mode == "lines")
        assert (edges.line.color, edges.line.dash) == (curve.line.color, curve.line.dash)
        assert edges.line.width < curve.line.width / 2
    assert to_svg(figure).count('stroke-width="0.75"') == 6


def test_a_figure_for_a_paper_keeps_every_mark():
    marks = {"simulated": True, "trial_set": "development", "tuned_on_evaluation": True}
    results = [result_of(**marks), result_of(LONG_NAME, **marks)]
    comparison = Comparison([by_channel(result) for result in results])
    figures = det_panel(results), scores_figure(results[1]), differences_figure(comparison), comparison.det()
    for figure in (*figures, comparison.by("channel").heat_map(1)):
        assert "(simulated, development trials, tuned on evaluation)" in text_of(for_paper(figure).layout.title.text)
    title = for_paper(det_figure(results, marks=["simulated", "not the papers' sizes"])).layout.title.text
    assert text_of(title).endswith("(simulated, development trials, tuned on evaluation, not the papers' sizes)")


def test_a_figure_for_a_paper_keeps_markup_and_users_text_apart():
    name = "λ<sub>LDA</sub> " + "&lt;b&gt;" * 30
    traces = [{"y": [1], "name": name}, {"y": [2], "name": "hidden", "visible": "legendonly"}]
    (trace,) = for_paper({"data": traces}).data
    assert "<br>" in trace.name and text_of(trace.name) == name
    assert not re.search(r"&\w*<br>", trace.name)
    assert for_paper({"data": traces, "layout": {"xaxis2": {"domain": [0.5, 1]}}}).layout.width == 643  # 170 mm


@pytest.mark.browser
def test_every_label_is_drawn_inside_its_figure(page, tmp_path):
    comparison = Comparison([by_channel(result_of()), by_channel(result_of(LONG_NAME, simulated=True))])
    heat_map = comparison.by("channel").heat_map()
    for figure, selector, expected in [
        (heat_map, ".xtick text, .ytick text", CHANNELS * 2),
        (for_paper(heat_map), ".xtick text, .ytick text", CHANNELS * 2),
        (for_paper(comparison.det()), ".legendtext", [t.name for t in comparison.det().data if t.showlegend is None]),
    ]:
        page.goto(save_figure(figure, tmp_path / "figure.html").as_uri())
        page.locator(selector).first.wait_for()
        labels = page.locator(selector).filter(visible=True)
        assert sorted(labels.all_text_contents()) == sorted(expected)
        frame = page.locator(".main-svg").first.bounding_box()
        for box in (label.bounding_box() for label in labels.all()):
            for start, size in (("x", "width"), ("y", "height")):
                assert frame[start] <= box[start] and box[start] + box[size] <= frame[start] + frame[size]


@pytest.mark.browser
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler")
def test_a_printed_report_loses_no_column_and_splits_no_plot(page, tmp_path):
    results = [result_of(f"{LONG_NAME}+z{n}", 1 + n / 3, n, calibrated=True) for n in range(7)]
    rooms = (TextColumn.of(["booth", "hall"], results[0].trials.test_rows % 2),)
    comparison = Comparison([replace(result, conditions={"room": rooms}) for result in results])
    page.goto((comparison.save(tmp_path) / "report.html").as_uri())
    page.wait_for_function("document.querySelectorAll('figure > .js-plotly-plot:only-child').length == 10")
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    sheets = subprocess.check_output(["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True).split("\f")
    text = " ".join(" ".join(sheets).split())
    for row in comparison.by("room").table().itertuples():
        assert f"{row.eer_percent:.2f} ({row.eer_low:.2f} to {row.eer_high:.2f})" in text
    assert all(f"{result.min_cllr:.3f}" in text and f"Cllr {result.cllr:.3f}" in text for result in results)
    ends = {"Detection error": "False-alarm rate", "Tippett plot": "likelihood ratio", "Bayes error": "prior odds"}
    for heading, axis in ends.items():
        (sheet,) = (sheet for sheet in sheets if heading in sheet)
        assert axis in sheet
    assert all(sheet.count("By room:") == sheet.count("EER (%) of") for sheet in sheets)

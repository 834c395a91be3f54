"""Every control of the manifold and bottleneck explorers, against what the core or scikit-learn gives."""

import numpy as np
import pytest
import sklearn.manifold
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from spkbench import InputError, Study
from spkbench.analysis.bottleneck import WeightCheck, background_block, lda_against_gib
from spkbench.analysis.manifolds import neighbour_table, residual_variance
from spkbench.analysis.sweeps import eer_by_size
from spkbench.corpus.simulated import simulate
from spkbench.explore.bottleneck import BottleneckExplorer, ToyBottleneckExplorer
from spkbench.explore.calls import CallsExplorer
from spkbench.explore.manifolds import ManifoldExplorer, SpiralExplorer
from spkbench.explore.panel import is_figure
from spkbench.explore.tuning import ReportButton
from spkbench.reduce import NeighbourGraph

DEV = "development"


@pytest.fixture(scope="module")
def corpus():
    return simulate(background_speakers=24, evaluation_speakers=8, segment_seconds=3, takes=1)


@pytest.fixture
def study(corpus):
    return Study(corpus, components=12, cepstra=3, folds=2)


def imported(speakers, width, sessions=3, known_sessions=True):
    random = np.random.default_rng(0)
    owner = np.repeat(np.arange(speakers), sessions)
    values = random.standard_normal((speakers, width))[owner] + 0.7 * random.standard_normal((len(owner), width))
    labels = [f"s{n}" for n in range(len(owner))] if known_sessions else None
    return Study.from_vectors(values, [f"<b>{n}" for n in owner], sessions=labels)


def traces(explorer, panel):
    return {trace.name: trace for trace in explorer.panels[panel].figure.data}


def points(explorer, panel, axes="xy"):
    """The coordinates of each row of the corpus that is shown."""
    dots = [trace for trace in explorer.panels[panel].figure.data if trace.customdata is not None]
    return {row: xyz for each in dots for row, *xyz in zip(each.customdata, *(each[a] for a in axes), strict=True)}


def shown_eer(explorer):
    return explorer.panels["det"].figure.data[1].name


def eer_of(study, system, on=DEV):
    return f"{system}: {100 * study.score(system, on).eer:.2f} %"


def changed_by(explorer, **settings):
    before = {name: panel._figure + panel._html for name, panel in explorer.wait().panels.items()}
    explorer.set(**settings).wait()
    return {name for name, panel in explorer.panels.items() if panel._figure + panel._html != before[name]}


def test_every_manifold_control_changes_its_panels_and_no_others(study):
    explorer, scores, shape = (
        ManifoldExplorer(study, k=5, G=6),
        {"det", "difference"},
        {"embedding", "spectrum", "residual"},
    )
    moves = {
        "k": (7, shape | scores | {"pieces", "graph"}),
        "G": (5, scores | {"spectrum", "residual"}),
        "block": (3, shape | {"pieces", "graph"}),
        "weights": ("heat", shape | scores),
        "method": ("isomap", shape | scores),
        "transductive": (True, shape | scores | {"pieces", "graph"}),
        "scorer": ("cosine", scores),
        "on": ("evaluation", shape | scores | {"pieces", "graph"}),
        "colour": ("sex", {"embedding"}),
        "view": (3, {"embedding"}),
        "last": (True, {"embedding"}),
        "edges": (False, {"embedding"}),
    }
    assert moves.keys() == explorer.controls.keys()
    for name, (value, panels) in moves.items():
        assert changed_by(explorer, **{name: value}) == panels, name
    assert explorer.controls["weights"].disabled


@pytest.mark.parametrize(
    ("settings", "system"),
    [
        ({"k": 4, "G": 3}, "laplacian:3,k=4+svm"),
        ({"weights": "heat", "transductive": True}, "laplacian:6,k=5,weights=heat,transductive+svm"),
        ({"method": "isomap", "weights": "heat", "scorer": "distance+zt"}, "isomap:6,k=5+distance+zt"),
    ],
)
def test_the_sliced_det_is_that_of_the_system_run_whole(study, settings, system):
    explorer = ManifoldExplorer(study, k=5, G=6).set(**settings)
    assert (explorer.system, shown_eer(explorer)) == (system, eer_of(study, system))


@pytest.mark.parametrize("scorer", ["distance+zt", "distance+s", "svm"])
def test_after_any_walk_the_scores_are_those_of_a_fresh_run(study, scorer):
    walks = {
        BottleneckExplorer(study, scorer=scorer): [
            {"beta": 5},
            {"G": 9},
            {"G": 8},
            {"beta": 100},
            {"G": 2},
            {"beta": 3},
        ],
        ManifoldExplorer(study, k=5, G=6, scorer=scorer): [
            {"G": 5},
            {"k": 8},
            {"G": 9},
            {"transductive": True},
            {"G": 1},
        ],
    }
    for explorer, walk in walks.items():
        for move in walk:
            shown, fresh = explorer.wait().set(**move).wait().derive("result"), study.score(explorer.system, DEV)
            np.testing.assert_allclose(shown.scores, fresh.scores, atol=1e-3, err_msg=explorer.system)
            assert (shown.label, shown.dimension) == (fresh.label, fresh.dimension)


def test_the_clip_the_curves_and_the_errors_follow_the_calls(study):
    explorer, gib = CallsExplorer(study, calls=0, G=4), "gib:4+distance+zt"
    assert changed_by(explorer, calls=2) == {"clip", "curve", "eigenvalues", "det", "table"}
    assert eer_of(study.variant(calls=2), gib) in traces(explorer, "det")
    assert "simulated calls" in explorer.panels["curve"].figure.layout.title.subtitle.text
    drawn = traces(explorer.request("sweep").wait(), "sweep")[gib]
    expected = [100 * study.variant(calls=each).score(gib, DEV).eer for each in (0, 0.5, 1, 2, 4)]
    assert explorer.panels["sweep"].content["layout"]["xaxis"]["ticktext"] == ["0", "0.5", "1", "2", "4"]
    assert list(drawn.y) == pytest.approx(expected)


def test_a_scorer_with_stages_that_the_sliders_would_skip_is_refused(study):
    with pytest.raises(InputError, match="give one scorer"):
        BottleneckExplorer(study, scorer="lnorm+distance")


def test_the_next_step_is_scored_before_it_is_asked_for(study, monkeypatch):
    explorer, scored = ManifoldExplorer(study, k=5, G=6).wait(), []
    explorer.set(k=6).wait().ahead.wait()
    monkeypatch.setattr(explorer.ahead, "submit", lambda work: None)
    monkeypatch.setattr(study, "score_vectors", lambda *given: scored.append(given))
    assert "laplacian:6,k=7+svm" in shown_eer(explorer.set(k=7).wait()) and not scored


@pytest.mark.parametrize(("to", "ahead"), [(7, [8, 6]), (4, [3, 5])])
def test_the_step_onward_is_scored_before_the_step_back(study, monkeypatch, to, ahead):
    explorer, asked = ManifoldExplorer(study, k=5, G=6).wait(), []
    derive = explorer.derive
    monkeypatch.setattr(explorer, "derive", lambda name, **k: asked.append(k["k"]) if k else derive(name))
    explorer.set(k=to).wait().ahead.wait()
    assert asked == ahead


def test_the_embedding_and_its_graph_are_scikit_learns_isomap(study):
    explorer = ManifoldExplorer(study, k=8, G=6, method="isomap").set(block=2, view=3)
    experiment, block = study.experiments(DEV)[0], study.vectors((), DEV)[0].blocks()[1].astype(float)
    background = len(experiment.speakers)
    oracle = sklearn.manifold.Isomap(n_neighbors=8, n_components=6).fit(block[:background])
    ridge = Ridge(0.01 * background * block[:background].var(axis=0).mean()).fit(block[:background], oracle.embedding_)
    expected = np.abs(ridge.predict(block))

    def drawn():
        shown = points(explorer, "embedding", "xyz")
        return np.abs([shown[row] for row in experiment.table["corpus_row"]])

    np.testing.assert_allclose(drawn(), expected[:, :3], atol=1e-4)
    links = oracle.nbrs_.kneighbors_graph()
    assert len(traces(explorer, "embedding")["edges"].x) == 3 * (links + links.T).nnz // 2
    np.testing.assert_allclose(traces(explorer, "spectrum")["kept"].y, oracle.embedding_.var(axis=0), rtol=1e-4)
    explorer.set(last=True)
    np.testing.assert_allclose(drawn(), expected[:, 3:], atol=1e-4)
    explorer.set(G=1)
    assert not drawn()[:, 1:].any()


def test_the_placements_stand_side_by_side_as_the_systems_run_whole(study):
    explorer = ManifoldExplorer(study, k=5, G=6)
    shown = {result.system: result.eer for result in explorer.placements(controls=True)}
    for system in ("pca:6,whiten+svm", "isomap:6,k=5,placement=paths+svm", "laplacian:6,k=5,placement=nystrom+svm"):
        assert shown[system] == pytest.approx(study.score(system, DEV).eer)
    assert (len(shown), len(explorer.placements())) == (9, 6)


def test_colours_follow_the_labels_and_a_click_plays_that_segment(study):
    explorer, segments = ManifoldExplorer(study, k=5, G=6), study.corpus.segments
    for colour in ("speaker", "session", "sex"):
        named = [
            t
            for name, t in traces(explorer.set(colour=colour), "embedding").items()
            if name[:3] in ("sim", "fem", "mal")
        ]
        assert len(named) >= 2
        for trace in named:
            assert set(segments[colour].iloc[list(trace.customdata)]) == {
                trace.name[0] if colour == "sex" else trace.name
            }
    row = named[0].customdata[0]
    assert (segments["role"].iloc[list(points(explorer, "embedding"))] == "background").all()
    assert "<audio" not in explorer.player._html
    explorer.panels["embedding"]._handle_custom_msg({"kind": "click", "point": row}, [])
    assert explorer.wait().player.content.caption.startswith(segments["segment"][row])
    assert "<audio" in explorer.player._html and "simulated" in explorer.player._html


def test_the_map_is_computed_on_request_and_a_click_adopts_a_cell(study):
    explorer = ManifoldExplorer(study, k=5, G=6, scorer="cosine").wait()
    assert explorer.panels["map"].content is None
    heat = explorer.request("map").panels["map"].figure.data[0]
    assert np.shape(heat.text) == (4, 6)
    k, G = heat.customdata[1][3]
    explorer.panels["map"]._handle_custom_msg({"kind": "click", "point": [k, G]}, [])
    assert (
        shown_eer(explorer) == eer_of(study, f"laplacian:{G},k={k}+cosine") == f"{explorer.system}: {heat.text[1][3]} %"
    )
    assert explorer.panels["map"].state == "current"
    assert explorer.set(method="isomap").wait().panels["map"].state == "waiting"


def test_nothing_is_reported_until_asked_and_a_second_setting_is_marked_in_any_later_study(corpus, tmp_path):
    def explorer(components=12):  # as when the set-up cell is run again, in this kernel or a new one
        return BottleneckExplorer(Study(corpus, components=components, cepstra=3, folds=2, cache=tmp_path), G=3).wait()

    def marks(button):
        return [each.tuned_on_evaluation for each in button.request("report").wait().panels["report"].content]

    button = ReportButton(first := explorer(), "pca").wait()
    assert button.panels["report"].content is None
    first.set(G=4).wait()  # chosen on the development trials
    assert marks(button) == marks(button) == [False] * 3
    assert "gib:4+" in button.panels["report-det"].figure.data[1].name
    assert not explorer().set(G=4).wait().report()[1].tuned_on_evaluation
    assert marks(ReportButton(explorer(components=10).set(G=4).wait(), "pca")) == [False, True, False]
    first.set(G=5).wait()
    assert "Report gib:5+distance+zt " in button.buttons["report"].description
    assert marks(button) == [False, True, False, False]
    assert button.panels["report"].content[3].system == "gib:4+distance+zt"
    assert not explorer().set(G=4).wait().report()[1].tuned_on_evaluation
    assert explorer().set(G=5).wait().report()[1].tuned_on_evaluation

    def manifolds():
        return ManifoldExplorer(Study(corpus, components=12, cepstra=3, folds=2, cache=tmp_path), k=5, G=6).wait()

    looked = manifolds()
    assert DEV in looked.panels["det"].figure.layout.title.subtitle.text
    assert "tuned on evaluation" in looked.set(on="evaluation").wait().panels["det"].figure.layout.title.subtitle.text
    assert manifolds().report()[1].tuned_on_evaluation


def test_the_curve_and_the_sentence_give_one_count_of_what_is_kept():
    study = imported(speakers=41, width=30)
    explorer, counts = BottleneckExplorer(study), set()
    for beta in (1.5, 2, 3, 6):
        count = explorer.set(beta=beta).wait().panels["curve"].figure.data[-1].name.split()[3]
        assert f"keeps {count} of 30 numbers in the first fold" in explorer.panels["difference"].content
        counts.add(study.score(explorer.system, DEV).dimension - int(count))
    assert counts != {0}  # the folds do differ


def test_every_bottleneck_control_changes_its_panels_and_no_others(study):
    explorer, scores = BottleneckExplorer(study, beta=3, G=4), {"det", "difference"}
    everything = {"curve", "sizes", "eigenvalues", "projection"} | scores
    moves = {
        "beta": (10, everything),
        "G": (2, everything),
        "rule": ("beta", everything),
        "block": (2, {"projection"}),
        "alone": (True, {"curve", "sizes"}),
        "scorer": ("svm", scores),
        "on": ("evaluation", everything),
    }
    assert moves.keys() == explorer.controls.keys()
    for name, (value, panels) in moves.items():
        assert changed_by(explorer, **{name: value}) == panels, name


@pytest.mark.parametrize(("settings", "stage"), [({"beta": 5}, "gib:beta=5"), ({"G": 2}, "gib:2")])
def test_the_weighed_solution_is_the_system_run_whole(study, settings, stage):
    explorer = BottleneckExplorer(study, beta=3, G=4).set(**settings)
    assert shown_eer(explorer) == eer_of(study, f"{stage}+distance+zt")
    vectors, table = study.vectors(stage, DEV)[0], study.experiments(DEV)[0].table
    assert tuple(np.array(traces(explorer, "eigenvalues")["kept"].x[::2]) - 0.5) == vectors.widths
    shown, tested = points(explorer, "projection"), table[~table["background"]]
    np.testing.assert_allclose(
        [shown[row] for row in tested["corpus_row"]], vectors.blocks()[0][tested.index, :2], atol=1e-4
    )


def test_the_star_is_the_mutual_information_of_the_projected_background():
    study = imported(speakers=80, width=5)  # enough segments that nothing is shrunk
    explorer, speakers = BottleneckExplorer(study, beta=5), study.experiments(DEV)[0].speakers
    signal = study.vectors("gib:beta=5", DEV)[0].values[: len(speakers)].astype(float)
    means = np.array([signal[speakers == each].mean(axis=0) for each in speakers])
    total, within = (
        np.log2(np.linalg.det(np.cov(x.T, bias=True) + np.eye(x.shape[1]))) / 2 for x in (signal, signal - means)
    )
    star = explorer.panels["curve"].figure.data[-1]
    assert (star.x[0], star.y[0]) == pytest.approx((total, total - within), rel=1e-4)
    last = explorer.information.by_size().iloc[-1]
    assert 0 < last.shuffled < last.fitted / 2 and 0 < last.held_out < last.fitted


def test_a_beta_that_keeps_nothing_is_explained_in_the_panel(study):
    explorer = BottleneckExplorer(study, beta=1).wait(check=False)
    assert explorer.panels["det"].state == "failed" and "Raise β above" in explorer.panels["det"].status
    assert explorer.panels["curve"].state == "current"
    explorer.set(beta=10).wait()


@pytest.mark.parametrize(
    ("speakers", "width", "known_sessions"), [(40, 20, True), (12, 200, False), (8, 2, True), (6, 40, True)]
)
def test_limits_follow_imported_and_small_data(speakers, width, known_sessions):
    study = imported(speakers, width, known_sessions=known_sessions)
    for explorer in (
        ManifoldExplorer(study),
        ManifoldExplorer(study, method="isomap"),
        BottleneckExplorer(study, beta=None),
    ):
        assert explorer.controls["block"].disabled and "no audio" in explorer.player.content
        for end in ("max", "min"):
            explorer.set(**{n: getattr(c, end) for n, c in explorer.controls.items() if n in ("k", "G")}).wait()
            assert shown_eer(explorer) == eer_of(study, explorer.system, explorer.settings["on"])
        drawn = "".join(panel._figure for panel in explorer.panels.values() if is_figure(panel.content))
        assert "&lt;b&gt;" in drawn and "u003cb\\u003e" not in drawn
        assert [each.system for each in explorer.report()][:2] == [explorer.settings["scorer"], explorer.system]
    with pytest.raises(InputError, match="goes from 1 to"):
        explorer.set(G=500)


def test_a_limit_is_the_methods_own_and_says_why():
    explorer = ManifoldExplorer(imported(12, 200), k=3, G=500, scorer="cosine")
    most = min(len(each.speakers) for each in explorer.study.experiments(explorer.settings["on"])) - 1
    assert explorer.limits.startswith(f"G stops at {most} here: there are only {most + 1} segments in ")
    assert f"pca:{(most + 1) // 3}+cosine" == explorer.wait().placements()[1].system
    assert f"G stops at {(most + 1) // 3} here: Isomap needs" in explorer.set(method="isomap").wait().limits
    assert "a block has only 2 numbers" in BottleneckExplorer(imported(20, 2)).wait().limits


def test_after_a_pause_any_G_is_ready(study, monkeypatch):
    monkeypatch.setattr("spkbench.explore.tuning._SECONDS_AHEAD", 600)
    explorer = BottleneckExplorer(study, scorer="cosine").wait().set(G=4).wait()
    explorer.ahead.wait()
    monkeypatch.setattr(study, "score_vectors", None)
    assert "gib:1+" in shown_eer(explorer.set(G=1).wait()) and "gib:9+" in shown_eer(explorer.set(G=9).wait())


def test_the_sweep_and_the_tables_agree_with_the_systems_run_whole(study):
    table = eer_by_size(study, ["pca", "pca,whiten", "gib"]).set_index(["stage", "G"])["eer_percent"]
    assert table["pca,whiten", 2] == pytest.approx(100 * study.score("pca:2,whiten+distance+zt", DEV).eer)
    assert table["pca", 12] == pytest.approx(table["baseline", 12])  # a rotation
    assert table["gib"].index.max() == study.most_directions("gib", DEV)
    lda, gib, mixed = BottleneckExplorer(study, G=4).weighings()
    np.testing.assert_allclose(mixed.scores, lda.scores, atol=1e-3)
    assert np.abs(gib.scores - lda.scores).max() > 0.01
    shares = neighbour_table(study, 2)
    background = len(study.experiments(DEV)[0].speakers)
    assert shares.loc["speaker", "By chance"] == pytest.approx(100 * 2 / (background - 1), abs=0.06)


def test_the_checks_of_the_paper(study):
    block, speakers = background_block(study, DEV)
    check, twins = WeightCheck.of(block, speakers), lda_against_gib(block, speakers)
    assert check.largest_gap < 1e-3 < 1 < check.minimised.max() and check.printed.max() < 1e-6
    assert twins["degrees_apart"].max() < 1e-2 and twins["eigenvalue_gap"].max() < 1e-9
    np.testing.assert_allclose(twins["gib_weight"] / twins["lda_weight"], np.sqrt(1 - twins["gib_eigenvalue"]))


def test_residual_variance_is_one_less_the_squared_correlation():
    cloud = np.random.default_rng(0).standard_normal((40, 3))
    graph, apart = NeighbourGraph.of(cloud, 39), ~np.eye(40, dtype=bool)  # complete, so geodesics are straight
    straight = cdist(cloud, cloud)[apart]
    expected = [1 - np.corrcoef(straight, cdist(cloud[:, :G], cloud[:, :G])[apart])[0, 1] ** 2 for G in (1, 2, 3)]
    np.testing.assert_allclose(residual_variance(graph, cloud), expected, atol=1e-5)


def test_the_toys_show_what_the_notebooks_say():
    spiral = SpiralExplorer(k=8)

    def agreement():
        return {name: np.corrcoef(each.x, each.y)[0, 1] for name, each in traces(spiral, "unrolled").items()}

    assert agreement()["Isomap"] > 0.99 and agreement()["Laplacian"] > 0.98 and agreement()["PCA"] < 0.5
    spiral.set(k=20)
    assert agreement()["Isomap"] < 0.6 < agreement()["Laplacian"]

    toy = ToyBottleneckExplorer()
    spreads = [
        np.std([(np.mean(t.x), np.mean(t.y)) for t in toy.set(beta=b).panels["squeezed"].figure.data[:6]], 0)
        for b in (1, 3, 50)
    ]
    assert (np.array(spreads) > 0.5).tolist() == [[False, False], [True, False], [True, True]]

import base64
import io

import numpy as np
import pytest
import soundfile
from scipy.stats import norm
from sklearn.mixture import GaussianMixture

from spkbench import Study
from spkbench.analysis.learning import em_history
from spkbench.corpus import read_samples
from spkbench.corpus.simulated import simulate
from spkbench.explore.speech import CepstrumExplorer, SoundExplorer, WarpingExplorer
from spkbench.explore.supervectors import BlocksExplorer, CloudsExplorer, EMExplorer, MapExplorer
from spkbench.figures.scores import scores_figure


@pytest.fixture(scope="module")
def study():
    return Study(simulate(background_speakers=12, evaluation_speakers=8, segment_seconds=3, takes=1), components=8)


def traces(explorer, panel):
    content = explorer.wait().panels[panel].content
    assert "simulated" in content["layout"]["title"]["subtitle"]["text"]
    return {trace.get("name"): trace for trace in content["data"]}


def points(trace):
    return np.column_stack([trace["x"], trace["y"]])


def row_of(study, segment):
    return study.corpus.segments["segment"].tolist().index(segment)


def adapted(ubm, frames, relevance):
    """Textbook MAP, and each component's count."""
    joint = ubm.weights * norm.pdf(frames[:, None], ubm.means, np.sqrt(ubm.variances)).prod(axis=2)
    shares = joint / joint.sum(axis=1, keepdims=True)
    counts = shares.sum(axis=0)
    return (shares.T @ frames + relevance * ubm.means) / (counts[:, None] + relevance), counts


def test_the_clip_and_the_detector_follow_speaker_and_band(study):
    explorer, row = SoundExplorer(study).set(speaker="sim003"), row_of(study, "sim003-0-0")
    drawn = traces(explorer, "sound")
    kept = np.isfinite(drawn["Kept as speech"]["y"])
    assert kept.sum() == len(study.frames(row))
    assert np.array_equal(kept, drawn["Dropped"]["y"] > drawn["Threshold"]["y"][0])
    page = explorer.panels["clip"].content._repr_html_()
    heard, _ = soundfile.read(io.BytesIO(base64.b64decode(page.split("base64,")[1].split('"')[0])))
    samples = read_samples(study.corpus.sounds[row], 16000)
    assert np.corrcoef(heard[: len(samples)], samples[: len(heard)])[0, 1] > 0.9
    assert drawn["Spectrogram"]["y"].max() > 7.9
    assert 3.9 < traces(explorer.set(telephone=True), "sound")["Spectrogram"]["y"].max() < 4


def test_the_telephone_band_is_heard_as_well_as_seen(study):
    explorer = SoundExplorer(study)
    clips = [explorer.set(telephone=each).wait().panels["clip"].content for each in (False, True)]
    wide, narrow = (np.abs(np.fft.rfft(clip.samples)) ** 2 for clip in clips)
    hertz = np.fft.rfftfreq(len(clips[0].samples), 1 / clips[0].rate)
    kept = [
        narrow[band].sum() / wide[band].sum() for band in (hertz < 200, (hertz > 400) & (hertz < 3000), hertz > 4500)
    ]
    assert kept == pytest.approx([0, 1, 0], abs=0.01)


def test_more_cepstra_fit_the_filters_better_and_all_of_them_exactly(study):
    explorer, misfits = CepstrumExplorer(study), []
    for cepstra in (2, 13, 24):
        _, filters, smoothed = traces(explorer.set(cepstra=cepstra), "frame").values()
        misfits.append(np.std(filters["y"] - smoothed["y"]))
    assert misfits[0] > misfits[1] > 0.1 > misfits[2]
    seen = [filters["y"]]
    for move in ({"seconds": 1.5}, {"speaker": "sim002"}, {"seconds": 3.95}):  # the last lies past the end
        seen.append(traces(explorer.set(**move), "frame")["Mel filters"]["y"])
        assert not np.allclose(seen[-1], seen[-2], atol=1)
    assert explorer.panels["frames"].content["layout"]["shapes"][0]["x0"] == pytest.approx(2.97)


def test_warping_makes_each_recordings_histogram_a_standard_normal(study):
    explorer = WarpingExplorer(study).set(speaker="sim001", feature=12)
    data = explorer.wait().panels["histograms"].content["data"]
    assert [trace["name"] for trace in data[:3]] == [f"sim001-{session}-0" for session in range(3)]
    assert data[0]["x"].min() > 10  # c0, a loudness
    for trace in data[3:]:
        assert trace["y"][:-1] * np.diff(trace["x"]) == pytest.approx(np.diff(norm.cdf(trace["x"])), abs=0.01)
    data = explorer.set(normalisation="none").wait().panels["histograms"].content["data"]
    assert np.array_equal(points(data[0]), points(data[3]))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_steps_of_em_are_scikit_learns():
    random = np.random.default_rng(0)
    training, unseen = np.split(random.normal(size=(1200, 2)) + 3 * random.integers(0, 2, (1200, 2)), 2)
    history = em_history(training, unseen, 3, 5)
    start = history.mixtures[0]
    given = {"weights_init": start.weights, "means_init": start.means, "precisions_init": 1 / start.variances}
    oracle = GaussianMixture(3, covariance_type="diag", max_iter=5, tol=0, reg_covar=0, **given).fit(training)
    assert history.mixtures[5].means == pytest.approx(oracle.means_)
    assert (history.training[5], history.held_out[5]) == pytest.approx((oracle.score(training), oracle.score(unseen)))


def test_em_follows_its_controls(study):
    explorer = EMExplorer(study).set(components=4, iteration=0)
    start = traces(explorer, "mixture")
    later = traces(explorer.set(iteration=30), "mixture")
    means = [points(drawn["Means, sized by weight"]) for drawn in (start, later)]
    assert means[1].shape == (4, 2)
    assert means[1].std(axis=0).sum() > 2 * means[0].std(axis=0).sum()
    curves = traces(explorer, "likelihood")
    assert (np.diff(curves["Training speakers"]["y"]) > -1e-5).all()
    assert curves["Now"]["y"][0] == curves["Training speakers"]["y"][30]
    swapped = traces(explorer.set(across=1, up=0), "mixture")
    assert np.array_equal(points(swapped["Frames"]), points(later["Frames"])[:, ::-1])


@pytest.mark.parametrize(("seconds", "relevance"), [(0.25, 16), (2, 16), (2, 1), (120, 256)])
def test_map_shows_the_textbook_means(study, seconds, relevance):
    explorer = MapExplorer(study).set(speaker="sim002", seconds=seconds, relevance=relevance)
    frames = np.vstack([study.frames(row_of(study, f"sim002-{session}-0")) for session in range(3)])
    means, counts = adapted(study.ubm, frames[: round(100 * seconds)], relevance)
    assert points(traces(explorer, "means")["Adapted"]) == pytest.approx(means[:, :2], abs=1e-3)
    assert traces(explorer, "trust")["Components"]["y"] == pytest.approx(counts / (counts + relevance), abs=1e-3)
    assert ("all" in explorer.panels["means"].content["layout"]["title"]["text"]) == (seconds == 120)


def test_the_clouds_are_adapted_means_with_a_colour_for_each_component(study):
    explorer = CloudsExplorer(study).set(speaker="sim004", speakers=7, across=3, up=20)
    one, many = (list(traces(explorer, panel).values()) for panel in ("one", "many"))
    expected = adapted(study.ubm, study.frames(row_of(study, "sim004-0-0")), 16)[0][:, [3, 20]]
    assert np.vstack([points(trace) for trace in one]) == pytest.approx(expected, abs=1e-3)
    assert np.array([points(trace)[4] for trace in many]) == pytest.approx(expected, abs=1e-3)
    assert {len(trace["x"]) for trace in many} == {7}
    assert len({trace["marker"]["color"] for trace in one + many}) == 8


def test_one_segment_scatters_more_as_its_calls_differ_more(study):
    explorer = CloudsExplorer(study)

    def scatter(calls):
        return np.mean([points(each).std(axis=0) for each in traces(explorer.set(calls=calls), "calls").values()])

    assert scatter(0) < 1e-6 < scatter(0.5) < scatter(4)
    assert "simulated calls" in explorer.panels["calls"].content["layout"]["title"]["subtitle"]["text"]


def test_matrix_vector_and_block_show_the_same_numbers(study):
    drawn = traces(BlocksExplorer(study).set(segment=4, feature=5), "blocks")
    supervectors = study.statistics.supervectors()
    centred = supervectors[row_of(study, "sim001-1-0")] - supervectors[study.corpus.rows("background")].mean(axis=0)
    assert drawn["Matrix"]["z"] == pytest.approx(centred.T, abs=1e-5)
    assert np.array_equal(drawn["Supervector"]["y"][40:48], drawn["Matrix"]["z"][5])
    assert np.array_equal(drawn["Block"]["z"][4], drawn["Matrix"]["z"][5])


def test_the_score_histograms_are_densities_of_the_two_kinds_of_trial(study):
    result = study.score("distance")
    for trace, kind in zip(scores_figure(result).data, (True, False), strict=True):
        shares = trace.y[:-1] * np.diff(trace.x)
        assert shares.sum() == pytest.approx(1, abs=0.01)
        assert shares @ trace.x[1:] == pytest.approx(result.scores[result.trials.target == kind].mean(), abs=0.02)

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize, scale

from spkbench import InputError, Study
from spkbench.analysis.audit import Audit
from spkbench.analysis.breakdown import Breakdown
from spkbench.analysis.labels import LabelCheck
from spkbench.analysis.overview import CorpusCheck, compared, save_report
from spkbench.analysis.suspects import KINDS, Suspects
from spkbench.corpus.audio.synthesis import RATE, speak
from spkbench.explore.listening import ListeningExplorer, background_labels
from spkbench.explore.panel import as_html
from spkbench.figures.corpus import corpus_figure
from spkbench.metrics import Roc

PLANTED = "<b>x-3.wav"


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Simulated voices as files of three lengths. One file of the speaker "<b>x" is really of s14."""
    folder, rows = tmp_path_factory.mktemp("recordings"), []
    takes = [(voice, session, voice) for voice, session in itertools.product(range(24), range(3))]
    for label, session, voice in [*takes, (12, 3, 14)]:
        speaker = "<b>x" if label == 12 else f"s{label}"
        path = f"{speaker}-{session}.wav"
        soundfile.write(folder / path, speak(0, voice, session, 0, (6.0, 9.0, 12.0)[session - 1]), RATE)
        rows.append((path, speaker, session, "fm"[label % 2], "evaluation" if label >= 12 else "background"))
    pd.DataFrame(rows, columns=["path", "speaker", "session", "sex", "role"]).to_csv(folder / "list.csv", index=False)
    return Study(folder / "list.csv", components=32)


@pytest.fixture(scope="module")
def suspects(recordings):
    return Suspects(Audit(recordings))


def vectors(folder, voices=None, speakers=24, columns=("speaker", "session", "sex", "role"), roles=None):
    """Four embeddings for each label, of the voice of the same number unless `voices` maps (label, take) to another."""
    random, rows, values = np.random.default_rng(0), [], []
    centres = random.normal(size=(100, 60))
    for label, take in itertools.product(range(speakers), range(4)):
        values.append(centres[(voices or {}).get((label, take), label)] + random.normal(0, 0.9, 60))
        role = "background" if label >= speakers // 2 else (roles or ["evaluation"] * 4)[take]
        rows.append((f"s{label}-{take}", f"s{label}", take, "fm"[label % 2], role))
    table = pd.DataFrame(rows, columns=["path", "speaker", "session", "sex", "role"])
    table[["path", *columns]].to_csv(folder / "labels.csv", index=False)
    np.savez(folder / "vectors.npz", ids=table["path"].to_numpy(str), vectors=np.array(values))
    return Study(folder / "vectors.npz", labels=folder / "labels.csv")


def test_a_planted_wrong_label_comes_first_with_its_true_speaker(suspects):
    facts = suspects.case("labels", 1).facts
    assert (facts["Recording"], facts["Labelled"], facts["Closest other speaker"]) == (PLANTED, "<b>x", "s14")
    assert PLANTED in suspects.case("misses", 1).facts.values()
    assert PLANTED in suspects.case("false alarms", 1).facts.values()


def test_the_suspect_is_heard_beside_both_speakers(suspects):
    explorer = ListeningExplorer(suspects, "labels").wait()
    doubted, labelled, rival, _ = explorer.panels["hearing"].content
    planted, _ = soundfile.read(suspects.audit.corpus.settings["source"].replace("list.csv", PLANTED))
    assert doubted.samples == pytest.approx(planted[: 4 * RATE])
    assert labelled.caption.endswith("speaker <b>x")
    assert rival.caption.endswith("speaker s14")
    assert len(explorer.set(seconds=8).wait().panels["hearing"].content[0].samples) == 8 * RATE


def test_a_click_on_the_map_chooses_that_segment(suspects):
    explorer = ListeningExplorer(suspects, "labels").wait()
    sound = explorer.panels["map"].content["data"][1]
    explorer.panels["map"].on_click(sound["customdata"][-1])
    ring = explorer.wait().panels["map"].content["data"][-1]
    assert (ring["x"][0], ring["y"][0]) == (sound["x"][-1], sound["y"][-1])
    assert sound["text"][-1] in explorer.panels["hearing"].content[0].caption


@pytest.mark.parametrize("kind", KINDS)
def test_each_list_follows_its_rank_and_keeps_names_as_text(suspects, kind):
    explorer = ListeningExplorer(suspects, kind).wait()
    first = explorer.panels["hearing"].content
    page = as_html(first) + suspects.table(kind, 12)._repr_html_()
    assert "&lt;b&gt;x" in page
    assert "<b>x" not in page
    last = explorer.set(rank=len(suspects.listed(kind))).wait().panels["hearing"].content
    assert last[-1].rows != first[-1].rows
    assert len(last[:-1]) >= 2


def test_groups_are_the_trials_that_their_names_say(recordings, suspects):
    breakdown, segments = Breakdown(suspects.audit), recordings.corpus.segments.set_index("segment")
    trials = suspects.audit.result.table()
    model, test = (segments.loc[trials[side]].reset_index() for side in ("model", "test"))
    shorter = np.minimum(model["seconds"], test["seconds"])
    expected = {"All trials": shorter > 0, "Female": test["sex"] == "f", "Male": test["sex"] == "m"}
    expected |= {f"Shorter side {seconds} s": shorter == seconds for seconds in (6, 9, 12)}
    drawn = {trace.name: trace.x[0] for trace in breakdown.figure().data}
    assert list(drawn) == list(expected)
    for name, mask in expected.items():
        assert drawn[name] == pytest.approx(100 * Roc.from_scores(trials["score"][mask], trials["target"][mask]).eer)
    whole = breakdown.table().rows[0]
    assert float(whole["Misses %"]) == pytest.approx(drawn["All trials"], abs=3)
    assert "rough" in breakdown.table().notes[-1]


def test_groups_under_a_degraded_test_side_are_those_of_the_clean_trials(recordings, suspects):
    manifest = Path(recordings.corpus.sounds[0].pieces[0].path).with_name("list.csv")
    degraded = Study(manifest, components=32, test_condition="snr=15")
    clean, noisy = Breakdown(suspects.audit), Breakdown(Audit(degraded))
    assert list(noisy.masks) == list(clean.masks)
    assert all(np.array_equal(noisy.masks[name], mask) for name, mask in clean.masks.items())
    assert not np.array_equal(noisy.audit.result.scores, clean.audit.result.scores)
    assert len(noisy.figure().data) == len(noisy.table().rows) == 6


def test_a_group_of_two_speakers_has_no_interval(tmp_path):
    breakdown = Breakdown(Audit(vectors(tmp_path, speakers=4, columns=("speaker", "role")), "cosine"))
    assert "(too few speakers)" in repr(breakdown.table()) and "nan" not in repr(breakdown.table())
    assert "nan" not in breakdown.figure().data[0].hovertemplate


def test_the_check_counts_the_corpus_and_the_report_is_saved(recordings, voices, tmp_path, monkeypatch):
    assert "37 segments, 12 speakers" in CorpusCheck(recordings.corpus)._repr_html_()
    bars = [trace for trace in corpus_figure(recordings.corpus).data if trace.name == "Evaluation"]
    assert (dict(zip(bars[0].x, bars[0].y, strict=True)), sum(bars[1].y)) == ({3: 11, 4: 1}, 37)
    monkeypatch.chdir(tmp_path)
    comparison = compared(recordings, "svm cosine")
    assert [result.system for result in comparison] == ["svm", "cosine"]
    with pytest.raises(InputError, match="not of simulated voices"):  # as after a change of corpus and a failed cell
        save_report(comparison, voices, "results")
    assert "Nothing is saved" in save_report(Study(voices, components=4).compare("cosine"), voices, None)
    assert not list(tmp_path.iterdir())
    said = save_report(comparison, recordings.corpus, None)
    assert str(next(tmp_path.rglob("report.html"))) in said


def test_clean_labels_raise_no_doubt(tmp_path):
    assert Suspects(Audit(vectors(tmp_path), "cosine")).labels["doubt"].max() < 0


def test_one_person_under_two_names_and_two_under_one(tmp_path):
    voices = {(2, take): 4 for take in range(4)} | {(7, 0): 99, (7, 1): 99}
    suspects = Suspects(Audit(vectors(tmp_path, voices), "cosine"))
    assert set(suspects.case("false alarms", 1).facts["Speakers"].split(" and ")) == {"s2", "s4"}
    assert suspects.case("misses", 1).facts["Speaker"] == "s7"
    worst = suspects.table("speakers", 3).frame.set_index("Speaker")
    assert worst.loc[["s2", "s4"], "Closest other speaker"].tolist() == ["s4", "s2"]
    assert float(worst.loc["s7", "Misses %"]) > 50


def test_a_wrong_label_in_the_background_is_found_in_both_lists(tmp_path):
    study = vectors(tmp_path, {(20, 1): 3, (5, 0): 14})
    rows = Suspects(Audit(study, "cosine")).table("labels", 2).rows
    found = {row["Recording"]: row["Closest other speaker"] for row in rows}
    assert found == {"s20-1": "s3", "s5-0": "s14"} and rows[0]["If your ears agree"] == "Move it to s3"
    table, explorer = background_labels(study, "cosine")
    assert table.rows[0]["Recording"] == "s20-1" and "If your ears agree" not in table.rows[1]
    assert "no audio" in explorer.wait().panels["hearing"]._html


def test_wrong_labels_stand_out_from_channels_that_are_stronger_than_the_voices():
    random, voices = np.random.default_rng(0), np.repeat(np.arange(30), 12)
    values = random.normal(size=(30, 500))[voices] + random.normal(size=(360, 500))
    values += 2 * random.normal(size=(360, 4)) @ random.normal(size=(4, 500))
    labels = np.where(np.arange(360) < 4, 7, voices)  # a whole recording session, which is a direction of its own
    check = LabelCheck(Study.from_vectors(values, labels, ids=[f"take{n:03}" for n in range(360)]))
    clear = check.ranked[check.ranked["clear"]]
    assert sorted(map(check.name, clear["row"])) == [f"take{n:03}" for n in range(4)] and set(clear["rival"]) == {"0"}


def test_wrong_labels_are_found_among_short_acted_clips(shared, tmp_path):
    table = pd.read_csv(shared / "emotions/protocol.csv", dtype=str).query("role == 'background' and speaker < '1025'")
    table = table.assign(path=[shared / "emotions" / path for path in table["path"]]).iloc[::2, :2]
    planted = table.index[20::100]
    table.loc[planted, "speaker"] = np.roll(table.loc[planted, "speaker"], 1)
    table.to_csv(tmp_path / "list.csv", index=False)
    check = LabelCheck(Study(tmp_path / "list.csv"))
    first = {Path(check.name(row)).name for row in check.ranked["row"][: len(planted) + 2]}
    assert len(planted) == 5 and first >= {path.name for path in table.loc[planted, "path"]}


def test_labels_are_checked_on_the_audio_without_a_cases_conditions(recordings):
    study = Study(recordings.corpus.settings["source"], components=32, test_condition="g711")
    pd.testing.assert_frame_equal(LabelCheck(study).ranked, LabelCheck(recordings).ranked)


def test_the_breakdown_and_the_suspects_run_with_noise_on_the_tests(recordings):
    audit = Audit(Study(recordings.corpus.settings["source"], components=32, test_condition="snr=15"))
    assert float(Breakdown(audit).table().rows[0]["EER %"].split()[0]) == pytest.approx(
        100 * audit.result.eer, abs=0.01
    )
    suspects, trials = Suspects(audit), audit.result.table()
    worst, facts = trials.loc[trials["score"][trials["target"]].idxmin()], suspects.case("misses", 1).facts
    assert (facts["Enrolment"], facts["Test"]) == (worst["model"], worst["test"])
    for kind in KINDS:
        assert (
            suspects.table(kind).rows and "<audio" in ListeningExplorer(suspects, kind).wait().panels["hearing"]._html
        )


def test_similarities_are_mean_cosines_with_every_speaker(tmp_path, monkeypatch):
    monkeypatch.setattr("spkbench.analysis.labels._MOST_NUISANCES", 0)
    check = LabelCheck(vectors(tmp_path, {(20, 1): 3}))
    ranked, same = check.ranked.sort_values("row"), check.speakers[:, None] == check.speakers
    with np.load(tmp_path / "vectors.npz") as file:
        values = pd.DataFrame(file["vectors"], file["ids"]).loc[check.corpus.segments["segment"]].to_numpy()
    cosines = cosine_similarity(scale(normalize(scale(values, with_std=False)), with_std=False))
    own = (cosines * same).sum(axis=1) - 1
    others = pd.DataFrame(np.where(same, np.nan, cosines)).groupby(check.speakers).mean()
    assert ranked["rival"].tolist() == others.idxmax().tolist()
    assert np.corrcoef([*ranked["own"], *ranked["rival_similarity"]], [*own / 3, *others.max()])[0, 1] > 0.99999


def test_the_file_to_move_is_named_where_files_are_joined_or_too_short_for_a_segment(recordings):
    source = Path(recordings.corpus.settings["source"])
    table = pd.read_csv(source).assign(session=lambda table: table["session"] % 2)
    table.loc[table["path"] == "s3-1.wav", ["speaker", "session"]] = "s7", 10
    table.to_csv(source.with_name("joined.csv"), index=False)
    study = Study(source.with_name("joined.csv"), components=32, segment_seconds=20)
    assert not (study.corpus.segments["session"] == "10").any()
    rows = Suspects(Audit(study)).table("labels", 2).rows
    assert {row["Recording"]: row["Closest other speaker"] for row in rows} == {PLANTED: "s14", "s3-1.wav": "s3"}


def test_a_wrong_label_among_a_models_segments_is_found(tmp_path):
    study = vectors(tmp_path, {(3, 0): 5}, roles=["enrol", "enrol", "test", "test"])
    suspects = Suspects(Audit(study, "cosine"))
    assert len(suspects.labels) == 96
    assert suspects.case("labels", 1).facts["Recording"] == "s3-0"
    assert suspects.case("misses", 1).facts["Enrolment"].endswith("and others")


def test_a_tiny_corpus_without_sex_sessions_or_durations(tmp_path):
    study = vectors(tmp_path, speakers=4, columns=("speaker", "role"))
    audit = Audit(study, "cosine")
    table = Breakdown(audit).table()
    assert table.frame["Trials"].tolist() == ["All trials", "Sex unknown"]
    assert "no groups by duration: it is unknown" in table.notes[1]
    assert len(corpus_figure(study.corpus).data) == 2
    assert len(Suspects(audit).table("speakers").rows) == 2
    assert len(background_labels(study, "cosine")[0].rows) == 5


def test_scores_no_better_than_chance_accuse_nobody(tmp_path):
    study = vectors(
        tmp_path, {(label, take): take for label in range(24) for take in range(4)}, columns=("speaker", "role")
    )
    with pytest.raises(InputError, match="no better than chance"):
        Suspects(Audit(study, "cosine"))


def test_a_speakers_only_recording_is_not_drawn_as_measured(tmp_path):
    vectors(tmp_path)
    labels = pd.read_csv(tmp_path / "labels.csv")
    labels.loc[labels["path"] == "s5-0", "speaker"] = "alone"
    labels.to_csv(tmp_path / "labels.csv", index=False)
    suspects = Suspects(Audit(Study(tmp_path / "vectors.npz", labels=tmp_path / "labels.csv"), "cosine"))
    drawn = ListeningExplorer(suspects, "labels").wait().panels["map"].content["data"]
    (untried,) = (trace for trace in drawn if trace["name"].endswith("drawn at 1"))
    assert untried["text"] == ["s5-0"]
    assert suspects.case("labels", untried["customdata"][0]).facts["Similarity to them"] == "no other recording"

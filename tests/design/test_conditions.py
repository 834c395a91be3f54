import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_curve

from spkbench import Comparison, InputError, Study, load_corpus
from spkbench.cli import main
from spkbench.scorefiles import read_scores


def eer(trials):
    false_alarms, hits, _ = roc_curve(trials["target"], trials["score"], drop_intermediate=False)
    return 100 * np.interp(0, false_alarms + hits - 1, false_alarms)


@pytest.fixture(scope="module")
def comparison(study):
    return study.compare("cosine", "random:6+cosine", by=["Mood", "gender"])


def test_every_pair_has_the_eer_of_its_own_trials(study, comparison):
    mood, trials = study.corpus.segments.set_index("segment")["mood"], comparison[1].table()
    model, test = (mood[trials[side]].to_numpy() for side in ("model", "test"))
    table = comparison.by("mood").table().query("system == 'random:6+cosine'").set_index(["enrolment", "test"])
    expected = {pair: eer(own) for pair, own in trials.groupby([model, test])}
    expected |= {("(any)", label): eer(own) for label, own in trials.groupby(test)}
    expected |= {(label, "(any)"): eer(own) for label, own in trials.groupby(model)}
    expected |= {("(any)", f"({'mis' * (not same)}matched)"): eer(own) for same, own in trials.groupby(model == test)}
    assert table["eer_percent"].to_dict() == pytest.approx(expected)
    rise = comparison.by("mood").mismatch("random:6+cosine")
    assert 100 * rise.value == pytest.approx(expected["(any)", "(mismatched)"] - expected["(any)", "(matched)"])
    assert rise.low > 0
    assert rise == pytest.approx(comparison[1].subset(model != test).difference(comparison[1].subset(model == test)))
    heat_map = comparison.by("mood").heat_map(1)
    assert heat_map.data[0].z[0][2] == pytest.approx(expected["calm", "glad"])
    assert heat_map.layout.yaxis.ticktext == ("calm", "cross", "glad")


def test_a_name_that_two_systems_share_is_refused(comparison):
    twins = Comparison([replace(result, system="twin") for result in comparison])
    with pytest.raises(InputError, match="positions 0 and 1"):
        twins.by("mood").mismatch("twin")


def test_groups_without_trials_are_said(comparison):
    table = comparison.by("sex").table().query("system == 'cosine'").set_index(["enrolment", "test"])
    assert table.loc[("f", "m"), "remark"] == "no trials" and table.loc[("f", "f"), "eer_percent"] > 0
    assert "With no trials, and so no EER: (mismatched); f × m; m × f." in repr(comparison)
    with pytest.raises(InputError, match="lack targets"):
        comparison.by("sex").mismatch()


def test_a_folder_and_its_score_file_give_the_same_figures(comparison, tmp_path):
    comparison.save(tmp_path)
    expected = comparison.by("mood").table()
    for again in (Comparison.load(tmp_path), read_scores(tmp_path / "scores.csv", by="mood")):
        pd.testing.assert_frame_equal(again.by("mood").table(), expected)
    assert len(pd.read_csv(tmp_path / "results-by-condition.csv")) == len(expected) + len(comparison.by("sex").table())


def test_score_takes_conditions_from_the_key_in_any_spelling(comparison, tmp_path):
    trials = comparison[0].table().astype(str).sample(frac=1, random_state=0)
    trials[["model", "test", "score"]].to_csv(tmp_path / "scores.txt", sep=" ", header=False, index=False)
    key = trials.iloc[::-1].assign(seconds=np.linspace(1, 9, len(trials)).round(2))
    key["Enrolment Mood"] = np.where(np.arange(len(key)) % 2, key["model_mood"], key["model_mood"].str.upper())
    key["room"] = np.where((key["target"] == "False") & (key["test_mood"] == "glad"), "hall", "booth")
    key[["model", "test", "target", "Enrolment Mood", "test_mood", "room", "seconds"]].to_csv(
        tmp_path / "key.csv", index=False
    )
    words = ["score", tmp_path / "scores.txt", "--key", tmp_path / "key.csv", "--json", "--name", "mine"]
    done = CliRunner().invoke(main, [*map(str, words), "--by", "mood", "--by", "room", "--by", "duration"])
    table = pd.DataFrame(json.loads(done.stdout)["conditions"]).set_index("condition")
    expected = comparison.by("mood").table().query("system == 'cosine'")
    assert table.loc["mood", "eer_percent"].tolist() == pytest.approx(expected["eer_percent"].tolist())
    assert table.loc["room", "remark"].tolist() == ["", "no target trials"]
    assert table.loc["seconds", "test"].tolist() == ["1 to 3.67", "3.68 to 6.33", "6.34 to 9"]
    assert set(table["system"]) == {"mine"}
    done = CliRunner().invoke(main, [*map(str, words), "--by", "colour"])
    assert done.exit_code == 1 and "no column for 'colour'" in done.output and "room" in done.output


def test_models_that_mix_conditions_stand_apart_and_durations_add_up(voice_files):
    table = pd.read_csv(voice_files, dtype=str).drop(columns="session")
    turn, speaker = table.groupby("speaker").cumcount(), pd.factorize(table["speaker"])[0]
    table["role"] = table["role"].mask(table["role"] == "evaluation", np.where(turn < 2, "enrol", "test"))
    table["style"] = np.where(turn == 5, "", np.where((turn + (turn == 1) * speaker) % 2, "read", "free"))
    table.to_csv(path := voice_files.with_name("styles.csv"), index=False)
    comparison = Study(load_corpus(path), components=2).compare("cosine", by=["style", "duration"])
    counts = comparison.by("style").table().set_index(["enrolment", "test"])["targets"]
    assert counts["(mixed)", "(any)"] == 4 * 4 and counts["(any)", "(unknown)"] == 8
    assert counts["(any)", "(matched)"] == 4 * 2 and counts["(any)", "(mismatched)"] == 4
    assert "neither matched nor mismatched" in " ".join(repr(comparison).split())
    assert [set(side.names) for side in comparison[0].conditions["duration"]] == [{"10 s"}, {"5 s"}]


@pytest.mark.parametrize(("by", "message"), [("colour", "it has duration, mood, sex"), ("duration", "is not known")])
def test_a_condition_that_the_corpus_lacks_is_refused(study, by, message):
    with pytest.raises(InputError, match=message):
        study.compare("cosine", by=by)

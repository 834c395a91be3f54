"""Scores, keys, trial lists and vectors that were once misread, or refused for a false reason."""

import json
import os
import shutil
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from spkbench.cli import main
from spkbench.corpus import corpus_from_labels
from spkbench.corpus.tables import read_table
from spkbench.corpus.tables.trials import read_trials
from spkbench.corpus.vectors import load_vectors, read_vectors
from spkbench.errors import InputError
from spkbench.scorefiles import read_scores


@pytest.fixture
def cases(shared, monkeypatch):
    monkeypatch.chdir(shared / "cases")
    return shared / "cases"


def run(*words, fails=False):
    outcome = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert bool(outcome.exit_code) == fails, outcome.output
    return outcome.stderr if fails else outcome.stdout


def test_base_ten_gives_the_cllr_of_natural_logarithms(cases):
    for name in ("ln", "log10"):
        answer = json.loads(run("score", f"scores/{name}.csv", "--calibrated", "--json"))
        assert answer["cllr"] == pytest.approx(0.865558, abs=2e-6)
    assert "label from same_speaker, score from log10LR" in answer["reading"][0] and "base 10" in answer["reading"][1]


@pytest.mark.parametrize(
    ("heading", "base", "option"),
    [
        *((heading, 10, None) for heading in ("Log10(LR)", "log₁₀ LR", "LLR (base 10)", "score_log10", "lg LR")),
        *(
            (heading, np.e, None)
            for heading in ("LLR", "llr_2", "ln LR", "log-likelihood ratio (ln)", "score:log10.csv")
        ),
        ("log2_lr", 2, None),
        ("LR", None, None),
        ("Likelihood ratio", None, None),
        ("logLR", 10, 10),
        ("score", None, "none"),
    ],
)
def test_the_heading_or_the_user_gives_the_base(tmp_path, heading, base, option):
    logs = np.array([2.5, -1.5, 0.25, 0.5])
    scores = logs / np.log(base) if base else np.exp(logs)
    pd.DataFrame({"label": [1, 0, 1, 0], heading: scores}).to_csv(tmp_path / "s", index=False)
    assert read_scores(tmp_path / "s", calibrated=True, log_base=option)[0].scores == pytest.approx(logs)


@pytest.mark.parametrize("top", ["label,log LR", "label,LR", "# log10 likelihood ratios", "label,log3LR"])
def test_a_base_in_doubt_stops_only_what_depends_on_it(tmp_path, top):
    (tmp_path / "s").write_text(f"{top}\n1,2.5\n0,-1.5\n1,0.5\n")
    assert read_scores(tmp_path / "s")[0].eer == 0
    with pytest.raises(InputError, match="--log-base"):
        read_scores(tmp_path / "s", calibrated=True)


def test_a_second_label_must_be_named(cases, tmp_path):
    assert "both same_speaker and actual" in run("score", "scores/two-label-columns.csv", fails=True)
    for columns in ("label=actual", "model,test,score,-,label"):
        assert read_scores("scores/two-label-columns.csv", columns=columns)[0].eer == pytest.approx(0.1875)
    table = pd.read_csv("scores/two-label-columns.csv")
    table.rename(columns={"actual": "Wahrheit"}).to_csv(tmp_path / "s", index=False)
    assert "both same_speaker and Wahrheit" in run("score", tmp_path / "s", fails=True)
    table.rename(columns={"same_speaker": "same_gender"}).to_csv(tmp_path / "s", index=False)
    assert "Not used: same_gender" in run("score", tmp_path / "s")
    assert set(read_trials(tmp_path / "s", "scores").conditions["same_gender"].names) == {"True", "False"}


def test_without_a_header_a_second_label_is_refused_too(tmp_path):
    (tmp_path / "s").write_text("a b 0.9 True 0\na c 0.1 False 1\n")
    assert "label may be column 4 or column 5" in run("score", tmp_path / "s", fails=True)


@pytest.mark.parametrize("top", ["", "utt1 utt2 target\n"])
def test_recordings_called_utt1_are_told_from_the_heading(tmp_path, top):
    first, second = ("a", "b") if top else ("utt1", "utt2")
    (tmp_path / "k").write_text(f"{top}{first} {second} target\n{first[:-1]}3 {second[:-1]}4 nontarget\n")
    assert read_trials(tmp_path / "k", "key").target.tolist() == [True, False]


def test_a_wrapped_number_is_not_passed_over_for_the_labels(cases):
    assert "line 1: 'tensor([-0.5459])' is not a number" in run("score", "scores/tensor.txt", fails=True)


def test_nists_key_is_joined_by_side(cases, tmp_path):
    scores, key = (pd.read_csv(f"scores/nist-{name}.csv", header=None) for name in ("scores", "key"))
    both = key.merge(scores, on=[0, 1, 2])
    (tmp_path / "s").write_text("".join(f"{m} {t}:{side.upper()} {s}\n" for m, t, side, s in scores.to_numpy()[::-1]))
    for path in ("scores/nist-scores.csv", tmp_path / "s"):
        (result,) = read_scores(path, "scores/nist-key.csv")
        assert result.scores.tolist() == both["3_y"].tolist()
        assert result.trials.target.tolist() == (both["3_x"] == "target").tolist()


def test_accents_match_however_they_are_stored(tmp_path):
    ids = [unicodedata.normalize("NFD", name) for name in ("zoé/1", "zoé/2", "rené/1")]
    (tmp_path / "trials").write_text("zoé/1 zoé/2 client\nzoé/1 rené/1 imposter\n", encoding="utf-8")
    assert corpus_from_labels(ids, trials=tmp_path / "trials").evaluation().trials.target.tolist() == [True, False]


def test_a_list_of_paths_finds_dashed_ids(cases):
    report = run("check", "dashed-ids/flat", "--trials", "dashed-ids/trials")
    assert "36 target and 240 non-target" in report and "label from column 1, model from column 2" in report


def test_cncelebs_list_finds_its_recordings(cases):
    files = sorted((cases / "cnceleb/CN/eval").glob("*/*.flac"))
    ids, speakers = [f"{file.parent.name}/{file.name}" for file in files], [file.name[:7] for file in files]
    for enrolment in (None, "cnceleb/CN/eval/lists/enroll.lst"):
        lists = {"trials": "cnceleb/CN/eval/lists/trials.lst", "enrolment": enrolment}
        trials = corpus_from_labels(ids, {"speaker": speakers}, **lists).evaluation().trials
        assert (len(trials), trials.target.sum(), len(set(trials.model_speakers))) == (72, 12, 6)


def test_a_script_file_finds_the_archive_that_holds_each_key(cases, tmp_path):
    found = read_vectors("vectors/kaldi/exp/xv_test/all.scp")
    assert found.values[found.ids.index("anna-01")].tolist() == [1, 0, 0]
    shutil.copytree("vectors/kaldi/exp/xv_test", tmp_path / "moved")
    with pytest.raises(InputError, match="does not hold anna-01 at offset 8"):
        read_vectors(tmp_path / "moved/all.scp")


@pytest.mark.parametrize(("name", "measure"), [("Total", "sum"), ("Summe", "sum"), ("Moyenne", "mean"), ("SD", "std")])
def test_a_row_that_sums_up_the_others_is_left_out_and_named(cases, tmp_path, name, measure):
    table = pd.read_csv("vectors/total-row.csv")
    table.iloc[-1] = [name, None, None, *table.iloc[:-1, 3:].agg(measure).round(3)]
    table.to_csv(tmp_path / "v.csv", index=False)
    corpus = load_vectors("vectors/total-row.csv" if name == "Total" else tmp_path / "v.csv").corpus
    assert corpus.segments["speaker"].nunique() == 60 and f"left out: {name}" in corpus.notes[0]


def test_a_label_among_the_values_is_asked_about(cases, tmp_path):
    assert "column headed 16 holds only whole" in run("check", "vectors/label-as-value.csv", fails=True)
    np.save(tmp_path / "v.npy", pd.read_csv("vectors/label-as-value.csv", index_col=0).to_numpy())
    assert "column 17 holds only whole" in run("check", tmp_path / "v.npy", fails=True)


def test_check_names_the_vectors_that_a_run_would(cases, tmp_path):
    assert "anna_1 is all zeros or not finite" in run("check", "vectors/nan.csv", fails=True)
    table = pd.read_csv("vectors/total-row.csv")[:-1]
    table.iloc[0, 3:], table.iloc[1, 3], table.iloc[3, 3:] = 0, np.inf, table.iloc[2, 3:]
    table.assign(emotion="calm").to_csv(tmp_path / "v.csv", index=False)
    corpus = load_vectors(tmp_path / "v.csv").corpus
    assert (len(corpus.left_out), len(corpus.segments), set(corpus.segments["emotion"])) == (3, 357, {"calm"})
    assert "32 values from v0 to v31. Not used: emotion" in corpus.reading[0]


def test_sexes_and_sessions_count_beside_speakers_from_the_ids(tmp_path):
    rows = [f"s{n // 2}/{n},{'fm'[n // 8]},day{n},{n}.5,1.5" for n in range(16)]
    (tmp_path / "v.csv").write_text("\n".join(["id,sex,session,v0,v1", *rows]))
    segments = load_vectors(tmp_path / "v.csv").corpus.segments
    assert (set(segments["sex"]), segments["session"].nunique()) == ({"f", "m"}, 16)
    (tmp_path / "speakers.csv").write_text("speaker,age\n" + "".join(f"s{n},{20 + n}\n" for n in range(8)))
    assert load_vectors(tmp_path / "v.csv", speakers=tmp_path / "speakers.csv").corpus.segments["age"].nunique() == 8


@pytest.mark.parametrize(("suffix", "kind"), [("mat", "MATLAB"), ("pkl", "pickle"), ("pt", "PyTorch")])
def test_other_formats_are_named_with_those_that_are_read(cases, tmp_path, suffix, kind):
    path = shutil.copy("vectors/emb.mat", tmp_path / f"emb.{suffix}")
    for message, advice in ((run("check", path, fails=True), "npz"), (run("score", path, fails=True), "CSV")):
        assert kind in message and advice in message and "UTF-8" not in message


@pytest.mark.parametrize("name", ["nemo.json", "wespeaker.list", "speechbrain.json", "../common-voice/quote.tsv"])
def test_toolkits_tables_have_all_their_rows(cases, name):
    table = read_table(cases / "manifests" / name, {"who": ("label", "spk", "spkid", "clientid")}, ["who"])
    assert (len(table.rows), len(set(table.cells[table.taken["who"]])), table.problems) == (48, 12, [])


@pytest.mark.parametrize("orient", ["records", "columns", "index", "table"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    pd.DataFrame({"label": [True, False, False], "score": [0.5, -1.5, 0]}).to_json(tmp_path / "s.json", orient=orient)
    (result,) = read_scores(tmp_path / "s.json")
    assert (result.scores.tolist(), result.trials.target.tolist()) == ([0.5, -1.5, 0], [True, False, False])


def test_a_name_that_the_console_cannot_show_is_escaped(cases, tmp_path):
    path = shutil.copy("scores/ln.csv", tmp_path / "łódź.tsv")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-m", "spkbench", "score", path], env=environment, capture_output=True)
    assert done.returncode == 0 and rb"\u0142" in done.stdout, done.stderr


def test_running_out_of_memory_is_told_plainly(monkeypatch):
    monkeypatch.setattr("spkbench.scorefiles.read_scores", lambda *_, **__: np.empty(2**58))
    assert "ran out of memory (Unable to allocate" in run("score", "s", fails=True)


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (lambda path: read_vectors(path).values, 'id,speaker,embedding\na,s,"[1, 2, 3]"\nb,t,"[4, 5, 6]"\n'),
        (lambda path: read_trials(path, "scores").scores[0][1], ",t,u,v\na,1,2,3\nb,4,5,6\n"),
        (lambda path: read_trials(path, "list").scores[0][1], "1\n2\n3\n4\n5\n6\n"),
    ],
)
def test_a_table_that_was_copied_with_its_markdown_fence_reads_the_same(tmp_path, read, text):
    (path := tmp_path / "table.csv").write_text(f"```csv\n{text}```\n")
    assert read(path).ravel().tolist() == [1, 2, 3, 4, 5, 6]

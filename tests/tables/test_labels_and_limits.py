"""Labels that are not the truth, vectors in other shapes, and files that unpack to too much."""

import gzip
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

from spkbench import InputError, Study
from spkbench.cli import main
from spkbench.corpus.tables import documents, read_table
from spkbench.corpus.tables.trials import read_trials
from spkbench.corpus.vectors import is_vector_source, load_vectors, read_vectors
from spkbench.metrics import Costs, min_dcf
from spkbench.scorefiles import read_score_lists, read_scores


@pytest.fixture
def cases(shared, monkeypatch):
    monkeypatch.chdir(shared / "cases")


def figures(comparison):
    (result,) = comparison
    return result.roc.targets, result.roc.nontargets, round(100 * result.eer, 4)


def written(path, text):
    path.write_text(text)
    return path


@pytest.mark.parametrize("name", ["scores.csv", "no-template.csv"])
def test_bobs_attacks_are_counted_apart(cases, name):
    found = read_scores(f"labels/bob-attacks-pooled/{name}")
    assert figures(found) == (48, 132, 5.3030)
    assert "36 of 216 trials are spoofed, by probe_attack_type" in found.notes[0]


def test_attacks_are_found_far_down_a_file(tmp_path):
    rows = [f"s{n % 3},s{n % 2},t{n},{'replay' if n >= 1500 else ''},{n}.5\n" for n in range(1600)]
    path = written(tmp_path / "s", "bio_ref_subject_id,probe_subject_id,probe_key,attack,score\n" + "".join(rows))
    assert read_scores(path)[0].scores.tolist() == [n + 0.5 for n in range(1500)]


@pytest.mark.parametrize("columns", [None, "model,test,-,label"])
def test_spoofed_trials_of_a_key_are_counted_apart(cases, columns):
    folder = "labels/spoof-trials-in-key"
    found = read_scores(f"{folder}/scores.txt", f"{folder}/key.txt", key_columns=columns)
    assert figures(found) == (36, 132, 11.1111) and "48 of 216 trials are spoofed" in found.notes[0]


@pytest.mark.parametrize(
    ("scores", "key"),
    [
        ("{attack} {label} {score}", None),  # ASVspoof 2019
        ("{model} {test} {attack} {label} {score}", None),
        ("{model} {test} {score} {label}", None),
        ("{model} {test} {score}", "{model} {test} alaw ita_tx {attack} {label} notrim eval"),  # 2021
        ("{model} {test} {score}", "{model} {test} {cm} {label}"),
        ("{model} {test} {score}", "{model} {test} {attack} {bit}"),
        ("{model} {real} {test} {score}", None),  # bob
        ("label,is_spoof,score\n{bit},{flag},{score}", None),
        (
            "spk\tfilename\tcm-score\tasv-score\tsasv-score\n{model}\t{test}\t-\t-\t{score}",  # ASVspoof 5
            "spk\tfilename\tcm-label\tasv-label\n{model}\t{test}\t{cm}\t{label}",
        ),
    ],
)
def test_the_forms_of_spoofing_challenges(cases, tmp_path, scores, key):
    table = pd.read_csv("labels/spoof-trials-in-key/key.txt", sep=" ", names=["model", "test", "attack", "label"])
    table = table.merge(pd.read_csv("labels/spoof-trials-in-key/scores.txt", sep=" ", names=["model", "test", "score"]))
    flag = table["label"] == "spoof"
    table = table.assign(flag=flag, cm=np.where(flag, "spoof", "bonafide"), bit=1 - (table["label"] == "nontarget"))
    table["real"] = np.where(flag, "attack", np.where(table["bit"], table["model"], "other"))

    def write(name, form):
        *header, line = form.split("\n")
        return written(tmp_path / name, "\n".join(header + [line.format(**row) for row in table.to_dict("records")]))

    assert figures(read_scores(write("s", scores), key and write("k", key))) == (36, 132, 11.1111)


def test_a_decision_is_not_taken_for_the_truth_in_silence(cases, tmp_path):
    folder = "labels/decision-as-label"
    assert "may be the system's own decision" in read_scores(f"{folder}/scores.txt").notes[0]
    keyed = read_scores(f"{folder}/scores.txt", f"{folder}/key.txt")
    assert figures(keyed) == (36, 594, 11.1111) and "own decision" not in " ".join(keyed.notes)
    table = pd.read_csv(f"{folder}/scores.txt", sep=" ", names=["enrol", "test", "score", "same"])
    table.assign(score=-table["score"].round(1)).to_csv(tmp_path / "s", index=False)  # distances, with ties
    assert "own decision" in read_scores(tmp_path / "s").notes[0]
    for heading in ("pred", "y_pred", "pred_label", "Decision"):
        table.rename(columns={"same": heading}).to_csv(tmp_path / "s", index=False)
        with pytest.raises(InputError, match=f"own decisions do not count.*Not used: {heading}"):
            read_scores(tmp_path / "s")
    assert not read_scores(written(tmp_path / "s", "a/1 a/2 0.9 1\na/1 b/1 0.1 0\nb/1 b/2 0.8 1\n")).notes


def test_the_heading_that_pandas_writes_is_no_score(cases, tmp_path):
    files = ["scores/series-targets.csv", "scores/series-nontargets.csv"]
    found = read_score_lists(*files)
    assert figures(found) == (30, 90, 23.3333) and "Line 1 of series-targets.csv" in found.notes[0]
    same, different = (pd.read_csv(file)["0"] for file in files)
    same.to_csv(tmp_path / "t"), different.to_csv(tmp_path / "n")
    assert figures(read_score_lists(tmp_path / "t", tmp_path / "n")) == (30, 90, 23.3333)
    table = pd.DataFrame([*((1, score) for score in same), *((0, score) for score in different)])
    for index in (True, False):
        table.to_csv(tmp_path / "s", index=index)
        assert figures(read_scores(tmp_path / "s")) == (30, 90, 23.3333)
    whole = read_score_lists(written(tmp_path / "t", "0\n5\n7\n"), written(tmp_path / "n", "1\n2\n"))
    assert figures(whole)[:2] == (3, 2) and "taken for a trial" in whole.notes[0]


@pytest.mark.parametrize("shape", ["square", "tall", "wide"])
@pytest.mark.parametrize("corner", ["", "File", None])
def test_a_matrix_of_scores_is_read_with_a_key(tmp_path, shape, corner):
    models, tests = ([f"s{n}_{take}.wav" for n in range(4)] for take in "ab")
    rows, columns = {"square": (models + tests,) * 2, "tall": (models, tests), "wide": (tests, models)}[shape]
    matrix = pd.DataFrame(np.random.default_rng(0).normal(size=(len(rows), len(columns))).round(3), rows, columns)
    matrix.to_csv(tmp_path / "s", index_label=False if corner is None else corner)
    pairs = [(model, test) for model in models for test in tests]
    key = written(tmp_path / "k", "".join(f"{a} {b} {int(a[:2] == b[:2])}\n" for a, b in pairs))
    expected = [(matrix.T if shape == "wide" else matrix).loc[pair] for pair in pairs]
    assert read_scores(tmp_path / "s", key)[0].scores.tolist() == expected
    with pytest.raises(InputError, match="is a matrix of scores; give --key"):
        read_scores(tmp_path / "s")


def test_costs_have_names(reference):
    path = reference / "scores/evalita2009/ru.2009.table.gz"
    found = read_scores(path, costs="sre18")
    roc = found[0].roc
    assert [found[0].min_dcf, min_dcf(roc, "VoxCeleb")] == pytest.approx([0.677719] * 2, abs=1e-6)
    assert min_dcf(roc, "voxsrc") == pytest.approx(0.415335, abs=1e-6)
    primary = np.mean([(roc.p_miss + beta * roc.p_fa).min() for beta in (99, 199)])
    assert f"{primary:.4f}. The official scorer" in found.notes[-1]
    with pytest.raises(InputError, match="choices are sre05"):
        Costs.named("nist")


def test_the_command_takes_costs_by_name_and_warns_of_a_lone_prior(cases):
    def costs(*words):
        answer = json.loads(CliRunner().invoke(main, ["score", "scores/ln.csv", "--json", *words]).stdout)
        return answer["p_target"], answer["c_miss"], "Cmiss is still" in " ".join(answer["notes"])

    assert costs("--costs", "voxceleb") == (0.01, 1, False)
    assert costs("--costs", "sre10", "--p-target", "0.2") == (0.2, 1, False)
    assert costs("--p-target", "0.01") == (0.01, 10, True)


def test_a_stray_cell_costs_nothing(cases):
    assert figures(read_scores("scores/stray-cell.xlsx")) == (20, 20, 35)


@pytest.mark.parametrize(
    ("head", "line", "read"),
    [
        ("", '{"label":1,"score":0.5}\n', read_scores),
        ('[{"id":"a","v":[', "11,\n", read_vectors),
        ('{"id":"a"}', " " * 99 + "\n", read_vectors),
        ("id,speaker\n", "a,b\n", lambda path: read_table(path, {"id": ["id"]}, ["id"])),
    ],
    ids=["objects", "values", "blanks", "manifest"],
)
def test_a_small_file_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch, head, line, read):
    monkeypatch.setattr(documents, "MOST_ROWS", 20_000)
    monkeypatch.setattr(documents, "MOST_CELLS", 300_000)
    packed = gzip.compress((line * (2**20 // len(line))).encode())
    (path := tmp_path / "table.gz").write_bytes(gzip.compress(head.encode()) + 400 * packed)
    with pytest.raises(InputError, match="which is the limit"):
        read(path)


def test_wide_headings_over_empty_rows_are_not_padded(tmp_path):
    path = written(tmp_path / "v.csv", "id," + ",".join(f"v{n}" for n in range(5000)) + "\n" * 500_000)
    with pytest.raises(InputError, match="which is the limit"):
        read_vectors(path)


def test_a_workbook_of_far_cells_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MOST_CELLS", 100_000)
    book = openpyxl.Workbook()
    for row in range(1, 10):
        book.active.cell(row, 16_000, 1)
    book.save(tmp_path / "s.xlsx")
    with pytest.raises(InputError, match="100,000 cells, which is the limit"):
        read_scores(tmp_path / "s.xlsx")


def test_a_note_of_several_lines_keeps_the_lines_after_it(tmp_path):
    for mark in ",\t":
        path = written(tmp_path / "s", 'label,score,note\n1,0.5,"a\nb\n"\n0,0.1,c\n'.replace(",", mark))
        assert read_trials(path, "scores").lines.tolist() == [2, 5]


def test_vectors_with_a_column_for_each_recording(cases, tmp_path):
    table = pd.read_csv("labels/vectors-in-columns/vectors.csv")
    table.to_csv(tmp_path / "indexed.csv")
    table.rename(index="dim{}".format).to_csv(tmp_path / "named.csv", index_label="feature")
    for path in ("labels/vectors-in-columns/vectors.csv", tmp_path / "indexed.csv", tmp_path / "named.csv"):
        found = read_vectors(path)
        assert found.ids == list(table) and np.array_equal(found.values, table.to_numpy(np.float32).T)
    found = load_vectors(path, labels="labels/vectors-in-columns/utt2spk")
    assert (found.values.shape, found.corpus.segments["speaker"].nunique()) == ((36, 16), 12)


@pytest.mark.parametrize(
    "spell",
    [
        lambda vector: str(vector.tolist()),
        lambda vector: str(list(vector)),
        str,
        repr,
        lambda vector: repr(vector[None]).replace("array", "tensor"),
        lambda vector: " ".join(map(str, vector)),
        lambda vector: ";".join(map(str, vector)),
    ],
)
def test_a_vector_in_one_cell(cases, tmp_path, spell):
    table = pd.read_csv(path := "labels/vector-in-one-cell/vectors.csv")
    values = np.array([*map(json.loads, table["embedding"])], np.float32)
    found = load_vectors(path)
    assert (found.values.shape, found.corpus.segments["speaker"].nunique()) == ((48, 16), 12)
    table["embedding"] = [*map(spell, values)]
    table.to_csv(path := tmp_path / "v.csv", index=False)
    assert is_vector_source(path) and np.array_equal(read_vectors(path).values, values)
    table.drop(columns="speaker").to_csv(path, index=False, header=False, sep="\t")
    assert np.array_equal(read_vectors(path).values, values)


def test_a_vector_cut_short_in_printing_is_refused(tmp_path):
    pd.DataFrame({"file": ["a.wav", "b.wav"], "x": [np.arange(2000) / 7] * 2}).to_csv(tmp_path / "v.csv")
    with pytest.raises(InputError, match="line 2: the vector was cut short"):
        read_vectors(tmp_path / "v.csv")


@pytest.mark.parametrize("spell", [bool, int, lambda bit: (bit - 0.5) / 3])
def test_equal_binary_codes_are_kept(tmp_path, spell):
    bits = np.random.default_rng(0).integers(0, 2, (48, 12))
    bits[4], bits[9] = bits[0], 0
    values, speakers = np.vectorize(spell)(bits), np.arange(48) // 4
    study = Study.from_vectors(values, speakers)
    assert len(study.corpus.segments) == 48 and np.isfinite(study.score("cosine").scores).all()
    for header in (True, False):
        pd.DataFrame(values).to_csv(tmp_path / "v.csv", index=False, header=header)
        assert np.array_equal(read_vectors(tmp_path / "v.csv").values, values.astype(np.float32))


@pytest.mark.parametrize("name", ["text.npy", "numbers.npy", "column.npy", "plain.txt", "headed.csv", "pandas.csv"])
def test_speakers_alone_label_vectors_by_their_order(tmp_path, name):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(48, 5)))
    speakers, path = np.arange(48) // 4, tmp_path / name
    if name.endswith("npy"):
        np.save(path, {"text": speakers.astype("S"), "numbers": speakers, "column": speakers[:, None]}[path.stem])
    else:
        pd.Series(speakers, name="speaker").to_csv(path, index=path.stem == "pandas", header=path.stem != "plain")
    corpus = load_vectors(tmp_path / "x.npy", labels=path).corpus
    assert corpus.segments.sort_values("row")["speaker"].tolist() == [*map(str, speakers)]
    assert "by their order" in corpus.notes[0]
    np.save(tmp_path / "x.npy", np.ones((5, 48)))
    with pytest.raises(InputError, match=r"5 vectors, but .* 48 rows"):
        load_vectors(tmp_path / "x.npy", labels=path)


def test_two_unknown_speakers_are_no_target(tmp_path):
    path, rows = tmp_path / "scores.csv", "speaker1,speaker2,score\nanna,anna,0.9\nanna,unknown,0.1\n"
    path.write_text(rows)
    assert read_scores(path)[0].trials.target.tolist() == [True, False]
    path.write_text(rows + "unknown,unknown,0.2\n")
    with pytest.raises(InputError, match="line 4, whose speakers are both unknown"):
        read_scores(path)

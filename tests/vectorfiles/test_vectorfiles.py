import gzip
import json
import struct

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from spkbench import InputError, Study
from spkbench.cli import main
from spkbench.corpus.vectors import is_vector_source, read_vectors
from spkbench.errors import InputWarning

RANDOM = np.random.default_rng(0)
LABELS = pd.DataFrame(
    {"segment": f"s{n:03}/r{r}/u{n}x{r}", "speaker": f"s{n:03}", "session": f"r{r}"}
    for n in range(24)
    for r in range(4)
)
IDS = LABELS["segment"].tolist()
VALUES = (
    (np.repeat(RANDOM.normal(size=(24, 9)), 4, axis=0) + RANDOM.normal(size=(96, 9)) / 2).round(4).astype(np.float32)
)
TABLE = pd.DataFrame(VALUES)


def ark_entry(name, vector, token=b"FV ", kind="f"):
    return name.encode() + b" \0B" + token + struct.pack(f"<bi{len(vector)}{kind}", 4, len(vector), *vector)


def write_scp(path):
    entries = [ark_entry(name, vector) for name, vector in zip(IDS, VALUES, strict=True)]
    path.with_name("x.1.ark").write_bytes(b"".join(entries))
    starts = np.cumsum([0, *map(len, entries)])
    lines = [f"{name} /another/machine/x.1.ark:{at + len(name) + 1}\n" for name, at in zip(IDS, starts, strict=False)]
    path.write_text("".join(lines))


def write_folder(path):
    for name, vector in zip(IDS, VALUES, strict=True):
        (path / name).parent.mkdir(parents=True)
        np.save(path / name, vector[None])
    (path / "._junk.npy").write_bytes(b"junk")


def with_title(path):
    table = pd.concat([LABELS, TABLE.add_prefix("Dim ")], axis=1).assign(seconds=3).rename(columns=str.upper)
    path.write_text("\ufeffMy x-vectors\n\n" + table.to_csv(index=False, sep=";", decimal=",") + ";;;\n")


FORMS = {
    "named.npz": lambda path: np.savez(path, embeddings=VALUES.astype(float), ids=np.array(IDS, "S")),
    "each.npz": lambda path: np.savez_compressed(path, **dict(zip(IDS, VALUES, strict=True))),
    "folder": write_folder,
    "float.ark": lambda path: path.write_bytes(b"".join(map(ark_entry, IDS, VALUES))),
    "double.ARK": lambda path: path.write_bytes(
        b"".join(ark_entry(*e, b"DV ", "d") for e in zip(IDS, VALUES, strict=True))
    ),
    "row.ark": lambda path: path.write_bytes(
        b"".join(ark_entry(*entry, b"FM \x04\x01\0\0\0") for entry in zip(IDS, VALUES, strict=True))
    ),
    "text.txt": lambda path: path.write_text(
        "".join(f"{name}  [ {' '.join(map(str, vector))} ]\n" for name, vector in zip(IDS, VALUES, strict=True))
    ),
    "xvector.scp": write_scp,
    "index.csv": lambda path: TABLE.set_axis(IDS).to_csv(path),
    "bare.tsv": lambda path: TABLE.set_axis(IDS).to_csv(path, sep="\t", header=False),
    "blanks.txt.gz": lambda path: path.write_bytes(
        gzip.compress(TABLE.set_axis(IDS).to_csv(sep=" ", header=False).encode())
    ),
    "spreadsheet.csv": with_title,
    "book.xlsx": lambda path: pd.concat([LABELS, TABLE.add_prefix("v")], axis=1).to_excel(path, index=False),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_vectors_and_scores(tmp_path, name):
    FORMS[name](tmp_path / name)
    found = read_vectors(tmp_path / name)
    assert found.ids == IDS
    np.testing.assert_array_equal(found.values, VALUES)
    expected = Study.from_vectors(VALUES, LABELS["speaker"], sessions=LABELS["session"], ids=IDS).score("lda:4+plda")
    np.testing.assert_allclose(Study(tmp_path / name).score("lda:4+plda").scores, expected.scores, atol=1e-5)


def test_a_bare_matrix_takes_the_order_of_its_labels_and_says_so(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    LABELS.to_csv(tmp_path / "labels.csv", index=False)
    study = Study(tmp_path / "x.npy", labels=tmp_path / "labels.csv")
    assert study.score("cosine").eer < 0.15 and "by their order" in study.corpus.notes[0]
    assert len(study.compare()) == 6
    LABELS[1:].to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(InputError, match=r"96 vectors, but .* 95 rows"):
        Study(tmp_path / "x.npy", labels=tmp_path / "labels.csv")
    with pytest.raises(InputError, match="Give --labels"):
        Study(tmp_path / "x.npy")


def test_a_trial_list_alone_allows_plain_cosine(tmp_path):
    np.savez(tmp_path / "x.npz", vectors=VALUES[:8], ids=IDS[:8])
    pairs = [(a, b) for a in range(8) for b in range(a)]
    (tmp_path / "trials").write_text("".join(f"{int(a // 4 == b // 4)} {IDS[a]} {IDS[b]}\n" for a, b in pairs))
    study = Study(tmp_path / "x.npz", trials=tmp_path / "trials")
    (result,) = study.compare()
    unit = pd.DataFrame(VALUES / np.linalg.norm(VALUES, axis=1, keepdims=True), IDS)
    table = result.table()
    expected = (unit.loc[table["model"]].to_numpy() * unit.loc[table["test"]].to_numpy()).sum(axis=1)
    np.testing.assert_allclose(table["score"], expected, atol=1e-6)
    with pytest.raises(InputError, match="no background"):
        study.score("cosine+s")
    with pytest.raises(InputError, match="needs audio"):
        study.score("ivector:2+cosine")


def test_joint_models_are_mean_vectors_and_bad_vectors_are_left_out():
    values = VALUES.copy()
    values[0, 3], values[1] = np.nan, 0
    roles = ["background"] * 64 + ["enrol", "enrol", "test", "test"] * 8
    with pytest.warns(InputWarning, match="not finite"):
        study = Study.from_vectors(values, LABELS["speaker"], sessions=LABELS["session"], roles=roles, ids=IDS)
    table = study.score("distance").table().set_index(["model", "test"])
    assert study.corpus.left_out["name"].tolist() == IDS[:2]
    assert table["score"]["s016", IDS[66]] == pytest.approx(
        -np.linalg.norm(VALUES[64:66].mean(0) - VALUES[66]), abs=1e-5
    )


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("x.npz", lambda path: np.savez(path, vectors=VALUES, ids=np.array(IDS, object)), "Python objects"),
        ("x.npz", lambda path: np.savez(path, vectors=VALUES, ids=IDS[1:]), "96 vectors, but its id"),
        ("x.npz", lambda path: np.savez(path, train=VALUES, test=VALUES), "several matrices"),
        ("x.npz", lambda path: np.savez(path, a=VALUES[0], b=VALUES[1, :4]), "b has 4 values"),
        ("x.npz", lambda path: np.savez(path, vectors=VALUES, format_version=2), "Upgrade"),
        ("x.npz", lambda path: path.write_text("text"), "not a whole NumPy file"),
        ("x.npy", lambda path: path.write_text("text"), "not a whole NumPy file"),
        ("x.npy", lambda path: np.save(path, VALUES[0]), "a row for each recording"),
        ("x.ark", lambda path: path.write_bytes(ark_entry("a", VALUES[0])[:-1]), "not a whole Kaldi vector"),
        ("x.ark", lambda path: path.write_text("a [\n 1 2\n 3 4 ]\n"), "matrix of frames"),
        ("x.ark", lambda path: path.write_text(""), "no vectors"),
        ("x.scp", lambda path: path.write_text("a cat x.ark |\n"), "never run"),
        ("x.scp", lambda path: path.write_text("a gone.ark:2\n"), "does not exist"),
        ("x.csv", lambda path: path.write_text("id,v0,v1,v2\na,1,2,3\nb,1,2\n"), "line 3 has 3 cells"),
        ("x.csv", lambda path: path.write_text("id,v0,v1,v2\na,1,?,3\n"), "line 2: '.' is not a number"),
        ("x.csv", lambda path: path.write_text("a,1.5,x,3.5,4.5\nb,1.5,2.5,3.5,4.5\n"), "line 1: 'x' is not"),
        ("x.csv", lambda path: path.write_text("a,7,.5,.1,.2\nb,8,.3,.4,.6\n"), "column 2 holds only whole"),
        ("x.csv", lambda path: path.write_text(".5,.1,.2,7\n.3,.4,.6,8\n"), "column 4 holds only whole"),
    ],
)
def test_bad_files_are_refused_with_their_cause(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / name)


def test_a_manifest_with_numbers_in_it_is_not_taken_for_vectors(tmp_path):
    (tmp_path / "x.csv").write_text("path,speaker,start,end,f1,f2\na.wav,1,0.5,2.5,500,1500\n")
    assert not is_vector_source(tmp_path / "x.csv")


@pytest.mark.parametrize(
    ("form", "name", "labels"),
    [("npz", "vectors.npz", None), ("csv", "vectors.csv", None), ("kaldi", "vectors.scp", "labels.csv")],
)
def test_exported_vectors_come_back_with_the_same_scores(voices, tmp_path, form, name, labels):
    study = Study(voices, components=16)
    folder = study.export(tmp_path / "out", "laplacian:5,transductive", form=form)
    again = Study(folder / name, labels=labels and folder / labels).score("distance+zt")
    both = again.table().merge(study.score("laplacian:5,transductive+distance+zt").table(), on=["model", "test"])
    assert len(both) == len(again.scores)
    np.testing.assert_allclose(both["score_x"], both["score_y"], atol=1e-3)
    assert json.loads((folder / "about.json").read_text())["marks"] == ["simulated", "transductive"]
    assert again.marks == ["simulated", "transductive"]
    with pytest.raises(InputError, match="overwrites nothing"):
        study.export(folder, form=form)


def test_the_command_exports_supervectors_with_their_blocks(voice_files, tmp_path):
    def run(*words):
        answer = CliRunner().invoke(main, list(map(str, words)))
        assert answer.exit_code == 0, answer.output
        return answer.output

    run("export", voice_files, "--components", 16, "--out", tmp_path / "out")
    study, saved = Study(voice_files, components=16), np.load(tmp_path / "out" / "vectors.npz")
    np.testing.assert_array_equal(
        saved["vectors"].reshape(-1, 26, 16).transpose(0, 2, 1), study.statistics.supervectors()
    )
    assert "416 values" in run("check", tmp_path / "out" / "vectors.npz")
    run("run", tmp_path / "out" / "vectors.npz", "--system", "gib:4+svm", "--out", tmp_path / "results")
    row = pd.read_csv(tmp_path / "results" / "results.csv").iloc[0]
    assert (row["dimension"], row["eer_percent"]) == (104, pytest.approx(100 * study.score("gib:4+svm").eer, abs=0.01))


def test_names_stay_text_in_exported_tables(tmp_path):
    ids = ["=1+1", *IDS[1:]]
    folder = Study.from_vectors(VALUES, LABELS["speaker"], ids=ids).export(tmp_path / "out", form="csv")
    assert "\n'=1+1," in (folder / "vectors.csv").read_text()
    assert set(read_vectors(folder / "vectors.csv").ids) == set(ids)


def test_an_export_fills_the_working_directory_and_one_column_comes_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Study.from_vectors(VALUES, LABELS["speaker"]).export(".", "lda:1")
    assert read_vectors("vectors.npz").values.shape == (96, 1)
    assert {path.name for path in tmp_path.iterdir()} == {"about.json", "enrolment.csv", "trials.csv", "vectors.npz"}

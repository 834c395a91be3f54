import json
import re
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml
from click.testing import CliRunner
from sklearn.decomposition import PCA

from spkbench import Comparison, InputError, Study, load_corpus, rerun
from spkbench.cli import main
from spkbench.corpus import simulated
from spkbench.pipeline.catalogue import STAGES, references
from spkbench.results.paper import bibtex

ROOT = Path(__file__).parents[2]


def test_latex_keeps_marks_and_takes_names_as_text(study):
    latex = study.compare("cosine", "pca:4,transductive+cosine", names=[r"[1] \input{x} 5%_&", "Σ--a"]).latex()
    assert r"{[}1] \textbackslash{}input\{x\} 5\%\_\& &" in latex
    assert r"$\Sigma$-{}-a (transductive) &" in latex and "Transductive: fitted on" in latex
    assert r"\input" not in latex and latex.isascii()


def test_paper_figures_fit_a_column_and_differ_in_grey(study):
    figures = study.compare("cosine", "pca:{4,8}+cosine", "lda:4+cosine", by="mood").paper_figures()
    assert {"paper-det.pdf", "paper-sweep-G.pdf", "paper-heat-map-mood-3.pdf"} <= figures.keys()
    assert {figure.layout.width for figure in figures.values()} == {302}  # 80 mm
    dashes = [
        trace.line.dash for trace in figures["paper-det.pdf"].data if trace.legendgroup and trace.showlegend is None
    ]
    assert len(set(dashes)) == len(dashes) == 3


def test_references_are_those_of_the_stages_used(voices):
    def cited(system):
        return set(references(Study(voices).chains(system), False)) - {"martin1997", "reynolds2000"}

    assert cited("gib:4+distance+zt") == {
        "pelecanos2001",
        "campbell2006",
        "chechik2005",
        "hecht2009",
        "auckenthaler2000",
    }
    assert cited("ubm:8,normalisation=none+ivector:5+cosine+as") == {"dehak2011", "matejka2017"}
    keys = {key for stage in STAGES.values() for key in stage.cites.split()}
    assert set(re.findall(r"@\w+\{(\w+),", bibtex(list(keys)))) == keys


def test_the_citation_has_the_version_of_the_package():
    version = yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"]
    assert f'\nversion = "{version}"' in (ROOT / "pyproject.toml").read_text()


def test_a_folder_runs_again_from_anywhere_until_its_corpus_changes(moody, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(moody["corpus"].parent, tmp_path / "data"))
    words = "run vectors.npz --labels labels.csv --system random:{4,8}+cosine --name R --seeds 2 --cross-validate 2"
    assert CliRunner().invoke(main, [*words.split(), "--by", "mood", "--out", "../first"]).exit_code == 0
    monkeypatch.chdir(tmp_path)
    record = json.loads(Path("first/settings.json").read_text())
    Path("first/settings.json").write_text(json.dumps(record | {"command": "touch ran", "cache": "made"}))
    done = CliRunner().invoke(main, ["rerun", "first", "--out", "second"])
    assert "The corpus is unchanged" in done.output and "Every score is as it was saved" in done.output
    assert Path("first/scores.csv").read_bytes() == Path("second/scores.csv").read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "first", "second"]

    labels, vectors = Path("data/labels.csv").read_text(), dict(np.load("data/vectors.npz"))
    Path("data/labels.csv").write_text(labels.replace("calm", "glad", 1))
    with pytest.raises(InputError, match="have changed"):
        rerun("first")
    Path("data/labels.csv").write_text(labels)
    np.savez("data/vectors.npz", **vectors | {"r5": vectors["r5"] + 1})
    with pytest.raises(InputError, match="have changed"):
        rerun("first")


def test_changed_audio_is_seen_and_a_folder_without_a_checksum_says_so(voice_files, tmp_path):
    Study(voice_files, components=2).compare("cosine").save(tmp_path / "out")
    moved = shutil.copytree(voice_files.parent, tmp_path / "moved") / voice_files.name
    assert "as it was saved" in rerun(tmp_path / "out", moved).notes[1]
    first = min(moved.parent.glob("*.wav"))
    first.write_bytes(first.read_bytes()[:-40_000] + bytes(40_000))
    with pytest.raises(InputError, match="have changed"):
        rerun(tmp_path / "out", moved)
    record = json.loads((tmp_path / "out/settings.json").read_text())
    del record["corpus_digest"]
    (tmp_path / "out/settings.json").write_text(json.dumps(record | {"format_version": 1, "components": 3}))
    checked, outcome, *_ = rerun(tmp_path / "out").notes
    assert "no checksum" in checked and "scores differ" in outcome


def test_a_folder_without_a_checksum_is_refused_if_its_trials_are_others(moody, tmp_path):
    first = Study(**moody, seed=1).compare("lda:4+cosine")
    settings = {name: value for name, value in first.settings.items() if name != "corpus_digest"} | {"seed": 0}
    Comparison(first.results, settings).save(tmp_path / "first")
    with pytest.raises(InputError, match="dealt the speakers otherwise"):
        rerun(tmp_path / "first")


def test_every_seed_is_saved_and_runs_again(moody, tmp_path, monkeypatch):
    small = partial(simulated.simulate, background_speakers=4, evaluation_speakers=4)
    monkeypatch.setattr(simulated, "simulate", small)
    plain, third = (load_corpus("simulated", seed=seed, segment_seconds=3) for seed in (0, 3))
    studies = [Study(plain, components=2), Study(third, components=2), Study(third, components=2, seed=1)]
    studies += [studies[0].reseeded(1), studies[2].reseeded(1).reseeded(1), Study(**moody, seed=2).reseeded(1)]
    comparisons = [study.compare("random:2,seed=5+cosine") for study in studies]
    assert len({each[0].scores.tobytes() for each in comparisons}) == len(studies)
    assert [each.settings["seed"] for each in comparisons] == [0, 3, 3, 0, 3, 2]
    assert comparisons[0].settings["corpus_digest"] != comparisons[1].settings["corpus_digest"]
    for number, comparison in enumerate(comparisons):
        again = rerun(comparison.save(tmp_path / str(number)))
        assert np.array_equal(again[0].scores, comparison[0].scores) and again.settings == comparison.settings


def test_what_cannot_run_again_is_said(study, tmp_path):
    study.compare([PCA(3), "cosine"], names=["svm"]).save(tmp_path)
    with pytest.raises(InputError, match="stages made in Python"):
        rerun(tmp_path)
    assert Comparison.load(ROOT / "tests/results/format-1")
    with pytest.raises(InputError, match="data in memory"):
        rerun(ROOT / "tests/results/format-1")

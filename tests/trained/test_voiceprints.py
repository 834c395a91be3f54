"""Real bytes: from a recording or an enrolment to a code, and from codes alone to a study's scores."""

import numpy as np
import pandas as pd
import pytest

from spkbench import Comparison, InputError, Speaker, Study, TrainedSystem


@pytest.fixture(scope="module")
def study(voice_files):
    return Study(voice_files, components=16)


def spectrum(samples):
    return np.log(np.abs(np.fft.rfft(samples[: len(samples) // 64 * 64].reshape(-1, 64))).mean(axis=0))


def paths(voice_files, names):
    return [voice_files.with_name(f"{name}.wav") for name in names]


@pytest.mark.parametrize(
    ("system", "size"),
    [
        ("nap:3+lnorm+bytes:52+svm", 52),
        ("bytes:7,gib+lnorm+cosine+s", 7),
        ("ivector:12+bytes:12+plda", 12),
        ("bytes:52,signs+distance", 52),
        ((spectrum, "lnorm+wccn+bytes:8+cosine"), 8),
    ],
)
def test_the_bytes_alone_give_the_studys_scores(study, voice_files, system, size, tmp_path):
    result, trained = study.score(system), study.train(system)
    if isinstance(system, str):
        trained = TrainedSystem.load(trained.save(tmp_path / "system.npz"))
    trials = result.table().query("model == model.iloc[0]").head(4)
    (model,), tests = paths(voice_files, trials["model"][:1]), paths(voice_files, trials["test"])
    speaker, codes = Speaker.load(trained.enrol(model).save(tmp_path / "speaker.npz")), trained.codes(*tests)
    assert (result.bytes, len(speaker.code), codes.shape) == (size, size, (4, size))
    np.testing.assert_allclose(trained.score_codes(speaker.code, codes)[0], trials["score"], rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(trained.decode(codes), trained.vectors(*tests), atol=1e-5)
    assert trained.verify(speaker, tests[0]).score == pytest.approx(trials["score"].iloc[0], rel=1e-4, abs=1e-4)


def test_with_the_enrolment_alone_coded_the_test_stays_in_floats(study, voice_files):
    (floats,), (coded,), (experiment,) = study.vectors("lnorm"), study.vectors("lnorm+bytes:20"), study.experiments()
    result, trials = study.score("lnorm+bytes:20,enrolment+distance"), experiment.trials
    models, tests = coded[experiment.model_rows[trials.model_rows]], floats[experiment.test_rows[trials.test_rows]]
    np.testing.assert_allclose(result.scores, -np.linalg.norm(models.values - tests.values, axis=1), atol=1e-4)
    trained, trial = study.train(result.system), result.table().iloc[0]
    model, test = paths(voice_files, trial[["model", "test"]])
    assert len(trained.enrol(model).code) == result.bytes == 20
    assert trained.verify(trained.enrol(model), test).score == pytest.approx(trial["score"], abs=1e-4)
    with pytest.raises(InputError, match="just before the scorer"):
        study.score("bytes:20,enrolment+lnorm+svm")


def test_embed_and_export_write_the_same_codes_for_a_fusion(study, voice_files, spkbench, tmp_path):
    system = "fuse(lnorm+bytes:30+svm|ivector:12+bytes:6+cosine)"
    trained, names = study.train(system), study.corpus.segments.query("role != 'background'")["segment"][:3]
    files, saved = paths(voice_files, names), trained.save(tmp_path / "system.npz")
    assert "codes of 36 bytes" in spkbench("embed", saved, *files, "--out", tmp_path / "e.npz").output
    folder = study.export(tmp_path / "npz", system)
    with np.load(tmp_path / "e.npz") as embedded, np.load(folder / "vectors.npz") as exported:
        np.testing.assert_array_equal(embedded["codes"], exported["codes"][names.index])
        np.testing.assert_allclose(trained.decode(exported["codes"]), exported["vectors"], atol=1e-5)
        with np.load(study.export(tmp_path / "csv", system, form="csv") / "codes.npz") as apart:
            np.testing.assert_array_equal(apart["codes"], exported["codes"])
        speaker = trained.enrol(*files[:2])
        scores = trained.score_codes(speaker.code, embedded["codes"], enrolled_from=2)
    assert scores[0, 2] == pytest.approx(trained.verify(speaker, files[2]).score, abs=1e-5)
    assert Study(folder / "vectors.npz").score("cosine").dimension == 16 * 26 + 12


def test_codes_of_another_size_or_system_are_refused(study, trained, voice_files):
    coded, other = study.train("lnorm+bytes:8+cosine"), study.train("nap:3+bytes:8+cosine")
    first, second = paths(voice_files, study.corpus.segments["segment"][-2:])
    for wrong in (b"1234567", np.zeros((2, 8)), np.zeros((8, 2), np.uint8), "12345678"):
        with pytest.raises(InputError, match="have 8 bytes"):
            coded.decode(wrong)
    with pytest.raises(InputError, match="another system"):
        other.verify(coded.enrol(first), second)
    with pytest.raises(InputError, match="keeps floats"):
        trained.codes(first)


def test_a_sweep_evaluates_the_development_winner_at_each_budget(study, tmp_path):
    comparison = study.compare("cosine", "{lnorm,nap:3}+bytes:{16,4}+cosine")
    winners = comparison.sweep.loc[comparison.sweep.groupby("bytes")["eer_percent"].idxmin(), "system"]
    assert [each.system for each in comparison] == ["cosine", *winners]
    folder = comparison.save(tmp_path / "out")
    assert pd.read_csv(folder / "results.csv")["bytes"].tolist() == [4 * 16 * 26, 4, 16]
    assert [each.bytes for each in Comparison.load(folder)] == [4 * 16 * 26, 4, 16]
    assert "Bytes" in (folder / "paper-tables.tex").read_text() and "no encryption" in " ".join(str(comparison).split())
    assert "paper-bytes.pdf" in comparison.paper_figures()
    assert [each.bytes for each in study.compare("{lnorm,nap:3}+bytes:{16,4}+cosine", cross_validate=2)] == [4, 16]


def test_a_code_needs_no_background():
    random = np.random.default_rng(0)
    vectors = np.repeat(random.normal(size=(10, 64)), 4, axis=0) + 0.3 * random.normal(size=(40, 64))
    study = Study.from_vectors(vectors, np.repeat(range(10), 4), roles=["evaluation"] * 40)
    assert study.score("bytes:8+distance").eer < 0.02 > study.score("bytes:8,enrolment+cosine").eer

"""The encoder in systems, studies, exports and saved files."""

import pickle
import shutil
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from spkbench import Comparison, Encoder, InputError, Speaker, Study, System, TrainedSystem
from spkbench.analysis.frontier import Frontier, reducers_on_embeddings
from spkbench.analysis.rerun import rerun
from spkbench.corpus.audio.samples import Samples
from spkbench.explore.bottleneck import BottleneckExplorer
from spkbench.explore.manifolds import ManifoldExplorer
from spkbench.figures.frontier import frontier_figure
from spkbench.frontend import FrontEnd
from spkbench.runtime.fingerprint import fingerprint


def spectrum(samples):
    power = np.abs(np.fft.rfft(samples[: len(samples) // 64 * 64].reshape(-1, 64))) ** 2
    return np.log(power.mean(axis=0) + 1e-9)[1:]


@pytest.fixture(scope="module")
def study(voices):
    return Study(voices, components=8)


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        *((name, name) for name in ("Owner/Model-2e", "Owner/Model/Sub/File.onnx", "007", "2.onnx", "~/My Model.ONNX")),
        *((name, name) for name in (r"C:\Program Files (x86)\CAM++.onnx", "a,b=c.onnx", "it's.onnx", "1)/a.onnx.onnx")),
        (" model = A.onnx ", "A.onnx"),
        ('"A|B+C"', "A|B+C"),
    ],
)
def test_the_notation_keeps_a_models_name_as_typed(typed, name):
    system = System(f"FUSE(Encoder:{typed}+Cosine|encoder:{typed},Family=WeSpeaker+pca:3+svm|encoder+cosine)")
    first, second, third = (chain.stages[0] for chain in system.parts)
    assert (first.model, first.family, second.model, second.family) == (name, None, name, "wespeaker")
    assert third.model == Encoder().model


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("encoder:+cosine", "give an ONNX file"),
        ("encoder:a.onnx,family=nemo+cosine", "the choices are wespeaker"),
        ("encoder:family=wespeaker,model=A.onnx+cosine", "model comes first"),
        ("ubm:8+encoder+cosine", "out of place"),
        ("encoder+ivector:5+cosine", "out of place"),
        ("encoder+gmm", "out of place"),
    ],
)
def test_mistakes_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        System(text)


def test_without_onnxruntime_the_error_says_what_to_do(study, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="pip install onnxruntime"):
        study.score("encoder+cosine")


def test_a_function_stands_in_the_encoders_place(study, voices, heard):
    result = study.score([spectrum, "cosine"])
    vectors = np.array([spectrum(samples) for samples in heard])
    labels = {f"{name}s": voices.segments[name] for name in ("speaker", "session", "role")}
    imported = Study.from_vectors(vectors, **labels, sexes=voices.segments["sex"]).score("cosine")
    assert np.allclose(np.sort(result.scores), np.sort(imported.scores), atol=1e-4)
    assert result.label == "spectrum+cosine (simulated, pretrained)" and result.dimension == 32
    assert study.variant(encoder=spectrum).most_directions("pca") == 32
    with pytest.raises(InputError, match="cannot be saved"):
        study.train([spectrum, "cosine"]).save(study.cache.folder / "function.npz")


def test_a_function_is_cached_by_its_code_unless_that_cannot_be_read(study):
    def key(function):
        return fingerprint(study.chains([function, "cosine"])[0].stages)

    assert key(lambda x: spectrum(x)[:9]) == key(lambda x: spectrum(x)[:9]) != key(lambda x: spectrum(x)[:8])
    lock = threading.Lock()

    def locked(samples):
        with lock:
            return spectrum(samples)

    assert key(locked) != key(locked)
    assert np.array_equal(study.score([locked, "cosine"]).scores, study.score([spectrum, "cosine"]).scores)


def test_in_the_telephone_band_the_encoder_hears_nothing_else():
    def power(hertz):
        tone = np.sin(2 * np.pi * hertz * np.arange(8000) / 8000)
        encoder = Encoder(lambda samples: [samples[8000:-800].var(), len(samples)])
        heard, length = encoder.prepared(FrontEnd(rate=8000, telephone=True)).transform([Samples([tone], 8000)])[0]
        assert length == 16000
        return heard

    assert power(1000) == pytest.approx(0.5, rel=0.05) and max(power(150), power(3750)) < 1e-6


@pytest.mark.onnx
class TestWithAModel:
    def test_it_composes_with_other_stages_and_every_result_is_marked(self, study, model, tmp_path):
        tails = ["pca:8+svm", "lda:8+distance+zt", "gib:8+cosine+as", "isomap:4+cosine", "lnorm+plda+calibrate"]
        tails += ["laplacian:4,transductive+cosine", "nap:2+wccn+cosine+s"]
        systems = [f"encoder:{model}+{tail}" for tail in tails]
        systems += [f"fuse(svm|encoder:{model}+cosine)", f"augment:speeds=1+encoder:{model}+lda:8+cosine"]
        comparison = study.compare("svm", *systems)
        assert [result.dimension for result in comparison] == [208, 8, 8, 8, 4, 24, 4, 24, 232, 8]
        assert "upsampled" not in str(comparison)
        saved = Comparison.load(comparison.save(tmp_path))
        assert [result.pretrained for result in saved] == [False] + [True] * len(systems)
        assert list(saved.settings["models"].values()) == [model.name] and "Pretrained: " in str(saved)
        assert pd.read_csv(tmp_path / "results.csv")["pretrained"].sum() == len(systems)

    def test_upsampled_audio_is_noted(self, study, model):
        narrow = study.variant(telephone=True, encoder=model)
        assert "upsampled from 8,000" in str(narrow.compare("cosine"))
        assert "upsampled from 8,000" in narrow.score_vectors(narrow.vectors(), "cosine").notes[0]

    def test_plain_cosine_needs_no_background(self, voice_files, model, tmp_path):
        table = pd.read_csv(voice_files, dtype=str).head(12)
        table = table.assign(path=[voice_files.parent / each for each in table["path"]], role="evaluation")
        table.to_csv(tmp_path / "corpus.csv", index=False)
        pairs = table.head(1).merge(table.tail(-1), how="cross")
        labels = np.where(pairs["speaker_x"] == pairs["speaker_y"], "target", "nontarget")
        (tmp_path / "trials").write_text("\n".join(pairs["segment_x"] + " " + pairs["segment_y"] + " " + labels))
        study = Study(tmp_path / "corpus.csv", trials=tmp_path / "trials")
        assert len(study.compare(f"encoder:{model}+cosine")[0].scores) == 11
        assert study.variant(encoder=model).compare()[0].label == "cosine (pretrained)"
        with pytest.raises(InputError, match="no background"):
            study.score(f"encoder:{model}+svm")

    def test_a_study_can_start_every_system_from_the_encoder(self, study, model):
        embedded = study.variant(encoder=model)
        result = embedded.score("gib:8+svm")
        assert result.pretrained and np.array_equal(result.scores, study.score(f"encoder:{model}+gib:8+svm").scores)
        assert not embedded.score("ubm+svm").pretrained and embedded.statistics.first.shape[1:] == (8, 26)
        for explorer in (ManifoldExplorer(embedded, G=4), BottleneckExplorer(embedded, G=4)):
            assert "pretrained" in str(explorer.wait().panels["det"].content)
            assert all(each.pretrained for each in explorer.report())

    def test_the_frontier_shows_it_and_pairs_the_reducers_with_it(self, study, model):
        frontier = Frontier(study, "development", {"baseline": [study.score("svm", "development")]})
        figure = frontier_figure(frontier.with_encoder(model))
        assert sum("(pretrained)" in trace.name for trace in figure.data) == 4
        assert "pretrained" not in figure.layout.title.text
        helped = reducers_on_embeddings(study, model, 8)
        assert [each.dimension for each in helped] == [24, *[8] * 6, 24] and all(each.pretrained for each in helped)

    @pytest.mark.parametrize(("form", "suffix"), [("npz", "npz"), ("csv", "csv"), ("kaldi", "scp")])
    def test_an_export_keeps_the_mark_and_the_scores(self, study, model, tmp_path, form, suffix):
        folder = study.export(tmp_path / "out", f"encoder:{model}", form=form)
        again = Study(folder / f"vectors.{suffix}", labels=folder / "labels.csv" if form == "kaldi" else None)
        assert again.score("cosine").marks == ["simulated", "pretrained"]
        assert again.score("cosine").eer == pytest.approx(study.score(f"encoder:{model}+cosine").eer, abs=1e-3)

    def test_the_cache_knows_a_model_by_its_content(self, voice_files, model, write_model, tmp_path):
        study = Study(voice_files, cache=tmp_path / "cache")  # tests that run meanwhile write to the usual one
        path, scores = shutil.copy(model, tmp_path / "copy.onnx"), study.score(f"encoder:{model}+cosine").scores
        held = study.cache.usage()
        assert np.array_equal(study.score(f"encoder:{path}+cosine").scores, scores) and study.cache.usage() == held
        write_model(path, seed=1, framework="wespeaker")
        assert not np.allclose(study.score(f"encoder:{path}+cosine").scores, scores)

    def test_a_rerun_refuses_another_model_of_the_same_name(self, voice_files, write_model, tmp_path):
        path = write_model(tmp_path / "model.onnx", framework="wespeaker")
        folder = Study(voice_files, encoder=path).compare("cosine").save(tmp_path / "out")
        assert "Every score is as it was saved" in rerun(folder).notes[1]
        write_model(path, seed=1, framework="wespeaker")
        with pytest.raises(InputError, match="not the model that gave"):
            rerun(folder)

    def test_a_saved_system_holds_its_model(self, study, write_model, voice_files, tmp_path):
        path, (known, questioned) = tmp_path / "model.onnx", sorted(voice_files.parent.glob("*.wav"))[:2]
        trained = study.train(f"encoder:{write_model(path, seed=2)}+lnorm+cosine+s")
        trained.save(tmp_path / "system.npz"), trained.enrol(known).save(tmp_path / "speaker.npz")
        expected, speaker = trained.verify(trained.enrol(known), questioned), Speaker.load(tmp_path / "speaker.npz")
        other = study.train(f"encoder:{write_model(path, seed=3)}+lnorm+cosine+s")
        with pytest.raises(InputError, match="another system"):
            other.verify(speaker, questioned)
        path.unlink()
        verdict = TrainedSystem.load(tmp_path / "system.npz").verify(speaker, questioned)
        assert verdict.score == expected.score and verdict.as_dict()["pretrained"] and "pretrained" in str(verdict)

    def test_dask_workers_give_the_same_scores(self, voices, study, model, tmp_path):
        loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
        with (
            LocalCluster(n_workers=1, threads_per_worker=2, local_directory=str(tmp_path), **loopback) as cluster,
            Client(cluster, set_as_default=False) as client,
        ):
            remote = Study(voices, scheduler=client, cache=tmp_path / "cache").score(f"encoder:{model}+cosine")
        assert np.array_equal(remote.scores, study.score(f"encoder:{model}+cosine").scores)

    def test_a_worker_never_takes_another_model_of_the_same_name(self, write_model, tmp_path):
        ready = Encoder(write_model(tmp_path / "model.onnx", seed=4)).prepared(FrontEnd())
        sent = pickle.dumps(ready)
        assert len(sent) < 2000 and pickle.loads(sent).model.session is ready.model.session
        write_model(tmp_path / "model.onnx", seed=5)
        with pytest.raises(InputError, match="or another one"):
            pickle.loads(sent)
        assert pickle.loads(pickle.dumps(ready)).identity == ready.identity  # now the bytes themselves travel

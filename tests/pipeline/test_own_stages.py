import threading
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import scipy.signal
from sklearn.decomposition import KernelPCA

from spkbench import InputError, Speaker, Stage, Study, System, TrainedSystem
from spkbench.corpus.audio.sound import UnusableSound
from spkbench.errors import InputWarning
from spkbench.pipeline.catalogue import STAGES, StageType
from spkbench.pipeline.recordings import Recordings


def log_spectrum(samples):
    windows = samples[: len(samples) // 64 * 64].reshape(-1, 64) * np.hanning(64)
    return np.log((np.abs(np.fft.rfft(windows)) ** 2).mean(axis=0) + 1e-12)


class LongTermSpectrum(Stage):
    takes, gives = "audio", "vectors"

    def transform(self, sounds):
        return np.array([log_spectrum(sound.samples()) for sound in sounds])


class MeanStep(Stage):
    takes, gives = "frames", "vectors"

    def transform(self, segments):
        return np.array([np.abs(np.diff(frames, axis=0)).mean(axis=0) for frames in segments])


class Bands(Stage):
    takes, gives = "audio", "frames"

    def transform(self, sounds):
        spectra = [
            np.log(scipy.signal.spectrogram(sound.samples(), nperseg=256)[2][:34:2].T + 1e-12) for sound in sounds
        ]
        return [frames - frames.mean(axis=0) for frames in spectra]


class Standardise(Stage):
    takes = gives = "frames"

    def fit(self, background, speakers):
        assert speakers is None
        self.spread_ = np.concatenate(list(background)).std(axis=0)
        return self

    def transform(self, segments):
        return [frames / self.spread_ for frames in segments]


class Backwards(Stage):
    takes = gives = "audio"

    def transform(self, sounds):
        return [sound.samples()[::-1] for sound in sounds]


class Occupancy(Stage):
    takes = "statistics"

    def transform(self, statistics):
        return statistics.counts


class Power(Stage):
    def __init__(self, exponent=0.5):
        self.exponent = exponent

    def fit(self, background, speakers):
        self.scale_ = background.values.std(axis=0)
        return self

    def transform(self, vectors):
        return np.sign(vectors.values) * np.abs(vectors.values / self.scale_) ** self.exponent


@pytest.fixture(scope="module")
def study(voices):
    return Study(voices, components=8)


def centred(study, values):
    return values[study.experiments()[0].table["corpus_row"]] - values[study.corpus.rows("background")].mean(axis=0)


def test_a_stage_from_audio_to_vectors_scores_fuses_trains_and_verifies(study, voices, heard):
    mine = System(LongTermSpectrum(), "lda:8+cosine")
    expected = centred(study, np.array([log_spectrum(samples) for samples in heard]))
    np.testing.assert_allclose(study.vectors(LongTermSpectrum())[0].values, expected, atol=1e-4)
    assert study.score(mine).eer < 0.4 and study.score(mine).dimension == 8

    fused = System.fuse(mine, "svm")
    trained, table = study.train(fused), study.score(fused).table().query("model == 'sim018-0-0'")[:5]
    speaker, sounds = (
        trained.enrol(voices.sounds[108]),
        dict(zip(voices.segments["segment"], voices.sounds, strict=True)),
    )
    verdicts = [trained.verify(speaker, sounds[name], like_training=True) for name in table["test"]]
    assert [verdict.llr for verdict in verdicts] == pytest.approx(table["score"].tolist(), abs=2e-3), verdicts
    with pytest.raises(InputError, match="another system"):
        study.train(System.fuse([MeanStep(), "cosine"], "svm")).verify(speaker, voices.sounds[110])


def test_each_stage_gets_the_kind_of_data_that_it_declares(study, voices, heard):
    frames = [study.frames(row) for row in range(len(voices.sounds))]
    for stages, values in [
        ([MeanStep()], MeanStep().transform(frames)),
        (
            [Backwards(), LongTermSpectrum()],
            np.array([log_spectrum(samples[::-1]) for samples in heard]),
        ),
    ]:
        np.testing.assert_allclose(study.vectors(stages)[0].values, centred(study, values), atol=1e-4)
    rows = study.experiments()[0].table["corpus_row"]
    np.testing.assert_allclose(study.vectors(Occupancy())[0].values.sum(axis=1), [len(frames[n]) for n in rows], 1e-4)


def test_a_stage_sees_which_recording_it_is_given_also_after_renaming(voices):
    class Number(Stage):
        takes = "audio"

        def transform(self, sounds):
            return [[float(sound.name[3:6]), len(sound.name)] for sound in sounds]

    renamed = replace(voices, segments=voices.segments.assign(segment=voices.segments["segment"] + "x"))
    for corpus in (voices, renamed):
        expected = [[float(name[3:6]), len(name)] for name in corpus.segments["segment"]]
        assert Study(corpus).segment_vectors_of([Number()])[0].tolist() == expected


def test_a_recording_that_a_stage_refuses_is_named_also_if_the_stage_cannot_be_cached(study, voices):
    refused, lock = voices.segments["segment"][voices.rows("evaluation")[0]], threading.Lock()

    class Fussy(Stage):
        takes = "audio"

        def transform(self, sounds):
            with lock:  # which has no fingerprint
                if sounds[0].name == refused:
                    raise InputError("it is too quiet")
                return [abs(sounds[0].samples()[:4000]).reshape(4, -1).mean(axis=1)]

    with pytest.raises(InputError, match=f"{refused} cannot be used: it is too quiet"):
        study.score([Fussy(), "cosine"])


def test_systems_of_one_front_end_look_for_its_frames_together(study, monkeypatch):
    study.score("cosine")
    asked, extraction = [], Recordings.extraction
    monkeypatch.setattr(Recordings, "extraction", lambda self, stages: asked.append(1) or extraction(self, stages))
    study.compare("cosine", "distance", "pca:2+cosine")
    assert not asked


def test_a_front_end_of_ones_own_goes_before_the_ubm(study, voices):
    system = [Bands(), Standardise(), "ubm:4+gmm"]
    assert study.vectors([Bands(), Standardise(), "ubm:4"])[0].widths == (4,) * 17
    trained, table = study.train(system), study.score(system).table().set_index(["model", "test"])
    verdict = trained.verify(trained.enrol(voices.sounds[108]), voices.sounds[110])
    assert verdict.score == pytest.approx(table["score"]["sim018-0-0", "sim018-1-0"], abs=1e-4)


def test_what_cannot_be_given_its_data_is_refused(study):
    class Undeclared(KernelPCA):
        takes = "frames"

    for stages, message in [
        (["pca:3", MeanStep(), "cosine"], "it takes frames, and the stage before it gives vectors"),
        ([Undeclared(), "cosine"], "must derive from spkbench.Stage"),
        ([Bands(), "ubm:cepstra=20+svm"], "another front end"),
        ([type("Odd", (Stage,), {"takes": "spectra"})(), "svm"], "takes 'spectra'"),
    ]:
        with pytest.raises(InputError, match=message):
            study.score(stages)


def test_one_line_of_the_table_names_a_stage_and_lets_it_be_saved(study, voices, tmp_path, monkeypatch):
    monkeypatch.setitem(STAGES, "spectrum", StageType(LongTermSpectrum))
    monkeypatch.setitem(STAGES, "power", StageType(Power))
    trained = study.train("spectrum+power:0.7+cosine")
    loaded = TrainedSystem.load(trained.save(tmp_path / "system.npz"))
    speaker = Speaker.load(trained.enrol(*voices.sounds[108:110]).save(tmp_path / "speaker.npz"))
    one, _, test = trained.vectors(*voices.sounds[108:111])
    assert loaded.chains[0].stages[-1].exponent == 0.7
    np.testing.assert_allclose(loaded.vectors(voices.sounds[110])[0], test, rtol=1e-5)
    alone = loaded.verify(loaded.enrol(voices.sounds[108]), voices.sounds[110]).score
    assert alone == pytest.approx(one @ test / np.linalg.norm(one) / np.linalg.norm(test), abs=1e-5)
    assert (
        loaded.verify(speaker, voices.sounds[110]).score == trained.verify(speaker, voices.sounds[110]).score != alone
    )


@dataclass(frozen=True)
class Counted:
    sound: object
    decoded: Counter = field(repr=False)
    rate: int = 16000

    @property
    def key(self):
        return self.sound.key

    def blocks(self, rate):
        self.decoded[self.key] += 1
        return self.sound.blocks(rate)


def test_a_run_decodes_each_recording_once_for_all_its_front_ends_and_copies(voices, tmp_path):
    decoded = Counter()
    corpus = replace(voices, sounds=tuple(Counted(sound, decoded) for sound in voices.sounds))
    systems = ["fuse(ubm:cepstra=8+cosine|ubm:normalisation=mvn+augment:channels=1+svm)", [LongTermSpectrum(), "svm"]]
    for _ in range(2):
        Study(corpus, components=4, cache=tmp_path, workers=1).compare(*systems)
    assert len(decoded) == len(voices.sounds) and set(decoded.values()) == {1}


def test_a_row_keeps_its_meaning_when_unusable_segments_are_dropped(voices, study):
    dropping = Study(replace(voices, sounds=(UnusableSound("is damaged"), *voices.sounds[1:])), components=8)
    with pytest.warns(InputWarning, match="is damaged"):
        name = dropping.corpus.segments["segment"][5]
    np.testing.assert_array_equal(dropping.frames(5), study.frames(voices.segments["segment"].tolist().index(name)))
    assert dropping.corpus.segments["segment"][5] == name


def test_different_systems_never_share_a_name(study):
    twins = [System(KernelPCA(3, kernel=kernel), "cosine", name="my best PCA") for kernel in ("linear", "cosine")]
    comparison = study.compare(*twins, twins[0])
    assert [result.system for result in comparison] == ["my best PCA (1)", "my best PCA (2)"]
    np.testing.assert_array_equal(comparison["my best PCA (2)"].scores, study.score(twins[1]).scores)
    assert "named_systems" not in comparison.settings


def test_a_graph_in_pieces_is_noted_in_the_table():
    speakers = np.arange(120) // 4
    vectors = np.random.default_rng(0).normal(size=(120, 5)) + 100 * (speakers[:, None] % 2)
    roles = np.where(speakers < 20, "background", "evaluation")
    study = Study.from_vectors(vectors, speakers, roles=roles)
    for _ in range(2):  # the second time from the cache
        assert "fell into pieces" in " ".join(str(study.compare("isomap:2,k=8+cosine")).split())
    assert not study.score("isomap:2,k=60+cosine").notes


def test_cap_lowers_isomap_to_its_positive_eigenvalues(study):
    with pytest.raises(InputError, match="eigenvalues"):
        study.vectors("isomap:100,whole")
    assert 10 < study.vectors("isomap:100,whole,cap")[0].dimension < 100

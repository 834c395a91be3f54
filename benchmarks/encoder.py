"""The neural encoder: against onnxruntime alone, on two cores, and on an hour-long file."""

import time
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import soundfile

from benchmarks.measure import Findings, Target, agreed, best_time, cost_of, in_new_process, relative
from spkbench import Encoder, Study, load_corpus
from spkbench.corpus import Corpus, Sound, read_samples
from spkbench.corpus.audio.samples import Samples
from spkbench.frontend import FrontEnd
from spkbench.frontend.fbank import RATE
from spkbench.pipeline import Dataset
from spkbench.runtime.cache import Cache, readable_size
from spkbench.runtime.parallel import Threads, using

_SEGMENTS = 16


def encoder(speech: Path, scratch: Path) -> Findings:
    model, whole = speech.parent / "encoder" / "campplus.onnx", load_corpus(speech)
    rows = np.flatnonzero(whole.segments["seconds"].between(30, 33))[:_SEGMENTS]
    corpus = Corpus(whole.name, whole.segments.iloc[rows].reset_index(drop=True), tuple(whole.sounds[n] for n in rows))
    (chain,) = Study(corpus, encoder=model).chains(())

    def embeddings(threads: int, sounds: int = _SEGMENTS) -> np.ndarray:
        part = Corpus(corpus.name, corpus.segments[:sounds], corpus.sounds[:sounds])
        with using(Threads(threads)):
            return Dataset(part, Cache(Path(mkdtemp(dir=scratch))), FrontEnd()).features(chain).background.data.values

    embeddings(2, 2)  # loads the kernels
    bare, stage, expected = _against_onnxruntime(model, corpus.sounds[::2])
    rounds = [[cost_of(embeddings, threads) for threads in (1, 2)] for _ in range(3)]  # each lasts only seconds
    one, two = (min(costs, key=lambda cost: cost.seconds) for costs in zip(*rounds, strict=True))
    agreed("The embeddings", max(relative(one.answer[::2], expected), relative(two.answer, one.answer)), 1e-4)
    hour = in_new_process(cost_of, _score, _hour_long_corpus(corpus, scratch), model, scratch / "hour")

    seconds = corpus.segments["seconds"]
    speeds = {
        "onnxruntime alone, on features that are ready": seconds[::2].sum() / bare,
        "The stage, from samples": seconds[::2].sum() / stage,
        "From Opus files to the cache, one thread": seconds.sum() / one.seconds,
        "The same, two threads": seconds.sum() / two.seconds,
        f"A run with an hour-long WAV file, in {readable_size(hour.peak_bytes)}": 3600 / hour.seconds,
    }
    targets = [
        Target("The encoder's stage", "onnxruntime alone", stage / bare, 1.15, at_most=True),
        Target("Two cores, audio to embeddings", "one core", one.seconds / two.seconds, 1.7),
        Target("The encoder on an hour-long file", "peak memory", hour.peak_bytes / 1e9, 1, " GB", at_most=True),
    ]
    return Findings(targets, [{"CAM++": name, "Times real time": f"{speed:.0f}"} for name, speed in speeds.items()])


def _against_onnxruntime(model: Path, sounds: tuple[Sound, ...]) -> tuple[float, float, np.ndarray]:
    """The processor seconds of a plain session and of the stage, which take turns, and the session's vectors."""
    ours = Encoder(model).prepared(FrontEnd())  # first, as it turns the telemetry off
    import kaldi_native_fbank
    import onnxruntime

    options, bank_options = onnxruntime.SessionOptions(), kaldi_native_fbank.FbankOptions()
    options.intra_op_num_threads, bank_options.frame_opts.dither, bank_options.mel_opts.num_bins = 1, 0, 80
    session, bare, stage, vectors = onnxruntime.InferenceSession(model, options), [], [], []
    for sound in (sounds[0], *sounds):  # the first turn only warms both up
        audio, bank = Samples(sound.blocks(RATE), RATE), kaldi_native_fbank.OnlineFbank(bank_options)
        bank.accept_waveform(RATE, audio.samples().tolist())
        features = np.array([bank.get_frame(frame) for frame in range(bank.num_frames_ready)])
        inputs, started = {"feats": (features - features.mean(axis=0))[None]}, time.thread_time()
        vectors.append(session.run(None, inputs)[0][0])
        bare.append(time.thread_time() - started)
        stage.append(best_time(lambda audio=audio: ours.transform([audio]), 1)[0])
    return sum(bare[1:]), sum(stage[1:]), np.array(vectors[1:])


def _hour_long_corpus(corpus: Corpus, scratch: Path) -> Path:
    """Two speakers with two files each, of which the first lasts an hour."""
    speech = [read_samples(sound, RATE) for sound in corpus.sounds]
    for number, samples in enumerate([np.resize(np.concatenate(speech[3:]), 3600 * RATE), *speech[:3]]):
        soundfile.write(scratch / f"{number}.wav", samples, RATE)
    rows = (f"{number}.wav,{'ab'[number // 2]},{number},evaluation\n" for number in range(4))
    (scratch / "hour.csv").write_text("path,speaker,session,role\n" + "".join(rows))
    return scratch / "hour.csv"


def _score(manifest: Path, model: Path, cache: Path) -> None:
    study = Study(manifest, encoder=model, cache=cache)
    study.score("cosine")
    agreed("The longest segment and an hour", study.corpus.segments["seconds"].max() - 3600, 1)

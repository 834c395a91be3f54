"""The stage `bytes`: against Shannon's bound, against FAISS on the same embeddings, and what it adds to a run."""

from pathlib import Path

import numpy as np

from benchmarks import peers
from benchmarks.measure import HOME, Findings, Target, best_time, cost_of
from spkbench import Encoder, Study, load_corpus
from spkbench.corpus.audio.samples import Samples
from spkbench.frontend import FrontEnd
from spkbench.frontend.fbank import RATE
from spkbench.reduce import Bytes
from spkbench.stage import Vectors

_SIZES = (8, 16, 24, 48)
_EMBEDDINGS = HOME / ".peers" / "embeddings"  # kept, since they take the encoder minutes


def codes(speech: Path, scratch: Path) -> Findings:
    emotions, model = speech.parent / "emotions" / "protocol.csv", speech.parent / "encoder" / "campplus.onnx"
    if not (_EMBEDDINGS / "vectors.npz").exists():
        Study(emotions, encoder=model, cache=scratch).export(_EMBEDDINGS)
    lists = {name: _EMBEDDINGS / f"{name}.csv" for name in ("trials", "enrolment")}
    study = Study(_EMBEDDINGS / "vectors.npz", cache=scratch, **lists)
    rows = [row for stages in ("lnorm", "lnorm+wccn") for row in _against_faiss(study, stages, scratch)]
    lead, lead_with_pca = np.min([row.pop("leads") for row in rows], axis=0)
    targets = [
        *(
            Target(f"Gaussian values in {bits}-bit codes", "Shannon's bound", _gap(bits), most, " dB", True)
            for bits, most in ((1, 0.5), (2, 0.8))
        ),
        Target("`bytes`, its least lead in EER", "the best of FAISS's PQ, OPQ and RaBitQ", lead, 0, " points"),
        Target("The same", "FAISS's PQ after PCA", lead_with_pca, 0, " points"),
        Target("Coding one embedding", "the encoder", _share_of_encoder(study, emotions, model), 0.05, at_most=True),
        Target(
            "A first run on dev-clean with `bytes:416`", "one without", _run_ratio(speech, scratch), 1.3, at_most=True
        ),
    ]
    return Findings(targets, rows)


def _against_faiss(study: Study, stages: str, scratch: Path) -> list[dict]:
    """Both learn from the same background, code both sides, and are scored by the cosine of what they decode."""
    (vectors,), (experiment,), rows = study.vectors(stages), study.experiments(), []
    for size in _SIZES:
        theirs = peers.python(
            "faiss_codes", scratch, vectors=vectors.values, background=len(experiment.speakers), size=size
        )
        eers = {name: study.score_vectors([Vectors.of(own)], f"{stages}+cosine").eer for name, own in theirs.items()}
        ours = study.score(f"{stages}+bytes:{size}+cosine").eer
        cells = {name: f"{100 * eers[name]:.2f}" if name in eers else "" for name in ("PQ", "PCA, PQ", "OPQ", "RaBitQ")}
        with_pca = eers.pop("PCA, PQ")
        leads = 100 * (min(eers.values()) - ours), 100 * (with_pca - ours)
        rows.append(
            {"EER % after": f"`{stages}`", "Bytes": str(size), "`bytes`": f"{100 * ours:.2f}", **cells, "leads": leads}
        )
    return rows


def _gap(bits: int, width: int = 192) -> float:
    """Decibels short of the bound, on as many values as an embedding has, with every bit of the code counted."""
    background, values = (Vectors.of(each) for each in np.random.default_rng(0).standard_normal((2, 2000, width)))
    decoded = Bytes(width * bits // 8).fit(background, np.arange(len(background))).transform(values)
    return float(10 * np.log10(4**bits * np.mean((decoded.values - values.values) ** 2) / np.mean(values.values**2)))


def _share_of_encoder(study: Study, emotions: Path, model: Path) -> float:
    """For one clip of about 2.5 s, the shortest audio that the encoder is likely to meet."""
    (vectors,), (experiment,) = study.vectors("lnorm+wccn"), study.experiments()
    code = Bytes(48).fit(vectors[: len(experiment.speakers)], experiment.speakers)
    encoder, clip = Encoder(model).prepared(FrontEnd()), Samples(load_corpus(emotions).sounds[0].blocks(RATE), RATE)
    return best_time(lambda: code.encode(vectors[-1:]))[0] / best_time(lambda: encoder.transform([clip]))[0]


def _run_ratio(speech: Path, scratch: Path) -> float:
    """The coded run reuses the features, but repeats the scoring, so this leans high."""
    study = Study(speech / "dev-clean", cache=scratch)
    plain, coded = (cost_of(study.score, f"nap:30+lnorm+{last}").processor_seconds for last in ("svm", "bytes:416+svm"))
    return 1 + coded / plain

"""What a results folder records of its corpus, so that a later run can tell whether that has changed."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from spkbench.corpus import Corpus
from spkbench.stage import Vectors


def corpus_digest(corpus: Corpus, vectors: Vectors | None, by: Sequence[str]) -> str:
    """Of the audio files' bytes or the vectors, the labels in use and any listed trials. Paths do not count."""
    table = corpus.segments
    labels = table[
        ["segment", "speaker", "session", "sex", "role", *(name for name in by if name in corpus.conditions)]
    ]
    if vectors is None:  # simulated sounds have no files; their settings make them, and seed 0 goes without saying
        contents = [getattr(sound, "identity", getattr(sound, "seed", 0) or "") for sound in corpus.sounds]
    else:
        contents = [hashlib.sha256(vectors.values[row].tobytes()).hexdigest() for row in table["row"]]
    models = [()] * len(table) if corpus.details is None else corpus.details["models"]
    lines = sorted(map(json.dumps, zip(labels.to_numpy(str).tolist(), contents, models, strict=True)))
    digest = hashlib.sha256("\n".join(lines).encode())
    if listed := corpus.listed:
        names, trials = table["segment"].tolist(), listed.trials
        digest.update(json.dumps([[names[row] for row in rows] for rows in (*listed.models, listed.tests)]).encode())
        digest.update(np.array([trials.model_rows, trials.test_rows, trials.target], "<i4").tobytes())
    return digest.hexdigest()

"""From what a user names to a `Corpus`."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from spkbench.cache import Cache
from spkbench.corpus.corpus import Corpus
from spkbench.corpus.folders import read_folder
from spkbench.corpus.probing import probe_files
from spkbench.corpus.recording import Recording, take_piece
from spkbench.corpus.segmenting import STANDARD_SECONDS, make_segments
from spkbench.errors import InputError


def load_corpus(
    source: str | Path = "simulated",
    *,
    segment_seconds: float | None = None,
    trials: str | Path | None = None,
    enrolment: str | Path | None = None,
    background: str | Path | None = None,
    channel: str | int | None = None,
    seed: int = 0,
    cache: Cache | None = None,
) -> Corpus:
    settings = {"source": str(source), "segment_seconds": segment_seconds, "seed": seed}
    if source == "simulated":
        from spkbench.corpus.simulated import simulate

        return replace(simulate(seed=seed, segment_seconds=segment_seconds), seed=seed, settings=settings)
    root = Path(source).absolute()
    listing = read_folder(root)
    if not listing.standard or trials or enrolment or background or channel:
        raise InputError(f"{source} is not in LibriSpeech's layout.")
    files = probe_files((entry.path for entry in listing.entries), cache or Cache())
    for entry in listing.entries:
        entry.pieces = (take_piece(entry.path, files[entry.path], None),)
    entries = make_segments(listing.entries, segment_seconds or STANDARD_SECONDS)
    segments = pd.DataFrame(
        [(e.name, e.speaker, e.session, e.sex, e.role, e.seconds) for e in entries],
        columns=["segment", "speaker", "session", "sex", "role", "seconds"],
    )
    return Corpus(root.name, segments, tuple(Recording(e.pieces) for e in entries), seed=seed, settings=settings)

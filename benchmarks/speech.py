"""Real speech in the forms that the parts need. Features are kept in the usual cache."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from spkbench import Study
from spkbench.corpus import Corpus
from spkbench.runtime.parallel import parallel_map


@cache
def standard_study(speech: Path) -> Study:
    return Study(speech)


def frames(speech: Path, role: str, count: int, *, cepstra: int = 13, every: int = 1) -> np.ndarray:
    """(count, 2 × cepstra), drawn at random from every so many segments of a role."""
    study = standard_study(speech).variant(cepstra=cepstra)
    pool = np.concatenate(list(parallel_map(study.frames, study.corpus.rows(role)[::every].tolist())))
    return pool[np.random.default_rng(0).permutation(len(pool))[:count]]


def thinned(speech: Path, every: int) -> Corpus:
    corpus = standard_study(speech).loaded
    return only(corpus, np.flatnonzero(corpus.segments.groupby("role").cumcount() % every == 0))


def only(corpus: Corpus, rows: np.ndarray) -> Corpus:
    return Corpus(corpus.name, corpus.segments.iloc[rows].reset_index(drop=True), tuple(corpus.sounds[n] for n in rows))


def decode_once(jobs: Sequence[tuple[Study, Any]]) -> None:
    """Caches the frames that each system needs in its study. The studies differ only in their calls."""
    first = jobs[0][0]
    dataset = first._runner.dataset
    stages = [(study.acoustics.channel, study.chains(system)[0].taking("audio")) for study, system in jobs]
    with first.running():
        dataset.extract(
            lambda corpus: [
                (dataset.over(channel).extraction(own), range(len(corpus.sounds))) for channel, own in stages
            ]
        )


def cache_with_frames(speech: Path, folder: Path) -> Path:
    """A new cache that holds the corpus's frames and nothing later."""
    study = standard_study(speech)
    study.experiments()
    folder.mkdir(exist_ok=True)
    (folder / "frames").symlink_to(study.cache.folder / "frames")
    return folder

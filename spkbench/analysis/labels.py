"""Every recording against every speaker, to find those that are filed under the wrong one."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import median_abs_deviation
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from spkbench.corpus import Corpus
from spkbench.corpus.audio.recording import Recording
from spkbench.errors import InputError
from spkbench.pipeline.named import UNNORMALISED
from spkbench.reduce.scatter import group_sums
from spkbench.runtime.parallel import spans
from spkbench.study import Study

_ROWS_AT_ONCE = 2000
_MOST_COMPONENTS = 64  # for the unnormalised features
_MOST_NUISANCES = 50  # directions; also at most one in 50 of a vector's
# A clear case lies half way from one speaker to another, and this many standard deviations from a usual recording.
_CLEAR_DOUBT, _CLEAR_DEVIATIONS = 0.5, 3.5


class LabelCheck:
    """Ranks recordings by how much more they are like another speaker than like the one on their label.

    It takes the cosine after NAP, of embeddings or of two supervectors side by side: the study's own, and one of
    unnormalised features, which keep more of the voice in a short clip. Each half of the speakers gets its nuisance
    directions from the other half, so that no wrong label can explain itself away. Recordings are taken as they were
    listed, before any joining, cutting, call or case condition, and whatever their role.

    Attributes
    ----------
    corpus : Corpus
        A row for each recording.
    ranked : DataFrame
        The most doubtful first: its `row`, its mean similarity to the rest of its `own` speaker's recordings (NaN if
        there are none), the closest other speaker (`rival`), the `rival_similarity`, their difference (`doubt`), and
        whether that is `clear`.

    Examples
    --------
    >>> LabelCheck(study).ranked.head()
    """

    def __init__(self, study: Study) -> None:
        if study.acoustics.calls is not None:
            study = study.variant(calls=None, telephone=True)
        if study.loaded.recordings:
            study = study.variant(_by_recording(study.corpus))
        elif any(study.loaded.degradations):
            study = study.variant(study.corpus.undegraded())
        systems: list[list[str]] = [[]]
        if study.loaded.sounds and study.acoustics.encoder is None:
            systems.append([f"ubm:{min(study.acoustics.components, _MOST_COMPONENTS)},{UNNORMALISED}"])
        # Twice, so that long and short recordings have the same say in the centre, and both kinds of vector too.
        self._units = _centred_units(np.hstack([_centred_units(each) for each in study.segment_vectors_of(systems)]))
        self.corpus, self.marks = study.corpus, study.marks()
        self.speakers = self.corpus.segments["speaker"].to_numpy(str)
        rows = np.flatnonzero(self.speakers != "")
        owners, names = pd.factorize(self.speakers[rows])
        units, odd = self._units[rows], owners % 2 == 1
        halves = [_against_speakers(_without_nuisances(units, owners, other), owners) for other in (~odd, odd)]
        own, rival, closest, others = (np.where(odd, first, second) for first, second in zip(*halves, strict=True))
        # Where every speaker has one recording, only the closest others can give the scale.
        strangers, same = np.median(others), np.median(closest if np.isnan(own).all() else own[~np.isnan(own)])
        if not same > strangers:
            raise InputError(
                "Recordings with one label are no more alike than others, which is no better than chance, so wrong "
                "labels cannot be found. Check that the speakers were read rightly."
            )
        own, closest = ((each - strangers) / (same - strangers) for each in (own, closest))
        found = pd.DataFrame({"row": rows, "own": own, "rival": names[rival], "rival_similarity": closest})
        found["doubt"] = doubt = closest - np.nan_to_num(own, nan=1)
        unusual = np.median(doubt) + _CLEAR_DEVIATIONS * median_abs_deviation(doubt, scale="normal")
        found["clear"] = doubt > max(_CLEAR_DOUBT, unusual)
        self.ranked = found.sort_values("doubt", ascending=False, kind="stable", ignore_index=True)

    def name(self, row: int) -> str:
        """The recording's name, with its file if the name does not say which that is."""
        name = self.corpus.segments["segment"].iloc[row]
        pieces = getattr(self.corpus.sounds[row], "pieces", ()) if self.corpus.sounds else ()
        if not pieces or name.endswith(Path(pieces[0].path).name):
            return name
        file = "/".join(Path(pieces[0].path).parts[-3:])
        return file if name.endswith(Path(file).stem) else f"{name}, in {file}"

    def typical(self, speaker: str, but: int) -> int | None:
        """The row of the speaker's recording that is most like their others, leaving out the row `but`."""
        rows = np.setdiff1d(np.flatnonzero(self.speakers == speaker), [but])
        return int(rows[(self._units[rows] @ self._units[rows].sum(axis=0)).argmax()]) if len(rows) else None


def _centred_units(vectors: np.ndarray) -> np.ndarray:
    return normalize(vectors - vectors.mean(axis=0), copy=False)


def _without_nuisances(units: np.ndarray, owners: np.ndarray, training: np.ndarray) -> np.ndarray:
    """Unit vectors (N, L) without the directions in which the `training` (N,) rows vary most within a speaker."""
    means = (group_sums(units, owners) / np.bincount(owners)[:, None]).astype(np.float32)
    freedom = np.count_nonzero(training) - len(np.unique(owners[training]))
    if not (count := min(_MOST_NUISANCES, units.shape[1] // 50, freedom // 2)):
        return units
    directions = randomized_svd(units[training] - means[owners[training]], count, n_iter=2, random_state=0)[2]
    return _centred_units(units - units @ directions.T @ directions)


def _against_speakers(units: np.ndarray, owners: np.ndarray) -> list[np.ndarray]:
    """For unit vectors (N, L): the mean cosine with their own speaker's others, the closest other speaker, the mean
    cosine with that one, and its median over all other speakers. Each is (N,)."""
    sums, counts, parts = group_sums(units, owners).astype(np.float32), np.bincount(owners), []
    for span in spans(len(units), _ROWS_AT_ONCE):
        means, owner = units[span] @ sums.T / counts, owners[span]
        places, size = (np.arange(len(owner)), owner), counts[owner]
        own = (means[places] * size - 1) / np.where(size > 1, size - 1, np.nan)
        means[places] = np.nan
        parts.append((own, np.nanargmax(means, axis=1), np.nanmax(means, axis=1), np.nanmedian(means, axis=1)))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _by_recording(corpus: Corpus) -> Corpus:
    """Also with the recordings that were too short for a segment. The same speakers are the background."""
    background = set(corpus.segments["speaker"].iloc[corpus.rows("background")])
    entries = sorted(corpus.recordings, key=lambda entry: entry.name)
    segments = pd.DataFrame(
        {
            "segment": entry.name,
            "speaker": entry.speaker,
            "session": entry.session,
            "sex": entry.sex,
            "role": "background" if entry.speaker in background else "evaluation",
            "seconds": entry.seconds,
        }
        for entry in entries
    )
    return Corpus(corpus.name, segments, tuple(Recording(entry.pieces) for entry in entries), lowest_rate=corpus.rate)

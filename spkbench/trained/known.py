"""What is remembered of recordings and speakers, to recognise them again."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from spkbench.corpus import Corpus
from spkbench.corpus.protocol.roles import BACKGROUND_PREFIX
from spkbench.frontend.signature import shared_audio
from spkbench.pipeline import Dataset
from spkbench.trained.recordings import RecordingSummary, file_digests


@dataclass(frozen=True, eq=False)
class KnownAudio:
    """Enough of some recordings to recognise them again, also when re-encoded or cut. It holds no audio."""

    digests: np.ndarray  # text: of their samples and their files
    signatures: np.ndarray  # one after another
    ends: np.ndarray  # where each signature ends
    speakers: np.ndarray = field(default_factory=lambda: np.empty(0, str))  # digests of each one's name and sex

    @classmethod
    def of(cls, digests: Sequence[str], signatures: Sequence[np.ndarray | None] = ()) -> "KnownAudio":
        known = [each for each in signatures if each is not None]
        ends = np.cumsum([len(each) for each in known], dtype=int)
        return cls(np.unique(np.array(digests, str)), np.concatenate(known) if known else np.empty(0), ends)

    @classmethod
    def of_rows(cls, dataset: Dataset, rows: np.ndarray) -> "KnownAudio":
        known = cls.of([each for own in _row_digests(dataset, rows) for each in own], _signatures(dataset, rows))
        if dataset.corpus.simulated:  # each seed gives the same names to other voices
            return known
        people = dataset.corpus.segments[["speaker", "sex"]].iloc[rows].drop_duplicates().to_numpy()
        return replace(known, speakers=np.unique([_speaker_digest(name, sex) for name, sex in people]))

    @classmethod
    def of_recordings(cls, recordings: Sequence[RecordingSummary]) -> "KnownAudio":
        """Two channels or cuts of one file are different audio, so only the samples count here."""
        return cls.of([each.digests[0] for each in recordings], [each.signature for each in recordings])

    def holds_recordings(self, recordings: Sequence[RecordingSummary]) -> np.ndarray:
        """(N,) whether each of N recordings shares audio with the known ones."""
        return self._holds([each.digests for each in recordings], [each.signature for each in recordings])

    def holds_speakers(self, dataset: Dataset) -> np.ndarray:
        """(N,) whether the speaker of each segment has any of the known audio."""
        speakers = dataset.corpus.segments["speaker"]
        rows = np.arange(len(speakers))
        return speakers.isin(speakers[self._holds(_row_digests(dataset, rows), _signatures(dataset, rows))]).to_numpy()

    def holds_names(self, corpus: Corpus) -> np.ndarray:
        """(N,) whether the speaker of each segment has a known name, and is not of the other sex."""
        known, segments = set() if corpus.simulated else set(self.speakers.tolist()), corpus.segments
        named = [
            name
            for name, sex in segments[["speaker", "sex"]].drop_duplicates().to_numpy()
            if any(_speaker_digest(name, each) in known for each in ("", *(sex or "fm")))
        ]
        return segments["speaker"].isin(named).to_numpy()

    def _holds(self, digests: Sequence[Sequence[str]], signatures: Sequence[np.ndarray | None]) -> np.ndarray:
        known = set(self.digests.tolist()) - {""}  # an unusable recording has no digest
        held = np.array([not known.isdisjoint(own) for own in digests], bool)
        signed = [(row, each) for row, each in enumerate(signatures) if each is not None and not held[row]]
        if signed and len(self.ends):
            pairs = shared_audio([*(each for _, each in signed), *np.split(self.signatures, self.ends[:-1])])
            first, second = np.sort(pairs[:, :2].astype(int), axis=1).T
            held[[signed[n][0] for n in first[(first < len(signed)) & (second >= len(signed))]]] = True
        return held


def sharing_audio(recording: RecordingSummary, others: Sequence[RecordingSummary]) -> str | None:
    """The name of the first of `others` that shares audio with `recording`."""
    held = KnownAudio.of_recordings([recording]).holds_recordings(others)
    return others[int(held.argmax())].name if held.any() else None


def repeated_audio(recordings: Sequence[RecordingSummary]) -> str | None:
    """Why the recordings cannot enrol one speaker together, if two of them share audio."""
    for count in range(1, len(recordings)):
        if same := sharing_audio(recordings[count], recordings[:count]):
            return f"{recordings[count].name} and {same} are the same audio. Give it once."
    return None


def _signatures(dataset: Dataset, rows: np.ndarray) -> list[np.ndarray]:
    return [dataset.recordings.speech.signature(row) for row in rows]


def _row_digests(dataset: Dataset, rows: np.ndarray) -> list[tuple[str, ...]]:
    return [(dataset.digests[row][-32:], *file_digests(dataset.corpus.sounds[row])) for row in rows]


def _speaker_digest(name: str, sex: str) -> str:
    text = f"{sex} {name.removeprefix(BACKGROUND_PREFIX).casefold()}"
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]

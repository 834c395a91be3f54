"""An enrolled speaker."""

import hashlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.errors import InputError
from spkbench.gmm import SegmentStatistics
from spkbench.pipeline import Chain
from spkbench.trained import storage
from spkbench.trained.recordings import RecordingSummary


@dataclass(frozen=True, eq=False)
class Speaker:
    """What `TrainedSystem.enrol` makes of one person's recordings. It suits only the system that made it.

    Attributes
    ----------
    recordings : tuple
        For each recording, its `name` and its `seconds` of speech.
    """

    models: tuple[Any, ...]  # for each chain one row: a code, summed statistics, or a mean vector
    made_by: tuple[str, ...]  # the `front_identity` of each chain
    recordings: tuple[RecordingSummary, ...]

    @property
    def code(self) -> bytes:
        """The voiceprint of a system with the stage `bytes`. It is all that `TrainedSystem.score_codes` needs."""
        if not all(isinstance(model, np.ndarray) for model in self.models):
            raise InputError("This speaker was enrolled in floats. Train a system with the stage bytes, or compact.")
        return np.hstack(self.models).tobytes()

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the speaker to one npz file, which appears whole or not at all.

        Parameters
        ----------
        overwrite : bool
            Replace the file if it exists, instead of refusing.
        """
        return storage.write(self, _CLASSES, Path(path).expanduser(), overwrite)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Speaker":
        """Read a speaker that this or an earlier release saved. No code in the file can run.

        Parameters
        ----------
        path : str or Path
            A file that `save` or `spkbench enrol` wrote.
        """
        return storage.read(_CLASSES, _FORMAT_1, Path(path).expanduser(), "an enrolled speaker")


def front_identity(chain: Chain) -> str:
    """Stands for what makes a fitted chain's statistics, vectors or codes. It lasts between releases."""
    if coder := chain.coder:
        tables = (coder.mean_, coder.lengths_, coder.trellis_.ends, coder.trellis_.scales, *coder.inverses_)
        digest = hashlib.sha256(b"".join(each.astype("<f8").tobytes() for each in tables)).hexdigest()
        return f"{front_identity(chain.before_coder)} {coder.n_bytes} {digest}"
    stage = chain.taking("audio", "frames")[-1]
    if stage.gives == "statistics":
        return _ubm_identity(stage.ubm.means)
    learned = [value.tobytes() for _, value in sorted(vars(stage).items()) if isinstance(value, np.ndarray)]
    return getattr(stage, "identity", None) or hashlib.sha256(b"".join([repr(stage).encode(), *learned])).hexdigest()


def _ubm_identity(means: np.ndarray) -> str:
    return hashlib.sha256(means.astype("<f8").tobytes()).hexdigest()


def _speaker_of_format_1(
    statistics: tuple[SegmentStatistics, ...], recordings: tuple[RecordingSummary, ...]
) -> Speaker:
    return Speaker(statistics, tuple(_ubm_identity(each.ubm.means) for each in statistics), recordings)


_CLASSES = {"speaker": Speaker, "recording": RecordingSummary}
_FORMAT_1 = {"Speaker": _speaker_of_format_1, "Heard": RecordingSummary}

"""The store of features for one side of the trials, or for the background."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from spkbench.corpus import Sound
from spkbench.corpus.audio.degradation import Degradation
from spkbench.errors import InputError
from spkbench.frontend import FRAMES_PER_SECOND, FrontEnd
from spkbench.pipeline.chain import Chain
from spkbench.pipeline.extraction import Extraction, Extractor, Found, Route, extract
from spkbench.pipeline.mfcc import MFCC
from spkbench.pipeline.segments import Segments
from spkbench.runtime.cache import Cache
from spkbench.stage import Stage


@dataclass(frozen=True, eq=False)
class Recordings:
    """N named sounds under some `degradations`, and what stages make of them. A row is a position in `names`."""

    names: Sequence[str]
    sounds: Sequence[Sound]
    frontend: FrontEnd  # sets the band, and counts the speech
    cache: Cache
    degradations: tuple[Degradation, ...] = ()
    found: dict[str, Found] = field(default_factory=dict)
    _extractions: dict[str, Extraction] = field(default_factory=dict, init=False)
    _measured: dict[str, np.ndarray] = field(default_factory=dict, init=False)
    _degraded: dict[Degradation, "Recordings"] = field(default_factory=dict, init=False)

    def under(self, degradation: Degradation | None) -> "Recordings":
        """The same rows after one more degradation. Asking again gives the same object."""
        if degradation is None:
            return self
        if degradation not in self._degraded:
            self._degraded[degradation] = replace(self, degradations=(*self.degradations, degradation))
        return self._degraded[degradation]

    def extraction(self, stages: Sequence[Stage]) -> Extraction:
        """For stages that take audio. Nothing is computed until it is given to `extract`."""
        route = Route(self.frontend.rate, self.frontend.detector, self.degradations)
        extractor = Extractor(self.cache, route, tuple(stages))
        if extractor.key not in self._extractions:
            self._extractions[extractor.key] = Extraction(extractor, self.names, self.sounds, self.found)
        return self._extractions[extractor.key]

    def measure(self, stage: Stage, rows: Sequence[int]) -> list[np.ndarray]:
        """What one stage that takes audio gives for each of these usable rows. It stays in memory."""
        extraction = self.extraction([stage])
        extract([(extraction, rows)])
        outputs = [extraction.outputs[row] for row in rows]
        self._measured.update({output.key: output() for output in outputs if output.key not in self._measured})
        return [self._measured[output.key] for output in outputs]

    @cached_property
    def speech(self) -> Extraction:
        """The usual frames. They show whether a recording is usable, and most chains need them anyway."""
        return self.extraction([MFCC(self.frontend)])

    @property
    def seconds(self) -> np.ndarray:
        """(N,) of speech."""
        return self.speech.column("length") / FRAMES_PER_SECOND

    @property
    def faults(self) -> dict[int, str]:
        """Why a row cannot be used, as far as anything has been extracted from it."""
        extractions = [*self._extractions.values(), self.speech]
        return dict(sorted({row: why for each in extractions for row, why in each.faults.items()}.items()))

    def rate(self, row: int) -> int:
        """The sampling rate that limits a row's band."""
        own = self.sounds[row].rate
        return min([own, *(each.working_rate(own, self.frontend.rate) for each in self.degradations)])

    def segments(self, chain: Chain, rows: np.ndarray, all_needed: bool = True) -> Segments:
        """These rows under a chain's stages that take audio or frames, which are taken to be fitted."""
        extraction = self.extraction(chain.taking("audio"))
        extract([(extraction, rows.tolist())])
        if all_needed and (faults := extraction.faults.keys() & rows.tolist()):
            raise InputError(f"{self.names[min(faults)]} cannot be used: {extraction.faults[min(faults)]}.")
        frames, extractor = extraction.frames(), extraction.extractor
        key = extraction.key if extractor.reads_names else extractor.key
        frames.lengths[~np.isin(np.arange(len(frames)), rows)] = 0
        return Segments(self.cache, frames, key, extraction.column("digest"), chain.taking("frames"))

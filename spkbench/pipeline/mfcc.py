"""The stage from audio to frames that every system has unless it names another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spkbench.corpus import Sound
from spkbench.errors import InputError
from spkbench.frontend import FRAMES_PER_SECOND, FrontEnd
from spkbench.stage import MemoryNeed, Shape, Stage

LEAST_SPEECH_SECONDS = 0.3


class MFCC(Stage):
    """The speech frames (T, D) of each sound. A sound with hardly any speech is refused."""

    takes, gives = "audio", "frames"

    def __init__(self, frontend: FrontEnd) -> None:
        self.frontend = frontend

    @property
    def cites(self) -> str:  # type: ignore[override]
        return "pelecanos2001" if self.frontend.normalisation == "warp" else ""

    def plan(self, shape: Shape) -> Shape:
        return replace(shape, widths=(self.frontend.dimension,))

    def memory(self, before: Shape, after: Shape) -> MemoryNeed:
        return MemoryNeed("Frames, which stream from disk,", 0, "Use shorter segments")

    def transform(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        segments = [self.frontend.analyse(sound.blocks(self.frontend.rate)).frames for sound in sounds]
        if (seconds := min(map(len, segments)) / FRAMES_PER_SECOND) < LEAST_SPEECH_SECONDS:
            raise InputError(
                f"holds {seconds:.2f} s of speech, and {LEAST_SPEECH_SECONDS} s is the least; it is silent, a steady "
                "sound or too short"
            )
        return segments

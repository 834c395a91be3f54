"""Short compressed clips."""

import base64
import html
import io
from dataclasses import dataclass

import numpy as np
import soundfile

from spkbench.corpus import Corpus
from spkbench.corpus.audio.sound import read_samples
from spkbench.errors import InputError, check_integer, check_number


@dataclass(frozen=True, eq=False)
class Clip:
    """Samples (n,) at 8 or 16 kHz, shown as an MP3 of about 4 KB a second, which every browser plays."""

    samples: np.ndarray
    rate: int
    caption: str = ""
    autoplay: bool = False

    def mp3(self) -> bytes:
        file = io.BytesIO()
        level = 0.7 / max(float(np.abs(self.samples).max(initial=0)), 0.05)
        soundfile.write(file, level * self.samples, self.rate, format="MP3", compression_level=0.6)
        return file.getvalue()

    def _repr_html_(self) -> str:
        source = f"data:audio/mpeg;base64,{base64.b64encode(self.mp3()).decode()}"
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="display: flex; align-items: center; gap: 1em">'
            f'<audio controls{" autoplay" if self.autoplay else ""} src="{source}"'
            ' style="height: 32px; flex: none; width: 250px"></audio>'
            f"<span>{html.escape(self.caption)}</span></div>"
        )


def clip_of(corpus: Corpus, row: int, seconds: float = 5, *, autoplay: bool = False) -> Clip:
    """The first `seconds` of the segment in a row of `corpus.segments`."""
    if not corpus.sounds:
        raise InputError("These vectors were imported, so there is no audio to hear.")
    check_integer("row", row, 0, len(corpus.sounds) - 1)
    check_number("seconds", seconds, 0.1, 60)
    sound, labels = corpus.sounds[row], corpus.segments.iloc[row]
    rate = 16000 if sound.rate >= 16000 else 8000
    caption = f"{labels['segment']}, speaker {labels['speaker']}" + (" (simulated)" if corpus.simulated else "")
    return Clip(read_samples(sound, rate, seconds), rate, caption, autoplay)

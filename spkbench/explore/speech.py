"""Explorers of the front end. The notebook "Supervectors" uses them."""

from dataclasses import replace

import numpy as np
from ipywidgets import Dropdown
from scipy.signal import butter, sosfilt

from spkbench.analysis.speech import Excerpt, example_speakers, feature_names
from spkbench.errors import InputError
from spkbench.explore.audio import Clip, clip_of
from spkbench.explore.explorer import Explorer, choice, memo, slider, switch
from spkbench.figures.panels import Spec
from spkbench.figures.speech import cepstra_figure, envelope_figure, sound_figure, warping_figure
from spkbench.frontend import FRAMES_PER_SECOND, Analysis, FrontEnd
from spkbench.study import Study

_SECONDS = 4
_SHOWN = slice(0, _SECONDS * FRAMES_PER_SECOND)


class ExampleSpeakers:
    """A few background speakers of a study, to look at and listen to."""

    def __init__(self, study: Study, count: int = 12) -> None:
        if not study.corpus.sounds:
            raise InputError("This study has imported vectors, so it has no audio, frames or mixtures to show.")
        self.study = study
        self.rows = example_speakers(study.corpus, count)
        self.features = feature_names(study.acoustics.cepstra)
        self.marks = [mark for mark in study.marks() if mark.startswith("simulated")]

    def speaker_choice(self) -> Dropdown:
        return choice("Speaker", next(iter(self.rows)), list(self.rows))

    def feature_choice(self, label: str, value: int) -> Dropdown:
        return choice(label, value, {name: column for column, name in enumerate(self.features)})


class SoundExplorer(Explorer):
    """A recording to hear, with its spectrogram and the voice detector's decision.

    Examples
    --------
    >>> SoundExplorer(study).wait()
    """

    def __init__(self, study: Study) -> None:
        self.examples = ExampleSpeakers(study)
        telephone = switch("Telephone band", study.frontend.telephone)
        super().__init__("A recording", speaker=self.examples.speaker_choice(), telephone=telephone)
        self.arrange([*self.controls, self.add_panel("clip", self._clip)], [self.add_panel("sound", self._sound)])

    def _clip(self, speaker: str, telephone: bool) -> Clip:
        clip = clip_of(self.examples.study.corpus, self.examples.rows[speaker][0], _SECONDS)
        if not telephone:
            return clip
        band = butter(8, FrontEnd(telephone=True).band_hz, "bandpass", output="sos", fs=clip.rate)
        return replace(clip, samples=sosfilt(band, clip.samples), caption=f"{clip.caption}, telephone band")

    def _sound(self, speaker: str, telephone: bool) -> Spec:
        study = self.examples.study
        frontend = replace(study.acoustics, telephone=telephone, calls=None).frontend(study.corpus.rate)
        excerpt = Excerpt.of(study.corpus.sounds[self.examples.rows[speaker][0]], frontend)
        return sound_figure(excerpt, _SHOWN, self.examples.marks + excerpt.remarks)


class CepstrumExplorer(Explorer):
    """One frame's spectrum and what its cepstra keep of it, beside the cepstra of every frame.

    Examples
    --------
    >>> CepstrumExplorer(study).wait()
    """

    def __init__(self, study: Study) -> None:
        self.examples = examples = ExampleSpeakers(study)
        self._excerpt = memo(lambda speaker: Excerpt.of(study.corpus.sounds[examples.rows[speaker][0]], study.frontend))
        speaker = examples.speaker_choice()
        loudest = int(self._excerpt(speaker.value).analysis.levels[_SHOWN].argmax())
        super().__init__(
            "Cepstra",
            speaker=speaker,
            seconds=slider("Time (s)", loudest / FRAMES_PER_SECOND, (np.arange(20 * _SECONDS) / 20).tolist(), ".2f"),
            cepstra=slider("Cepstra", study.frontend.cepstra, range(1, study.frontend.mel_cepstrum.filters + 1)),
        )
        self.derived["frame"] = self._place
        self.arrange(self.controls, [self.add_panel("frame", self._frame), self.add_panel("frames", self._frames)])

    def _place(self, speaker: str, seconds: float) -> int:
        return min(round(seconds * FRAMES_PER_SECOND), len(self._excerpt(speaker).analysis.levels) - 1)

    def _frame(self, speaker: str, frame: int, cepstra: int) -> Spec:
        return envelope_figure(self._excerpt(speaker).envelope(frame, cepstra), cepstra, frame, self.examples.marks)

    def _frames(self, speaker: str, frame: int) -> Spec:
        cepstra = self._excerpt(speaker).analysis.cepstra[_SHOWN]
        return cepstra_figure(cepstra, self.examples.features, frame, self.examples.marks)


class WarpingExplorer(Explorer):
    """One feature's histogram in several recordings of a speaker, before and after normalisation.

    Examples
    --------
    >>> WarpingExplorer(study).wait()
    """

    def __init__(self, study: Study) -> None:
        self.examples = ExampleSpeakers(study)
        methods = {"Warping": "warp", "Mean and variance": "mvn", "None": "none"}
        super().__init__(
            "Feature warping",
            speaker=self.examples.speaker_choice(),
            feature=self.examples.feature_choice("Feature", 0),
            normalisation=choice("Method", study.acoustics.normalisation, methods),
        )
        self.derived["analyses"] = memo(self._analysed)
        self.arrange(self.controls, [self.add_panel("histograms", self._histograms)])

    def _analysed(self, speaker: str, normalisation: str) -> dict[str, Analysis]:
        study, rows = self.examples.study, self.examples.rows[speaker][:3]
        frontend = replace(study.frontend, normalisation=normalisation)
        return {
            study.corpus.segments["segment"][row]: Excerpt.of(study.corpus.sounds[row], frontend).analysis
            for row in rows
        }

    def _histograms(self, speaker: str, feature: int, analyses: dict[str, Analysis]) -> Spec:
        values = {
            name: (each.cepstra[each.speech, feature], each.frames[:, feature])
            for name, each in analyses.items()
            if len(each.frames)
        }
        if not values:
            raise InputError(f"The recordings of {speaker} start with a minute without speech. Choose another speaker.")
        return warping_figure(values, self.examples.features[feature], self.examples.marks)

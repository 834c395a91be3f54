"""Explorers of the way from frames to a supervector. The notebook "Supervectors" uses them."""

import numpy as np

from spkbench.analysis.calls import STRENGTHS, over_call
from spkbench.analysis.learning import EMHistory, em_history
from spkbench.analysis.speech import Excerpt
from spkbench.corpus.entries import counted
from spkbench.explore.explorer import Explorer, choice, memo, slider
from spkbench.explore.speech import ExampleSpeakers
from spkbench.figures import mixtures
from spkbench.figures.panels import Spec
from spkbench.frontend import FRAMES_PER_SECOND, standardise
from spkbench.gmm import RELEVANCE, Statistics, accumulate, adapt_means
from spkbench.study import Study

_ITERATIONS = 60
_CALLS = 12
_RELEVANCES = [2**power for power in range(9)]
_DURATIONS = (0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120)


class EMExplorer(Explorer):
    """EM, an iteration at a time, for a small mixture on two features only, so that the picture is the whole truth.

    Examples
    --------
    >>> EMExplorer(study).wait()
    """

    def __init__(self, study: Study) -> None:
        self.examples = ExampleSpeakers(study, 16)
        self._frames = self._sample()
        super().__init__(
            "EM",
            iteration=slider("Iteration", 20, range(_ITERATIONS + 1)),
            components=slider("Gaussians", 8, [1, 2, 4, 8, 16, 32]),
            across=self.examples.feature_choice("Across", 0),
            up=self.examples.feature_choice("Up", 1),
        )
        self.derived["history"], marks = memo(self._fitted), self.examples.marks
        likelihood = self.add_panel(
            "likelihood", lambda history, iteration: mixtures.likelihood_figure(history, iteration, marks)
        )
        self.arrange(self.controls, [self.add_panel("mixture", self._mixture), likelihood])

    def _sample(self) -> list[np.ndarray]:
        """Frames to train on and frames of other speakers. They are not warped, which would hide their clumps."""
        study = self.examples.study
        analyses = [
            Excerpt.of(study.corpus.sounds[rows[0]], study.frontend).analysis for rows in self.examples.rows.values()
        ]
        frames = [standardise(each.cepstra[each.speech])[:1000] for each in analyses if each.speech.any()]
        return [np.vstack(frames[::2]), np.vstack(frames[1::2] or frames)]

    def _fitted(self, components: int, across: int, up: int) -> EMHistory:
        training, held_out = (frames[:, [across, up]] for frames in self._frames)
        return em_history(training, held_out, components, _ITERATIONS)

    def _mixture(self, history: EMHistory, iteration: int, across: int, up: int) -> Spec:
        frames = self._frames[0][:: len(self._frames[0]) // 3000 + 1, [across, up]]
        names = [self.examples.features[each] for each in (across, up)]
        return mixtures.em_figure(history, iteration, frames, names, self.examples.marks)


class MapExplorer(Explorer):
    """MAP adaptation of the study's own UBM, in all its features, and seen in the first two.

    Examples
    --------
    >>> MapExplorer(study).wait()
    """

    def __init__(self, study: Study) -> None:
        self.examples, self.ubm = ExampleSpeakers(study), study.ubm
        self._frames, self._statistics = memo(self._speech), memo(self._accumulated, 32)
        super().__init__(
            "MAP adaptation",
            speaker=self.examples.speaker_choice(),
            seconds=slider("Speech (s)", 8, _DURATIONS),
            relevance=slider("Relevance", RELEVANCE, _RELEVANCES),
        )
        self.arrange(self.controls, [self.add_panel("means", self._means), self.add_panel("trust", self._trust)])

    def _speech(self, speaker: str) -> np.ndarray:
        frames = np.empty((0, self.ubm.dimension), np.float32)
        for row in self.examples.rows[speaker]:
            if len(frames) < _DURATIONS[-1] * FRAMES_PER_SECOND:
                frames = np.vstack([frames, self.examples.study.frames(row)])
        return frames

    def _accumulated(self, speaker: str, seconds: float) -> Statistics:
        return accumulate(self.ubm, self._frames(speaker)[: round(seconds * FRAMES_PER_SECOND)], second_order=False)

    def _means(self, speaker: str, seconds: float, relevance: float) -> Spec:
        statistics = self._statistics(speaker, seconds)
        adapted = adapt_means(self.ubm, statistics, relevance)
        furthest = adapt_means(self.ubm, self._statistics(speaker, _DURATIONS[-1]), _RELEVANCES[0])
        heard = statistics.frames / FRAMES_PER_SECOND
        title = f"After {'all ' if heard < seconds else ''}{heard:g} s of speech"
        names, marks = self.examples.features, self.examples.marks
        return mixtures.adaptation_figure(self.ubm.means, adapted, furthest, names, title, marks)

    def _trust(self, speaker: str, seconds: float, relevance: float) -> Spec:
        counts = self._statistics(speaker, seconds).counts
        return mixtures.trust_figure(counts, relevance, self.examples.marks)


class CloudsExplorer(Explorer):
    """Where each component's mean lies for many speakers, a segment each: the topology paper's figures 2 and 3.

    A third picture has one segment over several simulated calls, all heard in the study's own band.

    Examples
    --------
    >>> CloudsExplorer(study).wait()
    """

    def __init__(self, study: Study) -> None:
        self.examples, ubm = ExampleSpeakers(study, 100), study.ubm
        shifts = study.statistics[np.array([rows[0] for rows in self.examples.rows.values()])].mean_shifts()
        self.means = (ubm.means + shifts * np.sqrt(ubm.variances)).astype(np.float32)  # (S, C, D)
        super().__init__(
            "Component clouds",
            speaker=self.examples.speaker_choice(),
            speakers=slider("Speakers", min(len(self.means), 50), range(1, len(self.means) + 1)),
            calls=slider("Calls differ", 2, STRENGTHS),
            across=self.examples.feature_choice("Across", 0),
            up=self.examples.feature_choice("Up", 1),
        )
        self.derived["called"] = memo(self._over_calls)
        panels = [self.add_panel("one", self._one), self.add_panel("many", self._many)]
        self.arrange(self.controls, [*panels, self.add_panel("calls", self._calls, slow=True)])

    def _over_calls(self, speaker: str, calls: float) -> np.ndarray:
        """(calls, C, D) the adapted means of the speaker's first segment."""
        study, row = self.examples.study, self.examples.rows[speaker][0]
        sounds = (over_call(study.corpus, row, study.frontend.rate, calls, seed) for seed in range(_CALLS))
        frames = (Excerpt.of(sound, study.frontend).analysis.frames for sound in sounds)
        return np.array([adapt_means(study.ubm, accumulate(study.ubm, each, second_order=False)) for each in frames])

    def _calls(self, called: np.ndarray, across: int, up: int) -> Spec:
        columns, labels = [across, up], [f"call {number + 1}" for number in range(_CALLS)]
        names, marks = [self.examples.features[each] for each in columns], {*self.examples.marks, "simulated calls"}
        title, extent = f"One segment over {_CALLS} calls", self.means[:, :, columns].reshape(-1, 2)
        return mixtures.clouds_figure(called[:, :, columns], labels, extent, names, title, sorted(marks))

    def _one(self, speaker: str, across: int, up: int) -> Spec:
        place = list(self.examples.rows).index(speaker)
        return self._clouds(slice(place, place + 1), [across, up], "Figure 2: one speaker")

    def _many(self, speakers: int, across: int, up: int) -> Spec:
        return self._clouds(slice(speakers), [across, up], f"Figure 3: {counted(speakers, 'speaker')}")

    def _clouds(self, chosen: slice, columns: list[int], title: str) -> Spec:
        means, names = self.means[:, :, columns], [self.examples.features[each] for each in columns]
        speakers = list(self.examples.rows)[chosen]
        return mixtures.clouds_figure(means[chosen], speakers, means.reshape(-1, 2), names, title, self.examples.marks)


class BlocksExplorer(Explorer):
    """A segment's means as a matrix and as a supervector, and one feature's block across segments.

    Examples
    --------
    >>> BlocksExplorer(study).wait()
    """

    def __init__(self, study: Study) -> None:
        self.examples = ExampleSpeakers(study, 8)
        rows = [row for own in self.examples.rows.values() for row in own[:5]]
        (experiment,), (vectors,) = study.experiments(), study.vectors()
        places = [experiment.groups.index((row,)) for row in rows]
        self.matrices = np.stack(vectors[np.array(places)].blocks(), axis=1)  # (N, D, C)
        segments = study.corpus.segments.iloc[rows]
        self._speakers = segments["speaker"].tolist()
        super().__init__(
            "Supervectors and blocks",
            segment=choice("Segment", 0, {name: place for place, name in enumerate(segments["segment"])}),
            feature=self.examples.feature_choice("Feature", 2),
        )
        self.arrange(self.controls, [self.add_panel("blocks", self._blocks)])

    def _blocks(self, segment: int, feature: int) -> Spec:
        names, marks = self.examples.features, self.examples.marks
        return mixtures.blocks_figure(self.matrices, self._speakers, segment, feature, names, marks)

"""Drops a corpus's unusable segments, and hands out its experiments for any chain."""

import copy
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from spkbench.corpus import Corpus, Split
from spkbench.corpus.audio.degradation import Channel
from spkbench.corpus.corpus import warn_of_left_out
from spkbench.corpus.entries import counted, examples
from spkbench.errors import InputError, check_choice
from spkbench.frontend import FRAMES_PER_SECOND, FrontEnd
from spkbench.frontend.signature import shared_audio
from spkbench.pipeline.calibration import with_joint_models
from spkbench.pipeline.chain import Chain
from spkbench.pipeline.experiment import Experiment, Features
from spkbench.pipeline.extraction import Extraction, extract
from spkbench.pipeline.recordings import Recordings
from spkbench.pipeline.segments import Segments
from spkbench.runtime import limits
from spkbench.runtime.cache import Cache
from spkbench.runtime.fingerprint import fingerprint
from spkbench.stage import Shape, Vectors

TRIAL_SETS = ("evaluation", "development")
_SPEECH_SHARE = 0.5  # of a recording, as in one side of a call; read speech has more

Wanted = Iterable[tuple[Extraction, Iterable[int]]]


class Dataset:
    """A corpus in the band of `frontend`, or one of `imported` vectors. Its chains are completed ones."""

    def __init__(
        self,
        loaded: Corpus,
        cache: Cache,
        frontend: FrontEnd | None,
        folds: int = 4,
        imported: Vectors | None = None,
        channel: Channel | None = None,
    ) -> None:
        self.channel = channel  # of the calls that every segment goes over
        self.loaded, self.cache, self.frontend, self.folds, self.imported = loaded, cache, frontend, folds, imported
        self._lock = threading.RLock()  # widgets call from several threads
        self._corpus, self._is_screened = loaded, imported is not None  # vectors are screened as they are loaded
        self.told: set[tuple[str, str]] = set()  # the names and causes of left-out recordings that were warned of
        self._splits: dict[str, list[Split]] = {}
        self._features: dict[str, Features] = {}
        self._experiments: dict[tuple[Features, str], list[Experiment]] = {}
        if frontend:
            self.recordings = Recordings(loaded.segments["segment"].tolist(), loaded.sounds, frontend, cache)

    @property
    def corpus(self) -> Corpus:
        """The usable segments. Finding them reads the audio, and their rows never change afterwards."""
        if not self._is_screened:
            self.prepare([])
        return self._corpus

    @cached_property
    def digests(self) -> np.ndarray:
        """(N,) of the content of each row of `corpus`."""
        _ = self.corpus
        if self.imported is None:
            return self.recordings.speech.column("digest")
        return np.array([fingerprint(row) for row in self._vectors.values])

    @cached_property
    def _vectors(self) -> Vectors:
        assert self.imported is not None
        return self.imported[self.loaded.segments["row"].to_numpy()]

    def over(self, channel: Channel | None) -> Recordings:
        """The recordings, each over a call of its own. Copies and trials are settled without the calls."""
        return self.recordings.under(channel.call(self.loaded.seed) if channel else None)

    @property
    def heard(self) -> Recordings:
        """The recordings as the systems hear them."""
        return self.over(self.channel)

    @property
    def sides(self) -> tuple[Recordings, Recordings]:
        """The recordings as they enrol, and as they are tested."""
        enrolment, test = map(self.heard.under, self._corpus.degradations)
        return enrolment, test

    def fork(self, roles: Corpus | None = None) -> "Dataset":
        """A dataset that shares the decoded audio but no statistics, so that their memory is freed with it.

        `roles` is `corpus` with other roles, as in a fold of a cross-validation.
        """
        corpus, other = self.corpus, copy.copy(self)
        other._features, other._experiments = {}, {}
        if roles is not None:
            assert roles.segments["segment"].equals(corpus.segments["segment"])
            other.loaded, other._corpus, other._splits = roles, roles, {}
        return other

    def splits(self, on: str) -> list[Split]:
        """Of one of `TRIAL_SETS`, or "calibration": the development folds with joint models added.

        Until the audio has been read they include the unusable segments, which serves for planning.
        """
        with self._lock:
            if on not in self._splits:
                corpus = self._corpus
                if on == "calibration":
                    join = partial(with_joint_models, segments=self.corpus.segments, digests=self.digests)
                    self._splits[on] = list(map(join, self.splits("development")))
                else:
                    check_choice("on", on, TRIAL_SETS)
                    self._splits[on] = [corpus.evaluation()] if on == "evaluation" else corpus.development(self.folds)
            return self._splits[on]

    def shape(self, split: Split | None = None) -> Shape:
        """What the first stage meets in a split, or in the whole corpus. This reads no audio."""
        corpus = self._corpus
        segments, background = corpus.segments, corpus.rows("background")
        frames = int(segments["seconds"].iloc[background].sum() * FRAMES_PER_SECOND)
        rows = len(segments)
        if split is not None:
            background = split.background
            rows = len(background) + len(
                {*map(frozenset, split.models), *(frozenset([t]) for t in split.tests.tolist())}
            )
        known = Shape.of(len(background), 0, segments["speaker"].to_numpy(str)[background])
        return replace(known, widths=self.imported.widths if self.imported else None, rows=rows, frames=frames)

    def experiments(self, chain: Chain, on: str) -> list[Experiment]:
        with self._lock:
            features = self.features(chain)
            if (features, on) not in self._experiments:
                made = [Experiment(features, self.corpus.segments, split) for split in self.splits(on)]
                self._experiments[features, on] = made
            return self._experiments[features, on]

    def segment_vectors(self, chain: Chain, *, as_codes: bool = False) -> Any:
        """A row for each segment, from stages fitted on the background. Mere centring is left undone."""
        if any(self.loaded.degradations):
            raise InputError(
                "With --enrol-condition or --test-condition a segment has a vector for each side. Leave them out to "
                "export."
            )
        features, labels = self.features(chain), self.corpus.segments
        first, *others = chain.pooled_stages
        if first.only_centres and not others and not as_codes:
            return first.uncentred(features.background.data)
        split = self.splits("evaluation")[0]
        others_rows = np.setdiff1d(np.arange(len(labels)), split.background)
        experiment = Experiment(features, labels, replace(split, tests=others_rows))
        # A segment's own row comes before those of its altered copies.
        row_of = {group: row for row, group in reversed(list(enumerate(experiment.groups)))}
        rows = experiment.codes(chain) if as_codes else experiment.vectors(chain)
        return rows[np.array([row_of[segment,] for segment in range(len(labels))])]

    def features(self, chain: Chain) -> Features:
        with self._lock:
            if (key := _features_key(chain)) not in self._features:
                self._features[key] = self._gather(replace(chain, stages=chain.taking("audio", "frames"), backend=None))
            return self._features[key]

    def _gather(self, chain: Chain) -> Features:
        if self.imported is not None:
            vectors = Segments(self.cache, self._vectors, fingerprint(self.imported.widths), self.digests)
            return Features(vectors, vectors, vectors)
        shape, need = chain.plan(self.shape())
        limits.check_memory(*need)
        self.prepare([chain])
        rows, background = np.arange(len(self.corpus.segments)), self.corpus.rows("background")
        trained = replace(self.heard.segments(chain, rows), background=background, width=shape.width)

        def degraded(recordings: Recordings, own: np.ndarray, all_needed: bool) -> Segments:
            return replace(recordings.segments(chain, own, all_needed), fitted_by=trained, width=shape.width)

        sides = {side: trained if side is self.heard else degraded(side, rows, True) for side in self.sides}
        copies = [(degraded(self.heard.under(d), background, False), voice) for d, voice in chain.copies.items()]
        return Features(trained, sides[self.sides[0]], sides[self.sides[1]], tuple(copies))

    def prepare(
        self, chains: Sequence[Chain], all_train: bool = False, channels: Sequence[Channel | None] = ()
    ) -> None:
        """Decodes each recording once, for all that the chains need of it and to see whether it is usable.

        With `all_train` every recording gets its altered copies, since each is in the background of some fold.
        The same decoding serves the calls of any further `channels`.
        """
        distinct = {_features_key(chain): chain for chain in chains}
        chains = [chain for key, chain in distinct.items() if all_train or channels or key not in self._features]

        def wanted(corpus: Corpus) -> Iterator[tuple[Extraction, Iterable[int]]]:
            rows = range(len(corpus.segments))
            background = rows if all_train else corpus.rows("background").tolist()
            for chain, heard in product(chains, map(self.over, [self.channel, *channels])):
                stages, sides = chain.taking("audio"), {heard, *map(heard.under, corpus.degradations)}
                yield from ((each, rows) for side in sides for each in (side.speech, side.extraction(stages)))
                yield from ((heard.under(each).extraction(stages), background) for each in chain.copies)

        if self.imported is None:
            self.extract(wanted)

    def extract(self, wanted: Callable[[Corpus], Wanted]) -> None:
        """Extracts what is `wanted` of the corpus. That is asked again whenever screening changes the rows."""
        with self._lock:
            while not self._is_screened:
                rows = range(len(self._corpus.segments))
                screened = [(each.speech, rows) for each in (self.recordings, self.heard, *self.sides)]
                self._extract([*screened, *wanted(self._corpus)])
                self._screen()
            self._extract(wanted(self._corpus))

    def _extract(self, wanted: Wanted) -> None:
        pending: dict[Extraction, list[int]] = {}
        for extraction, own in wanted:
            pending[extraction] = sorted({*pending.get(extraction, ()), *extraction.missing(own)})
        seconds, needed, longest = self._corpus.segments["seconds"].to_numpy(), 0, 0
        for extraction, rows in pending.items():
            last = extraction.extractor.stages[-1]
            if rows and last.gives == "frames":
                size = 4 * last.plan(self.shape()).width * FRAMES_PER_SECOND * _SPEECH_SHARE
                if needed + size * seconds[rows].sum() > limits.free_space(self.cache):  # only then look for each
                    rows = [row for row in rows if not self.cache.holds("frames", extraction.outputs[row].key)]
                needed, longest = needed + size * seconds[rows].sum(), max(longest, seconds[rows].sum())
        limits.check_disk(self.cache, f"The frames of {longest / 3600:,.1f} hours of audio", needed)
        extract(list(pending.items()))

    def _screen(self) -> None:
        """Drops unusable segments, copies and announcements. If that gives new sounds, they must be screened again."""
        read, speech = self._corpus, self.recordings.speech
        degraded = (fault for each in (*self.sides, self.heard) for fault in each.speech.faults.items())
        faults = {row: f"after its degradation {why}" for row, why in degraded}
        corpus = read.without(faults | speech.faults)
        rows = np.flatnonzero(read.segments["segment"].isin(corpus.segments["segment"]))
        digests = [digest or str(row) for row, digest in zip(rows, speech.column("digest")[rows], strict=True)]
        key = fingerprint(speech.extractor.key, digests, shared_audio)
        shared = self.cache.get(
            "copies", key, lambda: {"pairs": shared_audio([speech.signature(int(n)) for n in rows])}
        )
        corpus = corpus.without_duplicates(digests, shared["pairs"])
        if corpus is not read:
            self.recordings = replace(self.recordings, names=corpus.segments["segment"].tolist(), sounds=corpus.sounds)
            self._splits.clear()
        self._corpus = corpus
        if set(map(id, corpus.sounds)) <= set(map(id, read.sounds)):
            self._is_screened, self._corpus = True, _with_other_sounds(corpus, self.recordings)
            news = [each for each in corpus.left_out.itertuples(index=False, name=None) if each not in self.told]
            self.told.update(news)
            warn_of_left_out(news)


def _features_key(chain: Chain) -> str:
    """Chains with equal keys share their `Features`. Sliders ask at every move, and a fingerprint would slow them."""
    stages = chain.taking("audio", "frames")
    is_built_in = all(stage.is_built_in for stage in stages)
    return f"{[vars(stage) for stage in stages] if is_built_in else fingerprint(stages)} {chain.copies}"


def _with_other_sounds(corpus: Corpus, recordings: Recordings) -> Corpus:
    """With a note on the sounds that are not speech, if it has any."""
    seconds = recordings.speech.column("other_seconds")
    if not seconds.any():
        return corpus
    rows = np.argsort(-seconds, kind="stable")[: np.count_nonzero(seconds)]
    note = (
        f"{seconds.sum():,.1f} s in {counted(len(rows), 'segment')} seem to be {recordings.frontend.left_out}, and not "
        f"speech ({examples((f'{recordings.names[row]}, {seconds[row]:.1f} s' for row in rows), 3)})."
    )
    if recordings.frontend.detector == "energy":
        note += " This system was saved by an earlier release, and cannot leave them out."
    else:
        note += " They are left out."
    return replace(corpus, remarks=(*corpus.remarks, note))

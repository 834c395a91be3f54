"""Drops a corpus's unusable segments, and hands out its experiments for any chain."""

import copy
import threading
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from spkbench.corpus import Corpus, Sound, Split
from spkbench.errors import InputError, InputWarning, check_choice
from spkbench.frontend import FRAMES_PER_SECOND, FrontEnd
from spkbench.frontend.signature import shared_audio
from spkbench.pipeline.augment import Augmentation
from spkbench.pipeline.calibration import with_joint_models
from spkbench.pipeline.chain import Chain
from spkbench.pipeline.encoder import Encoder
from spkbench.pipeline.experiment import Experiment
from spkbench.pipeline.extraction import Extraction, Extractor, extract
from spkbench.pipeline.mfcc import MFCC
from spkbench.pipeline.named import SystemSettings
from spkbench.pipeline.segments import Segments
from spkbench.pipeline.ubm import UBM
from spkbench.reduce import Centre
from spkbench.runtime import limits
from spkbench.runtime.cache import Cache
from spkbench.runtime.fingerprint import fingerprint
from spkbench.stage import Frames, Shape, Stage, Vectors

TRIAL_SETS = ("evaluation", "development")
_MOST_NAMED = 20  # in warnings; the results list all
_SPEECH_SHARE = 0.5  # of a recording, as in one side of a call; read speech has more


def speech_detector(chains: Iterable[Chain], default: FrontEnd) -> MFCC:
    """MFCCs of one band all find the same speech, so those that a chain needs anyway serve best."""
    return next((chain.stages[0] for chain in chains if isinstance(chain.stages[0], MFCC)), MFCC(default))


class Dataset:
    """A corpus in the band of `frontend`, or one of `imported` vectors. Its chains are completed ones."""

    def __init__(
        self, loaded: Corpus, cache: Cache, frontend: FrontEnd | None, folds: int = 4, imported: Vectors | None = None
    ) -> None:
        self.loaded, self.cache, self.frontend, self.folds, self.imported = loaded, cache, frontend, folds, imported
        self._lock = threading.RLock()  # widgets call from several threads
        self._read = loaded  # the corpus whose rows the extractions have
        self._usable: Corpus | None = None
        self.digests: np.ndarray = np.empty(0, str)  # (N,) of the content of each row of `corpus`
        self.choices: dict[str, SystemSettings] = {}  # what each named system stands for, once that is known
        self._splits: dict[str, list[Split]] = {}
        self._extractions: dict[str, Extraction] = {}
        self._segments: dict[str, tuple[Segments, np.ndarray]] = {}
        self._experiments: dict[tuple[Segments, str], list[Experiment]] = {}

    @property
    def corpus(self) -> Corpus:
        """The usable segments. Finding them reads the audio, and their rows never change afterwards."""
        self.prepare([])
        assert self._usable is not None
        return self._usable

    @cached_property
    def _vectors(self) -> Vectors:
        assert self.imported is not None
        return self.imported[self.loaded.segments["row"].to_numpy()]

    def fork(self, roles: Corpus | None = None) -> "Dataset":
        """A dataset that shares the decoded audio but no statistics, so that their memory is freed with it.

        `roles` is `corpus` with other roles, as in a fold of a cross-validation.
        """
        corpus, other = self.corpus, copy.copy(self)
        other._segments, other._experiments, other.choices = {}, {}, {}
        if roles is not None:
            assert roles.segments["segment"].equals(corpus.segments["segment"])
            read = np.full(len(self._read.segments), "evaluation", object)  # unusable rows are in no background
            read[self._rows] = roles.segments["role"]
            other._read = replace(self._read, segments=self._read.segments.assign(role=read))
            other.loaded, other._usable, other._splits = roles, roles, {}
            other._extractions = {key: each for key, each in self._extractions.items() if not each.extractor.altered}
        return other

    def signatures(self, rows: Iterable[int]) -> list[np.ndarray]:
        return [self._speech.signature(self._rows[row]) for row in rows]

    def splits(self, on: str) -> list[Split]:
        """Of one of `TRIAL_SETS`, or "calibration": the development folds with joint models added.

        Until the audio has been read they include the unusable segments, which serves for planning.
        """
        with self._lock:
            if on not in self._splits:
                corpus = self._usable or self.loaded
                if on == "calibration":
                    folds = self.splits("development")
                    self._splits[on] = [with_joint_models(fold, corpus.segments, self.digests) for fold in folds]
                else:
                    check_choice("on", on, TRIAL_SETS)
                    self._splits[on] = [corpus.evaluation()] if on == "evaluation" else corpus.development(self.folds)
            return self._splits[on]

    def shape(self, split: Split | None = None) -> Shape:
        """What the first stage meets in a split, or in the whole corpus. This reads no audio."""
        corpus = self._usable or self.loaded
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
            segments, copies = self._with_copies(chain)
            if (segments, on) not in self._experiments:
                made = [Experiment(segments, self.corpus.segments, split, copies) for split in self.splits(on)]
                self._experiments[segments, on] = made
            return self._experiments[segments, on]

    def segment_vectors(self, chain: Chain) -> Vectors:
        """A row for each segment, from stages fitted on the background. Mere centring is left undone."""
        if any(self.loaded.case_conditions):
            raise InputError(
                "Under a case's conditions a segment has a vector for each side. Leave them out to export."
            )
        (segments, copies), labels = self._with_copies(chain), self.corpus.segments
        first, *others = chain.pooled_stages
        if isinstance(first, Centre) and not others:
            return first.uncentred(segments.data[: len(labels)])
        split = self.splits("evaluation")[0]
        unused = np.setdiff1d(np.arange(len(labels)), [*split.background, *split.tests])
        experiment = Experiment(segments, labels, replace(split, tests=np.concatenate([split.tests, unused])), copies)
        row_of = {group: row for row, group in enumerate(experiment.groups)}
        return experiment.vectors(chain)[np.array([row_of[segment,] for segment in range(len(labels))])]

    def segments(self, chain: Chain) -> Segments:
        """The rows of `corpus`, then any altered copies, under the chain's stages that take audio or frames."""
        return self._with_copies(chain)[0]

    def prepare(self, chains: Sequence[Chain], all_train: bool = False) -> None:
        """Decodes each recording once, for all that the chains need of it and to see whether it is usable.

        With `all_train`, every recording's augmented copies go into the cache, where the folds will find them.
        """
        with self._lock:
            if self.frontend is None:
                if self._usable is None:  # vectors are screened as they are loaded
                    self._keep(self.loaded, np.array([fingerprint(row) for row in self._vectors.values]))
                return
            pending: dict[str, Extraction] = {}
            if self._usable is None:
                extractor = self._extractor((speech_detector(chains, self.frontend),))
                self._speech = pending[extractor.key] = Extraction(extractor, _sounds(self._read), signed=True)
            background = [self._read.sounds[row] for row in self._read.rows("background")]
            for chain in chains:
                for extractor in self._extractors(chain):
                    if extractor.key not in self._extractions and extractor.key not in pending:
                        originals = self._read.sounds if all_train else background
                        sounds = originals if extractor.altered else _sounds(self._read)
                        pending[extractor.key] = Extraction(extractor, sounds)
            if not pending:
                return
            self._check_disk(list(pending.values()))
            extract(list(pending.values()))
            if self._usable is None:
                self._drop_unusable_audio()
            if self._usable is None:
                self.prepare(chains, all_train)
            else:
                self._extractions |= {k: e for k, e in pending.items() if not (all_train and e.extractor.altered)}

    def _extractor(self, stages: tuple[Stage, ...], altered: Augmentation | None = None) -> Extractor:
        assert self.frontend is not None
        return Extractor(self.cache, self.frontend.rate, stages, altered)

    def _extractors(self, chain: Chain) -> list[Extractor]:
        return [self._extractor(chain.taking("audio"), altered) for altered in (None, *chain.augmentations)]

    def _check_disk(self, extractions: list[Extraction]) -> None:
        seconds, background, needed, longest = self._read.segments["seconds"], self._read.rows("background"), 0, 0
        for extraction in extractions:
            own = seconds.to_numpy()
            own = own[background] if len(extraction.outputs) < len(own) else np.resize(own, len(extraction.outputs))
            last = extraction.extractor.stages[-1]
            size = 4 * last.plan(self.shape()).width * FRAMES_PER_SECOND * _SPEECH_SHARE * (last.gives == "frames")
            missing = own[extraction.lengths == 0].sum()
            if needed + size * missing > limits.free_space(self.cache):  # only then is it worth looking for each
                missing = own[[not self.cache.holds("frames", output.key) for output in extraction.outputs]].sum()
            needed, longest = needed + size * missing, max(longest, missing)
        limits.check_disk(self.cache, f"The frames of {longest / 3600:,.1f} hours of audio", needed)

    def _drop_unusable_audio(self) -> None:
        speech, names = self._speech, self._read.segments["segment"]
        origins, faults = _under_conditions(self._read)[0].tolist(), dict[int, str]()
        for row, fault in sorted(speech.faults.items()):
            altered = row >= len(names)
            faults.setdefault(origins[row - len(names)] if altered else row, "under the conditions " * altered + fault)
        corpus = self._read.without(faults)
        rows = np.flatnonzero(names.isin(corpus.segments["segment"]))
        digests = np.where(speech.lengths[rows] > 0, speech.digests[rows], rows.astype(str))
        key = fingerprint(speech.extractor.rate, digests, Extractor.run, shared_audio)
        shared = self.cache.get(
            "copies", key, lambda: {"pairs": shared_audio([speech.signature(int(n)) for n in rows])}
        )
        corpus = corpus.without_duplicates(digests.tolist(), shared["pairs"])
        if corpus is not self._read and not _placed_sounds(corpus) <= _placed_sounds(self._read):
            self._read = corpus  # without its copies it was joined or split anew, so it is read again
            return
        self._keep(corpus, speech.digests)

    def _keep(self, corpus: Corpus, digests: np.ndarray) -> None:
        """`digests` are for the rows that were read."""
        for name, cause in corpus.left_out.to_numpy()[:_MOST_NAMED].tolist():
            warnings.warn(f"Left out {name}: {cause}.", InputWarning, stacklevel=2)
        self._rows = pd.Index(self._read.segments["segment"]).get_indexer(corpus.segments["segment"])
        self._usable, self.digests = corpus, digests[self._rows]
        if corpus is not self.loaded:
            self._splits.clear()

    def _with_copies(self, chain: Chain) -> tuple[Segments, np.ndarray]:
        """The segments, and for the K altered copies among them (2, K): each one's original, and its voice."""
        with self._lock:
            own = Chain(chain.taking("audio", "frames"), augment=chain.augment, seed=chain.seed)
            # Sliders come here at every move, and only a stage that is not the usual one can have been edited since.
            usual = all(type(stage) in (MFCC, UBM, Encoder) for stage in own.stages)
            key = repr([vars(stage) for stage in own.stages]) if usual else fingerprint(own.stages)
            if (key := f"{key} {own.augmentations}") not in self._segments:
                shape = self.shape()
                if own.stages:
                    shape, need = own.plan(shape)
                    limits.check_memory(*need)
                self.prepare([own] * bool(own.stages))
                self._segments[key] = self._gather(own, shape.width)
            return self._segments[key]

    def _gather(self, chain: Chain, width: int) -> tuple[Segments, np.ndarray]:
        copies = [np.empty((2, 0), int)]
        if self.imported is not None:
            return Segments(self.cache, self._vectors, fingerprint(self.imported.widths), self.digests), copies[0]
        original, *altered = (self._extractions[extractor.key] for extractor in self._extractors(chain))
        sources, sides = _under_conditions(self._read)
        kept = np.flatnonzero(np.isin(sources, self._rows))
        copies.append(np.array([pd.Index(self._rows).get_indexer(sources[kept]), -1 - sides[kept]], int))
        rows = np.concatenate([self._rows, len(self._read.sounds) + kept])
        for row, source in zip(rows.tolist(), [*self._rows, *sources[kept]], strict=True):
            if row in original.faults:
                raise InputError(f"{self._read.segments['segment'][source]} cannot be used: {original.faults[row]}.")
        parts, digests = [original.frames()[rows]], [self.digests, original.digests[rows[len(self._rows) :]]]
        origins = pd.Index(self._rows).get_indexer(self._read.rows("background"))
        for extraction, augmentation in zip(altered, chain.augmentations, strict=True):
            kept = np.flatnonzero((origins >= 0) & (extraction.lengths > 0))  # a copy may have no speech left
            parts.append(extraction.frames()[kept])
            digests.append(extraction.digests[kept])
            copies.append(np.array([origins[kept], [augmentation.voice] * len(kept)], int))
        frames = Frames([read for part in parts for read in part.readers], np.hstack([part.lengths for part in parts]))
        stages, key, background = chain.taking("frames"), original.extractor.key, self.corpus.rows("background")
        return Segments(self.cache, frames, key, np.concatenate(digests), stages, background, width), np.hstack(copies)


def _under_conditions(corpus: Corpus) -> np.ndarray:
    """(2, K): every row for each side that has a case condition, and that side. In folds any row may take either."""
    sides = np.flatnonzero([bool(each) for each in corpus.case_conditions])
    return np.array([np.tile(np.arange(len(corpus.segments)), len(sides)), np.repeat(sides, len(corpus.segments))])


def _sounds(corpus: Corpus) -> list[Sound]:
    """The segments, then their copies under the case's conditions. Trials and duplicates go by the former alone."""
    return [*corpus.sounds, *(corpus.sound_on(side, row) for row, side in _under_conditions(corpus).T.tolist())]


def _placed_sounds(corpus: Corpus) -> set[tuple[str, str, str]]:
    return set(zip(corpus.segments["segment"], corpus.segments["role"], (s.key for s in corpus.sounds), strict=True))

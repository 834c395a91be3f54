"""A trained system: it turns recordings into vectors, enrols speakers, verifies recordings and is validated."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from spkbench.corpus import Corpus, load_corpus
from spkbench.corpus.entries import examples
from spkbench.corpus.turns import open_sounds
from spkbench.errors import InputError, InputWarning, check_integer
from spkbench.frontend import FrontEnd
from spkbench.gmm import GMM, SegmentStatistics
from spkbench.pipeline import Chain, Dataset
from spkbench.pipeline.calibration import Calibrator, size_classes
from spkbench.pipeline.mfcc import MFCC
from spkbench.pipeline.second_voice import OneVoiceRange
from spkbench.pipeline.ubm import UBM
from spkbench.results.result import MARKS
from spkbench.runtime.parallel import spans
from spkbench.scoring import Backend
from spkbench.stage import Stage
from spkbench.trained import storage
from spkbench.trained.calibration_range import CalibrationRange
from spkbench.trained.judging import FOLDS, validate_by_folds, validate_calibration, validate_recalibrated
from spkbench.trained.known import KnownAudio, repeated_audio, sharing_audio
from spkbench.trained.population import Population
from spkbench.trained.recordings import Audio, RecordingSummary, agreements, extract_features, without_announcements
from spkbench.trained.report import CaseReport
from spkbench.trained.rules import RatioRules, lacks_band
from spkbench.trained.speaker import Speaker, front_identity
from spkbench.trained.validation import Validation
from spkbench.trained.verdict import IN_POPULATION, NO_POPULATION, PRETRAINED, UNWEIGHTED, VOICES_UNCHECKED, Verdict


@dataclass(frozen=True, eq=False, repr=False)
class TrainedSystem:
    """A fitted system, for new recordings. `Study.train` makes one, and `TrainedSystem.load` reads one.

    Wherever a method takes a recording, that is the path of an audio file, and `channel` ("A", "B" or a number from 1)
    picks a side of a file whose channels differ.

    Examples
    --------
    >>> system = TrainedSystem.load(study.train("cosine").save("system.npz"))
    >>> known, questioned = study.corpus.sounds[-2:]  # in a case, the paths of audio files
    >>> system.verify(system.enrol(known), questioned, like_training=True)
    """

    name: str
    frontend: FrontEnd  # sets the band, and finds the speech
    chains: tuple[Chain, ...]
    calibrator: Calibrator
    conditions: CalibrationRange
    trained_on: dict[str, Any]  # the corpus's name and speakers, what was simulated, and a named system's notes
    background: KnownAudio  # what it learned from
    population: KnownAudio | None = None  # what it was recalibrated on
    weighs_parts: bool = False  # in a fusion's raw score; those of formats 1 and 2 keep their plain mean

    @classmethod
    def fit(cls, name: str, chains: Sequence[Chain], calibrator: Calibrator, dataset: Dataset) -> "TrainedSystem":
        """Fits completed chains on the background. The `calibrator` is from the dataset's development folds."""
        corpus = dataset.corpus
        assert dataset.frontend is not None
        calibrator.check_direction(corpus.name)
        frontend, splits = dataset.frontend, dataset.splits("calibration")
        speakers = corpus.segments["speaker"].iloc[corpus.rows("background")].nunique()
        target = np.concatenate([split.trials.target for split in dataset.splits("development")])
        calls = dataset.channel and str(dataset.channel)
        return cls(
            name,
            frontend,
            tuple(replace(dataset.experiments(chain, "evaluation")[0].fit(chain), augment=None) for chain in chains),
            calibrator,
            CalibrationRange.of(corpus, splits, calibrator, dataset.sides, target, chains),
            {"corpus": corpus.name, "simulated": corpus.simulated, "speakers": speakers, "calls": calls},
            KnownAudio.of_rows(dataset, corpus.rows("background", "development")),
            weighs_parts=True,
        )

    def __repr__(self) -> str:
        advice = "It gives raw scores until a population is named, by `recalibrate` or in `verify`."
        lines = [f"{self.name}, trained on {self.trained_on['corpus']}.", str(self.conditions)]
        lines += [*self.trained_on.get("notes", ()), *self.notes]
        return "\n".join(lines if self.population else [*lines, advice])

    @property
    def simulated(self) -> bool:
        return self.trained_on["simulated"] or self.conditions.simulated

    @property
    def simulated_calls(self) -> bool:
        return bool(self.trained_on.get("calls"))

    @property
    def pretrained(self) -> bool:
        return any(chain.pretrained for chain in self.chains)

    @property
    def marks(self) -> list[str]:
        return [mark for mark, (name, _) in MARKS.items() if getattr(self, name, False)]

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of its answers must know of a pretrained encoder in it, or of simulated calls."""
        notes = list(dict.fromkeys(note for chain in self.chains for note in chain.audio_notes))
        if self.simulated_calls:
            notes.append(f"It was trained on simulated calls (--calls {self.trained_on['calls']}), not on real ones.")
        return (PRETRAINED, *notes) if self.pretrained else tuple(notes)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the system to one npz file, which appears whole or not at all.

        Parameters
        ----------
        overwrite : bool
            Replace the file if it exists, instead of refusing.

        Raises
        ------
        InputError
            If a stage of your own needs its code. A linear transformer is saved as its matrix.
        """
        return storage.write(self, _CLASSES, Path(path).expanduser(), overwrite)

    @staticmethod
    def load(path: str | PathLike[str]) -> "TrainedSystem":
        """Read a system that this or an earlier release saved. No code in the file can run."""
        return storage.read(_CLASSES, _FORMAT_1, Path(path).expanduser(), "a saved system")

    def vectors(
        self,
        *recordings: Audio,
        channel: str | int | None = None,
        turns: str | Path | None = None,
        speaker_label: str | None = None,
    ) -> np.ndarray:
        """Compute each recording's vector, as the scorer sees it.

        Parameters
        ----------
        *recordings : str or Path
        turns, speaker_label : optional
            Who speaks when in a conversation, as for `open_sound`, and whose turns to use.

        Returns
        -------
        array (N, L)
            The vectors of a fusion's parts lie side by side.
        """
        if not all(chain.gives_vectors for chain in self.chains):
            raise InputError(f"{self.name} scores frames, so it has no vector for a recording.")
        rows = self._rows(_own_turns(recordings, channel, turns, speaker_label), channel)
        return np.vstack([np.hstack([chain.transform(own).values for chain, own in parts]) for parts in rows])

    def codes(self, *recordings: Audio, channel: str | int | None = None) -> np.ndarray:
        """Compute each recording's bytes, under a system with the stage `bytes`. An enrolment's are `Speaker.code`.

        Parameters
        ----------
        *recordings : str, Path, or a sound from `open_sound`

        Returns
        -------
        array (N, n_bytes) of uint8
            Only this system can decode them, and whoever has it can: a code is no encryption.
        """
        self._split(bytes(self.n_bytes))  # refuses a system of floats before the audio is read
        rows = self._rows(recordings, channel)
        return np.vstack([np.hstack([chain.encode(own) for chain, own in parts]) for parts in rows])

    def decode(self, codes: bytes | np.ndarray) -> np.ndarray:
        """Turn codes into the vectors that the scorer sees.

        Parameters
        ----------
        codes : bytes, or array (N, n_bytes) of uint8

        Returns
        -------
        array (N, L)
        """
        return np.hstack([chain.decode(own).values for chain, own in zip(self.chains, self._split(codes), strict=True)])

    def score_codes(self, models: bytes | np.ndarray, tests: bytes | np.ndarray, enrolled_from: int = 1) -> np.ndarray:
        """Score from the bytes alone. They cannot show whether the recordings suit a calibration, so scores are raw.

        Parameters
        ----------
        models, tests : bytes, or arrays (M, n_bytes) and (T, n_bytes) of uint8
            From `Speaker.code` or `codes`.
        enrolled_from : int
            The number of recordings in each model, by which a fusion weighs its parts.

        Returns
        -------
        array (M, T)
            Each is the `score` that `verify` gives, unless the system codes the enrolment alone: `verify` then
            leaves the test uncoded.
        """
        check_integer("enrolled_from", enrolled_from, 1)
        models, tests = self._split(models), self._split(tests)
        rows, sides = np.indices((len(models[0]), len(tests[0]))), zip(self.chains, models, tests, strict=True)
        scores = np.column_stack([chain.score(model, test, *rows.reshape(2, -1)) for chain, model, test in sides])
        size_class = int(size_classes(self.calibrator.sizes, np.array(enrolled_from)))
        return self._rules.raw_scores(scores, size_class).reshape(rows.shape[1:])

    @property
    def n_bytes(self) -> int:
        """The size of its codes, or 0 if any part of it keeps floats."""
        return sum(chain.n_bytes for chain in self.chains) if all(chain.n_bytes for chain in self.chains) else 0

    def _split(self, codes: Any) -> Any:
        """Each chain's part (N, its bytes) of one code or of several."""
        if not self.n_bytes:
            raise InputError(f"{self.name} keeps floats. Train a system with the stage bytes, or compact.")
        rows = np.atleast_2d(np.frombuffer(codes, np.uint8) if isinstance(codes, bytes) else codes)
        if rows.dtype != np.uint8 or rows.shape[1:] != (self.n_bytes,) or not len(rows):
            raise InputError(
                f"The codes of {self.name} have {self.n_bytes:,} bytes, and this is {rows.dtype} of shape "
                f"{rows.shape}. Give one code as bytes, or an array of uint8 with a row for each."
            )
        return np.split(rows, np.cumsum([chain.n_bytes for chain in self.chains])[:-1], axis=1)

    def _rows(self, recordings: Sequence[Audio], channel: Any) -> Iterator[Any]:
        """For some recordings at a time, each chain with its data."""
        for span in spans(max(len(recordings), 1), 64):
            summaries, data = self._features(recordings[span], channel, checked=False)
            if refusals := [refusal.text for refusal in self._rules.refusals(summaries)]:
                raise InputError("\n".join(refusals))
            if narrow := [each for each in summaries if each.rate < self.frontend.rate]:
                raise InputError(
                    f"{lacks_band(narrow[0], self.frontend.rate)}. Train a system with --telephone for such audio."
                )
            yield zip(self.chains, data, strict=True)

    def enrol(
        self,
        *recordings: Audio,
        channel: str | int | None = None,
        turns: str | Path | None = None,
        speaker_label: str | None = None,
        one_person: bool = False,
    ) -> Speaker:
        """Make a speaker from one or more recordings of one person, by adding their statistics or averaging vectors.

        Parameters
        ----------
        *recordings : str or Path
            No two may share audio.
        turns, speaker_label : optional
            Who speaks when in a conversation, as for `open_sound`, and whose turns to use.
        one_person : bool
            State that the recordings hold one person. Otherwise it warns if they seem to hold more.
        """
        whole, data = self._features(_own_turns(recordings, channel, turns, speaker_label), channel)
        summaries, data = without_announcements(whole, self.frontend, self.chains) or (whole, data)
        if repeated := repeated_audio(summaries):
            raise InputError(repeated)
        # The whole signature shows the same announcement in a later recording.
        pairs = zip(summaries, whole, strict=True)
        speaker = self._speaker(
            [replace(each, signature=own.signature, one_person=one_person) for each, own in pairs], data
        )
        for reason in self._rules.second_voices(0, speaker.recordings):
            warnings.warn(f"{reason.text}.", InputWarning, stacklevel=2)
        return speaker

    def _speaker(self, summaries: Sequence[RecordingSummary], data: Sequence[Any]) -> Speaker:
        """From the first rows of each chain's `data`."""
        for refusal in self._rules.refusals(summaries):
            raise InputError(refusal.text)
        if len(summaries) > 1:
            (scores,) = agreements(self.chains, data, [range(len(summaries))])
            summaries = [replace(each, agreement=own) for each, own in zip(summaries, scores, strict=True)]
        pooled = [own.pooled([range(len(summaries))]) for own in data]
        models = [replace(own, frames=None) if isinstance(own, SegmentStatistics) else own for own in pooled]
        models = [chain.encode(own) if chain.coder else own for chain, own in zip(self.chains, models, strict=True)]
        return Speaker(tuple(models), tuple(map(front_identity, self.chains)), tuple(summaries))

    def verify(
        self,
        speaker: Speaker,
        recording: Audio,
        *,
        channel: str | int | None = None,
        turns: str | Path | None = None,
        speaker_label: str | None = None,
        population: str | Path | Corpus | Population | None = None,
        like_training: bool = False,
        one_person: bool = False,
        **corpus_options: Any,
    ) -> Verdict:
        """Compare a recording with an enrolled speaker.

        A likelihood ratio holds only against a population of speakers who were recorded as these were, and no check
        on one recording can find that population. So unless the system was `recalibrated`, or `population` or
        `like_training` is given, the answer is a raw score.

        Parameters
        ----------
        speaker : Speaker
            From this system's `enrol`.
        recording : str or Path
            It may share no audio with the enrolment.
        turns, speaker_label : optional
            Who speaks when in a conversation, as for `open_sound`, and whose turns to use.
        population : str, Path, Corpus or Population, optional
            Calibrate on this corpus first, leaving out its speakers who have any of this trial's audio. For several
            trials, give what `prepare_population` returns.
        like_training : bool
            State that the training corpus is the right population for these recordings.
        one_person : bool
            State that each side is one person. Otherwise one that seems to hold a second voice gets no ratio.
        **corpus_options
            For the population: the keywords of `prepare_population`. Give its channel or turns to that method.

        Returns
        -------
        Verdict
            It has the raw `score`, and the `llr` or the reasons why there is none.
        """
        self._check_named_once(like_training, population)
        if population is None and corpus_options:
            raise InputError(f"{next(iter(corpus_options))} describes a population. Name it with population=.")
        (recording,) = _own_turns([recording], channel, turns, speaker_label)
        both, scores = self._compare(speaker, recording, channel, one_person)
        if population is not None:
            prepared = self._prepared(population, False, corpus_options)
            return self._verdict(both, scores, prepared.rules_to_use(_case_rows(prepared, both)))
        verdict = self._verdict(both, scores, self._rules, like_training or self.population is not None)
        if self.population and self.population.holds_recordings(both).any():
            return replace(verdict, notes=(*verdict.notes, IN_POPULATION))
        return verdict

    def report(
        self,
        speaker: Speaker,
        recording: Audio,
        population: str | Path | Corpus | Population,
        *,
        channel: str | int | None = None,
        turns: str | Path | None = None,
        speaker_label: str | None = None,
        one_person: bool = False,
        **corpus_options: Any,
    ) -> CaseReport:
        """Verify a recording against a population, and validate the system on that population by folds.

        Parameters
        ----------
        speaker, recording, population, channel, turns, speaker_label, one_person, **corpus_options
            As for `verify`.

        Returns
        -------
        CaseReport
            It has the `verdict` and the `validation`. Its `save` writes them as a page.

        Examples
        --------
        >>> system, (known, questioned) = study.train("cosine"), study.corpus.sounds[-2:]
        >>> system.report(system.enrol(known), questioned, study.corpus).save("case.html")
        """
        (recording,) = _own_turns([recording], channel, turns, speaker_label)
        both, scores = self._compare(speaker, recording, channel, one_person)
        prepared = self._prepared(population, True, corpus_options)
        involved = _case_rows(prepared, both)
        verdict = self._verdict(both, scores, prepared.rules_to_use(involved))
        validation = validate_by_folds(prepared, FOLDS, involved, self._as_result)
        left_out = prepared.left_out(prepared.speakers(involved))
        trained_on = {"speakers": len(self.background.speakers)} | self.trained_on  # format 2 has only their digests
        return CaseReport(verdict, validation, both[:-1], both[-1], prepared.corpus, left_out, self.chains, trained_on)

    def recalibrated(self, corpus: str | Path | Corpus | Population, **corpus_options: Any) -> "TrainedSystem":
        """Calibrate the system on a population, so that it gives likelihood ratios for recordings like theirs.

        Parameters
        ----------
        corpus : str, Path or Corpus
            Its trial list is used, or else its enrol and test roles, or else all pairs of its recordings. Speakers
            that the system was trained on are left out.
        **corpus_options
            The keywords of `prepare_population`.

        Returns
        -------
        TrainedSystem
            It has the same stages, so enrolled speakers stay valid.
        """
        population = self._prepared(corpus, False, corpus_options)
        rules = population.rules_to_use(np.zeros_like(population.members))
        known = population.known()
        return replace(
            self, calibrator=rules.calibrator, conditions=rules.conditions, population=known, weighs_parts=True
        )

    def validate(
        self,
        corpus: str | Path | Corpus,
        *,
        folds: int = FOLDS,
        like_training: bool = False,
        one_person: bool = False,
        **corpus_options: Any,
    ) -> Validation:
        """Measure what `verify` would answer on every trial of a corpus.

        A trial that it would refuse or leave without a ratio counts as a ratio of 1. Speakers who trained or
        calibrated the system are left out. A system straight from `train`, or one that was recalibrated on this very
        corpus, is calibrated and judged by folds of the corpus's speakers.

        Parameters
        ----------
        corpus : str, Path or Corpus
            Its trial list is used, or else its roles, or else all pairs of its recordings.
        folds : int
            At least 4.
        like_training : bool
            Judge the calibration on the training corpus, as `verify(..., like_training=True)` uses it.
        one_person : bool
            State that each side of every trial is one person, as for `verify`.
        **corpus_options
            The keywords of `prepare_population`.

        Returns
        -------
        Validation
            Print it, draw its `tippett()`, or `save` it as a results folder.

        Examples
        --------
        >>> study.train("cosine").validate(study.corpus, folds=4).save("validation")
        """
        self._check_named_once(like_training, None)
        if self.population and not len(self.population.digests):
            raise InputError(
                f"The system was recalibrated on {self.conditions.corpus} by release 0.1.0, which kept no record of "
                "those speakers, so they cannot be left out. Recalibrate it again."
            )
        population = self.prepare_population(corpus, to_validate=True, **corpus_options)
        population.one_person = one_person
        if self.population:
            return validate_recalibrated(population, self._rules, self.population, folds, self._as_result)
        if like_training:
            return validate_calibration(population, self._rules, self._as_result)
        return validate_by_folds(population, folds, np.zeros_like(population.members), self._as_result)

    def prepare_population(
        self,
        corpus: str | Path | Corpus,
        *,
        distinct_names: bool = False,
        to_validate: bool = False,
        **corpus_options: Any,
    ) -> Population:
        """Read a population once for several calls of `verify` or `report`, which then share its calibration.

        Parameters
        ----------
        corpus : str, Path or Corpus
        distinct_names : bool
            State that its speakers are other people than those of the same names who trained or calibrated the
            system. By default those are left out, like speakers whose audio the system knows.
        to_validate : bool
            Measure at once what a validation needs too, which spares decoding the audio again.
        **corpus_options
            The keywords of `load_corpus`, such as `pattern`, `trials`, `enrol_condition` and `test_condition`.
        """
        if not isinstance(corpus, Corpus):
            if kind := storage.what_it_is(Path(corpus).expanduser()):
                raise InputError(f"{corpus} is not a folder or list of speakers' recordings, but {kind}.")
            corpus = load_corpus(corpus, needs_background=False, keep_unusable=True, **corpus_options)
        elif given := [name for name, value in corpus_options.items() if value is not None]:
            raise InputError(f"{', '.join(given)} cannot be applied to a corpus that is already loaded.")
        calibration = self.calibrator.calibrations[0]
        population = Population(corpus, self.frontend, self.chains, calibration, distinct_names, to_validate)
        population.leave_out(*population.known_in(self.background), "trained")
        return population

    @property
    def _rules(self) -> RatioRules:
        return RatioRules(self.calibrator, self.conditions, self.frontend.rate)

    @property
    def _as_result(self) -> dict[str, Any]:
        """The keywords of a `Result` that describe the system."""
        notes = tuple(note for note in self.notes if note != PRETRAINED)
        return {"system": self.name, "notes": notes, **dict(MARKS[mark] for mark in self.marks)}

    def _prepared(self, corpus: Any, to_validate: bool, options: dict[str, Any]) -> Population:
        if not isinstance(corpus, Population):
            return self.prepare_population(corpus, to_validate=to_validate, **options)
        if corpus.chains is not self.chains or options:
            raise InputError("A prepared population serves only the system that prepared it, with the options it had.")
        return corpus

    def _check_named_once(self, like_training: bool, population: Any) -> None:
        if like_training and (population is not None or self.population):
            other = self.conditions.corpus if population is None else getattr(population, "name", population)
            raise InputError(f"The population is {other}, so it cannot also be the training corpus. Name only one.")

    def _compare(
        self, speaker: Speaker, recording: Audio, channel: Any, one_person: bool
    ) -> tuple[list[RecordingSummary], np.ndarray]:
        """The recordings of both sides, with the test last, and its scores (1, chains)."""
        if not isinstance(speaker, Speaker):
            raise InputError("The speaker must come from `enrol` or `Speaker.load`.")
        if speaker.made_by != tuple(map(front_identity, self.chains)):
            raise InputError(f"The speaker was enrolled with another system than {self.name}. Enrol again with it.")
        (test,), data = self._features([recording], channel)
        if cut := without_announcements([*speaker.recordings, test], self.frontend, self.chains):
            (*enrolment, test), data = cut
            speaker, data = self._speaker(enrolment, data), [own[np.array([len(enrolment)])] for own in data]
        if same := sharing_audio(test, speaker.recordings):
            raise InputError(f"{test.name} is the same audio as the enrolment's {same}. Give another recording.")
        only, sides = np.zeros(1, int), zip(self.chains, speaker.models, data, strict=True)
        both = [replace(each, one_person=True) if one_person else each for each in (*speaker.recordings, test)]
        return both, np.column_stack([chain.score(model, own, only, only) for chain, model, own in sides])

    def _verdict(
        self, both: list[RecordingSummary], scores: np.ndarray, rules: RatioRules, named: bool = True
    ) -> Verdict:
        *enrolment, test = both
        for refusal in rules.refusals([test]):
            raise InputError(refusal.text)
        size_class = rules.size_class(enrolment)
        familiar = zip(both, self.background.holds_recordings(both), strict=True)
        mismatches = (
            *([] if named else [NO_POPULATION]),
            *(reason.text for side, own in enumerate((enrolment, [test])) for reason in rules.mismatches(side, own)),
            *(f"the system was trained on {each.name}" for each, trained_on in familiar if trained_on),
        )
        llr = None if mismatches else float(rules.ratios(scores, np.array([size_class]))[0])
        bounds = tuple(rules.calibrator.calibrations[size_class].bounds_.tolist())
        simulated = self.trained_on["simulated"] or rules.conditions.simulated
        score, notes = float(rules.raw_scores(scores, size_class)[0]), self.notes
        notes += tuple(note for each in both for note in each.notes)
        is_earlier = any(each.windows is None and not each.turns for each in enrolment)
        if llr is not None and (is_earlier or rules.calibrator.low_target is None):
            notes += (VOICES_UNCHECKED,)
        if len(self.chains) > 1 and not self.weighs_parts:
            score, notes = float(scores.mean()), (*notes, UNWEIGHTED)
        answer = test.name, score, llr, bounds, mismatches, rules.conditions
        return Verdict(*answer, simulated, self.pretrained, notes, self.simulated_calls)

    def _features(
        self, recordings: Sequence[Audio], channel: Any, checked: bool = True
    ) -> tuple[list[RecordingSummary], list[Any]]:
        for path in (Path(each).expanduser() for each in recordings if isinstance(each, str | PathLike)):
            if path.is_dir():
                raise InputError(f"{path} is a folder. Name the recordings in it, as in {path / '*.wav'}.")
            if path.suffix.lower() in (".npz", ".onnx") and (kind := storage.what_it_is(path)):
                raise InputError(f"{path} is not a recording, but {kind}.")
        return extract_features(recordings, channel, self.frontend, self.chains, checked)


def _own_turns(recordings: Sequence[Any], channel: Any, turns: Any, speaker_label: str | None) -> tuple[Audio, ...]:
    is_whole = not turns and speaker_label is None
    return tuple(recordings if is_whole else open_sounds(recordings, channel, turns, speaker_label))


def _case_rows(population: Population, recordings: Sequence[RecordingSummary]) -> np.ndarray:
    """(N,) the population's rows whose speakers have any of a trial's audio."""
    involved = population.of_case(recordings)
    if names := population.speakers(involved):
        message = f"Left out of the population, since this trial's own audio is among theirs: {examples(names)}."
        warnings.warn(message, InputWarning, stacklevel=3)
    return involved


def _chain_of_format_1(frontend: FrontEnd, ubm: GMM, stages: tuple[Stage, ...], backend: Backend) -> Chain:
    fitted = UBM(ubm.components)
    fitted.weights_, fitted.means_, fitted.variances_ = ubm.weights, ubm.means, ubm.variances
    return Chain((MFCC(frontend), fitted, *stages), backend)


def _system_of_format_1(background: np.ndarray, **same: Any) -> TrainedSystem:
    """That format shows a recalibration only by the population's name, and keeps nothing of its audio."""
    population = KnownAudio.of([]) if same["conditions"].corpus != same["trained_on"]["corpus"] else None
    frontend = same["chains"][0].stages[0].frontend
    return TrainedSystem(
        frontend=frontend, background=KnownAudio.of(background.tolist()), population=population, **same
    )


_CLASSES = {
    "system": TrainedSystem,
    "conditions": CalibrationRange,
    "known audio": KnownAudio,
    "one voice": OneVoiceRange,
}
_FORMAT_1 = {"TrainedSystem": _system_of_format_1, "TrainedChain": _chain_of_format_1, "Conditions": CalibrationRange}

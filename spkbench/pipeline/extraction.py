"""The one way from a recording to its features: decode, degrade, find speech, then the stages that take audio.

A study, a population and a case all take it. Each recording is decoded once for all that is wanted of it at a time, and
the outputs are cached.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spkbench.corpus import Sound
from spkbench.corpus.audio.degradation import Degradation
from spkbench.corpus.audio.samples import Samples
from spkbench.errors import InputError
from spkbench.frontend import resample
from spkbench.frontend.signature import signature
from spkbench.frontend.silero import not_speech
from spkbench.frontend.sounds import other_sounds
from spkbench.runtime.cache import Arrays, Cache
from spkbench.runtime.fingerprint import fingerprint
from spkbench.runtime.models import ModelFile
from spkbench.runtime.parallel import parallel_map, spans
from spkbench.stage import Frames, Stage


class _UnusableAudio(InputError):
    """The fault lies in one segment's audio, so the others can go on."""


@dataclass(frozen=True)
class Route:
    """What happens to a recording before any stage sees it."""

    rate: int
    detector: str | ModelFile  # see `FrontEnd`
    degradations: tuple[Degradation, ...] = ()


class Listener:
    """Takes one sound along routes, and does once whatever steps they share."""

    def __init__(self, sound: Sound, name: str) -> None:
        self.sound, self.name = sound, name
        self._decoded: dict[int, Samples] = {}
        self._heard: dict[Route, tuple[Samples, Arrays]] = {}

    def decode(self, rate: int) -> Samples:
        own = min(self.sound.rate, rate)  # only a trained system meets audio below its rate, and it says so
        return Samples(resample(self.sound.blocks(own), own, rate), rate, self.name)

    def degrade(self, rate: int, degradations: Sequence[Degradation]) -> Samples:
        if not degradations:
            if rate not in self._decoded:
                self._decoded[rate] = self.decode(rate)
            return self._decoded[rate]
        *earlier, last = degradations
        own = last.working_rate(self.sound.rate, rate)
        return Samples(resample(last(self.degrade(own, earlier)), own, rate), rate, self.name)

    def find_speech(self, route: Route) -> tuple[Samples, Arrays]:
        """The audio without what is not speech, and what is remembered of the whole."""
        if route not in self._heard:
            audio = self.degrade(route.rate, route.degradations)
            if isinstance(route.detector, ModelFile):
                stretches = not_speech(route.detector, audio.blocks(route.rate), route.rate)
            elif route.degradations and all(each.channel for each in route.degradations):
                # A channel adds no other sounds, and speech under its noise must not pass for one.
                stretches = self.find_speech(replace(route, degradations=()))[1]["other_sounds"]
            else:
                stretches = other_sounds(audio.blocks(route.rate), route.rate)
            facts = {"digest": np.array(audio.key), "other_sounds": stretches}
            if not route.degradations:  # copies are looked for where no noise can hide them
                facts["signature"] = signature(audio.blocks(route.rate), route.rate, stretches)
            self._heard[route] = audio if route.detector == "energy" else audio.without(stretches), facts
        return self._heard[route]

    def run(self, route: Route, stages: Sequence[Stage]) -> Arrays:
        """The last stage's output as `values`, beside what `find_speech` remembers."""
        audio, facts = self.find_speech(route)
        *filters, last = stages
        try:
            for stage in filters:
                audio = Samples(stage.transform([audio]), route.rate, self.name)
            values = np.asarray(last.transform([audio])[0], np.float32)
        except InputError as error:
            if seconds := np.diff(facts["other_sounds"]).sum():
                raise InputError(f"{error} ({seconds:.1f} s of it are not speech)") from error
            raise
        if values.ndim != 1 + (last.gives == "frames") or not values.size or not np.isfinite(values).all():
            raise InputError(f"{type(last).__name__} gave {last.gives} of shape {values.shape} or not finite")
        return facts | {"values": values}


@dataclass(frozen=True, eq=False)
class Extractor:
    """The stages that take audio, at the end of a route."""

    cache: Cache
    route: Route
    stages: tuple[Stage, ...]

    @cached_property
    def key(self) -> str:
        libraries = [each.libraries for each in self.route.degradations]
        return self.cache.key(Listener, self.route, self.stages, libraries)

    @cached_property
    def reads_names(self) -> bool:
        """A degradation is seeded by a recording's name, and a user's stage may look at it."""
        return bool(self.route.degradations) or not all(stage.is_built_in for stage in self.stages)


@dataclass(frozen=True)
class _Output:
    """Call it for what an extractor makes of one sound."""

    extractor: Extractor
    sound: Sound
    name: str
    key: str

    def entry(self, listener: Listener | None = None) -> Arrays:
        def compute() -> Arrays:
            try:
                return (listener or Listener(self.sound, self.name)).run(self.extractor.route, self.extractor.stages)
            except InputError as error:
                raise _UnusableAudio(str(error)) from error

        return self.extractor.cache.get("frames", self.key, compute)

    def __call__(self) -> np.ndarray:
        return self.entry()["values"]


class Found(NamedTuple):
    """What is kept in memory of an output."""

    length: int = 0  # of its values; 0 if there are none
    digest: str = ""  # the key of the samples, before speech was found
    other_seconds: float = 0.0  # of sounds that are not speech
    signature: np.ndarray | None = None  # None if it is still in the cache
    fault: str = ""  # why the audio cannot be used. It is never cached, as it may be passing


class Extraction:
    """What one extractor makes of N sounds. `extract` fills in `found`, which extractions may share."""

    def __init__(
        self, extractor: Extractor, names: Sequence[str], sounds: Sequence[Sound], found: dict[str, Found]
    ) -> None:
        self.extractor, self.found = extractor, found
        self.outputs = [
            _Output(extractor, sound, name, fingerprint(extractor.key, sound.key, extractor.reads_names and name))
            for name, sound in zip(names, sounds, strict=True)
        ]
        self.key = fingerprint([output.key for output in self.outputs])
        extractor.cache.reserve("frames", (output.key for output in self.outputs))  # they are read only later
        stored = extractor.cache.load("summaries", self.key) or {}
        for output, *summary in zip(self.outputs, *(each.tolist() for each in stored.values()), strict=False):
            if summary and summary[0]:
                found.setdefault(output.key, Found(*summary))

    def column(self, field: str) -> np.ndarray:
        """(N,) one field of `Found`."""
        return np.array([getattr(self.found.get(output.key, Found()), field) for output in self.outputs])

    def missing(self, rows: Iterable[int]) -> list[int]:
        return [row for row in rows if self.outputs[row].key not in self.found]

    @property
    def faults(self) -> dict[int, str]:
        return {row: fault for row, fault in enumerate(self.column("fault").tolist()) if fault}

    def frames(self) -> Frames:
        """The outputs, to be read when they are needed. They are vectors (L,) if the last stage gives those."""
        return Frames(self.outputs, self.column("length"))

    def signature(self, row: int) -> np.ndarray:
        output = self.outputs[row]
        found = self.found[output.key]
        if found.signature is None and found.length:
            found = self.found[output.key] = found._replace(signature=output.entry()["signature"])
        return np.empty(0, np.uint32) if found.signature is None else found.signature

    def other_sounds(self, row: int) -> np.ndarray:
        """(K, 2) the start and stop in seconds of each stretch of a usable row that is not speech."""
        output = self.outputs[row]
        return output.entry()["other_sounds"] if self.found[output.key].other_seconds else np.empty((0, 2))

    def remember(self) -> None:
        """One entry for all the sounds spares a later run from opening each one's."""
        self.extractor.cache.store("summaries", self.key, {field: self.column(field) for field in Found._fields[:3]})


def extract(wanted: Sequence[tuple[Extraction, Iterable[int]]]) -> None:
    """Computes what is missing of these rows of each extraction."""
    by_sound: dict[tuple[str, str], dict[str, tuple[Extraction, _Output]]] = defaultdict(dict)
    for extraction, rows in wanted:
        for output in (extraction.outputs[row] for row in extraction.missing(rows)):
            by_sound[output.sound.key, output.name][output.key] = extraction, output
    work = [[output for _, output in own.values()] for own in by_sound.values()]
    tasks = [work[span] for span in spans(len(work), min(len(work) // 100 + 1, 32))]
    answers = (answer for task in parallel_map(_extract_sounds, tasks, "Audio to frames") for answer in task)
    places = [place for own in by_sound.values() for place in own.values()]
    for (extraction, output), answer in zip(places, answers, strict=True):
        extraction.found[output.key] = answer
    for extraction in dict.fromkeys(extraction for extraction, _ in places):
        extraction.remember()


def _extract_sounds(work: list[list[_Output]]) -> list[Found]:
    answers = []
    for outputs in work:
        listener = Listener(outputs[0].sound, outputs[0].name)
        for output in outputs:
            try:
                entry = output.entry(listener)
            except _UnusableAudio as fault:
                answers.append(Found(fault=str(fault)))
            else:
                others = float(np.diff(entry["other_sounds"]).sum())
                answers.append(Found(len(entry["values"]), str(entry["digest"]), others, entry.get("signature")))
    return answers

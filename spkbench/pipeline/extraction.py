"""Runs the stages that take audio. Each recording is decoded once for all of them, and their outputs are cached."""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import accumulate

import numpy as np

from spkbench.corpus import Sound, read_samples
from spkbench.errors import InputError
from spkbench.frontend import resample
from spkbench.frontend.signature import signature
from spkbench.runtime.cache import Arrays, Cache
from spkbench.runtime.fingerprint import fingerprint
from spkbench.runtime.parallel import parallel_map, spans
from spkbench.stage import Frames, Stage

_BYTES_IN_MEMORY = 40e6  # ten minutes at 16 kHz; longer audio waits in a temporary file
_STRIDE = 7  # between the samples that the centre of energy is taken from


class _UnusableAudio(InputError):
    """The fault lies in one segment's audio, so the others can go on."""


class Samples:
    """A decoded sound, as a stage that takes audio receives it.

    Its `key` is the centre of its energy in time, then a digest of its samples. Work is done in the order of the keys,
    so neither names nor the last bits of the samples, which differ between processors, can act as another seed.
    """

    def __init__(self, blocks: Iterable[np.ndarray], rate: int) -> None:
        self.rate, self._sizes, digest = rate, [], hashlib.sha256()
        self._file = tempfile.SpooledTemporaryFile(int(_BYTES_IN_MEMORY))  # noqa: SIM115  (it lives as long as this)
        count, energy, moment = 0, 1e-30, 0.0
        for block in blocks:
            block = np.ascontiguousarray(block, np.float32)
            digest.update(block.data)
            self._file.write(block.data)
            self._sizes.append(len(block))
            power = np.square(block[-count % _STRIDE :: _STRIDE], dtype=np.float64)
            times = np.arange(count + -count % _STRIDE, count := count + len(block), _STRIDE)
            energy, moment = energy + power.sum(), moment + (power * times).sum()
        self.key = f"{moment / energy / max(count, 1):.12f} {digest.hexdigest()[:32]}"

    def __del__(self) -> None:
        self._file.close()

    def samples(self, rate: int | None = None) -> np.ndarray:
        """(n,) float32 at full scale ±1, resampled if `rate` is not the sound's own."""
        return read_samples(self, rate or self.rate)

    def blocks(self, rate: int) -> Iterator[np.ndarray]:
        """The same in consecutive blocks of at most about a minute."""
        return resample(self._own_blocks(), self.rate, rate)

    def _own_blocks(self) -> Iterator[np.ndarray]:
        for start, size in zip(accumulate(self._sizes, initial=0), self._sizes, strict=False):
            block = np.empty(size, np.float32)
            self._file.seek(4 * start)
            self._file.readinto(block.data)
            yield block


@dataclass(frozen=True, eq=False)
class Extractor:
    """The stages that take audio, run at one `rate`, on a sound itself or on an `altered` copy of it."""

    cache: Cache
    rate: int
    stages: tuple[Stage, ...]
    altered: Callable[[Samples], Iterator[np.ndarray]] | None = None

    @cached_property
    def key(self) -> str:
        return fingerprint(Extractor.run, Extractor.decode, self.rate, self.stages, self.altered)

    def decode(self, sound: Sound) -> Samples:
        own = min(sound.rate, self.rate)  # only a trained system meets audio below its rate, and it says so
        return Samples(resample(sound.blocks(own), own, self.rate), self.rate)

    def run(self, audio: Samples, signed: bool = False) -> Arrays:
        """The last stage's output, and the digest and (if `signed`) the signature of the audio that went in."""
        if self.altered:
            audio = Samples(self.altered(audio), self.rate)
        entry = {"digest": np.array(audio.key)}
        if signed:
            entry["signature"] = signature(audio.blocks(self.rate), self.rate)
        *filters, last = self.stages
        for stage in filters:
            audio = Samples(stage.transform([audio]), self.rate)
        values = np.asarray(last.transform([audio])[0], np.float32)
        if values.ndim != 1 + (last.gives == "frames") or not values.size or not np.isfinite(values).all():
            raise InputError(f"{type(last).__name__} gave {last.gives} of shape {values.shape} or not finite")
        return entry | {"values": values}


@dataclass(frozen=True)
class _Output:
    """Call it for what an extractor makes of one sound."""

    extractor: Extractor
    sound: Sound
    key: str

    def entry(self, decoded: Callable[[], Samples], signed: bool = False) -> Arrays:
        entry = self.extractor.cache.load("frames", self.key)
        if entry is None or (signed and "signature" not in entry):
            try:
                entry = self.extractor.run(decoded(), signed)
            except InputError as error:
                raise _UnusableAudio(str(error)) from error
            self.extractor.cache.store("frames", self.key, entry)
        return entry

    def __call__(self) -> np.ndarray:
        return self.entry(lambda: self.extractor.decode(self.sound))["values"]


class Extraction:
    """What one extractor makes of N sounds, once `extract` has run. With `signed`, their signatures are kept too."""

    def __init__(self, extractor: Extractor, sounds: Sequence[Sound], signed: bool = False) -> None:
        self.extractor, self.signed = extractor, signed
        self.outputs = [_Output(extractor, sound, fingerprint(extractor.key, sound.key)) for sound in sounds]
        self.key = fingerprint([output.key for output in self.outputs], signed)
        self.faults: dict[int, str] = {}  # never cached, as they may be passing
        extractor.cache.reserve("frames", (output.key for output in self.outputs))  # they are read only later
        known = extractor.cache.load("summaries", self.key)
        self.lengths = known["lengths"] if known else np.zeros(len(sounds), int)  # (N,) 0 where there is no output
        self.digests = known["digests"] if known else np.zeros(len(sounds), "U47")
        self.signatures: list[np.ndarray | None] = [None] * len(sounds)

    def frames(self) -> Frames:
        """The outputs, to be read when they are needed. They are vectors (L,) if the last stage gives those."""
        return Frames(self.outputs, self.lengths)

    def signature(self, row: int) -> np.ndarray:
        output, known = self.outputs[row], self.signatures[row] if self.lengths[row] else np.empty(0, np.uint32)
        if known is None:
            known = self.signatures[row] = output.entry(lambda: self.extractor.decode(output.sound), True)["signature"]
        return known


def extract(extractions: Sequence[Extraction]) -> None:
    """Computes what the cache lacks. The extractions share a rate."""
    wanted: dict[str, list[tuple[Extraction, int]]] = defaultdict(list)
    for extraction in extractions:
        for row in np.flatnonzero(extraction.lengths == 0).tolist():
            wanted[extraction.outputs[row].sound.key].append((extraction, row))
    places = list(wanted.values())
    work = [[(extraction.outputs[row], extraction.signed) for extraction, row in own] for own in places]
    tasks = [work[span] for span in spans(len(work), min(len(work) // 100 + 1, 32))]
    answers = (answer for task in parallel_map(_extract_sounds, tasks, "Audio to frames") for answer in task)
    changed = set()
    for (extraction, row), answer in zip((place for own in places for place in own), answers, strict=True):
        if isinstance(answer, str):
            extraction.faults[row] = answer
        else:
            extraction.lengths[row], extraction.digests[row], extraction.signatures[row] = answer
            changed.add(extraction)
    for each in changed:
        each.extractor.cache.store("summaries", each.key, {"lengths": each.lengths, "digests": each.digests})


def _extract_sounds(work: list[list[tuple[_Output, bool]]]) -> list[tuple[int, str, np.ndarray | None] | str]:
    """For each output of each sound, its length, digest and signature, or why the audio cannot be used."""
    answers: list[tuple[int, str, np.ndarray | None] | str] = []
    for outputs in work:
        first = outputs[0][0]
        decoded = cache(partial(first.extractor.decode, first.sound))
        for output, signed in outputs:
            try:
                entry = output.entry(decoded, signed)
                answers.append((len(entry["values"]), str(entry["digest"]), entry.get("signature")))
            except _UnusableAudio as fault:
                answers.append(str(fault))
    return answers

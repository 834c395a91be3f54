"""The stage from audio to the embeddings of a pretrained neural speaker encoder."""

import copy
import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from spkbench.corpus import Sound
from spkbench.errors import InputError, check_choice
from spkbench.frontend import FrontEnd, resample
from spkbench.frontend.fbank import BANDS, RATE, log_filter_banks
from spkbench.pipeline.mfcc import LEAST_SPEECH_SECONDS
from spkbench.runtime.fingerprint import fingerprint
from spkbench.runtime.models import DEFAULT_MODEL, ModelFile, ModelFunction, find_model
from spkbench.stage import Shape, Stage

_LONGEST = 60 * RATE  # samples that a network takes at once, since its memory grows with them


class _Convention(NamedTuple):
    window: str
    scale: float  # of the samples
    normalize_samples: str  # as sherpa-onnx's metadata has it


class _ModelFacts(NamedTuple):
    family: str
    length: int  # of its vectors
    is_assumed: bool  # only the names of its input and output show the family


FAMILIES = {"wespeaker": _Convention("hamming", 32768.0, "0"), "3d-speaker": _Convention("povey", 1.0, "1")}


class Encoder(Stage):
    """A pretrained speaker encoder, in place of the MFCCs, the UBM and the supervectors. Its results are marked.

    Parameters
    ----------
    model : str, Path or function
        An ONNX file, or OWNER/REPOSITORY[/FILE.onnx] on Hugging Face, which is fetched once. By default it is
        WeSpeaker's ResNet34. A function takes a segment's samples (n,), float32 at 16 kHz and full scale ±1, and
        returns a vector (L,).
    family : {"wespeaker", "3d-speaker"}, optional
        Whose features the model takes. It is needed only if the file does not show that.

    Examples
    --------
    >>> def spectrum(samples):
    ...     return np.log(abs(np.fft.rfft(samples[:32000].reshape(-1, 64))).mean(axis=0))
    >>> study.score([Encoder(spectrum), "lnorm+wccn+cosine+s"])
    <Result spectrum+lnorm+wccn+cosine+s (simulated, pretrained): ...>
    """

    takes, gives = "audio", "vectors"
    pretrained = True

    def __init__(self, model: Any = DEFAULT_MODEL, *, family: str | None = None) -> None:
        if not (isinstance(model, str | os.PathLike) or callable(model)) or model == "":
            raise InputError(f"The encoder is {model!r}; give an ONNX file, a name on Hugging Face or a function.")
        if family is not None:
            check_choice("family", family, FAMILIES)
        self.model = model
        self.family = family
        self.length_: int | None = None
        self._own_digest = uuid.uuid4().hex if callable(model) else ""

    @classmethod
    def of(cls, given: Any) -> Self:
        return given if isinstance(given, cls) else cls(given)

    def name_in_system(self) -> str:
        return self.name

    @property
    def name(self) -> str:
        if callable(self.model):
            return getattr(self.model, "__name__", type(self.model).__name__)
        name = "encoder" if self.model == DEFAULT_MODEL else f"encoder:{self.model}"
        return f"{name},family={self.family}" if self.family else name

    @property
    def models(self) -> tuple[Any, ...]:
        return (self.model,)

    def prepared(self, frontend: FrontEnd) -> Self:
        """A copy that holds the model itself, and listens to the band of `frontend`."""
        ready, notes = copy.copy(self), []
        if callable(self.model):
            # What cannot be inspected has a new fingerprint each time, and is then known only as this very stage.
            digest = fingerprint(self.model)
            digest = digest if digest == fingerprint(self.model) else self._own_digest
            ready.model, ready._own_digest = ModelFunction(self.name, digest, self.model), ""
        else:
            ready.model = find_model(os.fspath(self.model))
            ready.family, ready.length_, is_assumed = _inspect_model(ready.model, self.family)
            if is_assumed and self.model != DEFAULT_MODEL:
                notes.append(
                    "The model has no metadata. Its input and output have WeSpeaker's names, so it was given "
                    "WeSpeaker's features; if it is 3D-Speaker's, add family=3d-speaker."
                )
        if frontend.rate < RATE:
            notes.append(
                f"The audio was upsampled from {frontend.rate:,} to {RATE:,} Hz for the encoder, which expects a "
                "wider band."
            )
        ready.band_ = frontend.band_hz if frontend.telephone else None
        ready.rate_, ready.notes_ = frontend.rate, tuple(notes)
        return ready

    def measured(self, frontend: FrontEnd, sounds: Iterable[Sound]) -> Self:
        """A copy that knows the length of a function's vectors, from the first of `sounds` that it can take."""
        known = copy.copy(self)
        for sound in sounds if callable(self.model) and not self.length_ else ():
            with suppress(InputError):
                known.length_ = self.prepared(frontend).transform([sound])[0].size
                break
        return known

    @property
    def identity(self) -> str:
        """Stands for all that decides a prepared encoder's vectors. Enrolled speakers hold it."""
        return hashlib.sha256(f"{self.model.digest} {self.family} {self.rate_} {self.band_}".encode()).hexdigest()

    def plan(self, shape: Shape) -> Shape:
        return replace(shape, widths=(self.length_,) if self.length_ else None)

    def transform(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        """A vector (L,) for each sound, from a prepared encoder."""
        if isinstance(self.model, ModelFunction):
            whole = (_checked(np.concatenate([np.empty(0, np.float32), *self._blocks(sound)])) for sound in sounds)
            return [np.asarray(self.model.function(samples), np.float32).squeeze() for samples in whole]
        return [self._embedding(sound) for sound in sounds]

    def _blocks(self, sound: Sound) -> Iterator[np.ndarray]:
        blocks = sound.blocks(self.rate_)
        return resample(_band_passed(blocks, self.band_, self.rate_) if self.band_ else blocks, self.rate_, RATE)

    def _embedding(self, sound: Sound) -> np.ndarray:
        """That of a long sound is the mean over its pieces, each weighted by the speech that it holds."""
        window, scale, _ = FAMILIES[str(self.family)]
        vectors, sizes = [], []
        for samples in _pieces(self._blocks(sound)):
            features = log_filter_banks(_checked(samples), window, scale)
            vectors.append(_run(self.model, features - features.mean(axis=0, dtype=np.float64).astype(np.float32)))
            sizes.append(len(samples))
        if len(vectors) == 1:
            return vectors[0]
        speech = FrontEnd(2, normalisation="none").analyse(self._blocks(sound)).speech
        weights = np.array([part.sum() for part in np.split(speech, np.cumsum(sizes[:-1]) * len(speech) // sum(sizes))])
        if not weights.any():
            raise InputError("holds no speech")
        return np.average(np.array(vectors)[weights > 0], axis=0, weights=weights[weights > 0]).astype(np.float32)


def _checked(samples: np.ndarray) -> np.ndarray:
    if len(samples) < LEAST_SPEECH_SECONDS * RATE or not np.isfinite(samples).all():
        raise InputError("is too short for the encoder, or its samples are not all finite numbers")
    return samples


def _pieces(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Pieces of `_LONGEST` samples. The last two share what is left, so that neither is short."""
    pending = np.empty(0, np.float32)
    for block in blocks:
        pending = np.concatenate([pending, block])
        while len(pending) > 2 * _LONGEST:
            yield pending[:_LONGEST]
            pending = pending[_LONGEST:]
    yield from np.array_split(pending, 1 + (len(pending) > _LONGEST))


def _band_passed(blocks: Iterable[np.ndarray], band_hz: Sequence[float], rate: int) -> Iterator[np.ndarray]:
    """The edges are steep, because subtracting each band's mean would undo a gentle slope."""
    from scipy import signal

    sections = signal.ellip(8, 0.1, 80, band_hz, "bandpass", fs=rate, output="sos")
    state = np.zeros((len(sections), 2))
    for block in filter(len, blocks):
        filtered, state = signal.sosfilt(sections, block, zi=state)
        yield filtered.astype(np.float32)


def _run(model: ModelFile, features: np.ndarray) -> np.ndarray:
    """(T, BANDS) to (L,)."""
    session = model.session
    try:
        return np.asarray(session.run(None, {session.get_inputs()[0].name: features[None]})[0][0], np.float32)
    except Exception as error:  # onnxruntime's errors share no base class
        raise InputError(f"{model.name} failed on {len(features):,} frames ({str(error).strip()[:300]})") from error


@lru_cache(maxsize=4)
def _inspect_model(model: ModelFile, family: str | None) -> _ModelFacts:
    """A model whose features are unknown is refused."""
    inputs, outputs = model.session.get_inputs(), model.session.get_outputs()
    metadata = {key: value.strip().lower() for key, value in model.session.get_modelmeta().custom_metadata_map.items()}

    def refusal(why: str) -> InputError:
        return InputError(
            f"{model.name} is no speaker encoder that spkbench understands: {why}. It runs WeSpeaker's and "
            "3D-Speaker's models. For another, pass a function from samples to a vector in Python."
        )

    shape = inputs[0].shape if len(inputs) == len(outputs) == 1 else []
    if len(shape) != 3 or shape[2] != BANDS or isinstance(shape[1], int):
        takes, gives = (", ".join(f"{each.name} {each.shape}" for each in side) for side in (inputs, outputs))
        raise refusal(f"it takes {takes} and gives {gives}, not [batch, any frames, {BANDS}] and [batch, length]")
    stated = metadata.get("framework") or family
    if not stated and (inputs[0].name, outputs[0].name) != ("feats", "embs"):
        raise refusal("it does not say which features it takes. If you know, add family=wespeaker or family=3d-speaker")
    if (family := family or stated or "wespeaker") not in FAMILIES:
        raise refusal(f"its framework is {family!r}")
    vector = _run(model, np.random.default_rng(0).standard_normal((100, BANDS), np.float32))
    if vector.ndim != 1 or not np.isfinite(vector).all():
        raise refusal(f"for one segment it gives values of shape {vector.shape}, not one finite vector")
    expected = {
        "framework": family,
        "sample_rate": str(RATE),
        "normalize_samples": FAMILIES[family].normalize_samples,
        "feature_normalize_type": "global-mean",
        "output_dim": str(len(vector)),
    }
    for key, value in expected.items():
        if metadata.get(key) not in (None, "", value):
            raise refusal(f"its metadata has {key} = {metadata[key]!r} where {value!r} is expected")
    return _ModelFacts(family, len(vector), not stated)

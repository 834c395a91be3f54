"""A chain: stages in an order that works, from audio or imported vectors to one score for each trial."""

import copy
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from numbers import Integral
from typing import Any

import numpy as np

from spkbench.corpus.audio.degradation import Channel, Degradation
from spkbench.errors import InputError, check_integer
from spkbench.frontend import FrontEnd
from spkbench.frontend.silero import check_detector
from spkbench.pipeline.augment import Augment
from spkbench.pipeline.encoder import Encoder
from spkbench.pipeline.mfcc import MFCC
from spkbench.pipeline.ubm import UBM
from spkbench.reduce import Centre, Supervectors
from spkbench.runtime.models import find_model
from spkbench.scoring import Backend
from spkbench.stage import KINDS, MemoryNeed, Shape, Stage, Vectors

_ORDER = (
    "ubm, augment, then map, ivector or encoder, then reducers and bytes, then one scorer, then a normalisation, "
    "then calibrate"
)
_BYTES_PER_TRIAL = 60


@dataclass(frozen=True)
class Acoustics:
    """A study's settings for the stages that a system leaves implied."""

    components: int = 128
    cepstra: int = 13
    telephone: bool = False
    normalisation: str = "warp"
    seed: int = 0
    encoder: Encoder | None = None  # in place of the supervectors
    calls: float | str | None = None  # see `Channel.parse`
    voice_detector: Any = None  # see `find_model`

    def __post_init__(self) -> None:
        check_integer("components", self.components, 1)
        check_integer("seed", self.seed, 0)
        if not isinstance(self.telephone, bool):
            raise InputError(f"telephone is {self.telephone!r}; it must be True or False.")
        if self.calls is not None:
            channel = Channel.parse(self.calls)
            object.__setattr__(self, "calls", str(channel) if ":" in str(channel) else channel.strength)
        if self.voice_detector is not None:
            if not isinstance(self.voice_detector, str | os.PathLike) or not self.voice_detector:
                raise InputError(f"voice_detector is {self.voice_detector!r}; give Silero VAD's ONNX file or hub name.")
            object.__setattr__(self, "voice_detector", os.fspath(self.voice_detector))
        self.frontend(16000)

    @property
    def channel(self) -> Channel | None:
        """Of the calls, unless they are the telephone band alone."""
        channel = Channel.parse(self.calls or 0)
        return channel if channel.strength else None

    def frontend(self, rate: int) -> FrontEnd:
        telephone = self.telephone or self.calls is not None
        usual = FrontEnd.for_audio(rate, cepstra=self.cepstra, telephone=telephone, normalisation=self.normalisation)
        if not self.voice_detector:
            return usual
        check_detector(model := find_model(self.voice_detector))
        return replace(usual, detector=model)


@dataclass(frozen=True, eq=False)
class Chain:
    """Without a `backend` it ends in vectors. A trained system holds chains whose stages are fitted."""

    stages: tuple[Stage, ...]
    backend: Backend | None = None
    augment: Augment | None = None
    seed: int = 0  # for the augmentation

    @classmethod
    def of(cls, parts: Iterable[Any]) -> "Chain":
        """From the stages as a user lists them."""
        stages: list[Stage] = []
        augment: Any = None
        scorer, norm, reached = None, None, 0
        for part in parts:
            if part.takes == "scores" and part.gives == "scores" and scorer and not norm:
                norm = part
            elif part.gives == "copies" and not (augment or scorer or _pooled(stages)):
                augment = part
            elif part.gives == "copies" or part.takes == "scores" or _rank(part, "takes") < reached:
                why = f": it takes {part.takes}, and the stage before it gives {KINDS[reached]}"
                raise InputError(f"{type(part).__name__} is out of place{why}. The order is {_ORDER}.")
            else:
                reached = _rank(part, "gives")
                scorer, stages = (part, stages) if part.gives == "scores" else (None, [*stages, part])
        if sum(bool(stage.n_bytes) for stage in stages) > 1:
            raise InputError("a vector has one code, and bytes is given twice. To join two codes, fuse two systems.")
        if any(stage.codes_models_alone for stage in stages[:-1]):
            raise InputError("with the enrolment alone coded, bytes must come just before the scorer.")
        coder = stages.pop() if scorer and stages and stages[-1].codes_models_alone else None
        return cls(tuple(stages), scorer and Backend(scorer, norm, coder), augment)

    def completed(self, acoustics: Acoustics, rate: int) -> "Chain":
        """With the implied stages put in, for audio at `rate`, or for imported vectors if that is 0."""
        ubm = next((stage for stage in self.stages if stage.gives == "statistics"), None)
        own = {name: value for name, value in (ubm.get_params() if ubm else {}).items() if value is not None}
        acoustics = replace(acoustics, **own)
        implied = {"frames": UBM(acoustics.components, seed=acoustics.seed), "statistics": Supervectors()}
        if rate:
            implied["audio"] = MFCC(acoustics.frontend(rate))
        listed = [stage for stage in self.stages if stage is not ubm]
        wanted = [*(stage.takes for stage in listed), self.backend.scorer.takes if self.backend else "vectors"]
        if not rate and (wanted[0] != "vectors" or ubm or self.augment):
            raise InputError("its first stage needs audio, and this study has imported vectors.")
        if rate and acoustics.encoder and wanted[0] == "vectors" and not ubm:
            implied["audio"] = acoustics.encoder
        stages: list[Stage] = []
        kind = "audio" if rate else "vectors"
        for stage, takes in zip([*listed, None], wanted, strict=True):
            while kind != takes:
                stages.append(implied[kind])
                kind = stages[-1].gives
            if kind == "vectors" and not _pooled(stages):
                stages.append(Centre())
            if stage is not None:
                stages.append(stage)
                kind = stage.gives
        if {"cepstra", "normalisation"} & own.keys() and implied["audio"] not in stages:
            raise InputError("ubm's cepstra and normalisation are settings of MFCCs, and it has another front end.")
        stages = [each.prepared(acoustics.frontend(rate)) for each in stages] if rate else stages
        return replace(self, stages=tuple(stages), seed=acoustics.seed)

    def reseeded(self, step: int) -> "Chain":
        """With every seed raised by `step`: the augmentation's, and each setting named seed or random_state."""
        if not step:
            return self
        stages = tuple(_reseeded(stage, step) for stage in self.stages)
        backend = self.backend and _reseeded(self.backend, step)
        return replace(self, stages=stages, backend=backend, seed=self.seed + step)

    def taking(self, *kinds: str) -> tuple[Stage, ...]:
        return tuple(stage for stage in self.stages if stage.takes in kinds)

    @property
    def pooled_stages(self) -> tuple[Stage, ...]:
        """Those that come after a model's segments are pooled, and that each fold fits for itself."""
        return self.taking("statistics", "vectors")

    @property
    def copies(self) -> dict[Degradation, int]:
        """Of the background: see `Augment.copies`."""
        return self.augment.copies(self.seed) if self.augment else {}

    @property
    def pretrained(self) -> bool:
        return any(stage.pretrained for stage in self.stages)

    @property
    def audio_notes(self) -> list[str]:
        return [note for stage in self.taking("audio") for note in stage.notes_]

    @property
    def models(self) -> dict[str, str]:
        """The name of each pretrained model in a completed chain, by its digest."""
        return {model.digest: model.name for stage in self.stages for model in stage.models}

    @property
    def coder(self) -> Any:
        """The stage that writes its bytes, or None."""
        return next((stage for stage in self.stages if stage.n_bytes), self.backend and self.backend.coder)

    @property
    def n_bytes(self) -> int:
        return self.coder.n_bytes if self.coder else 0

    @property
    def before_coder(self) -> "Chain":
        return replace(self, stages=tuple(takewhile(lambda stage: not stage.n_bytes, self.stages)), backend=None)

    @property
    def gives_vectors(self) -> bool:
        return self.backend is None or self.backend.scorer.takes == "vectors"

    def plan(self, shape: Shape, trials: int = 0) -> tuple[Shape, MemoryNeed]:
        """The shape at the end of a completed chain, and its largest step. Raises `InputError` if it cannot run."""
        learns = any(stage.needs_background and stage.takes != "audio" for stage in self.stages)
        learns |= self.backend is not None and bool(self.backend.norm or self.backend.scorer.needs_background)
        if learns and not shape.background:
            raise InputError(
                "there is no background to learn from, since evaluation speakers never train. Name another corpus "
                "with --background, or add background speakers. Plain cosine and distance on embeddings need none."
            )
        if self.augment:
            shape = self.augment.plan(shape)
        held, needs = shape.bytes, [MemoryNeed(f"{trials:,} trials", _BYTES_PER_TRIAL * trials, "Use fewer trials")]
        for stage in self.stages:
            before, shape = shape, stage.plan(shape)
            if stage.takes in ("audio", "frames") and stage.gives not in ("audio", "frames"):
                held = shape.bytes  # each segment's statistics or vector stays in memory throughout
                need = stage.memory(before, shape)
                needs.append(need._replace(bytes=need.bytes - held))
            elif before.widths:
                needs.append(stage.memory(before, shape))
        if self.backend is not None:
            self.backend.plan(shape)
            needs.append(self.backend.memory(shape))
        largest = max(reversed(needs), key=lambda need: need.bytes)
        return shape, largest._replace(bytes=held + largest.bytes)

    def transform(self, data: Any) -> Any:
        """Pooled rows, or their codes, through the fitted stages to what the backend takes."""
        done = len(self.before_coder.pooled_stages) if isinstance(data, np.ndarray) else 0
        for stage in self.pooled_stages[done:]:
            data = Vectors.of(stage.transform(data))
        return data

    def encode(self, data: Any) -> np.ndarray:
        """Pooled rows to their codes (N, n_bytes)."""
        return self.coder.encode(self.before_coder.transform(data))

    def decode(self, codes: np.ndarray) -> Vectors:
        """Codes to the vectors that the scorer sees."""
        return self.coder.decode(codes) if self.coder.codes_models_alone else self.transform(codes)

    def score(self, models: Any, tests: Any, model_rows: np.ndarray, test_rows: np.ndarray) -> np.ndarray:
        """(n,) scores of a fitted chain, for the trials that pair `model_rows` (n,) with `test_rows` (n,)."""
        assert self.backend is not None
        if isinstance(tests, np.ndarray):
            return self.backend.score(self.transform(models), self.decode(tests), model_rows, test_rows)
        tested = self.transform(tests)
        return self.backend.score(tested if models is tests else self.transform(models), tested, model_rows, test_rows)


def _reseeded(stage: Any, step: int) -> Any:
    seeds = {
        name: (value or 0) + step
        for name, value in stage.get_params().items()
        if name.rpartition("__")[2] in ("seed", "random_state") and isinstance(value, Integral | None)
    }
    return copy.deepcopy(stage).set_params(**seeds) if seeds else stage


def _pooled(stages: Iterable[Stage]) -> bool:
    return any(stage.takes in ("statistics", "vectors") for stage in stages)


def _rank(stage: Stage, side: str) -> int:
    steps = {"audio": ("audio", "frames", "vectors"), "frames": ("frames", "vectors")}.get(stage.takes, ("vectors",))
    if stage.takes not in KINDS[:-1] or not (stage.gives in steps or stage.is_built_in or stage.gives == "scores"):
        raise InputError(
            f"{type(stage).__name__} takes {stage.takes!r} and gives {stage.gives!r}. A stage takes audio, frames, "
            "statistics or vectors, and gives vectors; or else frames from frames, or audio or frames from audio."
        )
    return KINDS.index(getattr(stage, side))

"""A system: stages in an order that works, from audio to scores."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any

from spkbench.errors import InputError, check_integer
from spkbench.reduce import Blockwise, Centre, Outline, Supervectors, VectorStage
from spkbench.scoring import Backend, ScoreNorm, Scorer
from spkbench.scoring.calibration import Calibration
from spkbench.system.named import NAMED_SYSTEMS, Situation

_ORDER = "ubm, augment, then map or ivector, then reducers, then one scorer, then a normalisation, then calibrate"


@dataclass(frozen=True)
class Acoustic:
    """The stage that takes audio: a system's own front end and UBM. None keeps the study's setting."""

    components: int | None = None
    cepstra: int | None = None
    normalisation: str | None = None
    seed: int | None = None

    def changes(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class Augment:
    """The stage that adds copies of each background segment: over other `channels`, and at other `speeds`.

    A copy over another channel keeps its speaker; each speed makes a new one.
    """

    channels: int = 0
    speeds: int = 0

    def __post_init__(self) -> None:
        check_integer("channels", self.channels, 0, 6)
        check_integer("speeds", self.speeds, 0, 6)
        if not self.channels + self.speeds:
            raise InputError("augment needs a number of copies, as in augment:channels=1,speeds=2.")

    def plan(self, outline: Outline) -> Outline:
        added = outline.background * (self.channels + self.speeds)
        return replace(
            outline,
            background=outline.background + added,
            rows=outline.rows + added,
            speakers=outline.speakers * self.speeds
            + (outline.background - outline.freedom if self.channels else outline.speakers),
            freedom=outline.freedom * (1 + self.speeds) + outline.background * self.channels,
        )


@dataclass(frozen=True, eq=False)
class Chain:
    """The stages that lead to one score for each trial. Without a `backend` they end in vectors."""

    acoustic: Acoustic
    augment: Augment | None
    stages: tuple[VectorStage, ...]
    backend: Backend | None

    @classmethod
    def of(cls, stages: Iterable[Any]) -> "Chain":
        rest = list(stages)

        def take(kind: type) -> Any:
            return rest.pop(0) if rest and isinstance(rest[0], kind) else None

        acoustic, augment = take(Acoustic), take(Augment)
        vector_stages: list[VectorStage] = []
        while rest and isinstance(rest[0], VectorStage) and (rest[0].takes == "vectors" or not vector_stages):
            vector_stages.append(rest.pop(0))
        scorer = take(Scorer)
        backend = scorer and Backend(scorer, take(ScoreNorm))
        if rest:
            raise InputError(f"{type(rest[0]).__name__} is out of place; the order is {_ORDER}.")
        if scorer and scorer.takes == "frames" and vector_stages:
            raise InputError(
                f"{type(scorer).__name__} scores frames, so no stage that gives vectors can come before it."
            )
        return cls(acoustic or Acoustic(), augment, tuple(vector_stages), backend)

    @property
    def takes_frames(self) -> bool:
        return self.backend is not None and self.backend.scorer.takes == "frames"

    def stages_from(self, given: str) -> tuple[VectorStage, ...]:
        """The vector stages, behind the usual first one, for a source that gives "audio" or "vectors"."""
        from_statistics = bool(self.stages) and self.stages[0].takes == "statistics"
        if given == "audio":
            return self.stages if from_statistics or self.takes_frames else (Supervectors(), *self.stages)
        if from_statistics or self.takes_frames or self.acoustic.changes() or self.augment:
            raise InputError("ubm, augment, map, ivector and gmm need audio, and this study has imported vectors.")
        return (Centre(), *self.stages)

    def plan(self, given: str, outline: Outline) -> Outline:
        learns = self.stages or (self.backend and (self.backend.norm or self.backend.scorer.needs_background))
        if learns and not outline.background:
            raise InputError(
                "there is no background to learn from. Give --background, or use plain cosine or distance."
            )
        if self.augment:
            outline = self.augment.plan(outline)
        for stage in self.stages_from(given):
            outline = stage.plan(outline)
        if self.backend is not None:
            self.backend.plan(outline)
        return outline


class System:
    """Stages in order: notation such as `"pca:64+cosine"`, stage objects, or scikit-learn transformers.

    A transformer is applied to each block. `System(KernelPCA(30), "distance+zt", name="kernel PCA")` mixes them.
    Several chains, which `System.fuse` gives, are joined by calibration.
    """

    def __init__(self, *stages: Any, name: str | None = None) -> None:
        from spkbench.system.notation import parse

        self._parts: list[System] = []
        self.name = name or "+".join(stage if isinstance(stage, str) else _name_of(stage) for stage in stages)
        try:
            flat = [each for stage in stages for each in (parse(stage) if isinstance(stage, str) else [_wrap(stage)])]
            self.calibrated = bool(flat) and isinstance(flat[-1], Calibration)
            self.chains = self._chains(flat[:-1] if self.calibrated else flat)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        self.calibrated |= len(self.chains) > 1

    def _chains(self, stages: list[Any]) -> tuple[Chain, ...]:
        systems = [stage for stage in stages if isinstance(stage, System)]
        if not systems:
            return (Chain.of(stages),)
        if len(systems) < len(stages):
            raise InputError("a fusion or a named system is complete, and cannot be joined to other stages with +.")
        self._parts = systems
        self.calibrated |= any(system.calibrated for system in systems)
        return tuple(chain for system in systems for chain in system.chains)

    @classmethod
    def of(cls, system: Any) -> "System":
        """From a `System`, its notation, or a list of its stages."""
        if isinstance(system, System):
            return system
        return cls(*system) if isinstance(system, list | tuple) else cls(system)

    @classmethod
    def fuse(cls, *systems: Any, name: str | None = None) -> "System":
        parts = [cls.of(system) for system in systems]
        return cls(*parts, Calibration(), name=name or f"fuse({'|'.join(part.name for part in parts)})")

    def suited_to(self, situation: Situation) -> "System":
        """With each named system in it set up for that corpus."""
        parts = [part.suited_to(situation) for part in self._parts]
        return System(*parts, *[Calibration()] * self.calibrated, name=self.name) if parts else self

    @property
    def transductive(self) -> bool:
        return any(stage.transductive for chain in self.chains for stage in chain.stages)

    def __repr__(self) -> str:
        return f"<System {self.name}>"


class NamedSystem(System):
    """`best` or `compact`, whose stages follow the band and the size of the background."""

    def __init__(self, name: str) -> None:
        super().__init__(NAMED_SYSTEMS[name](Situation()).notation, name=name)

    def suited_to(self, situation: Situation) -> System:
        return System(NAMED_SYSTEMS[self.name](situation).notation, name=self.name)


def _wrap(stage: Any) -> Any:
    if isinstance(stage, type):
        raise InputError(f"{stage.__name__} is a class; give an instance, such as {stage.__name__}(...).")
    known = isinstance(stage, Acoustic | Augment | VectorStage | Scorer | ScoreNorm | Calibration | System)
    return stage if known else Blockwise(stage)


def _name_of(stage: Any) -> str:
    if isinstance(stage, System):
        return stage.name
    if isinstance(stage, Blockwise):
        return _name_of(stage.transformer) + ",transductive" * stage.transductive + ",whole" * stage.whole
    count = getattr(stage, "n_components", None)
    return type(stage).__name__ + (f":{count}" if isinstance(count, int) else "")

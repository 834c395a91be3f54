"""A system: one chain of stages, or several that calibration fuses."""

import copy
from collections.abc import Callable
from typing import Any

from spkbench.errors import InputError, blaming
from spkbench.pipeline.chain import Chain
from spkbench.pipeline.encoder import Encoder
from spkbench.pipeline.notation import Fusion, Named, parse
from spkbench.reduce import Blockwise
from spkbench.scoring import Calibration
from spkbench.stage import Stage, name_of

_LONGEST_BLAMED = 200  # letters of a system's name in a message


class System:
    """Stages in order, from audio to scores.

    Parameters
    ----------
    *stages
        Any mixture of notation such as "pca:64+cosine", scikit-learn transformers, which are applied to each block,
        instances of `Stage`, and a function from samples to a vector, which stands where `encoder` would.
    name : str, optional
        What tables and legends call it. By default it is made from the stages and their settings.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> mine = System(PCA(8), "distance+zt", name="mine")
    >>> [result.system for result in study.compare(mine, System.fuse("cosine", mine))]
    ['mine', 'fuse(cosine|mine)']
    """

    def __init__(self, *stages: Any, name: str | None = None) -> None:
        self.name = name or "+".join(map(_name_of, stages))
        written = [each if isinstance(each, str) else getattr(each, "notation", None) for each in stages]
        self.notation = "+".join(map(str, written)) if all(written) else None  # what makes it again, if text can
        with blaming(self.name[:_LONGEST_BLAMED]):
            if "{" in (self.notation or ""):
                raise InputError("braces make a sweep of several systems. Give it to `run` or `compare`, as text.")
            flat = [each for stage in stages for each in (parse(stage) if isinstance(stage, str) else [_wrap(stage)])]
            flat = [System.fuse(*each.parts) if isinstance(each, Fusion) else each for each in flat]
            self.calibrated = bool(flat) and getattr(flat[-1], "gives", None) == "ratios"
            self.calibration = flat[-1] if self.calibrated else Calibration()  # unfitted; `train` always uses it
            flat = flat[:-1] if self.calibrated else flat
            whole = [each for each in flat if isinstance(each, System | Named)]
            if whole and len(whole) < len(flat):
                raise InputError("a fusion or a named system is complete, and cannot be joined to other stages with +.")
            # A named system stays a name until there is a corpus to suit it to.
            nested = [part for each in whole for part in (each.parts if isinstance(each, System) else [each])]
            self.parts: tuple[Chain | Named, ...] = tuple(nested) or (Chain.of(flat),)
        self.calibrated |= len(whole) > 1 or any(isinstance(each, Named) or each.calibrated for each in whole)
        if len(whole) == 1 and isinstance(whole[0], System) and not self.calibration.equal:
            self.calibration = whole[0].calibration

    @classmethod
    def of(cls, system: Any) -> "System":
        """From a `System`, its notation, or a list of its stages."""
        if isinstance(system, System):
            return system
        return cls(*system) if isinstance(system, list | tuple) else cls(system)

    @classmethod
    def fuse(cls, *systems: Any, name: str | None = None) -> "System":
        """Join whole systems by logistic regression on the development trials, as `fuse(a|b)` does in the notation.

        Parameters
        ----------
        *systems
            Each is a `System`, its notation, or a list of its stages.
        name : str, optional
            What tables and legends call the fusion.

        Returns
        -------
        System
            It is calibrated, so its scores are natural-log likelihood ratios.
        """
        parts = [cls.of(system) for system in systems]
        return cls(*parts, Calibration(), name=name or f"fuse({'|'.join(part.name for part in parts)})")

    @property
    def named(self) -> list[str]:
        """The named systems in it, such as "best"."""
        return [part.name for part in self.parts if isinstance(part, Named)]

    def chains(self, notation_of: Callable[[str], str]) -> list[Chain]:
        """Its chains, given what each named system stands for."""
        nested = ([p] if isinstance(p, Chain) else System(notation_of(p.name)).chains(notation_of) for p in self.parts)
        return [chain for chains in nested for chain in chains]

    def resolved(self, notation_of: Callable[[str], str]) -> "System":
        """The same system under the same name, with each named system in it replaced by what it stands for."""
        other = copy.copy(self)
        other.parts = tuple(self.chains(notation_of))
        if len(self.parts) == len(self.named) == 1 and not self.calibration.equal:
            other.calibration = System(notation_of(self.named[0])).calibration
        return other

    @property
    def budget(self) -> int:
        """The bytes that its stages `bytes` are given."""
        return sum(part.n_bytes for part in self.parts if isinstance(part, Chain))

    @property
    def transductive(self) -> bool:
        return any(stage.transductive for part in self.parts if isinstance(part, Chain) for stage in part.stages)

    def __repr__(self) -> str:
        return f"<System {self.name}>"


def _wrap(stage: Any) -> Any:
    if isinstance(stage, type):
        raise InputError(f"{stage.__name__} is a class; give an instance, such as {stage.__name__}(...).")
    if isinstance(stage, Stage | System) or (getattr(stage, "takes", None) == "scores" and hasattr(stage, "gives")):
        return stage
    if getattr(stage, "takes", "vectors") != "vectors":
        raise InputError(f"{type(stage).__name__} takes {stage.takes}, so its class must derive from spkbench.Stage.")
    return Encoder(stage) if callable(stage) and not hasattr(stage, "fit") else Blockwise(stage)


def _name_of(stage: Any) -> str:
    if isinstance(stage, str):
        return stage
    if isinstance(stage, System):
        return stage.name
    return stage.name_in_system() if isinstance(stage := _wrap(stage), Stage) else name_of(stage)

"""The one table of built-in stages. The notation, the help and saved systems all read it."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from spkbench import reduce, scoring
from spkbench.pipeline.augment import Augment
from spkbench.pipeline.encoder import Encoder
from spkbench.pipeline.ubm import UBM


@dataclass(frozen=True)
class StageType:
    """A class whose constructor's parameters are the stage's settings; the first needs no name in the notation.

    A reducer is applied block by block, and gains the switches of `Blockwise`.
    """

    kind: Any
    size: str = "G"  # what the notation calls `n_components`
    fixed: dict[str, Any] = field(default_factory=dict)  # settings that the name stands for
    defaults: dict[str, Any] = field(default_factory=dict)
    cites: str = ""  # keys in results/templates/references.bib

    @property
    def settings(self) -> list[inspect.Parameter]:
        own = inspect.signature(self.kind).parameters.values()
        settings = [each for each in own if each.name not in self.fixed]
        if self.defaults:
            settings = [each.replace(default=self.defaults[each.name], kind=_FIRST) for each in settings]
        switches = self.kind.switches() if hasattr(self.kind, "switches") else []
        if switches and any(each.name == "n_components" for each in settings):
            switches.append("cap")
        return [
            *(each.replace(name=self.size) if each.name == "n_components" else each for each in settings),
            *(
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=False, annotation=bool)
                for name in switches
            ),
        ]

    def build(self, **settings: Any) -> Any:
        settings = (
            self.defaults | self.fixed | {"n_components" if n == self.size else n: v for n, v in settings.items()}
        )
        if not hasattr(self.kind, "switches"):
            return self.kind(**settings)
        switches = {name: settings.pop(name, False) for name in ("transductive", "whole", "cap")}
        if self.kind.keeps_columns:
            switches["whole"] = not settings.pop("blocks", False)
        return reduce.Blockwise(self.kind(**settings), **switches)


_FIRST = inspect.Parameter.POSITIONAL_OR_KEYWORD

# Saved systems hold these names, so a name can be added but never changed.
STAGES = {
    "ubm": StageType(UBM, cites="reynolds2000"),
    "augment": StageType(Augment),
    "encoder": StageType(Encoder),
    "map": StageType(reduce.Supervectors, cites="campbell2006"),
    "ivector": StageType(reduce.IVectors, size="length", cites="dehak2011"),
    "pca": StageType(reduce.PCA),
    "lda": StageType(reduce.LDA),
    "gib": StageType(reduce.GIB, cites="chechik2005 hecht2009"),
    "isomap": StageType(reduce.Isomap, cites="tenenbaum2000 sierra"),
    "laplacian": StageType(reduce.LaplacianEigenmaps, cites="belkin2002 sierra"),
    "random": StageType(reduce.RandomProjection),
    "nap": StageType(reduce.NAP, size="rank", cites="solomonoff2004"),
    "wccn": StageType(reduce.WCCN, cites="hatch2006"),
    "lnorm": StageType(reduce.LengthNorm, cites="garciaromero2011"),
    "bytes": StageType(reduce.Bytes),
    "svm": StageType(scoring.SVM, cites="campbell2006"),
    "plda": StageType(scoring.PLDA, cites="prince2007"),
    "gmm": StageType(scoring.LikelihoodRatio, cites="reynolds2000"),
    "distance": StageType(scoring.Distance),
    "cosine": StageType(scoring.Cosine),
    **{
        kind: StageType(scoring.ScoreNorm, fixed={"kind": kind, "top": None}, cites="auckenthaler2000")
        for kind in ("z", "t", "zt", "s")
    },
    "as": StageType(scoring.ScoreNorm, fixed={"kind": "s"}, defaults={"top": 200}, cites="matejka2017"),
    "calibrate": StageType(scoring.Calibration, cites="brummer2006 brummer2007"),
}


def references(chains: Iterable[Any], calibrated: bool) -> list[str]:
    """The keys of the papers behind these completed chains, and behind the DET curve."""
    parts = [
        getattr(part, "transformer", part) for c in chains for part in (*c.stages, c.backend.scorer, c.backend.norm)
    ]
    keys = {"martin1997", *(STAGES["calibrate"].cites.split() if calibrated else ())}
    for part in parts:
        listed = (s for s in STAGES.values() if type(part) is s.kind and s.fixed.items() <= vars(part).items())
        keys.update(getattr(next(listed, part), "cites", "").split())
    return sorted(keys)

"""Varies a named system one setting at a time. It never scores an evaluation trial."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from spkbench.corpus import Corpus, Split
from spkbench.errors import InputError
from spkbench.pipeline.named import CODE, MVN, SystemSettings
from spkbench.results import Result
from spkbench.study import Study

# A few hard speakers decide the development EER, so the search follows Cllr, to which every trial adds.
LEAST_GAIN = 0.01  # the share of Cllr that a change must save; anything less is taken for chance

_13, _24 = "cepstra=13", "cepstra=24"

# The options for each field of a `SystemSettings`, in the order of the search.
OPTIONS: dict[str, dict[str, tuple[Any, ...]]] = {
    "best": {
        "reduction": ("", "nap:10,cap", "nap:30,cap", "map:4+nap:30,cap", "lnorm+wccn:shrinkage=0.8", "lda:64,cap"),
        "scorer": ("cosine", "distance", "lnorm+svm"),
        "normalisation": ("", "s", "zt", "as:100"),
        "components": (64, 128, 256),
        "front_ends": ((_13,), (_24,), (_24, _13), (_24, _13, MVN), (_24, _13, f"{MVN}+augment:channels=1")),
    },
    "compact": {
        "reduction": tuple(f"{stages}+{CODE}" for stages in ("nap:10,cap", "nap:30,cap", "lnorm+wccn:shrinkage=0.8")),
        "scorer": ("cosine", "svm"),
        "normalisation": ("", "s", "as:200"),
        "components": (32, 64, 128),
        "front_ends": ((_13,), (_24,), (MVN,), (_24, _13)),
    },
}


@dataclass(frozen=True, eq=False)
class Attempt:
    change: str
    result: Result | None  # on the development trials, each fold calibrated on the others
    kept: bool
    refusal: str = ""


def search(study: Study, settings: SystemSettings, options: Mapping[str, tuple[Any, ...]]) -> Iterator[Attempt]:
    """From `settings`, try each option of each field with the best of the others so far. The last one kept wins."""
    leader = study.score(settings.notation, "development")
    yield Attempt(f"start: {settings.notation}", leader, True)
    for field, choices in options.items():
        for option in [each for each in choices if each != getattr(settings, field)]:
            candidate, change = replace(settings, **{field: option}), f"{field}: {option or 'none'}"
            try:
                result = study.score(candidate.notation, "development")
            except InputError as error:
                yield Attempt(change, None, False, str(error))
                continue
            if kept := result.cllr < (1 - LEAST_GAIN) * leader.cllr:
                settings, leader = candidate, result
            yield Attempt(change, result, kept)


@dataclass(frozen=True, eq=False, repr=False)
class Thinned(Corpus):
    """Its development folds train on only so many speakers, to show what suits a small background."""

    training_speakers: int = 0

    @classmethod
    def of(cls, corpus: Corpus, speakers: int) -> "Thinned":
        return cls(**{field.name: getattr(corpus, field.name) for field in fields(corpus)}, training_speakers=speakers)

    def development(self, folds: int = 4) -> list[Split]:
        thinned = []
        for split in super().development(folds):
            kept = list(self.speakers_with_targets(split.background))[: self.training_speakers]
            owners = self.segments["speaker"].to_numpy(str)[split.background]
            thinned.append(replace(split, background=split.background[np.isin(owners, kept)]))
        return thinned

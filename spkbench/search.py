"""The search that chose the settings of `best` and `compact`. It never scores an evaluation trial."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from spkbench.errors import InputError
from spkbench.results import Result
from spkbench.study import Study

# A few hard speakers decide the development EER, so the search follows Cllr, to which every trial adds.
LEAST_GAIN = 0.01  # the share of Cllr that a change must save; anything less is taken for chance


@dataclass(frozen=True)
class Space:
    """The options for each slot of a system, the starting one first.

    A system is its slots joined in order. "front ends" holds one or more `ubm` settings, joined by `|`; several are
    fused, and then share the `length` that `{length}` stands for.
    """

    slots: Mapping[str, tuple[str, ...]]
    order: tuple[str, ...]  # in which the slots are searched: those that are quick to change come first
    length: int = 0

    def parts(self, choice: Mapping[str, str]) -> list[str]:
        front_ends = choice["front ends"].split("|")
        stages = [choice[slot] for slot in self.slots if slot not in ("components", "front ends") and choice[slot]]
        tail = "+".join(stages).format(length=self.length // len(front_ends))
        return [f"ubm:{choice['components']},{front_end}+{tail}" for front_end in front_ends]

    def system(self, choice: Mapping[str, str]) -> str:
        parts = self.parts(choice)
        return f"{parts[0]}+calibrate" if len(parts) == 1 else f"fuse({'|'.join(parts)})"


_WCCN = "lnorm+wccn:shrinkage=0.8"
_MVN = "cepstra=20,normalisation=mvn"
SPACES = {
    "best": Space(
        {
            "components": ("64", "128", "256"),
            "front ends": (
                "cepstra=24",
                "cepstra=13",
                _MVN,
                "cepstra=24,normalisation=none",
                "cepstra=24|cepstra=13",
                f"cepstra=13|{_MVN}",
                f"cepstra=24|cepstra=13|{_MVN}",
                f"cepstra=40|cepstra=13|{_MVN}",
            ),
            "copies": ("", "augment:channels=1", "augment:speeds=2"),
            "map": ("", "map:4"),
            "compensation": ("nap:10,cap", "", "nap:30,cap", _WCCN, "lnorm+wccn:shrinkage=0.95", "lda:64,cap"),
            "scorer": ("cosine", "distance", "lnorm+svm"),
            "normalisation": ("s", "", "zt", "as:100"),
        },
        ("compensation", "scorer", "normalisation", "map", "copies", "components", "front ends"),
    ),
    "compact": Space(
        {
            "components": ("64", "32", "128"),
            "front ends": ("cepstra=24", "cepstra=13", _MVN, "cepstra=24|cepstra=13"),
            "copies": ("", "augment:channels=1", "augment:speeds=2", "augment:speeds=4"),
            "reduction": (
                "nap:10,cap+pca:{length},whole,whiten=0.5,cap",
                f"{_WCCN}+pca:{{length}},whole,whiten=0.5,cap",
                f"{_WCCN}+pca:{{length}},whole,whiten,cap",
                "lnorm+pca:600,whole,cap+gib:{length},whole,shrinkage=0.7,cap",
                "lnorm+laplacian:600,whole,cap+gib:{length},whole,shrinkage=0.7,cap",
                "gib:16,cap+pca:{length},whole,whiten=0.5,cap",
                "ivector:{length},cap+wccn",
            ),
            "scorer": ("cosine", "lnorm+svm", "lnorm+plda"),
            "normalisation": ("s", "as:200"),
        },
        ("reduction", "copies", "components", "front ends", "scorer", "normalisation"),
        length=256,
    ),
}


@dataclass(frozen=True, eq=False)
class Attempt:
    slot: str
    option: str
    result: Result | None  # on the development trials, each fold calibrated on the others
    kept: bool
    refusal: str = ""


def search(study: Study, space: Space) -> Iterator[Attempt]:
    """One pass over the slots, trying each option with the best of the others so far. The last one kept wins."""
    choice = {slot: options[0] for slot, options in space.slots.items()}
    leader = study.score(space.system(choice), "development")
    yield Attempt("start", leader.system, leader, True)
    for slot in space.order:
        for option in space.slots[slot][1:]:
            try:
                result = study.score(space.system(choice | {slot: option}), "development")
            except InputError as error:
                yield Attempt(slot, option, None, False, str(error))
                continue
            if kept := result.cllr < (1 - LEAST_GAIN) * leader.cllr:
                choice[slot], leader = option, result
            yield Attempt(slot, option, result, kept)

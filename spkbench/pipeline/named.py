"""The candidates for each named system, the safest first. Development trials choose among them, in `choice`."""

from dataclasses import dataclass

MVN = "cepstra=20,normalisation=mvn"
UNNORMALISED = "cepstra=24,normalisation=none"


@dataclass(frozen=True)
class SystemSettings:
    """The same stages behind one or more front ends, which are fused. Ranks are `cap`ped to what a corpus allows."""

    components: int
    front_ends: tuple[str, ...]  # settings of `ubm`, each perhaps with copies of its own
    reduction: str  # {bytes} in it is each front end's share of `n_bytes`
    scorer: str
    normalisation: str
    n_bytes: int = 0
    fused_with: tuple[str, ...] = ()  # systems with other stages
    equal_weights: bool = False  # for parts so alike that few speakers would weigh them by chance

    @property
    def parts(self) -> list[str]:
        stages = [self.reduction, self.scorer, self.normalisation]
        tail = "+".join(filter(None, stages)).format(bytes=self.n_bytes // len(self.front_ends))
        return [*(f"ubm:{self.components},{front_end}+{tail}" for front_end in self.front_ends), *self.fused_with]

    @property
    def notation(self) -> str:
        return self.fusing(len(self.parts))

    def fusing(self, count: int) -> str:
        """The notation for its first `count` parts."""
        if count == 1:
            return f"{self.parts[0]}+calibrate"
        fused = f"fuse({'|'.join(self.parts[:count])})"
        return f"{fused}+calibrate:equal" if self.equal_weights else fused

    @property
    def unnormalised(self) -> bool:
        return "normalisation=none" in self.notation


_WARPED = ("cepstra=24", "cepstra=13")
_IVECTORS = f"ubm:64,{UNNORMALISED}+ivector:200,cap+lnorm+plda"
# Bits that follow the variance did no better here than equal bits, which are quicker.
CODE = "lnorm+bytes:{bytes},power=0,pad"
_CODED_13 = f"ubm:128,cepstra=13+nap:30,cap+{CODE.format(bytes=512)}+svm"
_CODED_IVECTORS = f"ubm:64,{UNNORMALISED}+ivector:100,iterations=2,cap+{CODE.format(bytes=64)}+plda"

NAMED_SYSTEMS: dict[str, tuple[SystemSettings, ...]] = {
    "best": (
        # A cohort takes a third of the SVM's impostors, which only a large background can spare.
        SystemSettings(128, _WARPED, "nap:30,cap", "lnorm+svm", "", equal_weights=True),
        SystemSettings(128, (*_WARPED, f"{MVN}+augment:channels=1"), "nap:30,cap", "lnorm+svm", "zt"),
        SystemSettings(64, (UNNORMALISED,), "nap:10,cap", "lnorm+svm", "", fused_with=(_IVECTORS,)),
    ),
    # The first and the last of those, made smaller and coded in 1,024 bytes.
    "compact": (
        SystemSettings(64, ("cepstra=24",), f"nap:30,cap+{CODE}", "svm", "", 512, (_CODED_13,), equal_weights=True),
        SystemSettings(64, (UNNORMALISED,), f"nap:10,cap+{CODE}", "svm", "", 960, (_CODED_IVECTORS,)),
    ),
}


def all_candidates(name: str) -> str:
    """The notation for every part that the choice may need."""
    return f"fuse({'|'.join(part for candidate in NAMED_SYSTEMS[name] for part in candidate.parts)})"

"""What one of the papers' experiments gave."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from spkbench.claims.designs import BASELINE, Design
from spkbench.claims.rules import Evidence, Finding
from spkbench.errors import InputError
from spkbench.results import Comparison, Difference, Result
from spkbench.results.summary import FEW_SPEAKERS, cautions
from spkbench.study import Study


@dataclass(frozen=True)
class Bounds:
    """That the EER of `first` less that of `second` lies between two bounds, which count margins."""

    first: str
    second: str
    above: float = -inf
    below: float = 0

    @property
    def subject(self) -> str:
        return f"{self.first} − {self.second}"


@dataclass(frozen=True, eq=False)
class Outcome:
    design: Design
    results: Mapping[str, Result]  # by the design's names
    refused: Mapping[str, str]  # the systems that this corpus cannot support, and why

    def extended(self, study: Study, systems: Mapping[str, str], **repeats: Any) -> "Outcome":
        """With these systems too, scored under the design's UBM. `repeats` are keywords of `Study.compare`."""
        try:
            own = study.variant(components=self.design.components, cepstra=self.design.cepstra)
            scored = {result.system: result for result in own.compare(*systems.values(), **repeats)}
            return replace(self, results={**self.results, **{name: scored[each] for name, each in systems.items()}})
        except InputError as error:
            if len(systems) == 1:
                return replace(self, refused={**self.refused, **dict.fromkeys(systems, str(error))})
        outcome = self  # one at a time, so that a refusal costs only its own system
        for name, system in systems.items():
            outcome = outcome.extended(study, {name: system}, **repeats)
        return outcome

    def difference(self, first: str, second: str) -> Difference | None:
        if first == second or not {first, second} <= self.results.keys():
            return None
        return self.results[first].difference(self.results[second])

    def judge(self, claim: str, bounds: tuple[Bounds, ...], margin: float) -> Finding:
        """`margin` is a share of the baseline's EER. The evidence is in points of EER."""
        needed = dict.fromkeys([BASELINE, *(name for each in bounds for name in (each.first, each.second))])
        obstacles = tuple(dict.fromkeys(self.refused[name] for name in needed if name in self.refused))
        if BASELINE in self.refused:
            return Finding(claim, (), obstacles[:1])
        points = 100 * margin * self.results[BASELINE].eer
        evidence = tuple(
            Evidence(
                each.subject,
                *(100 * value for value in difference),
                *(bound * points if abs(bound) < inf else bound for bound in (each.above, each.below)),
            )
            for each in bounds
            if (difference := self.difference(each.first, each.second))
        )
        used = [self.results[name] for name in needed if name in self.results]
        speakers, two_seeds = len(used[0].units), len(used[0].seeds) == 2
        earned = {
            "transductive": any(result.transductive for result in used),
            "G capped": bool(self.design.notes),
            f"only {speakers} speakers": speakers < FEW_SPEAKERS,
        }
        marks, notes = tuple(mark for mark in earned if earned[mark]), (*self.design.notes, *cautions(Comparison(used)))
        if two_seeds:
            notes += ("Two seeds can make an interval very wide. Try three before adding speakers.",)
        return Finding(claim, evidence, obstacles, notes, marks, speakers, two_seeds)

"""From 95 % intervals to verdicts. An interval that is not a number, or that touches a bound, decides nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from math import inf, isnan


class ClaimVerdict(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    CANNOT_TELL = "cannot tell"


@dataclass(frozen=True)
class Evidence:
    """A measured value with its interval, and the region in which a claim says that it lies."""

    subject: str
    value: float
    low: float
    high: float
    above: float = -inf
    below: float = inf

    @property
    def verdict(self) -> ClaimVerdict:
        if self.above < self.low and self.high < self.below:
            return ClaimVerdict.HOLDS
        if self.high < self.above or self.below < self.low:
            return ClaimVerdict.FAILS
        return ClaimVerdict.CANNOT_TELL

    @property
    def growth(self) -> float:
        """How many times the speakers would decide it, if the value stayed and the interval shrank by their root."""
        if isnan(self.high - self.low) or self.value in (self.above, self.below):
            return inf
        up, down = self.high - self.value, self.value - self.low
        if self.value > self.below:
            return (down / (self.value - self.below)) ** 2
        if self.value < self.above:
            return (up / (self.above - self.value)) ** 2
        return max(up / (self.below - self.value), down / (self.value - self.above)) ** 2


def together(verdicts: Iterable[ClaimVerdict]) -> ClaimVerdict:
    """Of a claim with several parts: one that fails sinks it, and it holds only if all do."""
    found = set(verdicts)
    if ClaimVerdict.FAILS in found:
        return ClaimVerdict.FAILS
    return ClaimVerdict.HOLDS if found == {ClaimVerdict.HOLDS} else ClaimVerdict.CANNOT_TELL


@dataclass(frozen=True)
class Finding:
    """A claim on one corpus. `obstacles` say why a part of it could not be measured or cannot be decided."""

    claim: str
    evidence: tuple[Evidence, ...]
    obstacles: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    speakers: int = 0  # who were evaluated
    two_seeds: bool = False  # their share of an interval would pass for a lack of speakers

    @property
    def verdict(self) -> ClaimVerdict:
        return together(
            [*(each.verdict for each in self.evidence), *(ClaimVerdict.CANNOT_TELL for _ in self.obstacles)]
        )

    @property
    def speakers_needed(self) -> float:
        """About how many would settle an open verdict, if the values stayed; infinite if no number is in sight."""
        against = [each.growth for each in self.evidence if not each.above <= each.value <= each.below]
        # One part that fails is enough, but all must hold.
        return self.speakers * (min(against) if against else max((each.growth for each in self.evidence), default=inf))

"""Dealing speakers to the evaluation or to folds, by a seed and balanced by sex."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping


def seeded_order(speakers: Iterable[str], identities: Iterable[str], seed: int) -> tuple[str, ...]:
    """The speakers, shuffled by the seed and by what they recorded, so that names and order play no part."""
    recorded = defaultdict(list)
    for speaker, identity in zip(speakers, identities, strict=True):
        recorded[speaker].append(identity)
    return tuple(sorted(recorded, key=lambda name: hashlib.sha256(f"{seed} {min(recorded[name])}".encode()).digest()))


def _by_sex(sexes: Mapping[str, str]) -> list[list[str]]:
    return [[name for name in sexes if sexes[name] == sex] for sex in sorted(set(sexes.values()))]


def hold_out(sexes: Mapping[str, str]) -> list[str]:
    """The first half of each sex, but never one speaker alone, who would have no non-target trial."""
    groups = _by_sex(sexes)
    chosen = [name for group in groups if len(group) > 2 for name in group[: max(2, len(group) // 2)]]
    return chosen or next((group for group in groups if len(group) == 2), [])


def deal_folds(sexes: Mapping[str, str], most: int) -> list[list[str]]:
    """Up to `most` folds in which every speaker has another of their sex, or none if that cannot be."""
    groups = _by_sex(sexes)
    count = min(most, sum(len(group) // 2 for group in groups))
    if count < 2:
        return [fold] if (fold := hold_out(sexes)) else []
    folds: list[list[str]] = [[] for _ in range(count)]
    for group in groups:
        smallest = sorted(folds, key=len)[: len(group) // 2]
        for position, fold in enumerate(smallest):
            fold += group[position :: len(smallest)]
    return folds

"""Dealing speakers to the evaluation or to folds, by a seed and balanced by sex."""

import hashlib
from collections.abc import Iterable, Mapping

import numpy as np


def seeded_ranks(names: Iterable[str], seed: int) -> dict[str, int]:
    """Each name's place in a shuffle in which the order of two names depends only on them and on the seed."""
    order = sorted(set(names), key=lambda name: hashlib.sha256(f"{seed} {name}".encode(errors="replace")).digest())
    return {name: rank for rank, name in enumerate(order)}


def _by_sex(sexes: Mapping[str, str]) -> list[list[str]]:
    return [[name for name in sexes if sexes[name] == sex] for sex in sorted(set(sexes.values()))]


def hold_out(sexes: Mapping[str, str]) -> list[str]:
    """The first half of each sex, but never one speaker alone, who would have no non-target trial."""
    groups = _by_sex(sexes)
    chosen = [name for group in groups if len(group) > 2 for name in group[: max(2, len(group) // 2)]]
    return chosen or next((group for group in groups if len(group) == 2), [])


def deal_folds(sexes: Mapping[str, str], most: int) -> list[list[str]]:
    """Up to `most` folds in which every speaker has another of their sex, or none if that cannot be.

    A fold takes a stretch of each sex's order, so one more speaker moves at most one other across each boundary.
    """
    groups = _by_sex(sexes)
    count = min(most, sum(len(group) // 2 for group in groups))
    if count < 2:
        return [fold] if (fold := hold_out(sexes)) else []
    folds: list[list[str]] = [[] for _ in range(count)]
    for group in groups:
        smallest = np.argsort([len(fold) for fold in folds], kind="stable")[: len(group) // 2]
        places = np.sort(np.resize(np.sort(smallest), len(group)))
        for name, place in zip(group, places, strict=True):
            folds[place].append(name)
    return folds

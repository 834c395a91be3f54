"""All trials between models and tests, or a seeded sample of them, in memory that grows only with the answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from spkbench.corpus.protocol.trials import Split, Trials, renumber

MOST_TRIALS = 2_000_000  # of each kind, target and non-target


@dataclass(frozen=True, eq=False)
class AllPairs:
    """Every model against every test of its sex, except those from a recording session that enrolled it.

    `table` has a row per segment: segment, speaker, sex, and the integers `session` (shared by the segments of one
    speaker's session) and `place` (an order that keeps each sex, speaker and session together).
    """

    table: pd.DataFrame
    models: Mapping[str, tuple[int, ...]]
    tests: Sequence[int]

    @cached_property
    def _sorted_tests(self) -> np.ndarray:
        tests = np.asarray(self.tests, dtype=np.int64)
        return tests[np.argsort(self.table["place"].to_numpy()[tests])]

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        """Targets and non-targets, each as (runs, 3): a model, and a start and stop among the sorted tests."""
        sex, speaker, session, place = (self.table[name].tolist() for name in ("sex", "speaker", "session_id", "place"))
        tests = self._sorted_tests.tolist()
        of_sex, of_speaker, of_session = (_extents([key[row] for row in tests]) for key in (sex, speaker, session))
        targets, nontargets = [], []
        for model, rows in sorted(enumerate(self.models.values()), key=lambda item: sorted(place[r] for r in item[1])):
            first, last = of_sex.get(sex[rows[0]], (0, 0))
            start, stop = of_speaker.get(speaker[rows[0]], (last, last))
            nontargets += [(model, first, start), (model, stop, last)]
            for skip_start, skip_stop in sorted({of_session.get(session[row], (stop, stop)) for row in rows}):
                targets.append((model, start, skip_start))
                start = skip_stop
            targets.append((model, start, stop))
        return np.array(targets, np.int64).reshape(-1, 3), np.array(nontargets, np.int64).reshape(-1, 3)

    @property
    def counts(self) -> tuple[int, int]:
        """Target and non-target trials before any sampling."""
        targets, nontargets = (int((runs[:, 2] - runs[:, 1]).sum()) for runs in self._runs)
        return targets, nontargets

    def split(self, background: np.ndarray, seed: int) -> Split:
        random = np.random.default_rng(seed)
        targets, nontargets = (_expand(runs, random) for runs in self._runs)
        models, positions = np.concatenate([targets, nontargets], axis=1)
        tests = self._sorted_tests[positions]
        order = np.argsort(models * len(self.table) + tests)
        names, speakers = self.table["segment"].to_numpy(str), self.table["speaker"].to_numpy(str)
        enrolments = tuple(self.models.values())
        trials = Trials(
            model_names=np.array(list(self.models), str),
            test_names=names,
            model_rows=models[order],
            test_rows=tests[order],
            target=order < targets.shape[1],
            model_speakers=speakers[[rows[0] for rows in enrolments]],
            test_speakers=speakers,
        )
        return keep_trials(Split(background, enrolments, np.arange(len(names)), trials), slice(None))


def keep_trials(split: Split, keep: np.ndarray | slice) -> Split:
    """Some of the trials, with only the models and tests that they use."""
    trials = split.trials
    assert trials.model_speakers is not None and trials.test_speakers is not None
    models, model_rows = renumber(trials.model_rows[keep], len(split.models))
    tests, test_rows = renumber(trials.test_rows[keep], len(split.tests))
    kept = Trials(
        model_names=trials.model_names[models],
        test_names=trials.test_names[tests],
        model_rows=model_rows,
        test_rows=test_rows,
        target=trials.target[keep],
        model_speakers=trials.model_speakers[models],
        test_speakers=trials.test_speakers[tests],
    )
    return Split(split.background, tuple(split.models[model] for model in models), split.tests[tests], kept)


def _extents(keys: list[object]) -> dict[object, tuple[int, int]]:
    """Where each key starts and stops, given that equal keys are neighbours."""
    extents: dict[object, tuple[int, int]] = {}
    for position, key in enumerate(keys):
        extents[key] = (extents.get(key, (position,))[0], position + 1)
    return extents


def _expand(runs: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """(2, n) models and test positions: all that the runs hold, or one from each of `MOST_TRIALS` equal stretches."""
    ends = np.cumsum(runs[:, 2] - runs[:, 1])
    total = int(ends[-1]) if len(ends) else 0
    if total <= MOST_TRIALS:
        picks = np.arange(total)
    else:
        edges = np.arange(MOST_TRIALS + 1) * (total // MOST_TRIALS)
        edges += np.arange(MOST_TRIALS + 1) * (total % MOST_TRIALS) // MOST_TRIALS
        picks = random.integers(edges[:-1], edges[1:])
    run = np.searchsorted(ends, picks, side="right")
    return np.stack([runs[run, 0], runs[run, 2] - (ends[run] - picks)])

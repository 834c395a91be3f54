"""What the intervals of a list of trials resample: its speakers, as far as they can be known."""

from dataclasses import dataclass

import numpy as np

from spkbench.corpus.trials import Trials

SPEAKERS = "speakers"
INFERRED_SPEAKERS = "speakers inferred from the target trials"
TRIALS = "trials"


@dataclass(frozen=True, eq=False)
class Units:
    kind: str
    names: np.ndarray | None  # (S,) sorted text; trials have none
    of_model: np.ndarray  # (n,) the unit on each trial's model side
    of_test: np.ndarray  # (n,)

    def __len__(self) -> int:
        return len(self.of_model if self.names is None else self.names)


def units_of(trials: Trials) -> Units:
    if trials.model_speakers is not None and trials.test_speakers is not None:
        return _numbered(SPEAKERS, np.concatenate([trials.model_speakers, trials.test_speakers]), trials)
    # A name on both sides is usually one recording, but models and tests may also just be numbered alike.
    for shared_names in (True, False):
        speakers = _linked_by_targets(trials, shared_names)
        units = _numbered(INFERRED_SPEAKERS, speakers, trials)
        contradicted = np.count_nonzero((units.of_model == units.of_test) & ~trials.target)
        if contradicted <= 0.01 * np.count_nonzero(~trials.target):  # a few wrong labels only join a few speakers
            return units
    each = np.arange(len(trials), dtype=np.int32)
    return Units(TRIALS, None, each, each)


def _numbered(kind: str, speakers: np.ndarray, trials: Trials) -> Units:
    """From the speakers (M + T,) of the models and then the tests. Those without a trial take no part."""
    test_rows = trials.test_rows + len(trials.model_names)
    used = np.zeros(len(speakers), bool)
    used[trials.model_rows] = used[test_rows] = True
    numbers = np.zeros(len(speakers), np.int32)
    names, numbers[used] = np.unique(speakers[used], return_inverse=True)
    return Units(kind, names, numbers[trials.model_rows], numbers[test_rows])


def _linked_by_targets(trials: Trials, shared_names: bool) -> np.ndarray:
    """For the models and then the tests (M + T,), the first name among all that target trials connect it with."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    models, tests = trials.model_names.astype(object), trials.test_names.astype(object)
    sides = [models, tests] if shared_names else ["model " + models, "test " + tests]
    names, nodes = np.unique(np.concatenate(sides), return_inverse=True)
    ends = nodes[trials.model_rows[trials.target]], nodes[len(models) + trials.test_rows[trials.target]]
    _, pieces = connected_components(coo_array((np.ones(len(ends[0]), bool), ends), (len(names),) * 2), directed=False)
    return names[np.unique(pieces, return_index=True)[1]][pieces[nodes]]

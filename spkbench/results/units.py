"""The speakers of a list of trials, as far as they can be known: what intervals resample, and who decides a figure."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spkbench.corpus.protocol.trials import Trials
from spkbench.metrics import Costs, Roc, cllr, min_dcf

SPEAKERS = "speakers"
INFERRED_SPEAKERS = "speakers inferred from the target trials"
TRIALS = "trials"
FEW_ERRORS = 10


@dataclass(frozen=True, eq=False)
class ResamplingUnits:
    kind: str
    names: np.ndarray | None  # (S,) sorted text; trials have none
    of_model: np.ndarray  # (n,) the unit on each trial's model side
    of_test: np.ndarray  # (n,)

    def __len__(self) -> int:
        return len(self.of_model if self.names is None else self.names)

    def subset(self, mask: np.ndarray) -> "ResamplingUnits":
        """Those of some trials, if the units have names."""
        assert self.names is not None
        used, numbers = np.unique([self.of_model[mask], self.of_test[mask]], return_inverse=True)
        return ResamplingUnits(self.kind, self.names[used], *numbers.reshape(2, -1).astype(np.int32))


class DecidingSpeaker(NamedTuple):
    """A speaker, and the figures without any trial of theirs."""

    name: str
    eer: float
    min_dcf: float
    cllr: float


def deciding_speaker(
    scores: np.ndarray, target: np.ndarray, roc: Roc, units: ResamplingUnits, costs: Costs
) -> DecidingSpeaker | None:
    """The speaker whose absence more than halves the EER. Only the one with most errors is tried.

    With few errors or under five speakers, chance alone would often single somebody out, so nobody is named.
    """
    if units.names is None or len(units) < 5 or roc.eer * min(roc.targets, roc.nontargets) < FEW_ERRORS:
        return None
    rejected = scores < roc.thresholds[np.argmax(roc.p_miss >= roc.p_fa)]
    rates, own = np.zeros(2), np.zeros((2, len(units)))  # misses and false alarms: in all, and each speaker's part
    for kind, (wrong, count) in enumerate([(target & rejected, roc.targets), (~target & ~rejected, roc.nontargets)]):
        first, second = units.of_model[wrong], units.of_test[wrong]
        rates[kind] = len(first) / count
        own[kind] = np.bincount(np.concatenate([first, second[second != first]]), minlength=len(units)) / count
    worst = own.sum(axis=0).argmax()
    # An EER is never below both error rates of one threshold, which spares most runs a sort.
    if (rates - own[:, worst]).min() >= roc.eer / 2:
        return None
    kept = (units.of_model != worst) & (units.of_test != worst)
    scores, target = scores[kept], target[kept]
    if target.all() or not target.any() or (rest := Roc.from_scores(scores, target)).eer >= roc.eer / 2:
        return None
    return DecidingSpeaker(str(units.names[worst]), rest.eer, min_dcf(rest, costs), cllr(scores, target))


def units_of(trials: Trials) -> ResamplingUnits:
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
    return ResamplingUnits(TRIALS, None, each, each)


def _numbered(kind: str, speakers: np.ndarray, trials: Trials) -> ResamplingUnits:
    """From the speakers (M + T,) of the models and then the tests. Those without a trial take no part."""
    test_rows = trials.test_rows + len(trials.model_names)
    used = np.zeros(len(speakers), bool)
    used[trials.model_rows] = used[test_rows] = True
    numbers = np.zeros(len(speakers), np.int32)
    names, numbers[used] = np.unique(speakers[used], return_inverse=True)
    return ResamplingUnits(kind, names, numbers[trials.model_rows], numbers[test_rows])


def _linked_by_targets(trials: Trials, shared_names: bool) -> np.ndarray:
    """For the models and then the tests (M + T,), the first name among all that target trials connect it with."""
    models, tests = trials.model_names.astype(object), trials.test_names.astype(object)
    sides = [models, tests] if shared_names else ["model " + models, "test " + tests]
    names, nodes = np.unique(np.concatenate(sides), return_inverse=True)
    ends = nodes[trials.model_rows[trials.target]], nodes[len(models) + trials.test_rows[trials.target]]
    _, pieces = connected_components(coo_array((np.ones(len(ends[0]), bool), ends), (len(names),) * 2), directed=False)
    return names[np.unique(pieces, return_index=True)[1]][pieces[nodes]]

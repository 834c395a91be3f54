"""What simulated calls do to a segment, and error rates against how much the calls differ."""

from collections.abc import Iterable

import pandas as pd

from spkbench.analysis.speech import MOST_SECONDS
from spkbench.corpus import Corpus, read_samples
from spkbench.corpus.audio.degradation import Channel
from spkbench.corpus.audio.samples import Samples
from spkbench.results import Comparison
from spkbench.runtime.bundled import DATA

RECORD = DATA / "calls.csv"
STRENGTHS = (0.0, 0.5, 1.0, 2.0, 4.0)
_COLUMNS = ["system", "marks", "eer_percent", "eer_low", "eer_high"]
_DIFFERENCES = ["eer_difference", "eer_difference_low", "eer_difference_high"]


def over_call(corpus: Corpus, row: int, rate: int, strength: float, seed: int) -> Samples:
    """The start of a segment over one call. With the corpus's seed it is the call that a study gives it."""
    start = Samples([read_samples(corpus.sounds[row], rate, MOST_SECONDS)], rate, corpus.segments["segment"].iloc[row])
    return Samples(Channel(strength).call(seed)(start), rate) if strength else start


def eer_by_strength(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    """Gather comparisons of the same systems over several strengths of calls.

    Parameters
    ----------
    comparisons : iterable of Comparison
        One from each study of `Study.over_calls`.

    Returns
    -------
    DataFrame (a row for each strength and system)
        `calls`, `system`, `marks`, the EER in per cent and its paired difference from the first system's at that
        strength, each with its 95 % interval.

    Examples
    --------
    >>> eer_by_strength(each.compare("distance+zt", "lda:8+distance+zt") for each in study.over_calls([0, 1]))
    """
    tables = (each.table().assign(calls=each.settings["calls"]) for each in comparisons)
    return pd.concat(tables, ignore_index=True)[["calls", *_COLUMNS, *_DIFFERENCES]]


def recorded_calls() -> pd.DataFrame:
    """The same columns as they were recorded on the reference corpora, with the `experiment` and `case` of each row."""
    return pd.read_csv(RECORD, dtype={"calls": str}).fillna({"marks": ""})

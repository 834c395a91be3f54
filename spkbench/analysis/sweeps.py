"""Error rates over many G, from one decomposition that is sliced."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from spkbench.errors import InputError
from spkbench.results import Result
from spkbench.runtime.parallel import tracked
from spkbench.stage import Vectors
from spkbench.study import Study

MOST_G = 128


def trial_sets(study: Study, *stages: str) -> list[str]:
    """List the sets of trials that a corpus can give.

    Parameters
    ----------
    *stages : str
        Stages that must be able to run on them, such as "gib:1".

    Returns
    -------
    list of str
        "development", if the corpus is large enough, and then "evaluation". Choose settings on the first.

    Examples
    --------
    >>> trial_sets(study, "gib:1")
    ['development', 'evaluation']
    """
    try:
        study.check(stages, "development")
    except InputError:
        return ["evaluation"]
    return ["development", "evaluation"]


def first_experiment_marks(study: Study, on: str, transductive: bool = False) -> list[str]:
    """Give the marks for a figure that shows only the first of a study's experiments.

    Parameters
    ----------
    on : {"evaluation", "development"}
    transductive : bool
        Whether what is shown was fitted on the tested segments too.

    Examples
    --------
    >>> first_experiment_marks(study, "development")
    ['simulated', 'development fold 1']
    """
    place = on if len(study.experiments(on)) == 1 else f"{on} fold 1"
    return list(dict.fromkeys([*study.marks(), "transductive", place] if transductive else [*study.marks(), place]))


def spread(most: int, count: int, least: int = 1) -> list[int]:
    """Up to `count` whole numbers that end at `most`, in equal ratios."""
    return np.unique(np.geomspace(min(least, most), most, count).round().astype(int)).tolist()


def sliced_result(study: Study, full: Sequence[Vectors], stage: str, G: int, scorer: str, on: str) -> Result:
    """The system `stage`, such as "pca:{G},whiten", from the vectors that it gave at a larger G."""
    return study.score_vectors([each.leading(G) for each in full], f"{stage.format(G=G)}+{scorer}", on)


def eer_by_size(
    study: Study, stages: Sequence[str], scorer: str = "distance+zt", on: str | None = None, points: int = 7
) -> pd.DataFrame:
    """Score reducers at many G, by slicing one decomposition of each.

    Parameters
    ----------
    stages : sequence of str
        Reducers in the notation, without G, such as "pca" or "pca,whiten".
    on : {"evaluation", "development"}, optional
        By default the development trials, if the corpus has them.
    points : int
        About how many values of G to try, up to each reducer's limit.

    Returns
    -------
    DataFrame (the baseline, then a row for each stage and G)
        `stage`, `G`, `eer_percent` and `marks`. The baseline also has its interval, `eer_low` and `eer_high`.

    Examples
    --------
    >>> eer_by_size(study, ["pca"], "cosine", points=3)
    """
    on = on or trial_sets(study)[0]
    baseline = study.score(scorer, on)
    width = max(study.check([], on)[0].widths or ())
    low, high = baseline.eer_interval
    rows = [_row("baseline", width, baseline) | {"eer_low": 100 * low, "eer_high": 100 * high}]
    limits = {stage: min(study.most_directions(stage.partition(",")[0], on), MOST_G) for stage in stages}
    sizes = {*spread(min(limits.values()), points - 1, 2), *limits.values()}
    for stage, most in limits.items():
        method, comma, settings = stage.partition(",")
        template = f"{method}:{{G}}{comma}{settings}"
        full = study.vectors(template.format(G=most), on)
        reached = sorted(G for G in sizes if most >= G)
        for G in tracked(reached, len(reached), stage):
            rows.append(_row(stage, G, sliced_result(study, full, template, G, scorer, on)))
    return pd.DataFrame(rows)


def _row(stage: str, G: int, result: Result) -> dict[str, object]:
    marks = replace(result, tuned_on_evaluation=result.trial_set == "evaluation").marks
    return {"stage": stage, "G": G, "eer_percent": 100 * result.eer, "marks": ", ".join(marks)}

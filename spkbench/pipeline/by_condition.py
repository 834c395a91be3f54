"""Labels a study's trials with a column of its corpus."""

from collections.abc import Sequence

import numpy as np

from spkbench.corpus import Corpus, Split
from spkbench.corpus.layouts.cells import label_name
from spkbench.corpus.protocol.segmenting import MIXED
from spkbench.corpus.tables import column_key
from spkbench.corpus.tables.columns import TextColumn
from spkbench.errors import InputError
from spkbench.results.labels import Labels, tidy_labels


def condition_names(corpus: Corpus, by: str | Sequence[str]) -> list[str]:
    """The corpus's own names for those that the user typed."""
    choices = {column_key(name): name for name in ("duration", "sex", *corpus.conditions)}
    names = []
    for typed in [by] if isinstance(by, str) else by:
        if not (name := choices.get(column_key(typed)) or choices.get(column_key(label_name(typed)))):
            raise InputError(
                f"{corpus.name} has no condition {typed!r}; it has {', '.join(sorted(choices.values()))}. Further "
                "conditions come from a manifest's columns, the fields of --pattern or a table of --speakers."
            )
        names.append(name)
    return list(dict.fromkeys(names))


def trial_labels(corpus: Corpus, splits: Sequence[Split], name: str) -> Labels:
    """For the trials of these splits, in order. A model's duration is that of all its segments."""
    timed = name not in corpus.segments
    column = corpus.segments["seconds" if timed else name].to_numpy(float if timed else str)

    def label(rows: Sequence[int]) -> str:
        values = column[list(rows)]
        if timed:
            return f"{values.sum():.1f}" if values.sum() > 0 else ""
        return str(values[0]) if len({each.casefold() for each in values}) == 1 else MIXED

    def side(groups: list[Sequence[Sequence[int]]], rows: list[np.ndarray]) -> TextColumn:
        starts = np.cumsum([0, *map(len, groups)])
        numbers = np.concatenate([start + own for start, own in zip(starts, rows, strict=False)])
        return TextColumn.of((label(group) for own in groups for group in own), numbers)

    models = side([split.models for split in splits], [split.trials.model_rows for split in splits])
    tests = side([split.tests[:, None].tolist() for split in splits], [split.trials.test_rows for split in splits])
    return tidy_labels(name, (models, tests), "s" if timed else "")

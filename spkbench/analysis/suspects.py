"""The segments, trials and speakers that a system gets most wrong, which is where wrong labels gather."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spkbench.analysis.audit import Audit
from spkbench.analysis.labels import LabelCheck
from spkbench.analysis.table import CaptionedTable, marked
from spkbench.errors import check_choice

KINDS = {
    "labels": "Recordings that fit their label worst",
    "misses": "Lowest target trials, one for each speaker",
    "false alarms": "Highest non-target trials, one for each pair of speakers",
    "speakers": "Speakers with the most errors",
}
_SCALE = "Similarity is 0 for a typical pair of different speakers, and 1 for a typical pair of the same speaker."


@dataclass(frozen=True)
class Suspect:
    facts: dict[str, str]
    recordings: list[tuple[str, int]]  # why to listen, and the row of the list's corpus


class Suspects:
    """The segments, trials and speakers that a system gets most wrong, which is where wrong labels gather.

    Parameters
    ----------
    audit : Audit
    background_only : bool
        Keep only the background's recordings in the list of labels, which otherwise has the whole corpus.

    Attributes
    ----------
    labels, misses, false_alarms, speakers : DataFrame
        The lists, worst first. Segments are rows of the corpus, and speakers index `audit.speakers`. The
        labels are ranked by `LabelCheck`, whatever the system and its trials.

    Examples
    --------
    >>> Suspects(Audit(study)).table("labels")
    """

    def __init__(self, audit: Audit, background_only: bool = False) -> None:
        self.audit, self._background_only = audit, background_only
        trials, speaker_of = audit.result.trials, audit.speaker_of
        self._trials = pd.DataFrame(
            {
                "model": audit.model_rows,
                "test": audit.test_rows,
                "model_speaker": speaker_of[audit.model_rows],
                "test_speaker": speaker_of[audit.test_rows],
                "single": np.array([len(rows) == 1 for rows in audit.models])[trials.model_rows],
                "target": trials.target,
                "similarity": audit.similarity,
                "wrong": audit.wrong,
            }
        )

    @cached_property
    def _sides(self) -> pd.DataFrame:
        """Every trial as each side sees it: a `row` of a `speaker`, against a `partner` of the speaker `other`."""
        names = ["row", "speaker", "partner", "other"]
        test, model = ["test", "test_speaker"], ["model", "model_speaker"]
        seen = [
            self._trials.rename(columns=dict(zip(order, names, strict=True))) for order in (test + model, model + test)
        ]
        return pd.concat(seen, ignore_index=True)

    @cached_property
    def label_check(self) -> LabelCheck:
        return LabelCheck(self.audit.study)

    @cached_property
    def labels(self) -> pd.DataFrame:
        ranked, corpus = self.label_check.ranked, self.label_check.corpus
        return ranked[ranked["row"].isin(corpus.rows("background"))] if self._background_only else ranked

    @cached_property
    def misses(self) -> pd.DataFrame:
        return self._trials[self._trials["target"]].sort_values("similarity").drop_duplicates("test_speaker")

    @cached_property
    def false_alarms(self) -> pd.DataFrame:
        trials = self._trials[~self._trials["target"]].sort_values("similarity", ascending=False)
        pairs = pd.DataFrame(np.sort(trials[["model_speaker", "test_speaker"]].to_numpy(), axis=1))
        return trials[~pairs.duplicated().to_numpy()]

    @cached_property
    def speakers(self) -> pd.DataFrame:
        rates = self._sides.groupby(["speaker", "target"])["wrong"].mean().unstack()
        found = rates.rename(columns={True: "misses", False: "false_alarms"}).join(_closest(self._sides))
        found["errors"] = rates.sum(axis=1)
        return found.sort_values("errors", ascending=False, kind="stable").reset_index()

    def listed(self, kind: str) -> pd.DataFrame:
        check_choice("kind", kind, KINDS)
        return getattr(self, kind.replace(" ", "_"))

    def case(self, kind: str, rank: int) -> Suspect:
        """The entry at `rank`, from 1, in words and with the recordings that would settle it."""
        entry = next(self.listed(kind).iloc[[rank - 1]].itertuples())
        return {"labels": self._label_case, "speakers": self._speaker_case}.get(kind, self._trial_case)(entry)

    def table(self, kind: str, count: int = 8) -> CaptionedTable:
        """Put the worst entries of one list in words.

        Parameters
        ----------
        kind : {"labels", "misses", "false alarms", "speakers"}
        count : int
            The most rows to give.
        """
        ranks = range(1, min(count, len(self.listed(kind))) + 1)
        rows = [{"Rank": str(rank), **self.case(kind, rank).facts} for rank in ranks]
        if kind != "labels":
            return CaptionedTable(self.audit.titled(KINDS[kind]), rows, [_SCALE])
        check, doubted = self.label_check, np.count_nonzero(self.labels["doubt"] > 0)
        which = "background recordings" if self._background_only else "recordings"
        counts = (
            f"{len(self.labels):,} {which} were each compared with all "
            f"{len(set(check.speakers) - {''}):,} speakers. More like another speaker than their own: {doubted:,}."
        )
        return CaptionedTable(marked(KINDS[kind], check.marks), rows, [_SCALE, counts])

    def _label_case(self, entry: Any) -> Suspect:
        check = self.label_check
        labelled = str(check.speakers[entry.row])
        facts = {
            "Recording": check.name(entry.row),
            "Labelled": labelled,
            "Similarity to them": "no other recording" if np.isnan(entry.own) else _number(entry.own),
            "Closest other speaker": str(entry.rival),
            "Similarity to the other": _number(entry.rival_similarity),
        }
        if entry.clear:
            facts["If your ears agree"] = f"Move it to {entry.rival}"
        speakers = {"Its label": labelled, "Closest other speaker": entry.rival}
        typical = [(why, check.typical(speaker, but=entry.row)) for why, speaker in speakers.items()]
        return Suspect(facts, [("In question", entry.row), *((why, row) for why, row in typical if row is not None)])

    def _trial_case(self, entry: Any) -> Suspect:
        speakers = dict.fromkeys(map(self._speaker, (entry.model_speaker, entry.test_speaker)))
        facts = {
            "Speaker" if entry.target else "Speakers": " and ".join(speakers),
            "Enrolment": self._segment(entry.model) + ("" if entry.single else " and others"),
            "Test": self._segment(entry.test),
            "Similarity": _number(entry.similarity),
            "At the EER threshold": "wrong" if entry.wrong else "right",
        }
        return Suspect(facts, [("Enrolment", entry.model), ("Test", entry.test)])

    def _speaker_case(self, entry: Any) -> Suspect:
        sides = self._sides[self._sides["speaker"] == entry.speaker].sort_values("similarity")
        facts = {
            "Speaker": self._speaker(entry.speaker),
            "Misses %": _number(100 * entry.misses, ".1f"),
            "False alarms %": _number(100 * entry.false_alarms, ".1f"),
            "Closest other speaker": self._speaker(entry.rival),
            "Similarity to the other": _number(entry.rival_similarity),
        }
        pairs = {
            "Their least alike pair": sides[sides["target"]].head(1),
            "Most alike pair with the other": sides[sides["other"] == entry.rival].tail(1),
        }
        return Suspect(
            facts, [(why, int(row)) for why, pair in pairs.items() for row in pair[["row", "partner"]].to_numpy().flat]
        )

    def _segment(self, row: int) -> str:
        return self.audit.corpus.segments["segment"].iloc[row]

    def _speaker(self, number: float) -> str:
        return "" if np.isnan(number) else self.audit.speakers[int(number)]


def _closest(sides: pd.DataFrame) -> pd.DataFrame:
    """For each speaker, the other speaker with the highest median similarity."""
    medians = sides[~sides["target"]].groupby(["speaker", "other"])["similarity"].median().reset_index()
    best = medians.sort_values("similarity").drop_duplicates("speaker", keep="last").set_index("speaker")
    return best.rename(columns={"other": "rival", "similarity": "rival_similarity"})


def _number(value: float, form: str = ".2f") -> str:
    return "no trials" if np.isnan(value) else f"{value:{form}}"

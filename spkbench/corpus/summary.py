"""What was understood of a corpus, in words."""

from collections import Counter

import pandas as pd

from spkbench.corpus.builder import CorpusReport
from spkbench.corpus.corpus import Corpus
from spkbench.corpus.entries import ROLES, counted
from spkbench.errors import InputError

_MOST_LISTED = 50


def describe(found: CorpusReport | Corpus) -> str:
    """Put what was understood of a corpus in words, as `spkbench check` does.

    Returns
    -------
    str
        Speakers, recording sessions, hours, rates and trials; then what was left out, the notes and the problems.

    Examples
    --------
    >>> print(describe(study.corpus))
    Corpus       simulated...
    """
    report = found if isinstance(found, CorpusReport) else CorpusReport(found.name, found.layout, corpus=found)
    corpus = report.corpus
    facts = {"Corpus": f"{report.name} ({report.layout})" if report.layout else report.name}
    if recordings := report.recordings:
        rows = [(entry.speaker, entry.session, entry.sex, entry.seconds) for entry in recordings]
        facts["Recordings"] = _contents(
            pd.DataFrame(rows, columns=["speaker", "session", "sex", "seconds"]), "recording"
        )
        rates = Counter({piece.path: piece.file.rate for entry in recordings for piece in entry.pieces}.values())
        facts["Rates"] = ", ".join(f"{rate:,} Hz ({counted(count, 'file')})" for rate, count in sorted(rates.items()))
    elif corpus and corpus.rate:
        facts["Lowest rate"] = f"{corpus.rate:,} Hz"
    if corpus:
        for role in ROLES:
            if len(segments := corpus.segments.iloc[corpus.rows(role)]):
                facts[role.capitalize()] = _contents(segments, "segment")
    if (targets := corpus.evaluation().trials.target if corpus else report.targets) is not None:
        facts["Trials"] = (
            f"{targets.sum():,} target and {(~targets).sum():,} non-target, {len(targets):,} trials in all"
        )
    if corpus:
        facts["Tuning"] = _development(corpus)
    lines = [f"{label:<13}{fact}" for label, fact in facts.items()]
    left_out = corpus.left_out.to_numpy().tolist() if corpus else report.left_out
    causes = [f"{name} {cause}" for name, cause in left_out[:_MOST_LISTED]]
    if len(left_out) > _MOST_LISTED:
        causes.append(f"and {len(left_out) - _MOST_LISTED:,} more")
    notes = corpus.protocol_notes if corpus else ()
    reading = corpus.reading if corpus else report.reading
    sections = {"How it was read": reading, "Left out": causes, "Notes": notes, "Problems": report.problems}
    for title, items in sections.items():
        if items:
            lines += ["", title, *(f"- {item}" for item in items)]
    return "\n".join(lines)


def _contents(table: pd.DataFrame, noun: str) -> str:
    sexes = table.groupby("speaker")["sex"].first()
    words = {"f": "female", "m": "male", "": "of unknown sex"}
    by_sex = ", ".join(f"{(sexes == sex).sum():,} {word}" for sex, word in words.items() if (sexes == sex).any())
    sessions = len(table[table["session"] != ""].drop_duplicates(["speaker", "session"]))
    parts = [
        counted(len(table), noun),
        f"{counted(len(sexes), 'speaker')} ({by_sex})",
        counted(sessions, "recording session") if sessions else "recording sessions unknown",
    ]
    if seconds := table["seconds"].sum():
        parts.append(f"{seconds / 3600:,.2f} hours" if seconds >= 360 else f"{seconds:.0f} s")
    return ", ".join(parts)


def _development(corpus: Corpus) -> str:
    try:
        splits = corpus.development()
    except InputError:
        return "too few speakers for development trials"
    return f"{sum(len(split.trials) for split in splits):,} development trials in {counted(len(splits), 'fold')}"

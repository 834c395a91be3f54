"""The findings on all six claims as one table, and those that were recorded on real speech."""

import json
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from typing import Any

import pandas as pd

from spkbench.analysis.table import CaptionedTable, marked, shared_marks, with_interval
from spkbench.claims.replication import CLAIMS, COMPARISONS
from spkbench.claims.rules import ClaimVerdict, Evidence, Finding
from spkbench.runtime.bundled import DATA

RECORD = DATA / "verdicts.json"
POINTS = "in points of EER, with the paired 95 % interval"
INDENT = "\N{EM SPACE}"
_MOST_SPEAKERS = 10_000

# Under each column's heading, the finding on each claim.
Findings = Mapping[str, Mapping[str, Finding]]


def published() -> pd.DataFrame:
    """A row for each system, by experiment and method. The DCF is unnormalised, at NIST 2005's costs."""
    return pd.read_csv(DATA / "published.csv", index_col=["experiment", "method"])


def recorded_conditions() -> dict[str, dict[str, Any]]:
    """By heading. One that was measured by another version than the first says so."""
    first, *others = json.loads(RECORD.read_bytes()).values()
    return {
        marked(each["heading"], [] if each["version"] == first["version"] else [f"version {each['version']}"]): each
        for each in (first, *others)
    }


def recorded() -> Findings:
    """The record holds intervals and no verdicts, which follow from them by the same rules as any others."""
    conditions = recorded_conditions().items()
    return {name: {claim: _finding(**each["findings"][claim]) for claim in CLAIMS} for name, each in conditions}


def _finding(evidence: list[dict[str, Any]], **others: Any) -> Finding:
    return Finding(evidence=tuple(Evidence(**each) for each in evidence), **others)


def verdict_table(title: str, columns: Findings, notes: Sequence[str]) -> CaptionedTable:
    """A row of verdicts for each claim, and under it the figures that they rest on."""
    rows = [row for claim in CLAIMS for row in _rows(claim, {name: own[claim] for name, own in columns.items()})]
    return CaptionedTable(title, rows, [f"Differences are {POINTS}.", *notes])


def _rows(claim: str, findings: Mapping[str, Finding]) -> Iterator[dict[str, str]]:
    def row(label: str, cells: Mapping[str, str], paper: str = "") -> dict[str, str]:
        return {"Claim": label, "The paper": paper} | {name: cells.get(name, "") for name in findings}

    shared = shared_marks([each.marks for each in findings.values()])
    yield row(marked(CLAIMS[claim], shared), {name: each.verdict.value for name, each in findings.items()})
    evidence = [(name, part) for name, each in findings.items() for part in each.evidence]
    for subject, paper in _printed(claim, [part.subject for _, part in evidence]).items():
        yield row(INDENT + subject, {name: value_of(part) for name, part in evidence if part.subject == subject}, paper)
    margins = {name: f"{part.below:.2f}" for name, part in evidence if part.below and isfinite(part.below)}
    own_marks = {name: ", ".join(m for m in each.marks if m not in shared) for name, each in findings.items()}
    needed = {name: speakers_to_settle(each) for name, each in findings.items()}
    for label, cells in {"Margin": margins, "Caution": own_marks, "Speakers to settle it": needed}.items():
        if any(cells.values()):
            yield row(INDENT + label, cells)


def _printed(claim: str, measured: Sequence[str]) -> dict[str, str]:
    """What the paper gives for each subject of the evidence."""
    if claim not in COMPARISONS:
        return dict.fromkeys(measured or ["Share kept"], "“the majority”")
    experiment, bounds = COMPARISONS[claim]
    eers = published().loc[experiment]["eer_percent"]
    return {each.subject: f"{eers[each.first] - eers[each.second]:+.2f}" for each in bounds}


def value_of(evidence: Evidence) -> str:
    return with_interval((evidence.value, evidence.low, evidence.high), ".1f" if evidence.above > 0 else "+z.2f")


def speakers_to_settle(finding: Finding) -> str:
    """Empty if the verdict is in, or if something other than the number of evaluation speakers keeps it open."""
    if finding.verdict is not ClaimVerdict.CANNOT_TELL or finding.obstacles or finding.two_seeds:
        return ""
    if (needed := finding.speakers_needed) >= _MOST_SPEAKERS:
        return f"over {_MOST_SPEAKERS:,}"
    return f"about {max(float(f'{needed:.2g}'), finding.speakers + 1):,.0f}"


def notes_of(columns: Findings, *kinds: str) -> list[str]:
    """The findings' "obstacles" or "notes", each once, with the columns that it is about unless that is all of them."""
    about: dict[str, dict[str, None]] = {}
    for name, findings in columns.items():
        for note in (note for finding in findings.values() for kind in kinds for note in getattr(finding, kind)):
            about.setdefault(note, {})[name] = None
    return [f"{'; '.join(names)}: {note}" if len(names) < len(columns) else note for note, names in about.items()]

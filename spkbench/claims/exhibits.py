"""A replication as tables and figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import plotly.graph_objects as go

from spkbench.analysis.calls import recorded_calls
from spkbench.analysis.table import CaptionedTable, marked, with_interval
from spkbench.claims.designs import BASELINE, DESIGNS, Scale
from spkbench.claims.outcome import Outcome
from spkbench.claims.replication import CLAIMS, COMPARISONS, Replication
from spkbench.claims.rules import Evidence
from spkbench.claims.verdicts import (
    POINTS,
    notes_of,
    published,
    recorded,
    recorded_conditions,
    speakers_to_settle,
    value_of,
    verdict_table,
)
from spkbench.errors import InputError
from spkbench.figures import colour_of, det_figure
from spkbench.figures.bottleneck import kept_information_figure
from spkbench.figures.calls import calls_figure
from spkbench.figures.intervals import IntervalRow, interval_figure
from spkbench.metrics import min_dcf
from spkbench.results import Result

_CALL_EXPERIMENTS = {
    "strength": "LibriSpeech, four folds",
    "parts": "Parts, at strength 2",
    "unmet": "What the evaluation meets",
    "emotions": "CREMA-D",
    "simulated": "Simulated voices",
    "length": "Shorter calls",
    "calls": "Calls for each background speaker",
}


def rules_figure() -> go.Figure:
    """Draw made-up intervals that show each verdict of each kind of claim, for a margin of one point."""
    cases = {
        "Beats": ((-np.inf, 0), [(-1.9, -0.5), (-1.5, 0.5), (0.3, 1.5)]),
        "No loss": ((-np.inf, 1), [(-0.4, 0.7), (0.2, 1.8), (1.3, 2.4)]),
        "Equal": ((-1, 1), [(-0.6, 0.5), (-1.6, 1.4), (-2.4, -1.3)]),
    }
    spans = [
        IntervalRow(
            f"{kind}: {Evidence('', 0, low, high, *region).verdict}", (low + high) / 2, low, high, region=region
        )
        for kind, (region, intervals) in cases.items()
        for low, high in intervals
    ]
    return interval_figure(
        spans, "How an interval becomes a verdict", ["made-up examples"], "Difference in EER, in margins"
    )


def plan(papers: Replication) -> CaptionedTable:
    """List each experiment's sizes, in its paper and here."""
    rows, notes = [], []
    for experiment, make in DESIGNS.items():
        theirs, ours = make(Scale(), Scale().components), papers.design(experiment)
        sizes = [f"{design.components}, {2 * design.cepstra}" for design in (theirs, ours)]
        systems = ["\n".join(design.systems.values()) for design in (theirs, ours)]
        rows.append(
            {"Experiment": ours.title, "Paper's C, D": sizes[0], "Paper's systems": systems[0]}
            | {"C, D here": sizes[1], "Systems here": systems[1]}
        )
        notes += [f"{ours.title}: {note}" for note in ours.notes]
    target = np.concatenate([fold.corpus.evaluation().trials.target for fold in papers.folds()])
    counts = f"{target.sum():,} target and {(~target).sum():,} non-target evaluation trials."
    title = marked(f"The experiments on {papers.study.corpus.name}", papers.marks)
    return CaptionedTable(title, rows, [counts, *notes, *papers.notes])


def experiment(papers: Replication, name: str) -> Iterator[Any]:
    """Repeat one of the papers' experiments, and set it beside what they print.

    Parameters
    ----------
    name : {"isomap", "laplacian", "best", "small"}

    Returns
    -------
    iterator
        The DET figure, if any system can run, and then a table.

    Examples
    --------
    >>> figure, table = experiment(Replication(study, components=8), "small")
    """
    outcome, printed = papers.outcome(name), published().loc[name]
    if outcome.results:
        title = f"{outcome.design.title}, repeated here"
        yield det_figure(list(outcome.results.values()), band=len(outcome.results) < 3, title=title, marks=papers.marks)
    rows = []
    for method in outcome.design.systems:
        theirs, ours = printed.loc[method], outcome.results.get(method)
        costed = not np.isnan(theirs["dcf_times_100"])
        rows.append(
            {
                "Method": _named(method, ours),
                "Paper's length": f"{theirs['dimension']:,}",
                "Paper's EER %": f"{theirs['eer_percent']:.{2 if costed else 1}f}",
                "Paper's DCF × 100": f"{theirs['dcf_times_100']:.2f}" if costed else "",
                **_measures(ours, " here"),
                "DCF × 100 here": f"{100 * min_dcf(ours.roc, normalised=False):.2f}" if ours and costed else "",
            }
        )
    source = f"Published: {printed['source'].iloc[0]}; {printed['trials'].iloc[0]} trials."
    title = marked(f"{outcome.design.title}: published and measured", papers.marks)
    yield CaptionedTable(title, rows, [source, *outcome.design.notes, *_refusals(outcome)])


def verdict(papers: Replication, claim: str) -> CaptionedTable:
    """Give the verdict on one claim, with its evidence.

    Parameters
    ----------
    claim : str
        As for `Replication.finding`.
    """
    finding = papers.finding(claim)
    rows = [
        {"Measured": each.subject, "Value (95 % interval)": value_of(each), "The claim needs": _region(each)}
        | {"Reading": each.verdict.value}
        for each in finding.evidence
    ]
    unit = [f"Differences are {POINTS}."] if claim in COMPARISONS and rows else []
    if needed := speakers_to_settle(finding):
        unit.append(
            f"If the values stayed, {needed} evaluation speakers would settle it. Here there are {finding.speakers:,}."
        )
    title = marked(f"Verdict on “{finding.claim}”: {finding.verdict}", [*papers.marks, *finding.marks])
    return CaptionedTable(title, rows, [*finding.obstacles, *unit, *finding.notes])


def controls(papers: Replication, name: str) -> Iterator[Any]:
    """Compare a paper's method with the controls that it lacks.

    Parameters
    ----------
    name : {"isomap", "laplacian", "best", "small"}

    Returns
    -------
    iterator
        A figure of the differences from the baseline, if that can run, and then a table.
    """
    outcome = papers.outcome(name, controls=True)
    design, rows, spans = outcome.design, [], []
    for method, result in outcome.results.items():
        if difference := outcome.difference(method, BASELINE):
            value, low, high = (100 * each for each in difference)
            spans.append(
                IntervalRow(
                    _named(method, result), value, low, high, colour_of(result.system), method in design.controls
                )
            )
        if method == design.proposed or method in design.controls:
            row = {"Method": _named(method, result), "System": result.system, **_measures(result)}
            if difference := outcome.difference(method, design.proposed):
                reading = "better" if difference.high < 0 else "worse" if difference.low > 0 else "no clear difference"
                row[f"ΔEER vs {design.proposed}"] = with_interval((100 * each for each in difference), "+z.2f")
                row["The control is"] = reading
            rows.append(row)
    if spans:
        title = "The paper's methods (filled) and the controls (hollow)"
        yield interval_figure(spans, title, papers.marks, "ΔEER vs the baseline, in points, with 95 % interval")
    title = marked(f"{design.title}: controls", papers.marks)
    yield CaptionedTable(title, rows, [f"Differences are {POINTS}.", *_refusals(outcome)])


def information(papers: Replication) -> Any:
    """Draw the information about the speaker against the number of directions kept.

    Returns
    -------
    plotly.graph_objects.Figure or str
        The figure, or why this corpus cannot give it.
    """
    try:
        kept = papers.information
    except InputError as error:
        return str(error)
    band = np.quantile(kept.draws, [0.025, 0.975], axis=0)
    return kept_information_figure(kept.fitted, kept.held_out, band, papers.scale.of(80), papers.marks)


def verdicts(papers: Replication) -> CaptionedTable:
    """Give the verdicts on all six claims, on the audio as it is and in the telephone band."""
    heard = "Telephone band" if papers.study.frontend.telephone else "Whole band"
    bands = {"Simulated calls" if papers.study.acoustics.channel else heard: papers}
    bands.setdefault("Telephone band", papers.telephone)
    columns = {name: {claim: each.finding(claim) for claim in CLAIMS} for name, each in bands.items()}
    rule = f"The margin is {100 * papers.margin:g} % of the baseline's EER."
    notes = dict.fromkeys([rule, *notes_of(columns, "obstacles", "notes"), *papers.notes])
    return verdict_table(marked(f"Verdicts on {papers.study.corpus.name}", papers.marks), columns, list(notes))


def recorded_verdicts() -> CaptionedTable:
    """Give the verdicts that were recorded on LibriSpeech and CREMA-D. Nothing is run."""
    columns = recorded()
    counts = "; ".join(f"{name}, {findings['isomap'].speakers}" for name, findings in columns.items())
    notes = [f"Evaluation speakers: {counts}.", *notes_of(columns, "obstacles")]
    return verdict_table("Verdicts on real speech (recorded, and not from this run)", columns, notes)


def recorded_systems() -> CaptionedTable:
    """Set the papers' tables beside the EERs recorded over simulated calls and without them. Nothing is run."""
    rows = []
    for (name, method), printed in published().iterrows():
        design = DESIGNS[name](Scale(), Scale().components)
        row = {"Experiment": design.title if method == BASELINE else "", "System": design.systems[method]}
        row["The paper"] = str(printed["eer_percent"])
        for number, (heading, condition) in enumerate(recorded_conditions().items()):
            ours = condition["systems"][name][method]
            row[heading] = f"{ours['eer_percent'][0]:.2f}" if number else with_interval(ours["eer_percent"])
            if ours["length"] != printed["dimension"]:
                row[heading] += f", G = {ours['length'] // printed['features']}"
        rows.append(row)
    note = "The papers' calls were real. Ours are read speech over simulated channels, with the 95 % interval."
    return CaptionedTable("EER % in the papers and here (recorded, and not from this run)", rows, [note])


def recorded_gain() -> go.Figure:
    """Draw the recorded EERs at G = 30 against the strength of the calls, with the bottleneck paper's table 2."""
    table, systems = recorded_calls(), DESIGNS["small"](Scale(), Scale().components).systems
    table = table[(table["experiment"] == "strength") & table["system"].isin(systems.values())]
    return calls_figure(table, "LibriSpeech, recorded", published().loc["small"]["eer_percent"].to_dict())


def recorded_limits() -> CaptionedTable:
    """List where the bottleneck's gain was found, and where it was not. Nothing is run."""
    rows: list[dict[str, str]] = []
    for name, experiment in recorded_calls().groupby("experiment", sort=False):
        for number, (case, own) in enumerate(experiment.groupby("case", sort=False)):
            own = own.set_index("system")
            row = {"Experiment": "" if number else _CALL_EXPERIMENTS[name], "Case": case}
            row["Baseline's EER %"] = f"{own['eer_percent'].iloc[0]:.2f}"
            for heading, reducer in {"LDA": "lda:30", "GIB": "gib:30"}.items():
                row[heading] = with_interval(own.loc[f"{reducer}+distance+zt"].filter(like="difference"), "+z.2f")
            rows.append(row)
    note = f"LDA and GIB keep G = 30. Their differences from the baseline are {POINTS}."
    return CaptionedTable("The gain over simulated calls (recorded, and not from this run)", rows, [note])


def bands(papers: Replication) -> CaptionedTable:
    """List every published system's EER, on the audio as it is and in the telephone band."""
    rows, printed = [], published()["eer_percent"]
    for name in DESIGNS:
        given, narrow = papers.outcome(name), papers.telephone.outcome(name)
        for method in given.design.systems:
            rows.append(
                {
                    "Experiment": given.design.title if method == BASELINE else "",
                    "Method": _named(method, given.results.get(method)),
                    "Paper's EER %": str(printed[name, method]),
                    "EER % here": _measures(given.results.get(method))["EER %"],
                    "In the telephone band": _measures(narrow.results.get(method))["EER %"],
                }
            )
    return CaptionedTable(marked("With and without the telephone band", papers.marks), rows, ["With 95 % intervals."])


def _named(method: str, result: Result | None) -> str:
    return marked(method, ["transductive"] if result and result.transductive else [])


def _measures(result: Result | None, where: str = "") -> dict[str, str]:
    if result is None:
        return {f"Length{where}": "", f"EER %{where}": "cannot run"}
    eer = with_interval(100 * each for each in (result.eer, *result.eer_interval))
    return {f"Length{where}": f"{result.dimension:,}", f"EER %{where}": eer}


def _refusals(outcome: Outcome) -> list[str]:
    return [f"Cannot run {reason}" for reason in outcome.refused.values()]


def _region(evidence: Evidence) -> str:
    bounds = {"above": evidence.above, "below": evidence.below}
    return " and ".join(f"{side} {round(bound, 2):g}" for side, bound in bounds.items() if np.isfinite(bound))

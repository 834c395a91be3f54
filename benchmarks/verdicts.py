"""`python -m benchmarks.verdicts [CONDITION]...`: judge the papers' claims on real speech, and record the findings.

The design rests on counts of speakers alone, and is not to be changed for the sake of a verdict. Four folds are the
fewest that leave LibriSpeech the 121 training speakers which the last claim needs. CREMA-D keeps its own protocol.
The calls have strength 1, which `benchmarks.calls` explains.
"""

import json
import re
from dataclasses import asdict
from importlib.metadata import version
from math import isinf
from pathlib import Path
from typing import Any

import click

from benchmarks import page, speech
from benchmarks.measure import HOME
from spkbench import Study
from spkbench.analysis.calls import recorded_calls
from spkbench.analysis.table import with_interval
from spkbench.claims import CLAIMS, Replication, exhibits, published
from spkbench.claims.designs import DESIGNS, Scale
from spkbench.claims.outcome import Outcome
from spkbench.claims.verdicts import INDENT, RECORD, recorded_conditions
from spkbench.figures import save_figure

PAGE = HOME.parent / "docs" / "papers.md"
SEEDS = 3
# The heading, the corpus, how it is heard, and the folds.
CONDITIONS = {
    "calls": ("LibriSpeech, simulated calls", "speech", {"calls": 1}, 4),
    "wideband": ("LibriSpeech", "speech", {}, 4),
    "telephone": ("LibriSpeech, telephone band", "speech", {"telephone": True}, 4),
    "emotions": ("CREMA-D", "emotions/protocol.csv", {}, None),
}
CONTROLLED = "wideband"  # the condition in which the controls are run


def measure(condition: str, shared: Path) -> dict[str, Any]:
    heading, corpus, heard, folds = CONDITIONS[condition]
    study = Study(shared / corpus, **heard)
    speech.decode_once([(study, "ubm"), (study, f"ubm:cepstra={Scale().cepstra}")])
    papers = Replication(study, seeds=SEEDS, cross_validate=folds)
    systems = {}
    for experiment in DESIGNS:
        outcome = papers.outcome(experiment, controls=condition == CONTROLLED)
        systems[experiment] = {method: _figures(outcome, method) for method in outcome.results}
    findings = {claim: asdict(papers.finding(claim)) for claim in CLAIMS}
    return {"heading": heading, "version": version("spkbench"), "findings": findings, "systems": systems}


def _figures(outcome: Outcome, method: str) -> dict[str, Any]:
    result = outcome.results[method]
    figures = {"length": result.dimension, "eer_percent": [100 * eer for eer in (result.eer, *result.eer_interval)]}
    if method in outcome.design.controls:
        figures["less_proposed"] = [100 * each for each in outcome.difference(method, outcome.design.proposed)]
    return figures


def store(condition: str, measured: dict[str, Any]) -> None:
    record = (json.loads(RECORD.read_bytes()) if RECORD.exists() else {}) | {condition: _plain(measured)}
    ordered = {name: record[name] for name in CONDITIONS if name in record}
    RECORD.write_text(json.dumps(ordered, indent=1, ensure_ascii=False, allow_nan=False) + "\n", "utf-8")


def _plain(value: Any) -> Any:
    """Rounded, and without the infinite bounds, which are the defaults and which JSON cannot hold."""
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items() if not (isinstance(each, float) and isinf(each))}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return round(value, 4) if isinstance(value, float) else value


def current_page() -> str:
    """The docs page, with its tables as the record has them."""
    tables = {"verdicts": _verdict_rows, "systems": _system_rows, "controls": _control_rows, "pca": _pca_rows}
    return page.filled(
        PAGE.read_text("utf-8"), lambda name: re.sub(r"(?<=[\s(])-(?=\d)", "−", page.table(tables[name]()))
    )


def _verdict_rows() -> list[dict[str, str]]:
    return [
        row if row["Claim"].startswith(INDENT) else {name: cell and f"**{cell}**" for name, cell in row.items()}
        for row in exhibits.recorded_verdicts().rows
    ]


def _system_rows() -> list[dict[str, str]]:
    return [row | {"System": f"`{row['System']}`"} for row in exhibits.recorded_systems().rows]


def _pca_rows() -> list[dict[str, str]]:
    table = recorded_calls().set_index(["experiment", "case", "system"]).sort_index().loc["strength", "Strength 1"]
    return [
        {"PCA, EER %": f"G = {G}", "The paper": str(published().loc[experiment, "PCA"]["eer_percent"])}
        | {
            kind: with_interval(table.loc[f"pca:{G}{option}+distance+zt", ["eer_percent", "eer_low", "eer_high"]])
            for kind, option in {"Plain": "", "Whitened": ",whiten"}.items()
        }
        for experiment, G in {"best": 110, "small": 30}.items()
    ]


def _control_rows() -> list[dict[str, str]]:
    """A column for each kind of control."""
    heading = list(recorded_conditions())[list(json.loads(RECORD.read_bytes())).index(CONTROLLED)]
    rows = []
    for experiment, ours in recorded_conditions()[heading]["systems"].items():
        design = DESIGNS[experiment](Scale(), Scale().components)
        differences = {
            name.replace(f"{design.proposed} fitted", "Fitted"): ours[name]["less_proposed"] for name in design.controls
        }
        rows.append(
            {heading: f"`{design.systems[design.proposed].split('+')[0]}`"}
            | {name: with_interval(each, "+.2f") for name, each in differences.items()}
        )
    columns = dict.fromkeys(name for row in rows for name in row)
    return [{name: row.get(name, "") for name in columns} for row in rows]


@click.command()
@click.argument("conditions", nargs=-1, type=click.Choice([*CONDITIONS, "page", "figure"]))
def main(conditions: tuple[str, ...]) -> None:
    """Run the named conditions, by default all. `page` and `figure` only renew the docs from the records."""
    for condition in [name for name in conditions or CONDITIONS if name in CONDITIONS]:
        store(condition, measure(condition, HOME.parents[1] / "shared"))
    PAGE.write_text(current_page(), "utf-8")
    if not conditions or "figure" in conditions:
        save_figure(exhibits.recorded_gain(), PAGE.parent / "images" / "calls.png", scale=1.25)


if __name__ == "__main__":
    main()

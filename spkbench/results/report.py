"""A comparison as HTML: a table for Jupyter, and a whole page that needs no network."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import jinja2
from plotly.graph_objects import Figure

from spkbench.figures.calibration import bayes_error_figure, tippett_figure
from spkbench.figures.det import det_figure
from spkbench.figures.svg import to_svg
from spkbench.figures.sweep import sweep_figure
from spkbench.results import summary
from spkbench.results.summary import ComparisonData


def table_html(comparison: ComparisonData) -> str:
    return _templates().get_template("table.html").render(_table(comparison))


def report_html(comparison: ComparisonData, settings: Mapping[str, Any]) -> str:
    from plotly.offline import get_plotlyjs

    results = comparison.results
    return (
        _templates()
        .get_template("report.html")
        .render(
            _table(comparison),
            marks=[mark for mark in results[0].marks if all(mark in result.marks for result in comparison)],
            figures=[
                (title, "heat-map" not in name and to_svg(f), f.to_json()) for name, title, f in figures(comparison)
            ],
            settings=list(_flattened(settings)),
            plotly=get_plotlyjs(),
        )
    )


def figures(comparison: ComparisonData) -> Iterator[tuple[str, str, Figure]]:
    """Each with a name for its file, and a heading."""
    results = comparison.results
    yield "det", "Detection error trade-off", det_figure(results, band=len(comparison) <= 3)
    if any(result.calibrated for result in comparison):
        yield "tippett", "Tippett plot", tippett_figure(results)
        yield "bayes-error", "Bayes error", bayes_error_figure(results)
    for name, condition in comparison.conditions.items():
        for row, result in enumerate(condition.results):
            yield f"heat-map-{_in_a_name(name)}-{row + 1}", f"By {name}: {result.label}", condition.heat_map(row)
    if comparison.sweep is not None:
        for setting in comparison.sweep["setting"].unique():
            yield f"sweep-{_in_a_name(setting)}", f"Sweep of {setting}", sweep_figure(comparison.sweep, setting)


def _in_a_name(text: str) -> str:
    return re.sub(r"\W", "_", text)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("spkbench.results")
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def _table(comparison: ComparisonData) -> dict[str, Any]:
    columns = summary.columns(comparison)
    return {
        "headings": list(columns),
        "rows": list(zip(*columns.values(), strict=True)),
        "footnotes": summary.footnotes(comparison),
        "cautions": summary.cautions(comparison),
        "left_out": comparison.left_out,
        "sections": summary.sections(comparison),
    }


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", "; ".join(map(str, value)) if isinstance(value, list) else str(value)

"""A comparison as HTML: a table for Jupyter, and a whole page that needs no network."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import jinja2
from plotly.graph_objects import Figure

from spkbench.analysis.table import CaptionedTable, marked, shared_marks
from spkbench.figures.calibration import bayes_error_figure, tippett_figure
from spkbench.figures.det import det_figure
from spkbench.figures.style import CONFIG
from spkbench.figures.svg import to_svg
from spkbench.figures.sweep import sweep_figure
from spkbench.results import summary
from spkbench.results.summary import ComparisonData, has_budgets


def table_html(comparison: ComparisonData, to_print: bool = False) -> str:
    """Every table. A page `to_print` also holds those that paper is too narrow for in parts, which only print shows."""

    def shown(table: CaptionedTable) -> str:
        if not to_print or len(pages := table.pages()) == 1:
            return table._repr_html_()
        parts = "".join(page._repr_html_() for page in pages)
        return f'<div class="on-screen">{table._repr_html_()}</div><div class="on-paper">{parts}</div>'

    main, *further = map(shown, [summary.main_table(comparison), *summary.further_tables(comparison)])
    if (left_out := comparison.left_out) is not None and len(left_out):
        causes = shown(CaptionedTable("", left_out.map(str).rename(columns=str).to_dict("records")))
        state = "open" if to_print and len(left_out) <= 20 else ""
        main += f"<details {state}><summary>Left out: {len(left_out)}</summary>{causes}</details>"
    return main + "".join(further)


def template(package: str, name: str) -> jinja2.Template:
    """A page in the package's folder of templates. Whatever is put into it is escaped."""
    loader = jinja2.PackageLoader(package)
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True).get_template(name)


def report_html(comparison: ComparisonData, settings: Mapping[str, Any]) -> str:
    from plotly.offline import get_plotlyjs

    return template("spkbench.results", "report.html").render(
        heading=marked(comparison.heading, shared_marks([result.marks for result in comparison])),
        tables=table_html(comparison, to_print=True),
        figures=[(title, "heat-map" not in name and to_svg(f), f.to_json()) for name, title, f in figures(comparison)],
        settings=list(_flattened(comparison.for_readers(settings))),
        plotly=get_plotlyjs(),
        config=CONFIG,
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
    if has_budgets(comparison) and results[0].trial_set == "evaluation":
        yield "bytes", "The winner at each budget", sweep_figure(_by_bytes(comparison), "Bytes", "Error against size")
    if comparison.sweep is not None:
        for setting in comparison.sweep["setting"].unique():
            yield f"sweep-{_in_a_name(setting)}", f"Sweep of {setting}", sweep_figure(comparison.sweep, setting)


def _by_bytes(comparison: Any) -> Any:
    """The results as a sweep of their bytes, with a curve through the winners of each sweep."""
    rows, sweeps = summary.table(comparison).dropna(subset="bytes"), comparison.sweep.set_index("system")["sweep"]
    # A winner has its own name, or else its sweep's with an ending.
    curves = [next((s for own, s in sweeps.items() if name == own or name.startswith(s)), name) for name in rows.system]
    return rows.assign(setting="Bytes", value=rows["bytes"].astype(str), sweep=curves, curve=curves, chosen=True)


def _in_a_name(text: str) -> str:
    return re.sub(r"\W", "_", text)


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", "; ".join(map(str, value)) if isinstance(value, list) else str(value)

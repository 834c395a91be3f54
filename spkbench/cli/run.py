"""`spkbench run`: from audio to a table and a report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from spkbench.cli import _options


@click.command("run")
@click.option(
    "--system",
    "systems",
    multiple=True,
    metavar="SYSTEM",
    help="Stages joined by +, such as gib:30+distance+zt. Repeat it to compare. Braces sweep a setting, as in "
    "'gib:{20,40}+svm'. "
    "[default: svm, and each of the five reducers with it]",
)
@_options.names
@_options.study_options
@click.option(
    "--on",
    type=click.Choice(["evaluation", "development"], case_sensitive=False),
    default="evaluation",
    show_default=True,
    help="The trials: development to choose settings, evaluation to report.",
)
@click.option("--seeds", default=1, show_default=True, help="Train N times; intervals then cover the seeds too.")
@click.option("--cross-validate", type=int, metavar="K", help="Evaluate every speaker in turn, in K folds.")
@_options.by
@_options.pdf
@click.option("--out", type=Path, default="spkbench-results", show_default=True, metavar="DIR")
def command(systems: tuple[str, ...], pdf: bool, out: Path, **options: Any) -> None:
    """Compare systems on CORPUS, which is by default a set of simulated voices."""
    from spkbench.corpus.audio.degradation import Channel
    from spkbench.pipeline.sweep import sweeps_of
    from spkbench.results import check_output_folder
    from spkbench.runtime.folder import OutputFolder
    from spkbench.study import Study

    design = {name: options.pop(name) for name in ("on", "seeds", "cross_validate", "by", "names")}
    if systems:
        sweeps_of(systems, design["names"])  # a mistyped system is refused before the corpus is read
    listed = [] if (calls := options.pop("calls")) is None else calls.strip("{}").split(",")
    strengths = list(dict.fromkeys(str(Channel.parse(each)) for each in listed))
    folders = [out / f"calls-{each.replace(':', '-')}" for each in strengths] if len(strengths) > 1 else [out]
    for folder in folders:
        check_output_folder(folder)
    if is_plotted := len(strengths) > 1 and ":" not in calls:
        OutputFolder(out).check(["calls.svg"])
    study = Study(**options, calls=strengths[0] if strengths else None)
    for sentence in study.loaded.reading:
        click.echo(sentence, err=True)
    studies, comparisons = study.over_calls(strengths, *systems) if len(strengths) > 1 else [study], []
    for folder in folders:
        comparison = studies.pop(0).compare(*systems, **design)  # each study's statistics are freed in turn
        settings = comparison.settings
        repeat = _options.command_line(
            systems=systems or settings.get("notation", settings["systems"]), calls=settings.get("calls")
        )
        comparisons.append(replace(comparison, settings={**settings, "command": repeat}))
        click.echo(f"{comparisons[-1]}\n")
        _options.save_results(comparisons[-1], folder, pdf)
    if is_plotted:
        from spkbench.analysis.calls import eer_by_strength
        from spkbench.figures import to_svg
        from spkbench.figures.calls import calls_figure

        OutputFolder(out).put("calls.svg", to_svg(calls_figure(eer_by_strength(comparisons))).encode())
        click.echo(f"EER against strength: {out / 'calls.svg'}")

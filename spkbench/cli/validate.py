"""`spkbench validate`: how a saved system's answers fare on speakers that it has not met."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from spkbench.cli._options import command_line, corpus_options, distinct_names, one_person, saved_system


@click.command("validate")
@saved_system
@click.argument("corpus")
@corpus_options
@distinct_names
@one_person
@click.option("--folds", default=8, show_default=True, help="Folds of speakers, where CORPUS must also calibrate.")
@click.option("--like-training", is_flag=True, help="Judge the answers of `verify --like-training`.")
@click.option("--out", type=Path, default="spkbench-validation", show_default=True, metavar="DIR")
def command(system: Path, corpus: str, out: Path, **options: Any) -> None:
    """Measure what `spkbench verify` would answer with a saved SYSTEM on every trial of CORPUS.

    Trials without a likelihood ratio are counted, and stay in the figures as a ratio of 1. A system straight from
    `train`, or one that was recalibrated on this very corpus, is calibrated and judged by folds of its speakers.
    """
    from spkbench.results import check_output_folder
    from spkbench.runtime.folder import checksum
    from spkbench.trained import TrainedSystem

    check_output_folder(out)
    validation = TrainedSystem.load(system).validate(corpus, **options)
    for sentence in validation.settings["reading"]:
        click.echo(sentence, err=True)
    repeat = {"system_sha256": checksum(system.expanduser()), "command": command_line()}
    validation = replace(validation, settings={**validation.settings, **repeat})
    click.echo(validation)
    click.echo(f"\nReport: {validation.save(out) / 'report.html'}")

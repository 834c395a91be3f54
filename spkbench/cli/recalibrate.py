"""`spkbench recalibrate`: a saved system's likelihood ratios for another population."""

from pathlib import Path
from typing import Any

import click

from spkbench.cli._options import corpus_options, distinct_names, out_file, saved_system


@click.command("recalibrate")
@saved_system
@click.argument("corpus")
@corpus_options
@distinct_names
@out_file
def command(system: Path, corpus: str, out: Path, overwrite: bool, **options: Any) -> None:
    """Calibrate a saved SYSTEM on the speakers of CORPUS that it was not trained on."""
    from spkbench.trained import TrainedSystem
    from spkbench.trained.storage import check_new_file

    check_new_file(out, overwrite)
    trained = TrainedSystem.load(system).recalibrated(corpus, **options)
    click.echo(f"{trained}\nSaved: {trained.save(out, overwrite=overwrite)}")

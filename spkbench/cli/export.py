"""`spkbench export`: vectors, labels and trials for other programs."""

from pathlib import Path
from typing import Any

import click

from spkbench.cli._options import study_options


@click.command("export")
@click.option("--system", help="The stages that make the vectors, such as lda:30. [default: the supervectors]")
@study_options
@click.option(
    "--format",
    "form",
    type=click.Choice(["npz", "csv", "kaldi"], case_sensitive=False),
    default="npz",
    show_default=True,
)
@click.option("--out", type=Path, required=True, metavar="DIR", help="A new or empty folder.")
def command(system: str | None, form: str, out: Path, **options: Any) -> None:
    """Write a vector for each segment of CORPUS, with the labels and the evaluation trials.

    A system with the stage bytes also writes its `codes`.
    """
    from spkbench.study import Study

    click.echo(f"Saved: {Study(**options).export(out, system or (), form=form)}")

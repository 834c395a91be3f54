"""`spkbench verify`: the strength of evidence that recordings are of an enrolled speaker."""

import json
from pathlib import Path

import click

from spkbench.cli import _file_options as options


@click.command("verify")
@options.saved_system
@click.argument("speaker", type=Path)
@options.recordings
@options.channel
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object on one line for each recording.")
def command(system: Path, speaker: Path, recordings: tuple[str, ...], channel: str | None, as_json: bool) -> None:
    """Compare each recording with a SPEAKER made by `spkbench enrol`, using a saved SYSTEM."""
    from spkbench.errors import InputError
    from spkbench.trained import Speaker, TrainedSystem

    trained, enrolled = TrainedSystem.load(system), Speaker.load(speaker)
    refusals = []
    for recording in recordings:
        try:
            verdict = trained.verify(enrolled, recording, channel=channel)
            click.echo(json.dumps(verdict.as_dict()) if as_json else verdict.summary())
        except InputError as error:
            refusals.append(str(error))
    if not as_json and len(refusals) < len(recordings):
        click.echo(trained.conditions)
    if refusals:
        raise InputError("\n".join(dict.fromkeys(refusals)))

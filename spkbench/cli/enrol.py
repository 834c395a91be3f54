"""`spkbench enrol`: a speaker from recordings."""

from pathlib import Path
from typing import Any

import click

from spkbench.cli import _options


@click.command("enrol")
@_options.saved_system
@_options.recordings
@_options.one_person
@_options.out_file
def command(system: Path, one_person: bool, out: Path, overwrite: bool, **audio: Any) -> None:
    """Enrol one speaker from one or more recordings, with a saved SYSTEM."""
    from spkbench.trained import TrainedSystem
    from spkbench.trained.storage import check_new_file

    check_new_file(out, overwrite)
    trained, sounds = TrainedSystem.load(system), _options.own_turns(**audio)
    speaker = trained.enrol(*sounds, channel=audio["channel"], one_person=one_person)
    seconds = sum(each.seconds for each in speaker.recordings)
    for note in (note for each in speaker.recordings for note in each.notes):
        click.echo(note)
    click.echo(f"Enrolled from {seconds:.1f} s of speech. Saved: {speaker.save(out, overwrite=overwrite)}")

"""`spkbench enrol`: a speaker from recordings."""

from pathlib import Path

import click

from spkbench.cli import _file_options as options


@click.command("enrol")
@options.saved_system
@options.recordings
@options.channel
@options.out_file
def command(system: Path, recordings: tuple[str, ...], channel: str | None, out: Path, overwrite: bool) -> None:
    """Enrol one speaker from one or more recordings, with a saved SYSTEM."""
    from spkbench.trained import TrainedSystem

    speaker = TrainedSystem.load(system).enrol(*recordings, channel=channel)
    seconds = sum(each.seconds for each in speaker.recordings)
    click.echo(f"Enrolled from {seconds:.1f} s of speech. Saved: {speaker.save(out, overwrite=overwrite)}")

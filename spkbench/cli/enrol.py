"""`spkbench enrol`: a speaker from recordings."""

from pathlib import Path

import click

from spkbench.cli import _options


@click.command("enrol")
@_options.saved_system
@_options.recordings
@_options.channel
@_options.out_file
def command(system: Path, recordings: tuple[str, ...], channel: str | None, out: Path, overwrite: bool) -> None:
    """Enrol one speaker from one or more recordings, with a saved SYSTEM."""
    from spkbench.trained import TrainedSystem
    from spkbench.trained.storage import check_new_file

    check_new_file(out, overwrite)
    speaker = TrainedSystem.load(system).enrol(*recordings, channel=channel)
    seconds = sum(each.seconds for each in speaker.recordings)
    click.echo(f"Enrolled from {seconds:.1f} s of speech. Saved: {speaker.save(out, overwrite=overwrite)}")

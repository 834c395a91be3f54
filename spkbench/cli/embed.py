"""`spkbench embed`: new recordings to vectors."""

from pathlib import Path

import click

from spkbench.cli import _options
from spkbench.errors import InputError


@click.command("embed")
@_options.saved_system
@_options.recordings
@_options.channel
@_options.out_file
def command(system: Path, recordings: tuple[str, ...], channel: str | None, out: Path, overwrite: bool) -> None:
    """Write each recording's vector under a saved SYSTEM to an npz file, with its path as its id."""
    from spkbench.corpus.vectors.arrays import write_npz
    from spkbench.runtime.cache import atomic_write
    from spkbench.trained import TrainedSystem
    from spkbench.trained.storage import check_new_file

    if out.suffix.lower() != ".npz":
        raise InputError(f"{out} would be an npz archive under another name. End the name with .npz.")
    check_new_file(out, overwrite)
    recordings = tuple(dict.fromkeys(recordings))  # an id names one vector
    trained = TrainedSystem.load(system)
    vectors = trained.vectors(*recordings, channel=channel)
    marks = ["simulated"] * trained.simulated + ["pretrained"] * trained.pretrained
    with atomic_write(out) as partial:
        write_npz(partial, vectors, vectors.shape[1:], {"segment": recordings}, marks)
    marked = f" ({', '.join(marks)} system)" if marks else ""
    click.echo(f"{len(vectors):,} × {vectors.shape[1]:,} values{marked}. Saved: {out}")

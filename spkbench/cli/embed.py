"""`spkbench embed`: new recordings to vectors."""

from pathlib import Path

import click

from spkbench.cli import _options
from spkbench.errors import InputError


@click.command("embed")
@_options.saved_system
@_options.recordings
@_options.out_file
def command(
    system: Path,
    recordings: tuple[str, ...],
    channel: str | None,
    turns: str | None,
    speaker_label: str | None,
    out: Path,
    overwrite: bool,
) -> None:
    """Write each recording's vector under a saved SYSTEM to an npz file, with its path as its id.

    A folder stands for all the audio under it. Recordings that cannot be used are named and left out. With --turns
    and no --speaker, each person in each file gets a vector, whose id is speaker/path. A system with the stage
    bytes also writes its `codes`.
    """
    import numpy as np

    from spkbench.corpus.entries import Entry
    from spkbench.corpus.turns import open_people, sound_of
    from spkbench.corpus.vectors.arrays import write_npz
    from spkbench.runtime.cache import atomic_write
    from spkbench.runtime.parallel import parallel_map
    from spkbench.trained import TrainedSystem
    from spkbench.trained.storage import check_new_file

    if out.suffix.lower() != ".npz":
        raise InputError(f"{out} would be an npz archive under another name. End the name with .npz.")
    check_new_file(out, overwrite)
    trained = TrainedSystem.load(system)
    paths = list(dict.fromkeys(path for each in recordings for path in _files(each)))  # an id names one vector
    choices: dict[str, list[Entry]] = {}  # for each id, the people among whom its speaker is
    for path, people in zip(paths, open_people(paths, channel, turns), strict=True):
        choices |= {f"{speaker_label}/{path}": people} if speaker_label else {each.name: [each] for each in people}
    embed = trained.codes if trained.n_bytes else trained.vectors

    def vector_or_fault(name: str) -> np.ndarray | str:
        try:
            sound = sound_of(choices[name], speaker_label)
            return embed(sound if sound.turns else name, channel=channel)[0]
        except InputError as error:
            return str(error)

    found = dict(zip(choices, parallel_map(vector_or_fault, choices, "Embedding"), strict=True))
    faults = [each for each in found.values() if isinstance(each, str)]
    rows = {path: each for path, each in found.items() if not isinstance(each, str)}
    if not rows:
        raise InputError("\n".join(dict.fromkeys(faults)))
    for fault in faults:
        click.echo(f"Left out: {fault}", err=True)
    vectors, codes = np.array(list(rows.values())), None
    if trained.n_bytes:
        vectors, codes = trained.decode(vectors), vectors
    marks = trained.marks
    with atomic_write(out.expanduser()) as partial:
        write_npz(partial, vectors, vectors.shape[1:], {"segment": tuple(rows)}, marks, codes)
    marked = f" ({', '.join(marks)} system)" if marks else ""
    lost = f", without {len(faults):,} of the {len(choices):,} recordings" if faults else ""
    coded = f", and their codes of {trained.n_bytes:,} bytes" if trained.n_bytes else ""
    click.echo(f"{len(vectors):,} × {vectors.shape[1]:,} values{coded}{marked}{lost}. Saved: {out}")


def _files(given: str) -> list[str]:
    from spkbench.corpus.layouts.folders import read_folder

    if not (folder := Path(given).expanduser()).is_dir():
        return [given]
    # As with a trial list, the names need not say who is speaking.
    if not (paths := [entry.path for entry in read_folder(folder, has_trials=True).entries]):
        raise InputError(f"{given} holds no audio files.")
    return paths

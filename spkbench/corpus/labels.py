"""A corpus without audio, for vectors that were made elsewhere."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spkbench.corpus.audio.probing import AudioFile
from spkbench.corpus.audio.recording import Piece
from spkbench.corpus.builder import CorpusBuilder
from spkbench.corpus.corpus import Corpus
from spkbench.corpus.entries import Entry, RecordingList, counted, examples, noting
from spkbench.corpus.layouts.cells import set_labels
from spkbench.corpus.layouts.kaldi import read_kaldi
from spkbench.corpus.layouts.manifest import read_manifest
from spkbench.corpus.layouts.times import read_times
from spkbench.corpus.load import absolute
from spkbench.corpus.protocol.names import NameIndex, name_parts
from spkbench.corpus.tables import Table
from spkbench.corpus.tables.vocabulary import PATH_HEADINGS, column_key
from spkbench.errors import InputError

_NO_END = 1e9  # seconds
_FILE_HEADINGS = (*PATH_HEADINGS, "recording", "recordingid", "reco", "recoid", "fileid")
# A file, or the columns speaker and optionally session, sex and role, in the order of the vectors.
Labels = str | Path | Mapping[str, Sequence[str]] | None


def corpus_from_labels(
    ids: Sequence[str],
    labels: Labels = None,
    *,
    trials: str | Path | None = None,
    enrolment: str | Path | None = None,
    background_ids: Sequence[str] | None = None,
    background_labels: Labels = None,
    seed: int = 0,
    name: str = "vectors",
) -> Corpus:
    """Make a corpus without audio, for vectors from elsewhere. It is split and paired as `load_corpus` would.

    Parameters
    ----------
    ids : sequence of str
        The names of the vectors.
    labels : path or mapping, optional
        A manifest, a Kaldi directory, an utt2spk file, or columns by name. Without it, ids of the form
        speaker/session/file or speaker/file give the speakers, or else the target trials do.
    trials, enrolment, seed
        As for `load_corpus`.
    background_ids, background_labels : optional
        The same as `ids` and `labels`, for other vectors to train on.
    name : str
        What reports call the corpus.

    Returns
    -------
    Corpus
        The column `row` of its segments is each vector's position in `[*ids, *background_ids]`, and `seconds` is NaN.
        The background is empty if every speaker is evaluated.

    Examples
    --------
    >>> ids = [f"{speaker}/{session}/1" for speaker in "abcd" for session in ("may", "june")]
    >>> len(corpus_from_labels(ids).evaluation().trials)
    12
    """
    main = label_vectors(ids, labels, may_be_unknown=bool(trials))
    other = None if background_ids is None else label_vectors(background_ids, background_labels)
    files = {"labels": labels, "trials": trials, "enrolment": enrolment, "background_labels": background_labels}
    return build_vector_corpus(name, main, other, files, seed)


def build_vector_corpus(
    name: str, main: RecordingList, other: RecordingList | None, files: Mapping[str, Labels], seed: int
) -> Corpus:
    """`files` are recorded as the corpus's settings, and hold the trial and enrolment lists."""
    if files["background_labels"] and other is None:
        raise InputError("Background labels were given without background vectors. Give both.")
    listings = [main, other] if other else [main]
    for row, entry in enumerate(entry for listing in listings for entry in listing.entries):
        entry.row = row
    for listing in listings:
        _find_sources(name, listing.entries)
    paths = {key: None if isinstance(path, Mapping) else absolute(path) for key, path in files.items()}
    settings = {key: path and str(path) for key, path in paths.items()} | {"seed": seed}
    return CorpusBuilder(name, main, other, paths["trials"], paths["enrolment"], seed, settings).run().accepted()


def _find_sources(name: str, entries: list[Entry]) -> None:
    """The stretch, in milliseconds, that each vector was made from, if its labels or its further columns say."""
    columns = {
        key: [entry.conditions.get(key, "") for entry in entries] for key in {k for e in entries for k in e.conditions}
    }
    times = read_times(Table(Path(name), columns, [*range(len(entries))], {}, (), []), None, [])[0]
    for entry, (start, end) in zip(entries, np.nan_to_num(times).tolist(), strict=True):
        cells = {column_key(key): text for key, text in entry.conditions.items()}
        start, end, file = entry.start or start, entry.end or end, entry.path
        if not file and (start or end):  # several speakers may each have a recording or session called r1
            recording = next(filter(None, map(cells.get, _FILE_HEADINGS)), entry.session)
            file = recording and f"{entry.speaker} {recording}"
        if file:
            audio = AudioFile(digest=f"{file} {entry.channel} {entry.side} {cells.get('channel')}", rate=1000)
            entry.made_from = (Piece(file, audio, 0, round(1000 * start), round(1000 * (end or _NO_END))),)


def label_vectors(vector_ids: Sequence[str], labels: Labels, may_be_unknown: bool = False) -> RecordingList:
    """An entry for each id, in order."""
    ids = [str(name) for name in vector_ids]
    if not ids:
        raise InputError("There are no vectors. Give at least one, with its id.")
    if twice := [name for name, count in Counter(ids).items() if count > 1]:
        raise InputError(f"More than one vector has the id {examples(twice)}. Give each its own.")
    if isinstance(labels, Mapping):
        return _from_columns(ids, labels)
    return _from_file(ids, path) if (path := absolute(labels)) else _from_ids(ids, may_be_unknown)


def _from_columns(ids: list[str], columns: Mapping[str, Sequence[str]]) -> RecordingList:
    needed = ["speaker", "role"] if any(columns.get("role", ())) else ["speaker"]
    entries, faults = [Entry(name, "") for name in ids], list[str]()
    for row, entry in enumerate(entries):
        with noting(faults, entry.name):
            set_labels(entry, {key: cells[row] for key, cells in columns.items()})
            if empty := [key for key in needed if not getattr(entry, key)]:
                raise InputError(f"{' and '.join(empty)} must be filled in.")
    if faults:
        raise InputError(f"The labels of {counted(len(faults), 'vector')} need correcting: {examples(faults, 10)}.")
    return RecordingList("labelled vectors", entries)


def _from_ids(ids: list[str], may_be_unknown: bool) -> RecordingList:
    paths = [name_parts(name) for name in ids]
    depths = {min(len(parts), 3) for parts in paths}
    if depths == {3}:
        entries = [Entry(name, parts[-3], parts[-2]) for name, parts in zip(ids, paths, strict=True)]
        reading = f"The id {ids[0]} was read as speaker {paths[0][-3]}, recording session {paths[0][-2]}."
    elif depths == {2}:
        entries = [Entry(name, parts[0]) for name, parts in zip(ids, paths, strict=True)]
        reading = f"The id {ids[0]} was read as speaker {paths[0][0]}."
    elif may_be_unknown:
        reading = "The ids name no speakers, so the target trials say which vectors share one."
        entries = [Entry(name, name, anonymous=True) for name in ids]
    else:
        raise InputError(
            f"The ids, such as {min(ids, key=lambda name: name.count('/'))}, do not all have the form "
            "speaker/session/file or all speaker/file. Give the speakers in a manifest or an utt2spk file."
        )
    return RecordingList("vectors labelled by their ids", entries, reading=[reading])


def _from_file(ids: list[str], path: Path) -> RecordingList:
    if path.is_dir():
        listing = read_kaldi(path, audio=False)
    elif "utt2spk" in path.name.lower() and path.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        listing = read_kaldi(path.parent, audio=False, utt2spk=path.name)
    else:
        listing = read_manifest(path, audio=False)
    names, entries, ambiguous = NameIndex(listing.entries), [], []
    for name in ids:
        found = names.find(name)
        if len(found) > 1:
            ambiguous.append(name)
        if found:
            entries.append(replace(found[0], name=name, aliases=(found[0].name, *found[0].aliases)))
        else:
            entries.append(Entry(name, "", fault=f"has no label in {path.name}"))
    if ambiguous:
        listing.problems.append(
            f"{path} has more than one row for {counted(len(ambiguous), 'vector')}: {examples(ambiguous)}. Keep one."
        )
    if (spare := len(listing.entries) - sum(not entry.fault for entry in entries)) > 0:
        listing.notes.append(f"{path.name} labels {counted(spare, 'recording')} for which there is no vector.")
    return replace(listing, layout=f"vectors labelled by a {listing.layout}", entries=entries)

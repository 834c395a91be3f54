"""Tables of speakers, which give their sex and whatever else is known of each."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from spkbench.corpus.entries import RecordingList, counted, examples, line_problems, noting
from spkbench.corpus.layouts.cells import label_name, parse_name, parse_sex, set_labels, settle_sexes
from spkbench.corpus.layouts.kaldi import read_map
from spkbench.corpus.tables import column_key, read_lines, read_table
from spkbench.corpus.tables.vocabulary import ID_HEADINGS, MANIFEST_HEADINGS
from spkbench.errors import InputError

# Lists that come with corpora and are no regular tables, by their file names: what a line about a speaker holds.
_LINE_FORMS = {
    "speakers.txt": r"^\s*(?P<speaker>\w+)\s*\|\s*(?P<sex>[FMfm])\s*\|",
    "speaker-info.txt": r"^(?P<speaker>\w+)[ \t]+(?P<age>\d+)[ \t]+(?P<sex>[FM])[ \t]+(?P<accent>\w+)",
}
_HEADINGS = {"sex": MANIFEST_HEADINGS["sex"], "speaker": (*MANIFEST_HEADINGS["speaker"], "name", "code", *ID_HEADINGS)}


def label_speakers(listing: RecordingList, path: Path, must_fit: bool = True) -> None:
    """Gives each entry its speaker's row. Unless it `must_fit`, the table may lack most of the speakers."""
    entries = defaultdict(list)
    for entry in listing.entries:
        if entry.speaker and not entry.anonymous:
            entries[entry.speaker].append(entry)
    key, columns = _read_columns(path, set(entries), listing)
    names = _match_names(columns[key], set(entries))
    missing = sorted(entries.keys() - names.values())
    if must_fit and (not entries or len(missing) > len(entries) / 2):
        raise InputError(
            f"{path} lists {examples(columns[key], 3) or 'nobody'}, but the speakers of the corpus are "
            f"{examples(missing, 3) or 'unknown'}. Give the table a column speaker that names them as the corpus does."
        )
    known = {name for entry in listing.entries for name in entry.conditions}
    labels = {label_name(heading): heading for heading, cells in columns.items() if heading != key and any(cells)}
    labels = {f"speaker_{name}" if name in {"speaker", *known} else name: labels[name] for name in labels if name}
    faults: list[str] = []
    for row, name in enumerate(columns[key]):
        cells = {label: columns[heading][row] for label, heading in labels.items()}
        with noting(faults, f"speaker {name}"):
            for entry in entries[names[name]] if name in names else ():
                set_labels(entry, cells)
    if faults:
        listing.problems.append(f"{path} needs correcting: {examples(faults, 10)}.")
    given = ", ".join(labels) or "nothing"
    sentence = f"{path.name} gives {given} for {counted(len(entries) - len(missing), 'speaker')}, named under {key}."
    if respelt := [f"{name} is {speaker}" for name, speaker in names.items() if name != speaker]:
        sentence += f" It spells some differently: {examples(respelt, 3)}."
    if missing:
        sentence += f" It lacks {counted(len(missing), 'speaker')}: {examples(missing)}."
    listing.reading.append(sentence)


def _read_columns(path: Path, speakers: set[str], listing: RecordingList) -> tuple[str, dict[str, list[str]]]:
    """The heading of the column that names the speakers, and all columns."""
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a table of speakers, with the columns speaker and sex.")
    if path.name.lower().startswith("spk2gender"):
        sexes = read_map(path, parse_sex, listing.problems)
        return "speaker", {"speaker": [*sexes], "sex": [sex or "" for sex in sexes.values()]}
    form = _LINE_FORMS.get(path.name.lower())
    if form and (rows := [match.groupdict() for line in read_lines(path) if (match := re.match(form, line))]):
        return "speaker", {name: [row[name] for row in rows] for name in rows[0]}
    try:
        table = read_table(path, _HEADINGS, ("sex",))
    except InputError:
        table = read_table(path, _HEADINGS, ("speaker",))
    listing.problems += line_problems(path, table.problems)
    settle_sexes(table, listing)

    def fit(heading: str) -> tuple[bool, int, bool, int]:
        cells, is_named = table.cells[heading], column_key(heading) in MANIFEST_HEADINGS["speaker"]
        found = len(_match_names(cells, speakers))
        is_taken = heading == table.taken.get("speaker")
        return is_named and found > len(speakers) / 2, len(speakers.intersection(cells)), is_taken, found

    return max(table.cells, key=fit), table.cells


def _match_names(names: Iterable[str], speakers: set[str]) -> dict[str, str]:
    """The speaker whom each name means. A spreadsheet turns 007 into 7, and VCTK's list calls p225 just 225."""
    written = {name: parse_name(name) for name in names if name and not name.startswith("#")}
    found = {name: plain for name, plain in written.items() if plain in speakers}
    candidates, claims = defaultdict(set), defaultdict(set)
    for speaker in speakers - set(found.values()):
        for spelling in (speaker.casefold(), re.sub(r"^\D*0*(?=\d+$)", "", speaker)):
            candidates[spelling].add(speaker)
    for name, plain in written.items():
        fitting = candidates[re.sub(r"^0*(\d+)(\.0)?$", r"\1", plain.casefold())]
        if name not in found and len(fitting) == 1:
            claims[min(fitting)].add(name)
    return found | {min(claimants): speaker for speaker, claimants in claims.items() if len(claimants) == 1}

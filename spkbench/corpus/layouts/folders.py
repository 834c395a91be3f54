"""Corpora that are folders of audio. To add a published corpus, give it a line in `LAYOUTS`."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spkbench.corpus.entries import Entry, RecordingList, counted, examples
from spkbench.corpus.layouts.cells import DATE, words_of
from spkbench.corpus.layouts.patterns import PathPattern, label_entries
from spkbench.errors import InputError


class Layout(NamedTuple):
    name: str
    path: str  # a regular expression for the end of a file's path, whose named groups are its labels
    speakers: str = ""  # its table of speakers, in the corpus's folder or the one above
    standard: bool = False  # as in `RecordingList`


LAYOUTS = (
    Layout(
        "LibriSpeech",
        r"(?P<role>test)?[^/]*/(?P<speaker>[^/]+)/(?P<session>[^/]+)/(?P=speaker)-(?P=session)-[^/]*",
        "SPEAKERS.TXT",
        standard=True,
    ),
    Layout("VCTK", r"(?P<speaker>p[23]\d\d|s5)/(?P=speaker)_\d{3}(_mic\d)?\.\w+", "speaker-info.txt"),
    Layout("CN-Celeb", r"(?P<role>enroll|test)/(?P<speaker>id\d{5})-(enroll|(?P<session>[a-z_]+-\d\d)-\d+)\.\w+"),
    Layout("CN-Celeb", r"(?P<speaker>id\d{5})/(?P<session>[a-z_]+-\d\d)-\d{3}\.\w+"),
    Layout(
        "TIMIT", r"((?P<role>train|test)/)?dr(?P<dialect>\d)/(?P<speaker>(?P<sex>[fm])[a-z]{3}\d)/s[aix]\d+\.[\w.]+"
    ),
)
AUDIO_SUFFIXES = frozenset(
    {"wav", "wave", "bwf", "rf64", "w64", "flac", "ogg", "oga", "opus", "spx", "sph", "nist", "wv1", "wv2", "wv", "ape"}
    | {"aif", "aiff", "aifc", "au", "snd", "caf", "voc", "shn", "tta", "tak", "mpc", "dsf", "gsm", "g722", "qcp", "dss"}
    | {"mp3", "mp2", "mpga", "aac", "adts", "m4a", "m4b", "m4r", "ac3", "eac3", "dts", "wma", "asf", "ra", "oma", "mka"}
    | {"amr", "awb", "3gp", "3gpp", "3ga", "3g2", "weba"}
    | {"mp4", "m4v", "mov", "webm", "mkv", "avi", "flv", "wmv", "mpg", "mpeg", "mts", "m2ts", "ts", "ogv", "rm"}
)
_SUBSET = re.compile(r"(dev|test|train)-(clean|other)(-\d+)?")
_WRAPPERS = {"wav", "wavs", "audio", "flac", "aac", "data", "recordings", "clips"}
_PARTS = {"train", "training", "dev", "devel", "development", "valid", "validation", "val", "test", "testing", "eval"}
_PARTS |= {"evaluation", "enrol", "enroll", "enrolment", "enrollment", "background", "male", "female", "men", "women"}
_PARTS |= {"angry", "anger", "happy", "sad", "neutral", "clean", "noisy", "bonafide", "spoof", "real", "fake"}
_NUMBERED_PARTS = {"fold", "split", "batch", "shard", "session", "disc", "disk", "cd", "day"}


class UnknownSpeakersError(InputError):
    """A folder holds audio, but its names do not say who is speaking."""


def read_folder(root: Path, pattern: PathPattern | None = None, has_trials: bool = False) -> RecordingList:
    """The audio under `root`; no entries if there is none. A trial list can say who speaks where the names do not."""
    try:
        files = sorted(_walk(str(root), "", frozenset()))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from error
    listing = RecordingList("folders", [Entry(name, "", path=path) for name, path in files if not _why_unused(name)])
    if not listing.entries:
        return listing
    names = [entry.name for entry in listing.entries]
    folders, table = [root], "spk2gender"
    if pattern and "speaker" in pattern.fields:
        listing.layout = "folder labelled by a pattern"
        _check_pattern_covers_speakers(pattern, names)
    elif layout := _read_known_layout(root, listing):
        folders += [root / folder for folder in Path(names[0]).parents] + [root.resolve().parent]
        table = layout.speakers
    else:
        try:
            folders.append(root / _read_speaker_folders(root, listing))
        except UnknownSpeakersError:
            if not has_trials:
                raise
            listing.reading.append("The folders do not name the speakers, so the trial list's target trials do.")
            for entry in listing.entries:
                entry.speaker, entry.anonymous = entry.name, True
    if pattern:
        pattern.label(listing, names)
    tables = (folder / name for name in (table, "spk2gender") for folder in folders)
    listing.speaker_table = next(filter(Path.is_file, tables), None)
    listing.unused = [(path, name, why) for name, path in files if (why := _why_unused(name))]
    return listing


def _walk(folder: str, prefix: str, above: frozenset[Path]) -> Iterator[tuple[str, str]]:
    """Each file's name below the root, and its path. A hidden folder counts as one file."""
    if (here := Path(folder).resolve()) in above:  # a link back up the tree; some drives have no inode numbers
        return
    with os.scandir(folder) as found:
        items = list(found)
    for item in items:
        name = prefix + readable(item.name)
        if item.is_dir() and _why_unused(name) != "hidden":
            yield from _walk(item.path, f"{name}/", above | {here})
        else:
            yield name, item.path


def readable(name: str) -> str:
    """A file's name as text in Unicode's composed form, even if its bytes are not UTF-8."""
    return name if name.isascii() else unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def _why_unused(name: str) -> str:
    """The kind of file, such as `.txt` or `hidden`; empty for audio."""
    file = name.rpartition("/")[2]
    if file.startswith(".") or file == "__MACOSX":
        return "hidden"
    stem, _, suffix = file.lower().rpartition(".")
    return "without an extension" if not stem else "" if suffix in AUDIO_SUFFIXES else f".{suffix}"


def _read_known_layout(root: Path, listing: RecordingList) -> Layout | None:
    above = f"{subset}/" if _SUBSET.fullmatch(subset := root.resolve().name) else ""
    names = [above + entry.name for entry in listing.entries]
    sample = names[:: len(names) // 200 + 1]
    for layout in LAYOUTS:
        search = re.compile(rf"(?:^|(?<=/))(?:{layout.path})\Z", re.IGNORECASE).search
        if sum(bool(search(name)) for name in sample) > len(sample) / 2:
            break
    else:
        return None
    matches = [search(name) for name in names]
    wrappers = {match.string[: match.start()] for match in matches if match}
    for entry, name in zip(listing.entries, names, strict=True):
        entry.name = name.removeprefix(min(wrappers) if len(wrappers) == 1 else "")
    labels = [match and {key: text for key, text in match.groupdict().items() if text} for match in matches]
    if layout.standard:
        labels = [found and found | {"role": "evaluation" if "role" in found else "background"} for found in labels]
    listing.layout, listing.naming, listing.standard = layout.name, layout.name, layout.standard
    label_entries(listing, labels, f"the layout of {layout.name}")
    return layout


def _read_speaker_folders(root: Path, listing: RecordingList) -> str:
    """Labels speaker/file and speaker/session/file, and returns the folders that wrap them all."""
    _refuse_a_copy_inside(root, [entry.name for entry in listing.entries])
    paths, wrapper = [entry.name.split("/") for entry in listing.entries], ""
    depth = Counter(map(len, paths)).most_common(1)[0][0]
    while depth > 2 and len({parts[0] for parts in paths}) == 1 and (depth > 3 or words_of(paths[0][0]) & _WRAPPERS):
        paths, wrapper, depth = [parts[1:] for parts in paths], f"{wrapper}{paths[0][0]}/", depth - 1
    names = ["/".join(parts) for parts in paths]
    fitting = [name for name, parts in zip(names, paths, strict=True) if len(parts) in (2, 3)]
    if depth not in (2, 3):
        example = next(name for name, parts in zip(names, paths, strict=True) if len(parts) == depth)
        raise UnknownSpeakersError(
            f"{root} holds audio, such as {example}, but not as speaker/session/file or speaker/file. "
            f"{_ways_to_name_speakers(example)}"
        )
    if reason := why_not_speakers(fitting):
        raise UnknownSpeakersError(
            f"The folders at the top of {root / wrapper} may not be speakers: {reason}. "
            f"{_ways_to_name_speakers(fitting[0])} If the folders are speakers, say so with --pattern "
            f"'{wrapper}{{speaker}}/{'{session}/' if depth > 2 else ''}*'."
        )
    listing.layout = "folders speaker/session/file" if depth > 2 else "folders speaker/file"
    for entry, name in zip(listing.entries, names, strict=True):
        entry.name = name
    labels = [dict(zip(("speaker", "session"), p[:-1], strict=False)) if len(p) < 4 else None for p in paths]
    label_entries(listing, labels, f"the {listing.layout} in {wrapper}" if wrapper else f"the {listing.layout}")
    return wrapper


def _refuse_a_copy_inside(root: Path, names: list[str]) -> None:
    """A subfolder that repeats the corpus would be taken for a speaker, and the speakers for its sessions."""
    stems = {name.rpartition(".")[0] for name in names}
    splits = (stem.split("/", depth) for stem in stems for depth in range(1, stem.count("/")))
    for folder, count in Counter("/".join(above) for *above, rest in splits if rest in stems).most_common(1):
        inside = sum(stem.startswith(f"{folder}/") for stem in stems)
        if 2 * count > min(inside, len(stems) - inside):
            raise InputError(
                f"{root / folder} looks like a second copy of the corpus: {count:,} of its {inside:,} files have the "
                f"same path there as in {root}. Move that folder away, or name it as the corpus."
            )


def why_not_speakers(names: Sequence[str]) -> str:
    """What suggests that the first parts of these paths are something other than speakers; empty if nothing does."""
    pairs = [name.partition("/")[::2] for name in names]
    tops = sorted({top for top, _ in pairs})
    parts = [top for top in tops if words_of(top) & _PARTS]
    numbered = [top for top in tops if (words := words_of(top)) and words <= _NUMBERED_PARTS]
    # One speaker may be called Dev, and all of them test01 and so on.
    is_varied = len({frozenset(words_of(top) & _PARTS) for top in parts}) > 1 and len(parts) > len(tops) / 4
    if wrong := numbered or (parts if is_varied else [t for t in parts if t.lower() in _PARTS and t != "Dev"]):
        return f"these look like parts of a corpus: {examples(wrong)}"
    if len(tops) == 1:
        return f"there is only one, {tops[0]}"
    # Names that recur under several folders need those folders to tell them apart, as speakers' files often do.
    below = {(top, rest.partition("/")[0]) for top, rest in pairs}
    if len({name for _, name in below}) < 0.9 * len(below):
        return ""
    if sum(name.casefold().startswith(top.casefold()) for top, name in below) > len(below) / 2:
        return ""
    if len(tops) <= 5 and len(below) >= len(tops) * (20 if "/" in pairs[0][1] else 500):
        return f"there are only {len(tops)}, such as {tops[0]}, and they hold {len(below):,} files or folders"
    if starts := _speakers_in_names(below, len(tops)):
        return (
            f"there are {len(tops)}, such as {tops[0]}, but the names in them start in {len(starts):,} recurring "
            f"ways, such as {examples(starts[:3])}"
        )
    return ""


def _speakers_in_names(files: set[tuple[str, str]], folder_count: int) -> list[str]:
    """The values of the first field that varies among the files' names, if they look more like speakers than the
    folders do. `files` holds each one's folder and name."""
    fields: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))  # place, value, its folders
    for folder, name in files:
        for place, value in enumerate(re.split(r"[\W_]+", name.rpartition(".")[0] or name)):
            fields[place][value].add(folder)
    first = next((values for values in fields.values() if len(values) > 1), {})
    if not 1 < len(first) <= len(files) / 2 or sum(bool(DATE.search(name)) for _, name in files) > len(files) / 2:
        return []
    is_spread = sum(len(folders) > 1 for folders in first.values()) > len(first) / 2
    if any(len(values) == folder_count == sum(map(len, values.values())) for values in fields.values()):
        # Another field follows the folders, as the speaker does in RAVDESS and the emotion might elsewhere.
        is_suspect = is_spread and len(first) >= 2 * folder_count and folder_count <= 12
    elif is_spread:
        is_suspect = len(first) > min(folder_count, 7)
    else:  # or they are the sessions of many speakers
        is_suspect = len(first) > folder_count and folder_count <= 5
    return sorted(first) if is_suspect else []


def _ways_to_name_speakers(example: str) -> str:
    *folders, file = example.split("/")
    if len(folders) > 1:
        guess = "*/{speaker}/{session}/*" if len(folders) > 2 else "*/{speaker}/*"
    else:
        guess = "{speaker}" + (joint[0] if (joint := re.search(r"[-_ ]", file)) else "_") + "*"
    return (
        f"Say where the speaker stands in a path such as {example} with a pattern, such as --pattern '{guess}'. Or "
        "give a Kaldi directory, a manifest with the columns path and speaker, a trial list with labels, or --turns."
    )


def _check_pattern_covers_speakers(pattern: PathPattern, names: Sequence[str]) -> None:
    """`{speaker}/*` would take the sessions of speaker/session/file for speakers."""
    group, above = pattern.fields.index("speaker") + 1, defaultdict(set)
    for match in filter(None, map(pattern.match, names)):
        if "/" in match.string[match.end(group) :]:
            above[match[group]].add(match.string[: match.start()])
    if len(set().union(*above.values())) > 1:
        raise InputError(
            f"The pattern {pattern.text} matches the end of each path, so it takes {min(above)} in "
            f"{min(above[min(above)])} for a speaker, and passes over "
            f"{counted(len(set().union(*above.values())), 'folder')} above. Give it a part for each level of folders, "
            "with * for a level that means nothing."
        )

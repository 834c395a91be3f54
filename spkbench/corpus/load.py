"""From the corpus that a user names to a `Corpus`."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from spkbench.corpus.audio.degradation import SIDE_OPTIONS, Degradation
from spkbench.corpus.audio.probing import probe_files
from spkbench.corpus.audio.recording import parse_channel
from spkbench.corpus.builder import CorpusBuilder, CorpusReport
from spkbench.corpus.corpus import Corpus
from spkbench.corpus.entries import Entry, RecordingList, attach_audio, counted, examples
from spkbench.corpus.layouts.cells import label_name
from spkbench.corpus.layouts.folders import AUDIO_SUFFIXES, UnknownSpeakersError, read_folder, readable
from spkbench.corpus.layouts.kaldi import read_kaldi
from spkbench.corpus.layouts.manifest import read_manifest
from spkbench.corpus.layouts.patterns import PathPattern
from spkbench.corpus.layouts.speakers import label_speakers
from spkbench.corpus.protocol.segmenting import STANDARD_SECONDS
from spkbench.corpus.turns import split_by_turns
from spkbench.errors import InputError, check_integer, check_number
from spkbench.runtime.cache import Cache

_LAYOUTS = (
    "A corpus is a folder of speaker/session/file or speaker/file, any folder of audio with --pattern, a Kaldi data "
    "directory, a CSV, TSV, xlsx or JSON manifest with the columns path and speaker, or the word simulated."
)


def load_corpus(
    source: str | Path = "simulated",
    *,
    pattern: str | None = None,
    speakers: str | Path | None = None,
    turns: str | Path | None = None,
    segment_seconds: float | None = None,
    join_by: str | None = None,
    trials: str | Path | None = None,
    enrolment: str | Path | None = None,
    background: str | Path | None = None,
    background_pattern: str | None = None,
    background_turns: str | Path | None = None,
    channel: str | int | None = None,
    enrol_condition: str | None = None,
    test_condition: str | None = None,
    seed: int = 0,
    cache: Cache | None = None,
    needs_background: bool = True,
    keep_unusable: bool = False,
) -> Corpus:
    """Read a folder, manifest or Kaldi directory, or make the simulated voices.

    Parameters
    ----------
    source
        The folder or file, or the word "simulated".
    pattern
        Where the labels stand in each file's name or path, such as "{speaker}_{sentence}_*".
    speakers
        A table with a row for each speaker, which gives their sex and any further columns.
    turns
        Who speaks when in conversations: an RTTM file, or a folder with a TextGrid or table of turns for each file.
    segment_seconds
        Join or cut each recording session into segments of about this length.
    join_by
        Conditions, separated by commas, in which the recordings of a joined segment must agree.
    trials, enrolment
        A trial list, and the segments of its models if they have names of their own.
    background, background_pattern, background_turns
        Another corpus to train on, and its own pattern and turns.
    channel
        A or B, or a number from 1, for files whose channels differ.
    enrol_condition, test_condition
        What to put that side of every trial through, such as "g711,snr=15,seconds=10". Training audio stays as it is.
    seed
        For the split of speakers, the folds, any sample of trials and any added noise.
    cache
        Where what is found out about each file is remembered.
    needs_background
        False if nothing will be trained on the corpus, so that every speaker may be evaluated.
    keep_unusable
        Keep the trials of recordings that cannot be used, so that a validation can count them.

    Returns
    -------
    Corpus
        Its `segments` has a row for each segment, and its `reading` says what was taken for what.

    Raises
    ------
    InputError
        With every problem that was found.

    Examples
    --------
    >>> import soundfile
    >>> for seed, name in enumerate(f"{who}_{mood}.wav" for who in "abcd" for mood in ("sad", "glad")):
    ...     soundfile.write(name, np.random.default_rng(seed).normal(0, 0.1, 8000), 8000)
    >>> load_corpus(".", pattern="{speaker}_{emotion}").conditions
    ['emotion']
    """
    return inspect_corpus(**locals()).accepted()


def inspect_corpus(source: str | Path, **options: Any) -> CorpusReport:
    """As `load_corpus`, whose keywords it takes, but a corpus with problems still tells what was understood of it."""
    settings: dict[str, Any] = {"source": source, **(load_corpus.__kwdefaults__ or {}), **options}
    cache, rules = settings.pop("cache"), {name: settings.pop(name) for name in ("needs_background", "keep_unusable")}
    seconds, channel, pattern = settings["segment_seconds"], settings["channel"], settings["pattern"]
    background, background_pattern = settings["background"], settings["background_pattern"]
    check_integer("seed", settings["seed"], 0)
    parse_channel(channel)
    if seconds is not None:
        check_number("segment_seconds", seconds, 0.5)
    files = {name: absolute(settings[name]) for name in ("trials", "enrolment", "background", "speakers")}
    turns = {name: absolute(settings.pop(name)) for name in ("turns", "background_turns")}
    settings |= {name: path and str(path) for name, path in files.items()}
    settings |= {name: str(path) for name, path in turns.items() if path}
    settings |= {"segment_seconds": seconds and float(seconds), "seed": int(settings["seed"])}
    settings["channel"] = None if channel is None else str(channel)
    for option in SIDE_OPTIONS:
        if condition := Degradation.parse(option, settings.pop(option)):
            settings[option] = str(condition)
    if source == "simulated":
        return _simulated(settings)
    if not (root := absolute(source)):
        raise InputError(f"No corpus is named. {_LAYOUTS}")
    if background == "simulated":
        raise InputError("Simulated voices cannot be the background of real ones. Name a corpus of recordings.")
    if (background_pattern or turns["background_turns"]) and not background:
        option = "pattern" if background_pattern else "turns"
        raise InputError(f"--background-{option} labels the files of another corpus. Name it with --background.")
    cache = cache or Cache()
    main, other = _read_source(root, pattern, cache, turns["turns"], has_trials=bool(files["trials"])), None
    if files["background"] and pattern and not background_pattern and not turns["background_turns"]:
        other = _read_background_by_either(files["background"], pattern, main, cache)
    elif files["background"]:
        other = _read_source(files["background"], background_pattern, cache, turns["background_turns"])
    if files["speakers"]:
        label_speakers(main, files["speakers"])
        if other and other.naming and other.naming == main.naming:
            label_speakers(other, files["speakers"], must_fit=False)
    if join_by := settings["join_by"]:
        settings["join_by"] = _conditions_to_join_by(join_by, main, bool(seconds or main.standard))
    for listing in filter(None, (main, other)):
        _keep_one_microphone(listing)
        _name_unused_files(listing, [path for path in files.values() if path])
    return CorpusBuilder(
        root.resolve().name,
        main,
        other,
        files["trials"],
        files["enrolment"],
        settings["seed"],
        settings | {"source": str(root)},
        lambda entries: attach_audio(entries, probe_files((e.path for e in entries if not e.fault), cache), channel),
        seconds=seconds or (STANDARD_SECONDS if main.standard else None),
        background_seconds=seconds or (STANDARD_SECONDS if other and other.standard else None),
        **rules,
    ).run()


def absolute(path: str | Path | None) -> Path | None:
    return Path(path).expanduser().absolute() if path else None


def _simulated(settings: dict[str, Any]) -> CorpusReport:
    from spkbench.corpus.simulated import simulate

    taken = ("source", "segment_seconds", "seed", *SIDE_OPTIONS)
    if given := [name for name, value in settings.items() if value and name not in taken]:
        option = given[0].replace("_", "-")
        raise InputError(f"The simulated voices take no --{option}. Name a corpus of recordings, or leave it out.")
    corpus = simulate(seed=settings["seed"], segment_seconds=settings["segment_seconds"])
    corpus = replace(corpus, seed=settings["seed"], settings=settings)
    return CorpusReport(corpus.name, corpus.layout, corpus=corpus)


def _is_kaldi(path: Path) -> bool:
    return path.name in ("wav.scp", "utt2spk") or (path / "wav.scp").exists() or (path / "utt2spk").exists()


def _read_source(
    path: Path, pattern_text: str | None, cache: Cache, turns: Path | None = None, has_trials: bool = False
) -> RecordingList:
    pattern = PathPattern(pattern_text) if pattern_text else None
    if not path.exists():
        raise InputError(f"{path} does not exist. {_LAYOUTS}")
    if path.is_dir() and not _is_kaldi(path):
        listing = read_folder(path, pattern, has_trials or bool(turns))
        if not listing.entries:
            raise InputError(f"{path} holds no audio files. {_LAYOUTS}")
    else:
        listing = _read_list(path, pattern, cache, needs_speakers=not turns)
    if turns:
        split_by_turns(listing, turns, cache)
    if listing.speaker_table:
        label_speakers(listing, listing.speaker_table, must_fit=False)
    return listing


def _read_list(path: Path, pattern: PathPattern | None, cache: Cache, needs_speakers: bool) -> RecordingList:
    if _is_kaldi(path):
        listing = read_kaldi(path if path.is_dir() else path.parent)
    elif path.suffix[1:].lower() in AUDIO_SUFFIXES | {"zip", "tar", "tgz", "xls", "ods"} or ".tar" in path.suffixes:
        is_audio = path.suffix[1:].lower() in AUDIO_SUFFIXES
        single = " Notebook 1 takes single recordings, as its parameter recordings." if is_audio else ""
        raise InputError(f"{path} is a {path.suffix} file, which is not a corpus. {_LAYOUTS}{single}")
    else:
        listing = read_manifest(path, True, needs_speakers and not (pattern and "speaker" in pattern.fields), cache)
    if (entries := listing.entries) and not any(os.path.lexists(entry.path) for entry in entries):
        listing.problems.append(
            f"No file that {path} lists was found, such as {entries[0].path}. Relative paths were tried from "
            f"{' and '.join(dict.fromkeys(map(str, listing.folders)))}. If the list or the audio has moved, put the "
            "list where its paths start, or correct them."
        )
    if pattern and entries:
        paths = [readable(entry.path).replace("\\", "/") for entry in entries]
        pattern.label(listing, paths, [entry.name for entry in entries])
    return listing


def _read_background_by_either(path: Path, pattern: str, main: RecordingList, cache: Cache) -> RecordingList:
    """The corpus's pattern also serves a background folder that it fits, unless that has a layout of its own."""
    if not path.is_dir() or _is_kaldi(path):
        return _read_source(path, None, cache)
    try:
        own = _read_source(path, None, cache)
    except UnknownSpeakersError:
        own = None
    if own and own.naming:
        return own
    try:
        patterned = _read_source(path, pattern, cache)
    except InputError as error:
        if own:
            return own
        raise InputError(f"The background's speakers are unknown; give --background-pattern. {error}") from error
    if own and sum(not entry.fault for entry in patterned.entries) <= len(own.entries) / 2:
        return own
    if own and any(a.speaker != b.speaker and not b.fault for a, b in zip(own.entries, patterned.entries, strict=True)):
        raise InputError(
            f"The folders of the background {path} name other speakers than the pattern {pattern} finds there. Say "
            "which are meant with --background-pattern; '{speaker}/**' takes the folders."
        )
    patterned.naming = main.naming = pattern
    return patterned


def _conditions_to_join_by(text: str, listing: RecordingList, joins: bool) -> str:
    names = [label_name(name, is_condition=True) for name in text.split(",")]
    known = sorted({name for entry in listing.entries for name in entry.conditions})
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"--join-by names {unknown[0]!r}, but the corpus's conditions are: {', '.join(known) or 'none'}."
        )
    if not joins:
        raise InputError("--join-by says which recordings may be joined into a segment. Give --segment-seconds too.")
    return ",".join(names)


def _keep_one_microphone(listing: RecordingList) -> None:
    """Files that differ only in `mic1` and `mic2` are one recording. Known sessions already keep such files apart."""
    first: dict[tuple[object, ...], Entry] = {}
    spare = {}
    for entry in sorted((e for e in listing.entries if "mic" in e.path.lower()), key=lambda entry: entry.path):
        take = re.sub(r"(?i)(?<![a-z])mic[-_]?\d(?=\.\w+$)", "", entry.path)
        if take != entry.path and not entry.session and not entry.fault:
            kept = first.setdefault((take, "" if entry.anonymous else entry.speaker, entry.start, entry.end), entry)
            if kept.path != entry.path:
                kept.aliases += (entry.name, Path(entry.path).name, *entry.aliases)
                spare[entry] = kept
    if spare:
        listing.entries = [entry for entry in listing.entries if entry not in spare]
        cases = examples((f"{entry.name} is {kept.name}" for entry, kept in spare.items()), 2)
        listing.reading.append(
            f"Not used: {counted(len(spare), 'file')} with the same recording from another microphone ({cases})."
        )


def _name_unused_files(listing: RecordingList, given: list[Path]) -> None:
    used = set(map(str, [*given, listing.speaker_table]))
    kinds = defaultdict(list)
    for path, name, kind in listing.unused:
        if path not in used:
            kinds[kind].append(name)
    if kinds:
        counts = ", ".join(f"{len(names):,} {kind} ({examples(names, 2)})" for kind, names in sorted(kinds.items()))
        listing.reading.append(f"These files are not used, since they are not named as audio: {counts}.")

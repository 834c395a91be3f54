"""The same audio in several places: a copy is used once, an announcement is left out, and overlaps are kept apart."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from spkbench.corpus.audio.probing import SHORTEST_SECONDS
from spkbench.corpus.audio.recording import Piece
from spkbench.corpus.entries import Entry, counted, examples, side_of
from spkbench.corpus.protocol.pairing import keep_trials
from spkbench.corpus.protocol.trials import Split

COPY = "is the same audio as "
WIDEBAND_RATE = 16_000
Pairs = list[tuple[int, int]]
Parts = Sequence[tuple[str, float]]  # the recordings that a segment was joined or cut from: name, and seconds taken
_PREFERENCE = {"enrol": 0, "evaluation": 1, "test": 2, "": 3, "development": 4, "background": 5}
# How far the ends of a whole copy may lie from the original's, both together. Lossy formats add silence.
_SLACK_SECONDS, _SLACK_SHARE = 0.25, 0.05
_MATCHED_SHARE = 0.7  # of a whole copy, in which the fingerprints must agree
_MANY_SPEAKERS = 3  # a stretch in the recordings of so many is none of theirs


def merged(labels: Iterable[Hashable], pairs: Pairs) -> np.ndarray:
    """(N,) a number for each row, which is the same for rows that equal labels and the pairs connect."""
    codes = pd.factorize(pd.Series(labels))[0]
    ends = codes[np.array(pairs, int).reshape(-1, 2)].T
    graph = coo_array((np.ones(len(pairs)), tuple(ends)), shape=(len(codes), len(codes)))
    return connected_components(graph, directed=False)[1][codes]


def overlapping_cuts(segments: Sequence[Sequence[Piece]]) -> Pairs:
    """Pairs that connect all the segments whose pieces overlap in a file by more than the rounding of their times."""
    cuts = defaultdict(list)
    for row, pieces in enumerate(segments):
        for piece in pieces:
            cuts[piece.file.digest, piece.channel, piece.file.rate].append((piece.start, piece.stop, row))
    pairs = []
    for (*_, rate), of_file in cuts.items():
        reach, furthest = 0, -1
        for start, stop, row in sorted(of_file):
            if min(reach, stop) - start > SHORTEST_SECONDS * rate and row != furthest:
                pairs.append((furthest, row))
            reach, furthest = max((reach, furthest), (stop, row))
    return pairs


def whole_copies(segments: Sequence[Parts], shared: np.ndarray) -> list[tuple[str, str]]:
    """The pairs of recordings that are the same from end to end, by what `shared_audio` found in the segments."""
    matched: dict[tuple[str, str], dict[tuple[int, int], float]] = defaultdict(dict)
    ends = [np.cumsum([0, *(seconds for _, seconds in parts)]) for parts in segments]
    for (i, j), (start, stop, delay) in zip(shared[:, :2].tolist(), shared[:, 2:5] / 1000, strict=True):
        others = ends[j] - delay
        for part, (name, length) in enumerate(segments[i]):
            first, last = ends[i][part : part + 2]
            other = int(others[1:-1].searchsorted((first + last) / 2))
            fits = abs(others[other] - first) + abs(others[other + 1] - last) <= _slack(length)
            if fits and min(stop, last) - max(start, first) >= _MATCHED_SHARE * length:
                matched[name, segments[j][other][0]][i, part] = length
    # A long recording was cut into several segments, and most of those must match.
    lengths: dict[str, float] = defaultdict(float)
    for name, seconds in (part for parts in segments for part in parts):
        lengths[name] += seconds
    return [
        (one, other)
        for (one, other), parts in matched.items()
        if one != other
        and abs(lengths[one] - lengths[other]) <= _slack(lengths[one])
        and sum(parts.values()) >= _MATCHED_SHARE * lengths[one]
    ]


def _slack(seconds: float) -> float:
    return _SLACK_SECONDS + _SLACK_SHARE * seconds


def announcements(speakers: np.ndarray, seconds: np.ndarray, shared: np.ndarray) -> dict[int, np.ndarray]:
    """For each of N rows that has any, the stretches (K, 2) in seconds that cannot be its own speaker's.

    Such a stretch is shared by many speakers, or was put into two speakers' recordings. `speakers` and `seconds` are
    (N,), and `shared` is what `shared_audio` found.
    """
    (i, j), (delay, start, stop) = shared[:, :2].T, shared[:, 4:7].T / 1000
    start, stop = np.maximum(start, -delay), np.minimum.reduce([stop, seconds[i], seconds[j] - delay])
    found = pd.DataFrame({"row": [*i, *j], "start": [*start, *start + delay], "stop": [*stop, *stop + delay]})
    found = found.sort_values(["row", "start"])
    # Each match has its own idea of the ends. Those that overlap in one row are one place.
    reach = found.groupby("row")["stop"].cummax().groupby(found["row"]).shift()
    found = found.assign(place=(~(found["start"] < reach)).cumsum()).sort_index()
    found["sound"] = merged(found["place"], [(n, n + len(shared)) for n in range(len(shared))])
    found["speaker"], found["inserted"] = speakers[found["row"]], np.tile(shared[:, 7] > 0, 2)
    by_sound = found.groupby("sound")
    people, inserted = by_sound["speaker"].transform("nunique"), by_sound["inserted"].transform("all")
    places = found[(people >= _MANY_SPEAKERS) | ((people > 1) & inserted)].groupby(["row", "place"])
    return {row: own.to_numpy() for row, own in places[["start", "stop"]].median().groupby("row")}


def shortened(parts: Parts, stretches: np.ndarray) -> Parts:
    """The parts of a segment after the stretches (K, 2) are cut out of it."""
    ends = np.cumsum([0, *(seconds for _, seconds in parts)])
    ends -= (np.clip(ends[:, None], *stretches.T) - stretches[:, 0]).sum(axis=1)
    return tuple(zip((name for name, _ in parts), np.diff(ends).tolist(), strict=True))


def find_copies(entries: Sequence[Entry], labels: Iterable[Hashable]) -> dict[Entry, Entry]:
    """Each spare copy, and the entry with its label that stands for it.

    The copy kept is an evaluated one, then the one among more of its speaker's and session's audio, then the one of
    wider band and less compression. Names decide the rest.
    """
    sizes = Counter(entry.speaker for entry in entries)
    session_sizes = Counter((entry.speaker, entry.session) for entry in entries)

    def preference(entry: Entry) -> tuple[object, ...]:
        company = -sizes[entry.speaker], -session_sizes[entry.speaker, entry.session]
        quality = [(-min(file.rate, WIDEBAND_RATE), -file.size / file.frames) for _, file, *_ in entry.pieces[:1]]
        return _PREFERENCE[entry.role], company, quality, len(entry.name), entry.name

    labelled, kept = list(zip(entries, labels, strict=True)), dict[Hashable, Entry]()
    for entry, label in labelled:
        kept[label] = min(kept[label], entry, key=preference) if label in kept else entry
    return {entry: kept[label] for entry, label in labelled if entry is not kept[label]}


def leak_problems(pairs: Iterable[Iterable[tuple[str, str]]]) -> list[str]:
    """From the names and roles of recordings that share audio. If that crosses a split, so does its speaker."""
    crossing = (sorted((side_of(role), name) for name, role in pair) for pair in pairs)
    leaks = {f"{a} ({side}) shares audio with {b} ({other})" for (side, a), (other, b) in crossing if side != other}
    if not leaks:
        return []
    return [
        f"The same audio, and so the same speaker, is on both sides of the split in {counted(len(leaks), 'case')}, "
        f"a leak that would flatter the results: {examples(sorted(leaks), 3)}. Keep each speaker on one side."
    ]


def within(split: Split, groups: np.ndarray) -> np.ndarray:
    """(n,) whether each trial's test is in the same group as a segment of its model. `groups` numbers the rows."""
    trials, count = split.trials, int(groups.max(initial=0)) + 1
    enrolled = [model * count + int(groups[row]) for model, rows in enumerate(split.models) for row in rows]
    return np.isin(trials.model_rows.astype(np.int64) * count + groups[split.tests][trials.test_rows], enrolled)


def redirect(split: Split, new_rows: np.ndarray, speakers: np.ndarray, recordings: np.ndarray) -> Split:
    """The listed trials after row i became `new_rows[i]`, which is a row of `speakers` and `recordings`.

    A trial goes if it now scores a recording against itself, repeats another, or uses another speaker's copy.
    """
    trials = split.trials
    assert trials.model_speakers is not None and trials.test_speakers is not None
    models = tuple(tuple(sorted({int(new_rows[row]) for row in rows})) for rows in split.models)
    tests = new_rows[split.tests].astype(np.int64)
    owners = zip(models, trials.model_speakers, strict=True)
    model_holds = np.array([(speakers[list(rows)] == owner).all() for rows, owner in owners], bool)
    test_holds = speakers[tests] == trials.test_speakers
    numbers: dict[tuple[int, ...], int] = {}
    distinct = np.array([numbers.setdefault(rows, len(numbers)) for rows in models], np.int64)
    pairs = distinct[trials.model_rows] * len(speakers) + tests[trials.test_rows]
    split = replace(split, models=models, tests=tests)
    valid = np.flatnonzero(model_holds[trials.model_rows] & test_holds[trials.test_rows] & ~within(split, recordings))
    return keep_trials(split, valid[~pd.Index(pairs[valid]).duplicated()])

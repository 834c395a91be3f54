"""Joining short files and cutting long ones into segments of about one length."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from spkbench.corpus.audio.recording import Piece
from spkbench.corpus.entries import Entry, examples

STANDARD_SECONDS = 30.0
PART = "/part-"
MIXED = "(mixed)"  # a condition in which the recordings of a joined segment differ
_REMAINDER = 1 / 3  # of a segment, to be worth keeping


def make_segments(entries: list[Entry], seconds: float, join_by: str | None = None) -> list[Entry]:
    """Segments named speaker/session/part-001 and so on. None spans two speakers, sessions or roles.

    Nor does one span two values of the conditions that `join_by` names, with commas between them.
    """
    groups = defaultdict(list)
    for entry in entries:
        apart = tuple(entry.conditions.get(name, "") for name in (join_by or "").split(","))
        groups[entry.speaker, entry.session, entry.role, entry.models, apart].append(entry)
    segments = []
    counts: dict[str, int] = defaultdict(int)
    for (speaker, session, *_), members in sorted(groups.items()):
        members.sort(key=lambda entry: (entry.path, entry.pieces[0].start, entry.pieces[0].channel))
        stem = f"{speaker}/{session}" if session else speaker
        for parts in _arrange(members, seconds):
            counts[stem] += 1
            name, pieces = f"{stem}{PART}{counts[stem]:03}", tuple(piece for part in parts for piece in part.pieces)
            values = {key: {part.conditions.get(key, "") for part in parts} for p in parts for key in p.conditions}
            conditions = {key: MIXED if len(found) > 1 else min(found) for key, found in values.items()}
            origins = tuple(origin for part in parts for origin in part.origins)
            segment = replace(members[0], name=name, aliases=(), pieces=pieces, origins=origins, conditions=conditions)
            segments.append(replace(segment, parts=tuple((part.name, part.seconds) for part in parts)))
    return segments


def describe_mixing(segments: list[Entry]) -> list[str]:
    """A sentence on the conditions whose values were mixed by joining, if any were."""
    mixed = Counter(name for segment in segments for name, value in segment.conditions.items() if value == MIXED)
    if not mixed:
        return []
    counts = examples((f"{name} in {count:,}" for name, count in mixed.items()), 12)
    return [
        f"Some of the {len(segments):,} segments join recordings that differ in a condition, which is then {MIXED}: "
        f"{counts}. --join-by keeps a condition's values apart."
    ]


def _arrange(entries: list[Entry], seconds: float) -> Iterator[tuple[Entry, ...]]:
    """Whole pieces are joined until they reach `seconds`; one that holds a segment and a remainder is cut."""
    least, tolerance = seconds * _REMAINDER, 1e-9
    joined: list[Entry] = []
    held = 0.0
    for entry in entries:
        if entry.seconds >= seconds + least - tolerance:
            cuts = (replace(entry, pieces=pieces) for pieces in _cut(entry.pieces, seconds))
            yield from ((cut,) for cut in cuts if cut.seconds >= least - tolerance)
            continue
        joined.append(entry)
        held += entry.seconds
        if held >= seconds - tolerance:
            yield tuple(joined)
            joined, held = [], 0.0
    if held >= least - tolerance:
        yield tuple(joined)


def _cut(pieces: tuple[Piece, ...], seconds: float) -> list[tuple[Piece, ...]]:
    """The pieces of one file, taken as one stretch and cut after every `seconds`."""
    step, before, cuts = round(seconds * pieces[0].file.rate), 0, defaultdict(list)
    for piece in pieces:
        for number, start in enumerate(range(piece.start - before % step, piece.stop, step), before // step):
            cuts[number].append(piece._replace(start=max(start, piece.start), stop=min(start + step, piece.stop)))
        before += piece.stop - piece.start
    return [tuple(cut) for cut in cuts.values()]

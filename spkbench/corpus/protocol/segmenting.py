"""Joining short files and cutting long ones into segments of about one length."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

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
            name, pieces = f"{stem}{PART}{counts[stem]:03}", tuple(part.pieces[0] for part in parts)
            values = {key: {part.conditions.get(key, "") for part in parts} for p in parts for key in p.conditions}
            conditions = {key: MIXED if len(found) > 1 else min(found) for key, found in values.items()}
            origins = tuple(origin for part in parts for origin in part.origins)
            segment = replace(members[0], name=name, aliases=(), pieces=pieces, origins=origins, conditions=conditions)
            segments.append(segment)
    return segments


def describe_mixing(segments: list[Entry]) -> list[str]:
    """A sentence on the conditions whose values were mixed by joining, if any were."""
    mixed = Counter(name for segment in segments for name, value in segment.conditions.items() if value == MIXED)
    counts = examples((f"{name} in {count:,}" for name, count in mixed.items()), 12)
    return [
        f"Some of the {len(segments):,} segments join recordings that differ in a condition, which is then {MIXED}: "
        f"{counts}. --join-by keeps a condition's values apart."
    ] * bool(mixed)


def _arrange(entries: list[Entry], seconds: float) -> Iterator[tuple[Entry, ...]]:
    """Whole pieces are joined until they reach `seconds`; one that holds a segment and a remainder is cut."""
    least, tolerance = seconds * _REMAINDER, 1e-9
    joined: list[Entry] = []
    held = 0.0
    for entry in entries:
        piece = entry.pieces[0]
        if piece.seconds >= seconds + least - tolerance:
            step = round(seconds * piece.file.rate)
            for start in range(piece.start, piece.stop, step):
                cut = piece._replace(start=start, stop=min(start + step, piece.stop))
                if cut.seconds >= least - tolerance:
                    yield (replace(entry, pieces=(cut,)),)
            continue
        joined.append(entry)
        held += piece.seconds
        if held >= seconds - tolerance:
            yield tuple(joined)
            joined, held = [], 0.0
    if held >= least - tolerance:
        yield tuple(joined)

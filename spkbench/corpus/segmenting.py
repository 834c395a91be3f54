"""Joining short files and cutting long ones into segments of about one length."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from spkbench.corpus.entries import Entry
from spkbench.corpus.recording import Piece

STANDARD_SECONDS = 30.0
PART = "/part-"
_REMAINDER = 1 / 3  # of a segment, to be worth keeping


def make_segments(entries: list[Entry], seconds: float) -> list[Entry]:
    """Segments named speaker/session/part-001 and so on. None spans two speakers, sessions or roles."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.speaker, entry.session, entry.role, entry.models].append(entry)
    segments = []
    counts: dict[str, int] = defaultdict(int)
    for (speaker, session, _, _), members in sorted(groups.items()):
        members.sort(key=lambda entry: (entry.path, entry.pieces[0].start, entry.pieces[0].channel))
        stem = f"{speaker}/{session}" if session else speaker
        for pieces in _arrange([entry.pieces[0] for entry in members], seconds):
            counts[stem] += 1
            segments.append(replace(members[0], name=f"{stem}{PART}{counts[stem]:03}", aliases=(), pieces=pieces))
    return segments


def _arrange(pieces: list[Piece], seconds: float) -> Iterator[tuple[Piece, ...]]:
    """Whole pieces are joined until they reach `seconds`; one that holds a segment and a remainder is cut."""
    least, tolerance = seconds * _REMAINDER, 1e-9
    joined: list[Piece] = []
    held = 0.0
    for piece in pieces:
        if piece.seconds >= seconds + least - tolerance:
            step = round(seconds * piece.file.rate)
            for start in range(piece.start, piece.stop, step):
                cut = piece._replace(start=start, stop=min(start + step, piece.stop))
                if cut.seconds >= least - tolerance:
                    yield (cut,)
            continue
        joined.append(piece)
        held += piece.seconds
        if held >= seconds - tolerance:
            yield tuple(joined)
            joined, held = [], 0.0
    if held >= least - tolerance:
        yield tuple(joined)

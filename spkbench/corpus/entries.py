"""What every layout is read into, and how its problems are told."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from spkbench.corpus.audio.decoding import Undecodable
from spkbench.corpus.audio.probing import AudioFile
from spkbench.corpus.audio.recording import Piece, Turns, parse_channel, take_pieces
from spkbench.errors import InputError

EVALUATED = ("enrol", "test", "evaluation")
ROLES = ("background", "development", *EVALUATED)
SEGMENT_COLUMNS = ("segment", "speaker", "session", "sex", "role", "seconds", "row")  # any other is a condition


@dataclass(slots=True, eq=False)
class Entry:
    """A file, a stretch of one or an imported vector, with its labels; after joining or cutting, a segment."""

    name: str
    speaker: str
    session: str = ""
    sex: str = ""
    role: str = ""
    path: str = ""
    channel: int | None = None  # from 0; the file must have it
    side: int | None = None  # the side of a call, which may have been saved as a file of its own
    start: float | None = None
    end: float | None = None
    turns: Turns | None = None  # the speaker's share of a conversation
    models: tuple[str, ...] = ()  # those that it enrols
    aliases: tuple[str, ...] = ()  # what else a trial list may call it
    pieces: tuple[Piece, ...] = ()
    parts: tuple[tuple[str, float], ...] = ()  # of a segment: the name of each recording in it, and its seconds there
    origins: tuple[str, ...] = ()  # entries with one in common share audio, as an utterance and its altered copies do
    fault: str = ""  # why it cannot be used, worded to follow its name
    anonymous: bool = False  # its speaker is unknown, and its own name stands in
    row: int = -1  # among imported vectors
    made_from: tuple[Piece, ...] = ()  # the audio of an imported vector, where its labels say
    conditions: dict[str, str] = field(default_factory=dict)  # further labels, such as the emotion

    @property
    def seconds(self) -> float:
        return sum(piece.seconds for piece in self.pieces)


@dataclass
class RecordingList:
    layout: str
    entries: list[Entry] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Sentences on which column or folder level was taken for what, and which columns and files were not used.
    reading: list[str] = field(default_factory=list)
    unused: list[tuple[str, str, str]] = field(default_factory=list)  # a folder's other files: path, name and kind
    folders: list[Path] = field(default_factory=list)  # where a list's relative paths may start
    speaker_table: Path | None = None  # one that lies in a folder
    naming: str = ""  # two listings that agree in this give one person the same name
    standard: bool = False  # LibriSpeech: roles and segment length come from the standard protocol


def attach_audio(entries: Iterable[Entry], files: Mapping[str, AudioFile], channel: str | int | None) -> None:
    """Gives each entry its pieces, or its fault. `channel` serves files of several channels whose entries name none."""
    usual = parse_channel(channel)
    for entry in (entry for entry in entries if not entry.fault):
        file, wanted = files[entry.path], entry.channel
        if wanted is None and file.channels > 1:
            wanted = usual if entry.side is None else entry.side
        try:
            stretches = entry.turns.used if entry.turns else [(entry.start or 0, entry.end)]
            entry.pieces = take_pieces(entry.path, file, wanted, stretches)
        except Undecodable as error:
            entry.fault = str(error)
            if file.fault and Path(entry.path).name not in entry.name:
                entry.fault = f"is in {entry.path}, which {error}"


def sharing_origins(entries: Iterable[Entry]) -> list[tuple[int, int]]:
    """Pairs of positions that connect all the entries which have an origin in common."""
    firsts: dict[str, int] = {}
    pairs = ((firsts.setdefault(origin, row), row) for row, entry in enumerate(entries) for origin in entry.origins)
    return [(first, row) for first, row in pairs if first != row]


def examples(items: Iterable[object], most: int = 5) -> str:
    """The first few, and how many more there are."""
    texts = [str(item) for item in items]
    return "; ".join(texts[:most]) + (f"; and {len(texts) - most:,} more" if len(texts) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def side_of(role: str) -> str:
    """The three parts of a corpus that must share no speaker."""
    return "evaluation" if role in EVALUATED else role


@contextmanager
def noting(faults: list[str], place: str) -> Iterator[None]:
    """An `InputError` in the block joins `faults`, so that all of a file's mistakes can be told at once."""
    try:
        yield
    except InputError as error:
        faults.append(f"{place}: {str(error).rstrip('.')}")


def line_problems(path: object, faults: list[str]) -> list[str]:
    """One problem for all of a file's bad lines, each given as 'line 3: ...'."""
    return [f"{path} has {counted(len(faults), 'line')} to correct: {examples(faults, 10)}."] if faults else []

"""Finding the recording that a trial list means, however it spells the name."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import product

from spkbench.corpus.entries import Entry
from spkbench.corpus.layouts.folders import AUDIO_SUFFIXES

_DEEPEST = 20  # folders; each depth that is asked for costs an index


def name_parts(name: str) -> tuple[str, ...]:
    """A path's folders and stem. Lists often give the extension of another copy of the corpus, or none."""
    name = unicodedata.normalize("NFC", name)  # macOS stores accents apart from their letters
    stem, dot, suffix = name.rpartition(".")
    plain = stem if dot and suffix.lower() in AUDIO_SUFFIXES else name
    return tuple(part for part in plain.replace("\\", "/").split("/") if part not in ("", "."))


def split_side(name: str) -> tuple[str, int | None]:
    """NIST writes side A of the call `jaaa` as `jaaa:A`."""
    if name[-2:].lower() in (":a", ":b"):
        return name[:-2], "ab".index(name[-1].lower())
    return name, None


class NameIndex:
    """Tries a name as it stands, then as the end of a path, then without regard to letter case."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._indexes: dict[tuple[str, int, bool], dict[str, list[Entry]]] = {}

    def find(self, name: str) -> list[Entry]:
        """Every entry that fits best: one, unless the name is missing or ambiguous."""
        call, side = split_side(name)
        if side is None:
            return self._find(name)
        for joint in ":-_":
            if found := self._find(f"{call}{joint}{'AB'[side]}"):
                return found
        found = self._find(call)
        on_side = [entry for entry in found if _side(entry) == side]
        return on_side or [entry for entry in found if _side(entry) is None]

    def _find(self, name: str) -> list[Entry]:
        for found in self._attempts(name):
            if found:  # a row that was pasted twice is not an ambiguity
                return list({(e.path or e.name, e.speaker, _side(e), e.start, e.end): e for e in found[::-1]}.values())
        return []

    def _attempts(self, name: str) -> Iterator[list[Entry] | None]:
        yield self._index("name").get(name)
        for folded in (False, True):
            parts = name_parts(name.casefold() if folded else name)
            if not parts or parts[-1].casefold() not in self._stems:
                continue
            yield self._index("whole", folded=folded).get("/".join(parts))
            if len(parts) < _DEEPEST:
                yield self._index("tail", len(parts), folded).get("/".join(parts))
            for start in range(1, len(parts) - 1):  # the list was written above the corpus, or on another machine
                yield self._index("whole", folded=folded).get("/".join(parts[start:]))
        if "-" in name:
            yield self._index("dashed").get("/".join(name_parts(name)))
        parts = name_parts(name)  # or the corpus has such ids, and the list has the paths
        for depth, joint in product((3, 2), ("-", "--", "_")) if len(parts) > 1 else ():
            yield self._index("tail", 1).get(joint.join(parts[-depth:]))

    @cached_property
    def _stems(self) -> set[str]:
        """Spares the indexes for words that name nothing, such as labels."""
        texts = (text for entry in self._entries for text in (entry.name, entry.path, *entry.aliases) if text)
        return {stem.casefold() for text in texts for stem in name_parts(text)[-1:]}

    def _index(self, kind: str, depth: int = 0, folded: bool = False) -> dict[str, list[Entry]]:
        """Built when first needed, since most lists match at the first attempt."""
        if (kind, depth, folded) not in self._indexes:
            index = self._indexes[kind, depth, folded] = defaultdict(list)
            for entry, keys in zip(self._entries, self._keys(kind, depth), strict=True):
                for key in {key.casefold() for key in keys} if folded else keys:
                    index[key].append(entry)
        return self._indexes[kind, depth, folded]

    def _keys(self, kind: str, depth: int) -> Iterator[set[str]]:
        if kind == "name":
            return ({entry.name} for entry in self._entries)
        if kind == "whole":
            return ({"/".join(name_parts(text)) for text in (e.name, *e.aliases)} for e in self._entries)
        if kind == "dashed":  # Kaldi's recipes turn speaker/session/file into speaker-session-file
            return ({"-".join(parts[-count:]) for parts in paths for count in (2, 3)} for paths in self._paths)
        return ({"/".join(parts[-depth:]) for parts in paths} for paths in self._paths)

    @cached_property
    def _paths(self) -> list[list[tuple[str, ...]]]:
        return [[name_parts(text) for text in (entry.name, entry.path) if text] for entry in self._entries]


def _side(entry: Entry) -> int | None:
    return entry.channel if entry.side is None else entry.side

"""Labels taken from file names and paths by a pattern such as `{speaker}_{sentence}_*`."""

import re
from collections.abc import Sequence

from spkbench.corpus.entries import Entry, RecordingList, examples, noting
from spkbench.corpus.layouts.cells import label_name, set_labels
from spkbench.errors import InputError

_SYNTAX = (
    "Write {name} for a label, {name:3} for one of three characters, {name:*} for one that may hold the punctuation "
    "beside it, * for text to pass over, and / between folders."
)
_MOST_WILDCARDS = 12  # each one multiplies the ways in which a name can be tried


class PathPattern:
    """Matches the end of a path, with or without its extension."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields: list[str] = []
        plain = text.strip().strip("'").replace("\\", "/").removeprefix("./").strip("/")  # cmd.exe keeps the quotes
        parts = re.split(r"(\{[^{}]*\}|\*+)", plain)  # literal text and fields, in turn
        if re.search("[{}]", "".join(parts[::2])):
            raise InputError(f"The pattern {text} has a brace without its partner. {_SYNTAX}")
        if plain.count("*") > _MOST_WILDCARDS:
            raise InputError(f"The pattern {text} has over {_MOST_WILDCARDS} stars. One * can pass over several parts.")
        expression, is_open = "(?:^|(?<=/))" + re.escape(parts[0]), False
        for before, field, after in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
            was_open, is_open = is_open and not before, not re.fullmatch(r"\{.*:\s*\d+\s*\}", field)
            if was_open and is_open:
                raise InputError(f"The pattern {text} does not say where {field} starts. {_SYNTAX}")
            expression += self._expression(field, re.sub(r"[^\W_]", "", before[-1:] + after[:1])) + re.escape(after)
            is_open |= was_open
        if not self.fields:
            raise InputError(f"The pattern {text} names no label, such as {{speaker}}. {_SYNTAX}")
        self._regex = re.compile(expression + r"\Z", re.IGNORECASE)

    def _expression(self, field: str, punctuation: str) -> str:
        heading, _, size = (part.strip() for part in field.strip("{}").partition(":"))
        if not re.fullmatch(r"\*?|[1-9]\d{0,2}", size):
            raise InputError(f"The pattern {self.text} has the field {field}, which is not understood. {_SYNTAX}")
        text = f"[^/]{{{size}}}" if size.isdecimal() else "[^/]+?" if size else f"[^/{re.escape(punctuation)}]+?"
        if heading.startswith("*"):
            return "[^/]*?" if heading == "*" else ".*?"
        if not (name := label_name(heading)):
            return text
        if name in self.fields:
            return f"(?P=f{self.fields.index(name)})"
        self.fields.append(name)
        return f"(?P<f{len(self.fields) - 1}>{text})"

    def match(self, path: str) -> re.Match[str] | None:
        return self._regex.search(re.sub(r"\.\w+\Z", "", path)) or self._regex.search(path)

    def label(self, listing: RecordingList, *spellings: Sequence[str]) -> None:
        """Labels the entries, by whichever list of their paths or names matches most often."""
        matches = max(([*map(self.match, paths)] for paths in spellings), key=lambda found: sum(map(bool, found)))
        if not any(matches):
            raise InputError(
                f"The pattern {self.text} matches no recording, such as {examples(spellings[0][:2])}. It must cover "
                f"the whole file name. {_SYNTAX}"
            )
        labels = [match and dict(zip(self.fields, match.groups(), strict=True)) for match in matches]
        label_entries(listing, labels, f"the pattern {self.text}")


def label_entries(listing: RecordingList, labels: Sequence[dict[str, str] | None], origin: str) -> None:
    """Gives each entry what was found in its path, or a fault if nothing was, and tells the user by an example."""
    faults: list[str] = []
    for entry, found in zip(listing.entries, labels, strict=True):
        if not found:
            entry.fault = f"does not match {origin}"
        with noting(faults, entry.name):
            set_labels(entry, found or {})
    if faults:
        listing.problems.append(f"Labels from {origin} need correcting: {examples(faults, 3)}.")
    pairs: list[tuple[Entry, dict[str, str]]] = [(e, f) for e, f in zip(listing.entries, labels, strict=True) if f]
    entry, found = max(pairs[:100], key=lambda pair: len(pair[1]))
    meanings = ", ".join(f"{name} {value}" for name, value in found.items())
    listing.reading.append(f"Labels come from {origin}: {entry.name} has {meanings}.")

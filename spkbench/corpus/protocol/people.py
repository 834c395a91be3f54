"""Labels that do not name one person: placeholders, a diariser's names, and the speakers of altered copies."""

import re
from collections import Counter, defaultdict
from statistics import median

from spkbench.corpus.entries import Entry, RecordingList, counted, examples
from spkbench.corpus.tables.vocabulary import NO_ATTACK, NOBODY, column_key, is_spoof

_ROLE = re.compile(
    "(?i)agent|customer|client|operator|caller|callee|interviewer|interviewee|participant|respondent|informant|subject|"
    "officer|suspect|witness|host|guest|moderator|doctor|therapist|patient|teacher|student"
)
_COUNTED = re.compile(r"(?i)\D*\d\d?|((speaker|spkr?|talker|guest)?[-_ ]?|.*[-_ ])[a-h]")  # S1, Speaker B
_NUMBERED_SPEAKER = re.compile(r"(?i)(speaker[-_ ]?|spk[-_ ])(\d\d?|[a-h])")
_MOST_IN_A_ROOM = 8
# What Kaldi's and lhotse's recipes add to a name. A voice at another speed becomes a new speaker there.
_SPEED = re.compile(r"(?<![^/])sp(eed)?\d\.\d+-|[-_]sp(eed)?\d\.\d+")
_AUGMENTED = re.compile(r"(?<![^/])rev\d+[-_]|[-_](reverb|rvb|noise|music|babble)(?=(\.\w+)?$)")
_KALDI_COPY = re.compile("-(reverb|noise|music|babble)$")


def settle_people(listing: RecordingList, has_trials: bool = False) -> None:
    """Makes each speaker of the listing one person, or adds to its problems."""
    _join_altered_copies(listing)
    if not has_trials:  # a trial list marks its own attacks
        _leave_out_spoofed(listing)
    known = [entry for entry in listing.entries if entry.speaker and not entry.anonymous]
    sizes = Counter(entry.speaker for entry in known)
    placeholders = {
        name for name in sizes if NOBODY.fullmatch(name) or (name[-1] == "?" and name.rstrip(" ?") in sizes)
    }
    named = [entry for entry in known if entry.speaker not in placeholders]
    conversations = [present for path, present in _present(named, "path").items() if path and len(present) > 1]
    if names := _per_file_names(named, conversations):
        listing.problems.append(
            f"The speakers are called {examples(names, 4)}. Such names, as a diariser gives them, hold within one "
            "recording only, so each would stand for several people. Give each person one name of their own, such as "
            "their initials, in all recordings."
        )
        return
    # Among people with names of their own, the interviewer or Speaker 2 of one conversation is not that of the next.
    talkers = {entry.speaker for entry in named if entry.turns}.union(*conversations)
    placeholders |= set(filter(_ROLE.fullmatch, talkers))
    if len(numbered := set(filter(_NUMBERED_SPEAKER.fullmatch, talkers))) <= min(_MOST_IN_A_ROOM, len(talkers) / 2):
        placeholders |= numbered
    if "NA" in sizes:  # R's word for a missing value, and somebody's initials
        if sizes["NA"] == median(sizes.values()) or sum(bool(re.fullmatch("[A-Z]{2,3}", name)) for name in sizes) > 1:
            listing.notes.append("NA is taken for one person's name. Where it means that nobody knows, write unknown.")
        else:
            placeholders.add("NA")
    if placeholders:
        _set_aside(listing, placeholders, has_trials)


def _join_altered_copies(listing: RecordingList) -> None:
    """A copy is one recording with its original, by the same speaker in the same recording session."""
    by_name = {entry.name: entry for entry in listing.entries}
    copies, kin = [], Counter(_KALDI_COPY.sub("", name) for name in by_name)  # a recipe may drop the originals
    for entry in listing.entries:
        at_own_speed = _SPEED.sub("", entry.name)
        guess = _AUGMENTED.sub("", at_own_speed)
        original = by_name.get(entry.origins[0] if entry.origins else "") or by_name.get(guess, entry)
        if original is not entry and original.speaker:
            entry.speaker, entry.session, origin = original.speaker, original.session, original.name
        elif at_own_speed != entry.name or (guess not in (entry.name, entry.speaker) and kin[guess] > 1):
            entry.speaker, entry.session = _SPEED.sub("", entry.speaker), _SPEED.sub("", entry.session)
            origin = guess
        else:
            continue
        entry.origins, original.origins = (*entry.origins, origin), (*original.origins, origin)
        copies.append(f"{entry.name} of {origin}")
    if copies:
        listing.notes.append(
            f"Taken for altered copies, which keep their original's speaker and never meet it in a trial "
            f"({len(copies):,}): {examples(copies, 2)}."
        )


def _set_aside(listing: RecordingList, placeholders: set[str], has_trials: bool) -> None:
    unknown = [entry for entry in listing.entries if entry.speaker in placeholders]
    if has_trials:
        outcome = "are used only where the trial list names them"
        for entry in unknown:
            entry.speaker, entry.anonymous = entry.name, True
    else:
        outcome = "are left out"
        listing.entries = [entry for entry in listing.entries if entry.speaker not in placeholders]
    listing.notes.append(
        f"The speaker {' or '.join(sorted(placeholders))} is taken to mean that nobody knows who speaks, so "
        f"{counted(len(unknown), 'recording')} {outcome}: {examples(entry.name for entry in unknown)}. If that is a "
        "person, give them another name."
    )


def _leave_out_spoofed(listing: RecordingList) -> None:
    """A synthetic or replayed voice is filed under the person whom it imitates."""
    for name in sorted({name for entry in listing.entries for name in entry.conditions}):
        values = {entry.conditions.get(name, "") for entry in listing.entries}
        spoofed = {value for value in values if is_spoof(value) or value.lower() == "fake"}
        if spoofed and spoofed < values and all(column_key(value) in NO_ATTACK for value in values - spoofed):
            kept = [entry for entry in listing.entries if entry.conditions.get(name) not in spoofed]
            count, listing.entries = len(listing.entries) - len(kept), kept
            listing.notes.append(f"Left out as spoofed, by the column {name}: {counted(count, 'recording')}.")


def _present(entries: list[Entry], place: str) -> dict[str, set[str]]:
    """Who speaks in each path, or in each session."""
    present = defaultdict(set)
    for entry in entries:
        present[getattr(entry, place)].add(entry.speaker)
    return present


def _per_file_names(entries: list[Entry], conversations: list[set[str]]) -> list[str]:
    """The speakers, if their names start afresh in each conversation. Then few names recur in nearly all of them."""
    names = sorted({entry.speaker for entry in entries})
    diarised = [name for name in names if re.fullmatch(r"SPEAKER_\d\d", name)]  # pyannote's, perhaps renamed in part
    if diarised and len(diarised) <= 2 * _MOST_IN_A_ROOM and (diarised[0] == "SPEAKER_00" or diarised != names):
        return diarised
    if all(map(_ROLE.fullmatch, names)):
        return names
    # People may well share their sessions' names, so more is asked of those.
    if not conversations and all(map(_NUMBERED_SPEAKER.fullmatch, names)) and len(names) <= _MOST_IN_A_ROOM:
        sessions = _present(entries, "session")
        conversations = list(sessions.values()) if len(sessions) >= len(names) else []
    if len(conversations) < 2 or not all(_COUNTED.fullmatch(name) or _ROLE.fullmatch(name) for name in names):
        return []
    attended = Counter(name for present in conversations for name in present)
    are_few = len(names) <= 2 * max(map(len, conversations))
    return names if are_few and max(attended.values()) >= 0.8 * len(conversations) else []

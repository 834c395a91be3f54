"""Labels that do not name one person: placeholders, a diariser's names, and the speakers of altered copies."""

import re
from collections import Counter, defaultdict
from statistics import median

from spkbench.corpus.entries import Entry, RecordingList, counted, examples
from spkbench.corpus.tables.vocabulary import NOBODY

_ROLE = "agent|customer|client|operator|caller|callee|interviewer|interviewee|officer|suspect|host|guest|doctor|patient"
_PER_FILE = re.compile(rf"(?i)(speaker|spkr?|talker|guest)?[-_ ]?(\d\d?|[a-h])|{_ROLE}")
_NUMBERED_SPEAKER = re.compile(r"(?i)(speaker[-_ ]?|spk[-_ ])(\d\d?|[a-h])")
_MOST_IN_A_ROOM = 8
# What Kaldi's and lhotse's recipes add to a name. A voice at another speed becomes a new speaker there.
_SPEED = re.compile(r"(?<![^/])sp\d\.\d+-|[-_]sp\d\.\d+")
_AUGMENTED = re.compile(r"(?<![^/])rev\d+[-_]|[-_](reverb|rvb|noise|music|babble)(?=(\.\w+)?$)")
_KALDI_COPY = re.compile("-(reverb|noise|music|babble)$")


def settle_people(listing: RecordingList, has_trials: bool = False) -> None:
    """Makes each speaker of the listing one person, or adds to its problems."""
    _join_altered_copies(listing)
    known = [entry for entry in listing.entries if entry.speaker and not entry.anonymous]
    sizes = Counter(entry.speaker for entry in known)
    placeholders = set(filter(NOBODY.fullmatch, sizes))
    if names := _per_file_names([entry for entry in known if entry.speaker not in placeholders]):
        listing.problems.append(
            f"The speakers are called {examples(names, 4)}. Such names, as a diariser gives them, hold within one "
            "recording only, so each would stand for several people. Give each person one name of their own, such as "
            "their initials, in all recordings."
        )
        return
    # Among people with names of their own, the interviewer or Speaker 2 of one conversation is not that of the next.
    talkers = {entry.speaker for entry in known if entry.turns}
    placeholders |= {name for name in talkers if re.fullmatch(f"(?i){_ROLE}", name)}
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


def _per_file_names(entries: list[Entry]) -> list[str]:
    """The speakers, if their names start afresh in each conversation."""
    names = sorted({entry.speaker for entry in entries})
    diarised = [name for name in names if re.fullmatch(r"SPEAKER_\d\d", name)]  # pyannote's, perhaps renamed in part
    if diarised and len(diarised) <= 2 * _MOST_IN_A_ROOM and (diarised[0] == "SPEAKER_00" or diarised != names):
        return diarised
    in_file, in_session = defaultdict(set), defaultdict(set)
    for entry in entries:
        in_file[entry.path].add(entry.speaker)
        in_session[entry.session].add(entry.speaker)
    conversations = [present for path, present in in_file.items() if path and len(present) > 1]
    # Any word may be numbered, as in S1 and Sprecher 2, but then there are no more names than one conversation has.
    fit_in_one = len(names) <= max(map(len, conversations), default=0) and all(name[-1].isdigit() for name in names)
    if not fit_in_one and not all(map(_PER_FILE.fullmatch, names)):
        return []
    # People may well share their sessions' names, so more is asked of those.
    if not conversations and all(map(_NUMBERED_SPEAKER.fullmatch, names)) and len(names) <= _MOST_IN_A_ROOM:
        conversations = list(in_session.values()) if len(in_session) >= len(names) else []
    attended = Counter(name for present in conversations for name in present)
    return names if len(conversations) > 1 and max(attended.values()) >= 0.8 * len(conversations) else []

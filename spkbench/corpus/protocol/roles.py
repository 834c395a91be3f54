"""Which recordings train, which are evaluated, and the checks that keep the two apart."""

from collections import defaultdict

from spkbench.corpus.entries import EVALUATED, Entry, RecordingList, counted, examples, side_of
from spkbench.corpus.protocol.people import settle_people

BACKGROUND_PREFIX = "background:"


def label_problems(entries: list[Entry]) -> list[str]:
    """Give each speaker one sex, and find speakers or models that stand where they cannot."""
    sexes, sides, owners = defaultdict(set), defaultdict(set), defaultdict(set)
    for entry in entries:
        if entry.speaker:
            sexes[entry.speaker].add(entry.sex)
            sides[entry.speaker].add(side_of(entry.role))
            for model in entry.models:
                owners[model].add(entry.speaker)
    for entry in entries:
        entry.sex = max(sexes.get(entry.speaker, [""]))
    problems = []
    if both := sorted(speaker for speaker, found in sexes.items() if {"f", "m"} <= found):
        problems.append(f"Listed as both female and male: {examples(both)}. Give each speaker one sex, or two names.")
    if shared := sorted(model for model, found in owners.items() if len(found) > 1):
        problems.append(f"Models enrolled from more than one speaker: {examples(shared)}. Give each its own name.")
    return problems + _leaks({speaker: found for speaker, found in sides.items() if len(found) > 1})


def spelling_notes(entries: list[Entry]) -> list[str]:
    spellings = defaultdict(set)
    for speaker in {entry.speaker for entry in entries}:
        spellings[speaker.casefold()].add(speaker)
    alike = sorted(" and ".join(sorted(names)) for names in spellings.values() if len(names) > 1)
    return [f"Speakers whose names differ only in letter case count as two people: {examples(alike)}."] if alike else []


def _leaks(sides: dict[str, set[str]]) -> list[str]:
    if not sides:
        return []
    cases = [f"{speaker} ({' and '.join(sorted(sides[speaker]))})" for speaker in sorted(sides)]
    return [
        f"The split has {counted(len(sides), 'speaker')} on both sides, which would flatter the results: "
        f"{examples(cases)}. Keep each speaker on one side."
    ]


def settle_protocol(listing: RecordingList, has_background: bool, has_trials: bool) -> None:
    """LibriSpeech's roles hold only if both parts are there, and its background gives way to the user's."""
    settle_people(listing, has_trials)
    if not listing.standard:
        if not has_trials:
            _settle_roles(listing, has_background)
        return
    if (has_background and has_trials) or not {"background", "evaluation"} <= {e.role for e in listing.entries}:
        for entry in listing.entries:
            entry.role = ""
    elif has_background:
        listing.entries = [entry for entry in listing.entries if entry.role != "background"]
        listing.notes.append("Only the test subsets are used, since another corpus is the background.")


def _settle_roles(listing: RecordingList, has_background: bool) -> None:
    roles = {entry.role for entry in listing.entries if not entry.fault}
    if "" in roles and len(roles) > 1 and not has_background:
        lacking = sorted({entry.speaker for entry in listing.entries if not entry.role and not entry.fault})
        listing.problems.append(f"Some speakers have a role, but these do not: {examples(lacking)}. Give each a role.")
    if "test" in roles and not roles & {"enrol", "evaluation", ""}:
        listing.reading.append("No recording has the role enrol, so those of role test are compared with each other.")
        for entry in listing.entries:
            entry.role = entry.role.replace("test", "evaluation")


def take_background(listing: RecordingList, main: RecordingList, notes: list[str]) -> list[Entry]:
    """A second corpus as the background: all of it, unless it sets some rows apart for that."""
    settle_people(listing)
    notes += [f"Background: {note}" for note in listing.notes]
    entries = [entry for entry in listing.entries if entry.role == "background"] or listing.entries
    if len(entries) < len(listing.entries):
        notes.append("The background corpus has evaluation or development speakers of its own, who are not used.")
    listing.problems += label_problems(entries)
    shared = {entry.speaker for entry in entries} & {entry.speaker for entry in main.entries} - {""}
    if listing.naming and listing.naming == main.naming:  # as readers keep their numbers throughout LibriSpeech
        listing.problems += _leaks({speaker: {"background", "evaluation"} for speaker in shared})
    elif shared:
        listing.reading.append(
            f"The names of {counted(len(shared), 'speaker')} are also in the corpus, and are taken for other "
            f"people: {examples(sorted(shared))}."
        )
    for entry in entries:
        entry.name, entry.speaker = BACKGROUND_PREFIX + entry.name, BACKGROUND_PREFIX + entry.speaker
        entry.role, entry.models = "background", ()
        entry.origins = tuple(BACKGROUND_PREFIX + name for name in entry.origins)
    return entries


def apply_trials(listing: RecordingList, named: dict[Entry, str], has_background: bool) -> list[Entry]:
    """The entries that a trial list leaves in use: those that it names, and other speakers to train on."""
    evaluated = {entry.speaker for entry in named}
    kept, leaks = [], {}
    for entry in listing.entries:
        if entry.speaker in evaluated:
            if entry.role and entry.role not in EVALUATED and not listing.standard:
                leaks[entry.speaker] = {entry.role, "the trial list"}
            if entry in named:
                entry.role = named[entry]
                kept.append(entry)
        # An unknown speaker may be one of those evaluated.
        elif entry.role not in EVALUATED and (entry.role or not (has_background or entry.anonymous)):
            entry.role = entry.role or "background"
            kept.append(entry)
    listing.problems += _leaks(leaks)
    return kept

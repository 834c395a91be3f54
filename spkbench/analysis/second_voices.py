"""The recordings of a corpus that seem to hold more than one person."""

from pathlib import Path

import numpy as np

from spkbench.analysis.table import CaptionedTable, marked
from spkbench.corpus import Sound
from spkbench.pipeline.recordings import Recordings
from spkbench.pipeline.second_voice import LEAST_SECONDS, OneVoiceRange, VoiceWindows, clock
from spkbench.study import Study


def second_voices(study: Study, count: int = 8) -> CaptionedTable | str:
    """List the segments that seem to hold a second voice, with two places to listen to in each.

    It is the check that `verify` makes with a GMM system, against the spread of this corpus's own segments. So it
    finds a few conversations among recordings of one person, and nothing if most are conversations.

    Parameters
    ----------
    count : int
        The most rows to give, the clearest first.

    Returns
    -------
    CaptionedTable or str
        Or a sentence that says why none is listed.

    Examples
    --------
    >>> second_voices(study)
    """
    corpus, names = study.corpus, study.corpus.segments["segment"].tolist()
    if not corpus.sounds:
        return "Imported vectors have no audio in which to look for a second voice."
    recordings = Recordings(names, corpus.sounds, study.acoustics.frontend(corpus.rate), study.cache)
    rows = np.flatnonzero(corpus.segments["seconds"] >= LEAST_SECONDS).tolist()
    windows = recordings.measure(stage := VoiceWindows.of(recordings.frontend, []), rows)
    if not (one_voice := OneVoiceRange.of(stage, windows, corpus.segments["speaker"].iloc[rows].tolist())):
        return f"Too few segments have the {LEAST_SECONDS} s of speech that it takes to look for a second voice."
    spreads = dict(zip(rows, map(one_voice.spread, windows), strict=True))
    found = sorted((row for row in rows if spreads[row].excess > 0), key=lambda row: -spreads[row].excess)
    checked = sum(len(each) > 1 for each in windows)
    note = (
        f"Of the {checked:,} segments with {LEAST_SECONDS} s of speech or more, {len(found):,} seem to hold a second "
        "voice. So do about 2 in 100 of one person, and a segment that passes may still hold two. If you hear two "
        "people, give the corpus its turns."
    )
    table = []
    for row in found[:count]:
        times = spreads[row].places(recordings.extraction([stage]).other_sounds(row))
        first, second = (_place(corpus.sounds[row], time) for time in times)
        speaker = corpus.segments["speaker"].iat[row]
        table.append({"Segment": names[row], "Labelled": speaker, "Listen at": first, "And at": second})
    title = marked("Segments that seem to hold a second voice", study.marks())
    return CaptionedTable(title, table, [note]) if table else note


def _place(sound: Sound, seconds: float) -> str:
    """A segment may be cut or joined from files, and it is a file that a user can play."""
    for piece in getattr(sound, "pieces", ()):
        if seconds < piece.seconds:
            return f"{clock(piece.start / piece.file.rate + seconds)} in {Path(piece.path).name}"
        seconds -= piece.seconds
    return clock(seconds)

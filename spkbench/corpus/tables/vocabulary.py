"""The headings and words that users' tables may hold. All are spelt as `column_key` gives them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

Headings = Mapping[str, Sequence[str]]  # what a column may hold, and its headings; the earliest is preferred


def column_key(heading: str) -> str:
    """`Speaker ID`, `speaker_id` and `speakerid` are one heading."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def find_columns(cells: Sequence[str], columns: Headings) -> dict[str, int]:
    """Where each column stands in a header, by the earliest of its headings that is there."""
    keys = [column_key(cell) for cell in cells]
    places = {name: [keys.index(key) for key in headings if key in keys] for name, headings in columns.items()}
    return {name: found[0] for name, found in places.items() if found}


# Manifests, and the labels of vectors.

PATH_HEADINGS: tuple[str, ...] = ("path", "filepath", "audiopath", "audiofilepath", "wavpath", "file", "filename")
PATH_HEADINGS += ("wav", "audio", "audiofile", "wavfile", "wavfilename", "audiofilename")
ID_HEADINGS = ("segment", "segmentid", "utterance", "utteranceid", "utt", "uttid", "id", "key")
_PEOPLE = tuple(word + end for word in ("talker", "actor", "reader", "participant", "person") for end in ("", "id"))
MANIFEST_HEADINGS = {
    "path": PATH_HEADINGS,
    "id": ID_HEADINGS,
    "speaker": ("speaker", "speakerid", "spk", "spkid", "speakername", "subjectid", "clientid", *_PEOPLE),
    "session": ("session", "sessionid", "recordingsession", "chapter", "chapterid"),
    "sex": ("sex", "gender"),
    "role": ("role",),
    "model": ("model", "modelid"),
    "channel": ("channel", "side"),
    "start": ("start",),  # TIME_HEADING has their other names
    "end": ("end",),
}
TIME_UNITS = dict.fromkeys(("s", "sec", "secs", "second", "seconds", "ssmsec", "hhmmss", "hhmmssms"), "seconds")
TIME_UNITS |= dict.fromkeys(("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"), "milliseconds")
TIME_UNITS |= dict.fromkeys(("sample", "samples"), "samples") | dict.fromkeys(("min", "minutes"), "minutes")
TIME_HEADING = re.compile(
    "(seg|segment|utt|utterance|turn|cut|clip|audio|time|t)?"
    "((?P<start>start|begin|beg|onset|tmin|xmin|from)|(?P<end>end|stop|finish|tmax|xmax|to)"
    f"|(?P<duration>duration|dur|length|len)|(?P<offset>offset))(time)?(in)?(?P<unit>{'|'.join(TIME_UNITS)})?"
)
# What labels a vector. A path serves as an id.
LABEL_HEADINGS = {name: MANIFEST_HEADINGS[name] for name in ("speaker", "session", "sex", "role")}
LABEL_HEADINGS["id"] = ID_HEADINGS + PATH_HEADINGS

SEXES = dict.fromkeys(("f", "female", "woman", "w", "femalefeminine"), "f")
SEXES |= dict.fromkeys(("m", "male", "man", "malemasculine"), "m")
SEXES |= dict.fromkeys(("", "u", "unknown", "na", "nan", "none", "null", "x", "o", "other", "nonbinary"), "")
SEXES |= dict.fromkeys(("intersex", "transgender", "diverse", "donotwishtosay", "prefernottosay"), "")
ROLE_WORDS = {role: role for role in ("", "background", "development", "enrol", "test", "evaluation")}
ROLE_WORDS |= {"train": "background", "training": "background", "eval": "evaluation"}
ROLE_WORDS |= dict.fromkeys(("dev", "val", "valid", "validation"), "development")
ROLE_WORDS |= dict.fromkeys(("enroll", "enrolment", "enrollment"), "enrol")


# Cells of any table.

SPREADSHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!")
SUMMARY_WORDS = ("total", "totals", "grandtotal", "subtotal", "sum", "mean", "average", "avg", "median", "std", "sd")
NO_NUMBER = ("", "nan", "na", "n/a", "#n/a", "<na>", "none", "null")
_NO_NAME = (
    r"n/a|n\.a\.?|<na>|(?-i:nan|NaN|NAN)|none|null|unk|tb[cd]|misc|others?|missing|multiple|various|anonymous|overlap|"
    "both|crosstalk|noise|music|laugh(ter)?|cough|applause|inaudible|unintelligible"
)
_UNKNOWN = "(unknown|unidentified|unlabell?ed|unassigned|undefined|not[-_ ]known)"
NOBODY = re.compile(  # what stands for a speaker who is not known
    rf"(?i)[-\s?.*_–—]+|-1(\.0)?|\W?({_NO_NAME}|(speaker.?|spk.?)?{_UNKNOWN}(.?(speaker|spk|(fe)?male))?[-_ \d]*)\W?"
)
NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)


def are_numbers(cells: Sequence[str]) -> bool:
    """Mostly, so that a damaged one is reported as that."""
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(cells)


# Trial lists, keys and score files.

# Words that can only be about a trial, and then those that could answer any question.
TRIAL_WORDS = dict.fromkeys(("target", "tgt", "tar", "genuine", "client", "mated", "samespeaker", "ss"), True)
TRIAL_WORDS |= dict.fromkeys(("nontarget", "nontgt", "nontar", "non", "imp", "impostor", "imposter"), False)
TRIAL_WORDS |= dict.fromkeys(("nonmated", "differentspeaker", "differentspeakers", "ds"), False)
_LABELS = TRIAL_WORDS | dict.fromkeys(("true", "yes", "same", "match"), True)
_LABELS |= dict.fromkeys(("false", "no", "different", "diff", "nonmatch"), False)
_NUMERALS = {"1": True, "+1": True, "0": False, "-1": False, "−1": False}
NO_ATTACK = ("bonafide", "genuine", "real", "licit", "live", "human", "0", "00", "false", "no", *NO_NUMBER)
ATTACK_HEADING = re.compile("(probe|test)?(is)?(attack|spoof|spoofed|spoofing)(type|id|label|method|system|anon)?")


def truth(cell: str) -> bool | None:
    """Whether a label says target; None if it is no label."""
    numeral = re.sub(r"([.,]0+)?([eE][-+]0+)?$", "", cell)  # numpy.savetxt writes 1.000e+00
    return _LABELS.get(re.sub(r"(?<=\w)[-_ ](?=\w)", "", cell.lower()), _NUMERALS.get(numeral))


def is_spoof(cell: str) -> bool:
    """bob writes an attack's speaker as attack/replay."""
    return cell.lower().partition("/")[0] in ("spoof", "spoofed", "attack", "deepfake")


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a label, and so no name or heading."""
    return bool(NUMBER.fullmatch(cell)) or truth(cell) is not None or is_spoof(cell)


TRIAL_HEADINGS = {
    "score": "score scores similarity cosine distance",
    "label": "label labels target targettype istarget truth groundtruth gt truelabel ytrue actual same samespeaker "
    "issame issamespeaker asvlabel key trialtype type class",
    "model": "model modelid enrol enroll enrolid enrollid enrolment enrollment enrolmentid enrollmentid reference "
    "known utt1 file1 path1 wav1 audio1 segment1 bioreftemplateid biorefreferenceid spk",
    "test": "test testid segment segmentid probe questioned utt2 file2 path2 wav2 audio2 segment2 probetemplateid "
    "probekey file filename path utterance utterances utt",
    "side": "side channel",
    "model_speaker": "modelspeaker enrolspeaker enrollspeaker speaker1 spk1 claimedid biorefsubjectid",
    "test_speaker": "testspeaker speaker2 spk2 realid probesubjectid",
}
TRIAL_ROLE = {key: role for role, keys in TRIAL_HEADINGS.items() for key in keys.split()}  # the earliest is preferred
VAGUE_HEADINGS = ("key", "trialtype", "type", "class", "channel")  # believed only if their cells bear them out
DECISION = re.compile("decision|predict|^pred|pred$|accept|^hyp|verdict")
SCORE_PREFIX = "score:"  # in our own scores.csv, before the system's name
_RATIO = re.compile(r"(calibrated)?((log|ln|lg)(e|\d+)?)?(l?lr|likelihoodratio)s?((log|ln|base)?(e|\d+)?)")
_FORMULA_START = tuple("=+-@\t\r\n'")


def role_of(heading: str) -> str | None:
    """What a column of a trial list, key or score file holds, by its heading."""
    key = column_key(heading)
    if key not in TRIAL_ROLE and re.fullmatch(r"(score|llr)[-:_. ].+|.+[-_. ](score|llr)", heading.lower()):
        return "score"
    return "score" if _RATIO.fullmatch(key) else TRIAL_ROLE.get(key)


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula. `from_cell` undoes it."""
    return f"'{text}" if text.startswith(_FORMULA_START) else text


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_START) else cell

"""The file and channel behind a `wav.scp` entry. Commands are read, and never run."""

import re
import shlex
from pathlib import PurePosixPath

from spkbench.errors import InputError

# For each program, the options that stand alone and those with a value. None changes what is said or by whom.
_OPTIONS = {
    "cat": ("", ""),
    "flac": ("-c -d -s -f -cd -dc -cds -dcs -scd -sdc -cs -ds --decode --stdout --silent --totally-silent", ""),
    "sph2pipe": ("-p -u -a", "-f -c"),
    "sox": (
        "-q -D -R -G -V -s -L -B --no-dither --ignore-length",
        "-t -r -b -c -e -V --type --rate --bits --channels --encoding --endian",
    ),
    "ffmpeg": (
        "-y -vn -nostdin -hide_banner -nostats -bitexact",
        "-i -v -loglevel -f -ar -ac -ab -acodec -c:a -codec:a -sample_fmt -threads -map_channel -af",
    ),
}
_STREAMS = ("-", "pipe:", "pipe:0", "pipe:1", "/dev/stdin", "/dev/stdout")


def read_wav_entry(text: str) -> tuple[str, int | None]:
    """The path, and the channel from 0 if the entry picks one."""
    if not text.endswith("|"):
        if re.search(r"\.ark:\d+$", text):
            raise InputError("audio inside an archive is not read")
        return text, None
    text = re.sub(r"\s2>\s*/dev/null", " ", text)
    if re.search(r"[`$]", text):
        raise InputError("the command needs a shell")
    lexer = shlex.shlex(text, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError as error:
        raise InputError("the command has a quote that is not closed") from error
    if words[-1] != "|" or any(word != "|" and set(word) <= set("();<>|&") for word in words):
        raise InputError("the command needs a shell")
    files: list[str] = []
    channel = None
    while words:
        stage, words = words[: words.index("|")], words[words.index("|") + 1 :]
        stage_files, stage_channel = _read_stage(stage)
        files += stage_files
        channel = stage_channel if channel is None else channel
    if len(files) != 1:
        raise InputError(f"the command names {len(files)} files, not one")
    return files[0], channel


def _read_stage(words: list[str]) -> tuple[list[str], int | None]:
    program = PurePosixPath(words[0]).name if words else ""
    if program not in _OPTIONS:
        raise InputError(f"{program or 'an empty command'} is not one of {', '.join(_OPTIONS)}")
    flags, valued = (options.split() for options in _OPTIONS[program])
    values: dict[str, str] = {}
    operands = []
    rest = iter(words[1:])
    for word in rest:
        if word == "-" or not word.startswith("-"):
            operands.append(word)
        elif word in valued and word not in flags:
            values[word] = next(rest, "")
        elif program != "ffmpeg" and word[:2] in valued:
            values[word[:2]] = word[2:]
        elif word not in flags:
            raise InputError(f"{program}'s option {word} is not understood")
    channel = None
    if program == "sph2pipe" and "-c" in values:
        channel = _number(r"([12])", values["-c"], "sph2pipe -c") - 1
    if program == "sox":
        operands, effects = operands[:2], re.sub(r"\b(rate \S+|channels 1|dither)\b", "", " ".join(operands[2:]))
        if effects.strip():
            channel = _number(r"remix ([1-9]\d*)", effects.strip(), "the sox effect") - 1
    if program == "ffmpeg":
        operands += [values["-i"]] if "-i" in values else []
        if words.count("-i") > 1:
            raise InputError("ffmpeg is given several inputs")
        if "-map_channel" in values:
            channel = _number(r"0\.0\.(\d+)", values["-map_channel"], "ffmpeg -map_channel")
        if "-af" in values:
            channel = _number(r"pan=(?:mono|1c)\|c0=c(\d+)", values["-af"], "the ffmpeg filter")
    return [operand for operand in operands if operand not in _STREAMS], channel


def _number(pattern: str, text: str, what: str) -> int:
    if not (match := re.fullmatch(pattern, text)):
        raise InputError(f"{what} '{text}' does more than pick a channel")
    return int(match[1])

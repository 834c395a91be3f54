"""The options that several commands share. Those of a corpus or a study are named as the keywords of `Study`."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from spkbench.results import Comparison

Command = Callable[..., Any]


def _together(*options: Callable[[Command], Command]) -> Callable[[Any], Any]:
    """One decorator for several options, less any that the command declares itself, below it."""

    def add(command: Any) -> Any:
        own = [*getattr(command, "__click_params__", ())]
        for option in reversed(options):
            command = option(command)
        taken = {each.name for each in own}
        command.__click_params__ = [each for each in command.__click_params__ if each in own or each.name not in taken]
        return command

    return add


saved_system = click.argument("system", type=Path)
distinct_names = click.option(
    "--distinct-names",
    is_flag=True,
    help="State that speakers here are other people than those of the same names who trained or calibrated SYSTEM.",
)
one_person = click.option(
    "--one-person", is_flag=True, help="State that each side of a trial is one person, where it may seem to be more."
)
by = click.option(
    "--by", multiple=True, metavar="COLUMN", help="Also give results by this condition, or by sex or duration."
)
names = click.option("--name", "names", multiple=True, metavar="TEXT", help="A short name; one a system, in order.")
pdf = click.option("--pdf", is_flag=True, help="Also save the figures as PDFs at column width. Needs Chrome.")
workers = click.option("--workers", type=int, metavar="N", help="Threads to use. [default: all cores]")
_channel = click.option("--channel", metavar="A|B|N", help="The channel to use where a file's channels differ, from 1.")
_turns = click.option(
    "--turns",
    metavar="FILE_OR_FOLDER",
    help="Who speaks when in a conversation: RTTM, TextGrids, Audacity's labels, ELAN's tables or ranges of time.",
)
recordings = _together(
    click.argument("recordings", nargs=-1, required=True, metavar="AUDIO..."),
    _channel,
    _turns,
    click.option("--speaker", "speaker_label", metavar="NAME", help="The person in --turns to use."),
)
out_file = _together(
    click.option("--out", type=Path, required=True, metavar="FILE", help="The file to write."),
    click.option("--overwrite", is_flag=True, help="Replace FILE if it exists."),
)
vector_labels = _together(
    click.option(
        "--labels", metavar="FILE", help="The speakers of imported vectors: a table, utt2spk or Kaldi folder."
    ),
    click.option("--background-labels", metavar="FILE", help="The same for the vectors of --background."),
)
corpus_options = _together(
    click.option(
        "--pattern", metavar="TEXT", help="Take labels from file names or paths, as in '{speaker}_{sentence}_*'."
    ),
    click.option("--speakers", metavar="FILE", help="A table of the speakers, with their sex and the like."),
    _turns,
    click.option(
        "--segment-seconds",
        type=float,
        metavar="T",
        help="Join or cut the audio of each recording session into segments of about T seconds. "
        "[default: a file is a segment; 30 for LibriSpeech]",
    ),
    click.option("--join-by", metavar="CONDITION,...", help="Join only recordings that agree in these conditions."),
    click.option("--trials", metavar="FILE", help="The trials to score, in VoxCeleb's, Kaldi's or NIST's form."),
    click.option(
        "--enrolment", metavar="FILE", help="The segments that enrol each model of --trials: `model segment ...`."
    ),
    click.option(
        "--background", metavar="CORPUS", help="Train on this corpus, and evaluate the speakers of the other."
    ),
    click.option(
        "--background-pattern", metavar="TEXT", help="A pattern for --background. [default: --pattern, if it fits]"
    ),
    click.option("--background-turns", metavar="FILE_OR_FOLDER", help="The turns of --background."),
    _channel,
    click.option(
        "--enrol-condition",
        metavar="TEXT",
        help="Put the enrolment side of the trials through a codec (g711, g711u, gsm, amr, opus), noise and a cut, "
        "as in g711,snr=15,seconds=10.",
    ),
    click.option("--test-condition", metavar="TEXT", help="The same for the test side."),
    click.option("--seed", type=int, default=0, show_default=True, help="Seeds splits, sampled trials and noise."),
)
study_options = _together(
    click.argument("corpus", default="simulated"),
    click.option("--components", default=128, show_default=True, help="Gaussians in the UBM."),
    click.option("--cepstra", default=13, show_default=True, help="MFCCs in a frame; deltas double them."),
    click.option("--telephone", is_flag=True, help="Listen only to 300-3400 Hz, at 8 kHz."),
    click.option(
        "--calls",
        metavar="STRENGTH",
        help="Send every segment over a simulated telephone call of its own: 0 is the band alone, 1 about as hard as "
        "the papers' calls, 4 harsh. `run` takes several, as in 0,1,2.",
    ),
    click.option(
        "--normalisation",
        type=click.Choice(["warp", "mvn", "none"], case_sensitive=False),
        default="warp",
        show_default=True,
        help="Feature warping, mean and variance normalisation, or neither.",
    ),
    click.option("--voice-detector", metavar="MODEL", help="Find speech with Silero VAD, from a file or Hugging Face."),
    corpus_options,
    vector_labels,
    click.option("--folds", default=4, show_default=True, help="Folds of background speakers for development trials."),
    workers,
    click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask scheduler's workers, not on threads."),
)
_NO_EFFECT_ON_SCORES = ("workers", "scheduler", "out")


def own_turns(
    recordings: Sequence[str], channel: str | None, turns: str | None, speaker_label: str | None
) -> Sequence[Any]:
    """The recordings as they are or, with --turns, the speaker's share of each, which is told."""
    from spkbench.corpus.turns import open_sounds

    if not turns and speaker_label is None:
        return recordings
    sounds = open_sounds(recordings, channel, turns, speaker_label)
    for sound in sounds:
        click.echo(sound.turns, err=True)
    return sounds


def command_line(**settled: Any) -> str:
    """The running command with every default written out, so that it repeats the run in a later version too."""
    context = click.get_current_context()
    values, words = context.params | settled, ["spkbench", str(context.info_name)]
    for parameter in context.command.params:
        given = values[str(parameter.name)]
        for value in given if parameter.multiple or parameter.nargs == -1 else [given]:
            if value is not None and value is not False and parameter.name not in _NO_EFFECT_ON_SCORES:
                words += parameter.opts[:1] if isinstance(parameter, click.Option) else []
                words += [] if value is True else [str(value)]
    return shlex.join(words)


def save_results(comparison: "Comparison", out: Path, with_pdfs: bool, err: bool = False) -> None:
    """The results are saved even if the figures cannot be drawn."""
    drawn: dict[str, bytes] = {}
    try:
        if with_pdfs:
            from spkbench.figures.export import image_bytes

            drawn = {name: image_bytes(figure.to_dict(), "pdf") for name, figure in comparison.paper_figures().items()}
    finally:
        click.echo(f"Report: {comparison.save(out, pdfs=drawn) / 'report.html'}", err=err)

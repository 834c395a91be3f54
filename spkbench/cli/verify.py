"""`spkbench verify`: the strength of evidence that recordings are of an enrolled speaker."""

import itertools
import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from spkbench.cli import _options
from spkbench.errors import InputError


@click.command("verify")
@_options.saved_system
@click.argument("speaker", type=Path)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object on one line for each recording.")
@click.option("--like-training", is_flag=True, help="State that the training corpus is the right population.")
@click.option("--population", metavar="CORPUS", help="Give likelihood ratios against these speakers and recordings.")
@click.option("--report", type=Path, metavar="FILE.html", help="Validate on --population, and write a case report.")
@click.option("--overwrite", is_flag=True, help="Replace the report if it exists.")
@_options.corpus_options
@click.option("--population-channel", metavar="A|B|N", help="The channel of the population's files.")
@click.option("--population-turns", metavar="FILE_OR_FOLDER", help="The turns of the population's files.")
@_options.distinct_names
@_options.recordings
@_options.one_person
def command(
    system: Path,
    speaker: Path,
    recordings: tuple[str, ...],
    as_json: bool,
    like_training: bool,
    population: str | None,
    report: Path | None,
    overwrite: bool,
    channel: str | None,
    turns: str | None,
    speaker_label: str | None,
    one_person: bool,
    **options: Any,
) -> None:
    """Compare each recording with a SPEAKER made by `spkbench enrol`, using a saved SYSTEM.

    The answer is a likelihood ratio only if a population is named, here or by `spkbench recalibrate`. The options
    from --pattern to --distinct-names describe --population; --channel, --turns and --speaker are for the recordings.
    """
    from spkbench.trained import Speaker, TrainedSystem

    _check_options(population, like_training, report, overwrite, recordings, options)
    trained, enrolled = TrainedSystem.load(system), Speaker.load(speaker)
    questioned = _options.own_turns(recordings, channel, turns, speaker_label)
    prepared: Any = _prepared(trained, population, bool(report), options) if population else None
    given: dict[str, Any] = {"population": prepared, "channel": channel, "one_person": one_person}
    if report:
        case = replace(trained.report(enrolled, questioned[0], **given), **_provenance(report))
        click.echo(json.dumps(case.verdict.as_dict() | {"cautions": [*case.cautions()]}) if as_json else case)
        click.echo(f"Report: {case.save(report, overwrite=overwrite)}", err=as_json)
        return
    refusals = []
    for recording in questioned:
        try:
            verdict = trained.verify(enrolled, recording, like_training=like_training, **given)
            click.echo(json.dumps(verdict.as_dict()) if as_json else verdict)
        except InputError as error:
            refusals.append(str(error))
    if refusals:
        raise InputError("\n".join(dict.fromkeys(refusals)))


def _provenance(report: Path) -> dict[str, Any]:
    """The checksums of the files given, and the command as it can be run from any folder, with a new report."""
    from spkbench.runtime.folder import checksum

    context = click.get_current_context()
    given, naming_files = context.params, ("FILE", "FILE_OR_FOLDER", "CORPUS")
    options = [str(each.name) for each in context.command.params if each.metavar in naming_files]
    files = {name: _whole_path(given[name]) for name in ("system", "speaker", *options)}
    names = (report.with_stem(f"{report.stem}-repeated-{number}") for number in itertools.count(1))
    again = next(name for name in names if not name.expanduser().exists()).expanduser().absolute()
    recordings = [*map(_whole_path, given["recordings"])]
    paths = [Path(given[name]).expanduser() for name in files if given[name] and name != "turns"]
    return {
        "command": _options.command_line(**files, recordings=recordings, report=again, overwrite=False),
        "files": {str(path): checksum(path) for path in paths if path.is_file()},
    }


def _whole_path(given: Any) -> Any:
    """Some of these options take a word or a list of times instead."""
    return Path(given).expanduser().absolute() if given and os.path.exists(Path(given).expanduser()) else given  # noqa: PTH110


def _check_options(
    population: str | None,
    like_training: bool,
    report: Path | None,
    overwrite: bool,
    recordings: tuple[str, ...],
    options: dict[str, Any],
) -> None:
    from spkbench.trained.storage import check_new_file

    if not population and (given := [name for name, value in {"report": report, **options}.items() if value]):
        raise InputError(f"--{given[0].replace('_', '-')} needs a population. Name it with --population CORPUS.")
    if population and like_training:
        raise InputError(f"The population is {population}, so it cannot also be the training corpus. Name only one.")
    if report:
        if len(recordings) > 1:
            raise InputError("A case report is about one questioned recording. Run the command once for each.")
        if report.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{report} would be a web page under another name. End the name with .html.")
        check_new_file(report, overwrite)


def _prepared(trained: Any, corpus: str, to_validate: bool, options: dict[str, Any]) -> Any:
    options["channel"], options["turns"] = options.pop("population_channel"), options.pop("population_turns")
    try:
        population = trained.prepare_population(corpus, to_validate=to_validate, **options)
    except InputError as error:
        raise InputError(re.sub("--(channel|turns)", r"--population-\1", str(error))) from None
    for sentence in population.corpus.reading:
        click.echo(sentence, err=True)
    return population

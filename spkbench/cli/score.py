"""`spkbench score`: error rates from score files."""

import json
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spkbench.cli import _options

if TYPE_CHECKING:
    from spkbench.results import Comparison

_PATH = click.Path(path_type=Path)


@click.command("score")
@click.argument("scores", nargs=-1, type=_PATH)
@click.option("--key", type=_PATH, help="The trials and their labels: `model test target|nontarget`, or `1|0 a b`.")
@click.option("--targets", multiple=True, type=_PATH, help="Scores of target trials, one a line.")
@click.option("--nontargets", multiple=True, type=_PATH, help="Scores of non-target trials. Repeat both to compare.")
@click.option("--p-target", type=float, help="The prior of a target trial: 0.01, or that of --costs.")
@click.option("--c-miss", type=float, help="The cost of a miss: 10, or that of --costs.")
@click.option("--c-fa", type=float, help="The cost of a false alarm: 1.")
@click.option(
    "--costs", "preset", metavar="NAME", help="All three: sre05, sre08, sre10, sre16, sre18, voxceleb, voxsrc."
)
@click.option("--columns", metavar="ROLES", help="What the columns are, such as model,test,-,score or label=actual.")
@click.option("--key-columns", metavar="ROLES", help="The same for the key.")
@click.option("--speakers", type=_PATH, help="`name speaker` lines (Kaldi's utt2spk), for the intervals.")
@click.option("--skip-missing", is_flag=True, help="Leave out trials whose score is missing, NaN or infinite.")
@click.option("--calibrated", is_flag=True, help="Scores are log-likelihood ratios: show Cllr and its plots.")
@click.option("--log-base", metavar="e|10|2|none", help="Their base, if no heading says; none for plain ratios.")
@_options.by
@_options.names
@_options.pdf
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.option("--out", type=_PATH, metavar="DIR", help="Write the table, the scores and report.html here.")
def command(
    scores: tuple[Path, ...],
    key: Path | None,
    targets: tuple[Path, ...],
    nontargets: tuple[Path, ...],
    preset: str | None,
    key_columns: str | None,
    speakers: Path | None,
    by: tuple[str, ...],
    names: tuple[str, ...],
    pdf: bool,
    as_json: bool,
    out: Path | None,
    **options: Any,
) -> None:
    """Error rates and DET curves from score files.

    SCORES are files in the form of Kaldi, VoxSRC, bob or ALIZE, tables with a header, or folders of earlier runs. Files
    may be gzipped. A higher score means the same speaker. Several systems are compared with the first.
    """
    from spkbench.analysis.table import printable
    from spkbench.metrics import Costs
    from spkbench.results import check_output_folder, summary
    from spkbench.scorefiles import read_score_lists, read_scores

    if bool(scores) == bool(targets or nontargets):
        raise click.UsageError("Give either SCORES, or --targets and --nontargets.")
    if not scores and (key or speakers or by):
        raise click.UsageError("--key, --speakers and --by go with SCORES, not with --targets and --nontargets.")
    if key_columns and not key:
        raise click.UsageError("--key-columns describes the file given as --key.")
    if pdf and not out:
        raise click.UsageError("--pdf needs --out, the folder to save the figures in.")
    given = {name: value for name in ("p_target", "c_miss", "c_fa") if (value := options.pop(name)) is not None}
    costs = replace(Costs.named(preset or Costs()), **given)
    options["costs"] = preset if preset and costs == Costs.named(preset) else costs
    if out:
        check_output_folder(out)
        if inside := [path for path in scores if out.resolve() in (path.resolve(), _run_folder(path))]:
            raise click.UsageError(f"--out would replace the run that {inside[0]} is read from; choose another folder.")
    if scores:
        comparison = read_scores(scores, key, key_columns=key_columns, speakers=speakers, by=by, **options)
    else:
        comparison = read_score_lists(targets, nontargets, **options)
    if names:
        if len(names) != len(comparison):
            raise click.UsageError(f"There are {len(names)} names for {len(comparison)} systems. Give one to each.")
        named = [replace(result, system=name) for result, name in zip(comparison, names, strict=True)]
        comparison = replace(comparison, results=named)
    if "p_target" in given and "c_miss" not in given and not preset:
        note = "Cmiss is still NIST 2005's 10. VoxCeleb's recipes and later NIST evaluations have 1: see --costs."
        comparison = replace(comparison, notes=(*comparison.notes, note))
    if out:
        line = _options.command_line(**asdict(costs))
        comparison = replace(comparison, settings={"command": line, **comparison.settings})

    reading = comparison.settings.get("reading", [])
    if as_json:
        notes = summary.cautions(comparison)
        systems = _systems(comparison)
        answer = systems[0] if len(systems) == 1 else {"systems": systems}
        if groups := [row for each in comparison.conditions.values() for row in each.table().to_dict("records")]:
            answer["conditions"] = list(map(_finite, groups))
        click.echo(json.dumps(answer | {"reading": reading, "notes": notes}, indent=2))
        for note in notes:
            click.echo(f"Note: {printable(note)}", err=True)
    else:
        click.echo(summary.as_text(comparison, detailed=True))
        for sentence in reading:
            click.echo(f"Read {printable(sentence)}")
    if out:
        _options.save_results(comparison, out, pdf, err=as_json)


def _run_folder(path: Path) -> Path | None:
    from spkbench.results.folder import OUR_NAMES

    return path.resolve().parent if OUR_NAMES.fullmatch(path.resolve().name) else None


def _systems(comparison: "Comparison") -> list[dict[str, Any]]:
    rows = []
    for result, row in zip(comparison, comparison.table().to_dict("records"), strict=True):
        row |= {measure: getattr(result, measure) for measure in ("cllr", "min_cllr", "actual_dcf")}
        row |= {f"{name}_unnormalised": row[name] * result.costs.default for name in ("min_dcf", "actual_dcf")}
        rows.append(_finite(row))
    return rows


def _finite(row: dict[Any, Any]) -> dict[str, Any]:
    return {name: None if isinstance(v, float) and not math.isfinite(v) else v for name, v in row.items()}

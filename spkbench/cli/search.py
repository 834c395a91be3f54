"""`spkbench search`: choose a system's settings on the background speakers."""

from typing import Any

import click

from spkbench.cli._options import study_options


@click.command("search")
@click.option("--for", "goal", type=click.Choice(["best", "compact"]), default="best", show_default=True)
@study_options
@click.option(
    "--speakers",
    multiple=True,
    metavar="N|FILE",
    help="Train each fold on only N speakers; or a table of the speakers, with their sex. Repeat it to give both.",
)
def command(goal: str, speakers: tuple[str, ...], **options: Any) -> None:
    """Try to improve a named system on CORPUS, one setting at a time. Only development trials are scored."""
    from spkbench.analysis.search import OPTIONS, Thinned, search
    from spkbench.results import Comparison
    from spkbench.study import Study

    numbers = [click.IntRange(2)(text) for text in speakers if text.lstrip("-").isdecimal()]
    tables = [text for text in speakers if not text.lstrip("-").isdecimal()]
    study = Study(**options, speakers=tables[-1] if tables else None)
    if most := numbers and numbers[-1]:
        study = study.variant(Thinned.of(study.corpus, most))
    leader = None
    for attempt in search(study, study.choice(goal), OPTIONS[goal]):
        if (result := attempt.result) is None:
            click.echo(f"{'refused':<53}{attempt.change} ({attempt.refusal})")
            continue
        if leader is None:
            click.echo(f"{', '.join(result.marks)}\n{'Cllr':<8}{'EER %':<7}ΔEER vs leader")
        change = Comparison([result, leader]).difference(0, 1) if leader else ""
        kept = "kept" if attempt.kept else ""
        click.echo(f"{result.cllr:<8.4f}{100 * result.eer:<7.2f}{change!s:<32}{kept:<6}{attempt.change}")
        leader = result if attempt.kept else leader
    assert leader is not None
    click.echo(f"\n--system '{leader.system}'")

"""`python -m benchmarks [PART]...`: measure, check the answers, and rewrite the tables of docs/performance.md."""

import json
import os
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import click
import psutil

from benchmarks import codes, encoder, growth, kernels, machine, page, pipeline
from benchmarks.measure import HOME, Disagreement

PARTS = {
    "em": kernels.em,
    "ubm": kernels.ubm,
    "mfcc": kernels.mfcc,
    "warp": kernels.warping,
    "isomap": kernels.isomap,
    "svm": kernels.svm,
    "run": pipeline.whole_run,
    "cores": pipeline.cores,
    "frontends": pipeline.front_ends,
    "named": pipeline.named_systems,
    "precision": pipeline.precision,
    "encoder": encoder.encoder,
    "codes": codes.codes,
    "hours": growth.hours,
    "components": growth.components,
    "trials": growth.trials,
    "manifolds": growth.manifolds,
}
RESULTS = HOME / "results.json"
# A forced BLAS kernel would slow the peers, and without bytecode every import is compiled afresh.
_HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, "page"]))
@click.option(
    "--speech",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=HOME.parents[1] / "shared" / "speech",
    help="A corpus in LibriSpeech's layout. [default: ../shared/speech]",
)
def main(parts: tuple[str, ...], speech: Path) -> None:
    """Run the named parts, by default all. The part `page` only rewrites the tables from the stored results."""
    if any(name in os.environ for name in _HANDICAPS):
        environment = {name: value for name, value in os.environ.items() if name not in _HANDICAPS}
        os.execve(sys.executable, [sys.executable, "-m", "benchmarks", *sys.argv[1:]], environment)
    failures = []
    for name in [part for part in parts or PARTS if part in PARTS]:
        click.echo(f"{name} ...")
        started, others = time.perf_counter(), _others_seconds()
        try:
            with tempfile.TemporaryDirectory(prefix="spkbench-benchmark-") as scratch:
                findings = PARTS[name](speech, Path(scratch))
        except Disagreement as error:
            failures.append(f"{name}: {error}")
            _store(name, None)
        else:
            seconds = time.perf_counter() - started
            busy = (_others_seconds() - others) / seconds / psutil.cpu_count()
            result = {**asdict(findings), "seconds": seconds, "busy": busy, "machine": machine.describe()}
            _store(name, result)
            click.echo(f"{page.summary(result)}\n{name} took {seconds:.0f} s\n")
    page.rewrite(HOME.parent / "docs" / "performance.md", _stored())
    if failures:
        raise click.ClickException("Answers disagree, so these have no figures:\n" + "\n".join(failures))


def _stored() -> page.Results:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def _store(name: str, result: dict[str, object] | None) -> None:
    results = {**_stored(), name: result}
    ordered = {part: results[part] for part in PARTS if results.get(part)}
    RESULTS.write_text(json.dumps(ordered, indent=1, ensure_ascii=False) + "\n")


def _others_seconds() -> float:
    """Processor time that the machine has spent on anything but this command."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system - sum(os.times()[:4])


if __name__ == "__main__":
    main()

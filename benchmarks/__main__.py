"""`python -m benchmarks DATA [NAME...]`, with DATA as docs/development.md describes."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import accuracy, cohorts, interfaces, lesions, metrics, peers, robustness
from benchmarks.bench import Bench
from benchmarks.tables import as_markdown, write_into

BENCHMARKS = {
    "accuracy": accuracy.five_folds,
    "networks": accuracy.beside_networks,
    "hospitals": accuracy.hospitals,
    "confidence": accuracy.confidence,
    "robustness": robustness.changed_scans,
    "refining": cohorts.refining,
    "peers": peers.side_by_side,
    "start-up": interfaces.start_up,
    "interfaces": interfaces.each_interface,
    "training": cohorts.training,
    "cohort": cohorts.scaling,
    "evaluating": metrics.evaluating,
    "operations": metrics.operations,
    "starter": lesions.starter,
    "full-size": lesions.full_size,
}


def main(
    data: Path,
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(BENCHMARKS))] = None,
    cache: Annotated[Path, typer.Option(help="Cross-validations are kept here, and resume.")] = Path("out/benchmark"),
    page: Annotated[Path | None, typer.Option(help="Replace the tables of this Markdown page.")] = None,
) -> None:
    if strays := set(names or ()) - set(BENCHMARKS):
        raise typer.BadParameter(f"There is no benchmark {min(strays)}.")
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            table = as_markdown(BENCHMARKS[name](Bench(data.resolve(), cache.resolve(), Path(scratch))))
        print(f"\n{name}\n\n{table}", flush=True)
        if page:
            write_into(page, name, table)


if __name__ == "__main__":
    typer.run(main)

"""`python -m benchmarks DATA [NAME...]`, with DATA as docs/development.md describes."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import accuracy, cohorts, features, interfaces, lesions, listener, metrics, pages, peers, robustness
from benchmarks.bench import Bench
from benchmarks.tables import as_markdown, write_into

MODULES = accuracy, robustness, peers, interfaces, features, cohorts, metrics, lesions, listener, pages
BENCHMARKS = {name: table for module in MODULES for name, table in module.TABLES.items()}


def main(
    data: Path,
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(BENCHMARKS))] = None,
    cache: Annotated[Path, typer.Option(help="Cross-validations are kept here, and resume.")] = Path("out/benchmark"),
    docs: Annotated[Path | None, typer.Option(help="Replace the tables in this folder's pages.")] = None,
) -> None:
    if strays := set(names or ()) - set(BENCHMARKS):
        raise typer.BadParameter(f"There is no benchmark {min(strays)}.")
    for name in names or BENCHMARKS:
        with tempfile.TemporaryDirectory() as scratch:
            table = as_markdown(BENCHMARKS[name](Bench(data.resolve(), cache.resolve(), Path(scratch))))
        print(f"\n{name}\n\n{table}", flush=True)
        for page in docs.glob("*.md") if docs else ():
            if f"<!-- {name} -->" in page.read_text("utf-8"):
                write_into(page, name, table)


if __name__ == "__main__":
    typer.run(main)

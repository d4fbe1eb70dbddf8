"""The command line. Each command imports what it needs when it runs, so that help is instant."""

import sys
from typing import Annotated

import typer

import zonehop
from zonehop.scripts.cli import exporting, listening, models, scoring, segmenting, training
from zonehop.workflows.exits import end_cleanly_on_sigterm, mistakes_as_sentences

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(segmenting.commands)
app.add_typer(listening.commands)
app.add_typer(scoring.commands)
app.add_typer(exporting.commands)
app.add_typer(models.models, name="models")
app.add_typer(training.train, name="train")
app.add_typer(training.crossvalidate, name="crossvalidate")


@app.callback(invoke_without_command=True)
def root(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Prostate gland, zones and suspected lesions from MRI. For research use only."""
    if version:
        print(f"zonehop {zonehop.__version__}")
        raise typer.Exit


def main() -> None:
    """The `zonehop` command."""
    end_cleanly_on_sigterm()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with mistakes_as_sentences():
        app()

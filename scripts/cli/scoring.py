"""The commands that score masks, and show how a model works."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from zonehop.scripts.cli.options import Model, Order, Output
from zonehop.scripts.cli.start_up import lasting_objects
from zonehop.studies.labels import MaskKind
from zonehop.workflows.exits import exit_on_errors

commands = Typer()

By = Annotated[list[str] | None, Option(metavar="COLUMN", help="Also give results by this column. May be repeated.")]


@commands.command()
def evaluate(
    predicted: Annotated[Path, Argument(help="A mask, a folder of masks, or the output of `segment`.")],
    truth: Annotated[Path, Argument(help="The same, or a case table, or a data set folder.")],
    output: Output,
    tolerance_mm: Annotated[float, Option(min=0, help="The tolerant Dice's τ.")] = 5.0,
    surface_tolerance_mm: Annotated[float, Option(min=0, help="The surface Dice's tolerance.")] = 2.0,
    kind: Annotated[MaskKind | None, Option(help="What the masks show, where their names do not say.")] = None,
    zones: Annotated[Path | None, Option(help="Zone masks, for lesion results by zone.")] = None,
    zone_order: Order = None,
    predicted_zone_order: Order = None,
    by: By = None,
) -> None:
    """Score predicted masks against true ones."""
    from zonehop.workflows.evaluation.pairing import pair_masks

    pairing = pair_masks(predicted, truth, kind, zones, zone_order, predicted_zone_order)

    with lasting_objects():
        from zonehop import bundle
        from zonehop.workflows.evaluation.terminal import summary_lines

    tolerances: dict[str, Any] = {"tolerance_mm": tolerance_mm, "surface_tolerance_mm": surface_tolerance_mm}
    config = bundle.parse("evaluate", pairing=pairing, output_dir=output, by=by or (), **tolerances)
    summary = config.get_parsed_content("evaluator").run()
    print(*summary_lines(summary), sep="\n")
    exit_on_errors(summary)


@commands.command()
def compare(
    results: Annotated[list[Path], Argument(help="Output folders of `evaluate` or `crossvalidate`, one a method.")],
    output: Output,
    name: Annotated[list[str] | None, Option(help="What to call a method. Repeat it for each, in order.")] = None,
    by: By = None,
) -> None:
    """Compare methods on the same cases, or describe one: intervals, paired tests, curves and plots."""
    from zonehop.workflows.evaluation.compare import PAGE, compare

    print(*compare(results, output, name or (), by or ()), f"Wrote {output / PAGE}.", sep="\n")


@commands.command()
def explain(
    scan: Annotated[Path, Argument(help="One T2 scan or study.")],
    output: Output,
    model: Model = None,
) -> None:
    """Draw what a model's PSHop stages learned, and each step of their decision on one scan."""
    from zonehop.workflows.evaluation.explaining import explain

    print(*(f"Wrote {path}." for path in explain(scan, output, model)), sep="\n")

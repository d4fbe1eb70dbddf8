"""The commands that read scans."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from zonehop.scripts.cli.options import (
    Device,
    Ensemble,
    LesionChannels,
    LesionModels,
    MinLesionMl,
    Model,
    Order,
    Output,
    Register,
    Scheduler,
    Threshold,
    WorkerCount,
    ZoneModels,
    folder_or_name,
)
from zonehop.scripts.cli.start_up import lasting_objects
from zonehop.workflows.exits import exit_on_failures

commands = Typer()

Inputs = Annotated[list[Path], Argument(help="Image files, DICOM folders, zips, data set folders or case tables.")]
SeriesNumber = Annotated[int | None, Option(metavar="N", help="Use this DICOM series, not the automatic choice.")]


@commands.command()
def segment(
    inputs: Inputs,
    output: Output,
    adc: Annotated[Path | None, Option(help="The ADC map of a single case.")] = None,
    dwi: Annotated[Path | None, Option(help="Its high-b DWI.")] = None,
    psa: Annotated[float | None, Option(help="Its PSA in ng/ml, for the PSA density.")] = None,
    gland: Annotated[Path | None, Option(help="Its gland mask, to use in place of the model's.")] = None,
    zones: Annotated[Path | None, Option(help="Likewise its zone mask.")] = None,
    lesions: Annotated[Path | None, Option(help="Its lesion mask, to report on without any lesion model.")] = None,
    lesion_probability: Annotated[Path | None, Option(help="Likewise another tool's map of its lesions.")] = None,
    table_zones: Annotated[bool, Option("--table-zones", help="Use a case table's `zones`.")] = False,
    table_lesions: Annotated[bool, Option("--table-lesions", help="Use a case table's `lesions`.")] = False,
    clinical: Annotated[Path | None, Option(help="A sheet with PSA, by patient ID or accession number.")] = None,
    columns: Annotated[str | None, Option(metavar="A,B", help="Copy these of your columns to summary.csv.")] = None,
    key: Annotated[Path | None, Option(help="Write each case's source and patient ID to this file.")] = None,
    zone_order: Order = None,
    t2_series: SeriesNumber = None,
    adc_series: SeriesNumber = None,
    dwi_series: SeriesNumber = None,
    model: Model = None,
    zone_models: ZoneModels = None,
    lesion_models: LesionModels = None,
    lesion_channels: LesionChannels = None,
    ensemble: Ensemble = "4",
    threshold: Threshold = None,
    min_lesion_ml: MinLesionMl = None,
    device: Device = None,
    register: Register = True,
    save_aligned: Annotated[bool, Option("--save-aligned", help="Save T2, ADC and DWI as one 4D file.")] = False,
    rtstruct: Annotated[bool, Option("--rtstruct", help="For DICOM input, write rtstruct.dcm too.")] = False,
    workers: WorkerCount = 1,
    scheduler: Scheduler = None,
) -> None:
    """Segment the gland and its zones and, with --lesion-models, suspected lesions."""
    options = locals()
    from zonehop.studies.discovery import find_cases

    # Finding the cases first lets a wrong path fail before MONAI's seconds of import.
    series = {role: options.pop(f"{role}_series") for role in ("t2", "adc", "dwi")}
    found = find_cases(options.pop("inputs"), zone_order, series)
    options |= {"lesion_models": folder_or_name(lesion_models), "columns": columns and columns.split(",")}
    with lasting_objects():
        from zonehop import bundle

        given = {name: value for name, value in options.items() if value is not None}
        evaluator = bundle.load_steps("evaluator", found=found, output_dir=given.pop("output"), **given)
    exit_on_failures(evaluator.run())


@commands.command()
def inspect(
    inputs: Inputs, t2_series: SeriesNumber = None, adc_series: SeriesNumber = None, dwi_series: SeriesNumber = None
) -> None:
    """Show what was found, and which series would be used and why."""
    from zonehop.scripts.inspection import describe_case
    from zonehop.studies.discovery import find_cases

    for case in find_cases(inputs, series={"t2": t2_series, "adc": adc_series, "dwi": dwi_series}):
        print(*describe_case(case), sep="\n")


@commands.command()
def demo(output: Output = Path("out/demo")) -> None:
    """Make a synthetic pelvis and segment it. Needs no download."""
    from zonehop.scripts.demo import run_demo

    exit_on_failures(run_demo(output))

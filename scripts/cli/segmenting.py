"""The commands that read scans."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from zonehop.scripts.cli.options import (
    Device,
    Ensemble,
    LesionModels,
    Model,
    Order,
    Output,
    Scheduler,
    WorkerCount,
    folder_or_starter,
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
    zones: Annotated[Path | None, Option(help="Its zone mask, to use in place of the model's.")] = None,
    table_zones: Annotated[bool, Option("--table-zones", help="Likewise, use a case table's `zones`.")] = False,
    zone_order: Order = None,
    t2_series: SeriesNumber = None,
    adc_series: SeriesNumber = None,
    dwi_series: SeriesNumber = None,
    model: Model = None,
    zone_models: Annotated[Path | None, Option(help="SM4TZPZS models, in place of PSHop.")] = None,
    lesion_models: LesionModels = None,
    ensemble: Ensemble = "4",
    device: Device = None,
    save_aligned: Annotated[bool, Option("--save-aligned", help="Save T2, ADC and DWI as one 4D file.")] = False,
    rtstruct: Annotated[bool, Option("--rtstruct", help="For DICOM input, write rtstruct.dcm too.")] = False,
    workers: WorkerCount = 1,
    scheduler: Scheduler = None,
) -> None:
    """Segment the gland and its zones and, with --lesion-models, suspected lesions."""
    from zonehop.studies.discovery import find_cases, with_options

    series = {"t2": t2_series, "adc": adc_series, "dwi": dwi_series}
    cases = with_options(find_cases(inputs, zone_order, series), adc=adc, dwi=dwi, zones=zones, psa=psa)

    with lasting_objects():
        from zonehop.workflows.cohort import Cohort
        from zonehop.workflows.parallel import Workers
        from zonehop.workflows.segment import load_pipeline

    pipeline = load_pipeline(
        model=model,
        zone_models=zone_models,
        lesion_models=folder_or_starter(lesion_models),
        ensemble=ensemble,
        device=device,
        save_aligned=save_aligned,
    )
    exit_on_failures(
        Cohort(cases, pipeline, output, bool(zones or table_zones), rtstruct, Workers(workers, scheduler)).run()
    )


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

"""The command that writes for MONAI's hosts."""

from typing import Annotated, Literal

from typer import Argument, Typer

from zonehop.scripts.cli.options import (
    Ensemble,
    LesionChannels,
    LesionModels,
    MinLesionMl,
    Model,
    Output,
    Threshold,
    folder_or_name,
)

commands = Typer()


@commands.command()
def export(
    host: Annotated[Literal["bundle", "label", "deploy"], Argument(help="monai.bundle, MONAI Label or MONAI Deploy.")],
    output: Output,
    model: Model = None,
    lesion_models: LesionModels = None,
    lesion_channels: LesionChannels = None,
    ensemble: Ensemble = "4",
    threshold: Threshold = None,
    min_lesion_ml: MinLesionMl = None,
) -> None:
    """Write a bundle or an app that runs where zonehop is not installed."""
    from zonehop.scripts.hosts.export import export

    options = {"lesion_channels": lesion_channels, "threshold": threshold, "min_lesion_ml": min_lesion_ml}
    written = export(host, output, model, folder_or_name(lesion_models), ensemble, **options)
    print(f"Wrote {' and '.join(map(str, written))}.")

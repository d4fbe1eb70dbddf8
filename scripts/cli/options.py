"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from zonehop.studies.labels import ZoneOrder

Output = Annotated[Path, Option("--output", "-o", help="The folder for the results.")]
Cases = Annotated[Path, Argument(help="A case table, or an nnU-Net or Decathlon folder.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Seeds the folds and the training.")]
Order = Annotated[ZoneOrder | None, Option(help="What 1 and 2 mean in your zone masks, if not PZ and TZ.")]
Device = Annotated[Literal["cpu", "cuda"] | None, Option(help="For the deep networks.  [default: CUDA when present]")]
Model = Annotated[Path | None, Option(help="An anatomy model, in place of the shipped one.")]
ZoneModels = Annotated[Path | None, Option(help="SM4TZPZS models or any nnU-Net, in place of the anatomy model.")]
LesionModels = Annotated[str | None, Option(metavar="picai|starter|DIR", help="Find lesions with these.")]
LesionChannels = Annotated[str | None, Option(metavar="t2,adc,dwi", help="What your own nnU-Net takes, in order.")]
Threshold = Annotated[
    float | None, Option(metavar="P", help="The score that a lesion must pass.  [default: 0.1 for picai, else 0.5]")
]
MinLesionMl = Annotated[float | None, Option(metavar="V", help="Leave out smaller lesions.  [default: 0.03]")]
Register = Annotated[bool, Option(help="Move ADC and DWI to fit the T2 around the gland.")]
Ensemble = Annotated[Literal["1", "2", "3", "4", "baseline"], Option(help="Which members find the lesions.")]
WorkerCount = Annotated[int, Option(min=1, help="Work in this many processes.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")]


def folder_or_name(name: str | None) -> str | Path | None:
    """`starter` and `picai` name zonehop's own models, and `./starter` a folder."""
    return name if name in (None, "starter", "picai") else Path(str(name)).absolute()

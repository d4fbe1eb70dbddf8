"""The commands that list and fetch lesion models."""

from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer

from zonehop.scripts.cli.options import Device

models = Typer(help="Show which lesion models are here, or get one.")


@models.callback(invoke_without_command=True)
def show(context: Context) -> None:
    """Show which lesion models are here."""
    if context.invoked_subcommand:
        return
    from zonehop.networks.picai.files import cached_folder

    folder = cached_folder()
    place = f"in {folder}" if folder.is_dir() else "not here; run `zonehop models get picai`"
    print(f"picai    trained on 1,500 real studies: {place}")
    print("starter  trained on synthetic lesions and not validated: shipped")


@models.command()
def get(
    name: Annotated[Literal["picai"], Argument(help="PI-CAI's detector, of 640 MB.")],
    mirror: Annotated[str | None, Option(metavar="URL", help="Fetch the same files from this address.")] = None,
    device: Device = None,
) -> None:
    """Download models into your cache, and check them on their publisher's test study."""
    from zonehop.networks.picai.files import TERMS
    from zonehop.workflows.models import get_picai

    print(TERMS, flush=True)
    print(get_picai(mirror, device))
    print(f"Use them with --lesion-models {name}.")

"""Start the app for this computer alone: `python start.py STUDIES [--port 8000]`."""

import os
import sys
import sysconfig
from pathlib import Path
from typing import Annotated

import typer
from monailabel.config import settings
from monailabel.main import Main


def start(
    studies: str,
    port: int = 8000,
    allow_origin: Annotated[list[str] | None, typer.Option(help="A web viewer that may read the scans.")] = None,
) -> None:
    """Serve the scans in STUDIES: a folder, or the address of a DICOMweb store."""
    # By default Label listens on every interface, and lets any web page read from it.
    settings.MONAI_LABEL_CORS_ORIGINS = [f"http://127.0.0.1:{port}", *(allow_origin or ())]
    # For a DICOMweb store, Label downloads dcmqi unless it finds this environment's copy on the path.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    app = str(Path(__file__).parent)
    sys.argv[1:] = ["start_server", "--app", app, "--studies", studies, "--host", "127.0.0.1", "--port", str(port)]
    Main().run()


if __name__ == "__main__":
    typer.run(start)

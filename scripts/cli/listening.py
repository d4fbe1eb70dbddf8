"""The command that listens for studies from a PACS."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from zonehop.scripts.cli.options import Output, folder_or_name
from zonehop.scripts.cli.segmenting import segment
from zonehop.scripts.cli.start_up import lasting_objects
from zonehop.studies.errors import InputError

commands = Typer()

# Those of `segment`'s options that hold for any study, whoever sends it.
SHARED = (
    "model zone_models lesion_models lesion_channels ensemble threshold min_lesion_ml device register save_aligned "
    "rtstruct clinical columns key"
)
TITLE = "ZONEHOP"


def _with_segments_options(command: Callable[..., None]) -> Callable[..., None]:
    own = [one for one in inspect.signature(command).parameters.values() if one.kind != one.VAR_KEYWORD]
    shared = [one for one in inspect.signature(segment).parameters.values() if one.name in SHARED.split()]
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ = {one.name: one.annotation for one in (*own, *shared)}
    return command


@commands.command()
@_with_segments_options
def listen(
    output: Output,
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on; 0 takes any free one.")] = 11112,
    bind: Annotated[str, Option(metavar="ADDRESS", help="Any but a loopback address needs --allow.")] = "127.0.0.1",
    allow: Annotated[list[str] | None, Option(metavar="AET[@IP]", help="A caller to accept. May be repeated.")] = None,
    send_to: Annotated[str | None, Option(metavar="AET@HOST:PORT", help="Return the DICOM results here.")] = None,
    quiet_seconds: Annotated[float, Option(min=0, help="A study is whole once no image has come for so long.")] = 10,
    spool: Annotated[Path | None, Option(help="The folder for received images.  [default: OUTPUT-spool]")] = None,
    keep_days: Annotated[float | None, Option(min=0, help="Then delete received images.  [default: never]")] = None,
    max_spool_gb: Annotated[float, Option(min=0, help="A spool this full refuses new studies.")] = 50,
    max_study_gb: Annotated[float, Option(min=0, help="Images that take a study past this are refused.")] = 4,
    **options: Any,
) -> None:
    """Receive studies by DICOM C-STORE, and segment each with the models kept loaded."""
    from filelock import FileLock, Timeout

    from zonehop.scripts.listener.peers import Peer
    from zonehop.scripts.listener.receiver import Receiver, require_callers
    from zonehop.scripts.listener.sender import Sender
    from zonehop.scripts.listener.spool import Spool

    callers, destination = list(map(Peer.caller, allow or ())), Peer.destination(send_to) if send_to else None
    require_callers(bind, callers)
    output = output.resolve()
    spool = spool.resolve() if spool else output.with_name(f"{output.name}-spool")
    if spool.is_relative_to(output) or output.is_relative_to(spool):
        raise InputError("Received images name their patients, and must lie apart from the results; move --spool.")
    with lasting_objects():
        import zonehop.reports.dicom  # noqa: F401 (so that the first study does not wait for it)
        from zonehop import bundle
        from zonehop.scripts.listener.service import Service
        from zonehop.workflows.options import CohortOptions, PipelineOptions, checked

        options["lesion_models"] = folder_or_name(options["lesion_models"])
        own, models = checked({**options, "dataset_dir": (), "output_dir": output}, CohortOptions, PipelineOptions)
        clinical = own.pop("clinical", None)
        evaluator = bundle.load_steps("evaluator", **own, **models)
    try:
        with FileLock(spool.with_name(f".{spool.name}.lock"), timeout=0):
            images = Spool(spool, max_spool_gb * 1e9, max_study_gb * 1e9)
            node, port = Receiver(images, callers).start(TITLE, bind, port)
            try:
                print(f"{TITLE} is listening on {bind}:{port}. Received images go to {spool}.", flush=True)
                keep_seconds = None if keep_days is None else keep_days * 24 * 3600
                sender = Sender(images, TITLE, destination) if destination else None
                Service(images, evaluator, quiet_seconds, keep_seconds, sender, clinical).run()
            finally:
                node.shutdown()
    except Timeout:
        raise InputError(f"Another listener uses {spool}; end it, or choose another --spool.") from None

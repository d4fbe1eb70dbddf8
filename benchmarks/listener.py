"""The listener: how soon its results arrive, and whether its memory stays flat."""

from __future__ import annotations

import io
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import pydicom
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, evt

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.lesions import stand_ins
from benchmarks.tables import Table
from benchmarks.timing import ZONEHOP
from zonehop.scripts.listener.peers import NO_DELAY

QUIET_SECONDS = 1.0
MEMORY_AFTER = (20, 100, 200)  # studies


@contextmanager
def listener(output: Path, *options: object) -> Iterator[tuple[psutil.Popen, int]]:
    """A running `zonehop listen` on 127.0.0.1, and its port."""
    command = [*ZONEHOP, "listen", "-o", output, "--port", 0, *options]
    with (log := output.with_suffix(".log")).open("w") as file:
        process = psutil.Popen(list(map(str, command)), stdout=file, stderr=subprocess.STDOUT)
    try:
        while not (started := re.search(r"listening on \S+:(\d+)", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield process, int(started[1])
    finally:
        if process.poll() is None:
            process.kill()
            process.wait()


@contextmanager
def destination(port: int = 0) -> Iterator[tuple[int, list[tuple[float, pydicom.Dataset]]]]:
    """A node on 127.0.0.1 that takes anything: its port, and each object that has come, with its time."""
    node, received = AE("PACS"), list[tuple[float, pydicom.Dataset]]()
    for context in AllStoragePresentationContexts:
        node.add_supported_context(str(context.abstract_syntax), ALL_TRANSFER_SYNTAXES)
    handlers = [NO_DELAY, (evt.EVT_C_STORE, lambda event: received.append((time.time(), event.dataset)) or 0)]  # type: ignore[func-returns-value]
    server = node.start_server(("127.0.0.1", port), block=False, evt_handlers=handlers)  # type: ignore[arg-type]
    assert server
    try:
        yield server.server_address[1], received
    finally:
        node.shutdown()


def store(images: Sequence[pydicom.Dataset], port: int, title: str = "SCANNER") -> list[int]:
    """Send images to a listener on 127.0.0.1. Returns each one's status, or none if the call is refused."""
    node = AE(title)
    for kind in {(image.SOPClassUID, image.file_meta.TransferSyntaxUID) for image in images}:
        node.add_requested_context(*kind)
    association = node.associate("127.0.0.1", port, evt_handlers=[NO_DELAY])
    statuses = [association.send_c_store(image).Status for image in images] if association.is_established else []
    association.release()
    return statuses


def _read(folder: Path) -> list[pydicom.Dataset]:
    return [pydicom.dcmread(path) for path in sorted(folder.rglob("*")) if path.is_file()]


def latency(bench: Bench) -> Table:
    """From the end of the quiet period to the last result's arrival, for each real study."""
    yield "lesion models", "studies", "median seconds", "slowest"
    for name, options in {"none": (), "`picai`": ("--lesion-models", stand_ins(bench))}.items():
        seconds = list(_latencies(bench.data, bench.scratch / name.strip("`"), *options))
        yield name, len(seconds), f"{np.median(seconds):.2f}", f"{max(seconds):.2f}"


def _latencies(data: Path, output: Path, *options: object) -> Iterator[float]:
    with destination() as (pacs, received):
        settings = "--quiet-seconds", QUIET_SECONDS, "--send-to", f"PACS@127.0.0.1:{pacs}", *options
        with listener(output, *settings) as (_, port):
            for count, study in enumerate(sorted(data.glob("dicom/ProstateX-*")), start=1):
                store(_read(study), port)
                quiet_ends = time.time() + QUIET_SECONDS
                while output.with_suffix(".log").read_text().count("was sent") < count:
                    assert time.time() < quiet_ends + 120
                    time.sleep(0.05)
                yield received[-1][0] - quiet_ends


def memory(bench: Bench) -> Table:
    gigabytes = []
    with listener(output := bench.scratch / "out", "--quiet-seconds", QUIET_SECONDS) as (process, port):
        for count, (_, files) in enumerate(inputs.patients(bench.data, MEMORY_AFTER[-1]), start=1):
            store([pydicom.dcmread(io.BytesIO(content)) for content in files], port)
            if count in MEMORY_AFTER:
                while len(list(output.glob("*/report.json"))) < count:
                    assert process.poll() is None
                    time.sleep(0.2)
                gigabytes.append(f"{process.memory_info().rss / 1e9:.2f}")
    yield "studies received", *MEMORY_AFTER
    yield "resident GB", *gigabytes


TABLES = {"listener": latency, "listener-memory": memory}

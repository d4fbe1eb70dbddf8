"""A MONAI Label server, for the benchmarks and the tests."""

from __future__ import annotations

import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def label_server(python: Path, app: Path, studies: Path | str) -> Iterator[tuple[str, int]]:
    """Start the app as documented, and yield the address that it really listens on."""
    log = app.parent / "server.log"
    with log.open("w") as output:
        command = [python, app / "start.py", studies, "--port", str(free_port())]
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, cwd=app.parent)
    try:
        for _ in range(240):
            if process.poll() is not None:
                break
            if listening := [one.laddr for one in process.net_connections() if one.status == "LISTEN"]:
                yield tuple(listening[0])
                return
            time.sleep(0.5)
        raise RuntimeError(f"The server did not start:\n{log.read_text()[-3000:]}")
    finally:
        if process.poll() is None:
            process.kill()

"""Clocks."""

from __future__ import annotations

import contextlib
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import psutil

ZONEHOP = [sys.executable, "-c", "from zonehop.scripts.cli import main; main()"]


def python_of(environment: str) -> Path:
    """In one of the environments that the Makefile builds."""
    return Path(f".venv-{environment}/bin/python").absolute()


def gaps_between(files: Iterable[Path]) -> np.ndarray:
    """Seconds from one case's last file to the next one's: reading, segmenting and writing, without start-up."""
    return np.diff(sorted(path.stat().st_mtime for path in files))


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def run_process(*command: object, **options: Any) -> tuple[float, float]:
    """Seconds, and peak resident gigabytes with its children's."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, **options)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children())))
        time.sleep(0.03)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - started, peak / 1e9

"""Long jobs resume in their output folder, but only when they are the same job."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zonehop.studies.errors import InputError
from zonehop.studies.files import write_atomically


def claim(folder: Path, job: Mapping[str, Any]) -> None:
    """Record the job in a new folder, or check that a used folder holds this very job."""
    path, job = folder / "job.json", json.loads(json.dumps(job, default=str))
    if not path.exists():
        write_atomically(path, json.dumps(job, indent=2) + "\n")
    elif changed := [name for name, value in json.loads(path.read_bytes()).items() if not _holds(job.get(name), value)]:
        raise InputError(f"{folder} holds a run with other {' and '.join(changed)}; choose a new folder, or delete it.")


def _holds(now: Any, recorded: Any) -> bool:
    """A later release may record more of the same job than an earlier one did."""
    if isinstance(now, dict) and isinstance(recorded, dict):
        return all(name in now and _holds(now[name], value) for name, value in recorded.items())
    return now == recorded

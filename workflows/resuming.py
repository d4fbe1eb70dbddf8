"""Long jobs resume in their output folder, but only when they are the same job."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from zonehop.studies.case import SEQUENCES, Case
from zonehop.studies.errors import InputError
from zonehop.studies.files import write_atomically
from zonehop.studies.sources import files_of

UNREADABLE = "unreadable"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def digest_files(paths: Iterable[Path]) -> str:
    """Of the content, so that copying or touching a file changes nothing."""
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:16]


def digest_case(case: Case) -> str:
    files = {role: digest_files(files_of(source)) for role, source in case.sources().items()}
    return digest([case.name, files, case.zone_values, case.psa])


def fingerprints_of(case: Case) -> dict[str, str]:
    """Where a case came from, what its T2 holds, and what all that `segment` reads of it holds."""
    fingerprints = {"origin": digest(case.origin or case.t2), "t2": UNREADABLE, "input": UNREADABLE}
    if case.problem:
        return fingerprints
    with contextlib.suppress(OSError):  # reading the case will say what is wrong
        files = {role: digest_files(files_of(s)) for role, s in case.sources().items() if role in (*SEQUENCES, "zones")}
        fingerprints |= {
            "t2": files.get("t2", fingerprints["origin"]),
            "input": digest([files, case.zone_values, case.psa]),
        }
    return fingerprints


def claim(folder: Path, job: Mapping[str, Any]) -> None:
    """Record the job in a new folder, or check that a used folder holds this very job."""
    path, job = folder / "job.json", json.loads(json.dumps(job, default=str))
    if not path.exists():
        write_atomically(path, json.dumps(job, indent=2) + "\n")
    elif changed := [name for name, value in json.loads(path.read_bytes()).items() if job.get(name) != value]:
        raise InputError(f"{folder} holds a run with other {' and '.join(changed)}; choose a new folder, or delete it.")

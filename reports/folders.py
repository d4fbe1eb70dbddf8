"""The output folder: what is in it already, and where a result may go without destroying anything."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from zonehop.studies.case import numbered
from zonehop.studies.errors import InputError
from zonehop.studies.image_files import RESEARCH_USE

REPORT = "report.json"
UNFINISHED = ".unfinished"  # marks a folder without a report as ours
VOLUMES = ("gland", "zones", "lesions", "lesion_probability", "aligned")
FILE_NAMES = (
    *(REPORT, "report.html", "thumbnail.jpg", "seg.dcm", "sr.dcm", "rtstruct.dcm"),
    *(f"{name}.nii.gz" for name in VOLUMES),
)


def read_report(folder: Path) -> dict[str, Any] | None:
    """The report in a case's folder, if there is one of ours."""
    try:
        report = json.loads((folder / REPORT).read_bytes())
        return report if "zonehop_version" in report else None
    except (OSError, ValueError, TypeError):
        return None


def is_finished(folder: Path, fingerprints: Mapping[str, str]) -> bool:
    """Whether the folder holds the whole result of this very input, model and options."""
    report = read_report(folder)
    if not report or report["status"] == "failed":
        return False
    same = all(report["fingerprints"].get(key) == fingerprints[key] for key in ("input", "job"))
    return same and all((folder / name).is_file() for name in report["files"])


def free_name(output_dir: Path, name: str, fingerprints: Mapping[str, str], taken: Collection[str] = ()) -> str:
    """`name`, unless its folder holds someone's own masks, or the result of an input from elsewhere with another T2."""
    for candidate in numbered(name):
        report = read_report(output_dir / candidate)
        same = report and any(report["fingerprints"].get(key, "") == fingerprints.get(key) for key in ("origin", "t2"))
        if (same or not (report or _holds_foreign_files(output_dir / candidate))) and candidate.casefold() not in taken:
            return candidate
    raise AssertionError


def _holds_foreign_files(folder: Path) -> bool:
    return not (folder / UNFINISHED).exists() and any((folder / name).exists() for name in FILE_NAMES)


def refuse_to_replace_foreign(output_dir: Path, *names: str) -> None:
    """People have a cases.csv or an index.html of their own too. Every file of ours carries the notice."""
    for path in (output_dir / name for name in names):
        if path.exists() and RESEARCH_USE.encode() not in path.read_bytes():
            raise InputError(f"{path} is not zonehop's, and a result would replace it; choose another output folder.")


def refuse_to_overwrite(inputs: Iterable[Path], folders: Iterable[Path]) -> None:
    outputs = (folder / name for folder in folders for name in FILE_NAMES)
    if existing := {path.resolve() for path in outputs if path.exists()}:
        for path in inputs:
            if path.resolve() in existing:
                raise InputError(
                    f"The {path.name} in the output folder is an input and would be replaced; choose another -o."
                )

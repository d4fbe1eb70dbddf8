"""Reading back what `evaluate` or `crossvalidate` wrote, in this release or an earlier one."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from zonehop.metrics.detection import Outcome
from zonehop.reports.glossary import METRICS
from zonehop.studies.errors import InputError
from zonehop.studies.tables import read_table
from zonehop.workflows.evaluation.groups import Row
from zonehop.workflows.evaluation.scores import CASES, COUNTS, LESIONS, SUMMARY, VOLUMES

TOLERANCES = ("tolerance_mm", "surface_tolerance_mm")


@dataclass(frozen=True)
class Method:
    """One method's scores."""

    name: str
    rows: dict[tuple[str, str], Row]  # by structure and case
    lesions: list[Row] | None  # `None` without a lesions.csv
    summary: dict[str, Any]  # empty without a summary.json


def read_methods(results: Sequence[Path], names: Sequence[str] = ()) -> list[Method]:
    """From output folders or their tables of cases. Without `names`, the paths name the methods."""
    tables = [path / CASES if path.is_dir() else path for path in results]
    if len({table.resolve() for table in tables}) < len(tables):
        raise InputError("A comparison needs different results of `zonehop evaluate`, and one is given twice.")
    if names and not len(tables) == len(names) == len(set(filter(None, names))):
        raise InputError(f"Give --name {len(tables)} times, with a different name for each result, or not at all.")
    methods = list(map(_read_method, names or _names_of(tables), tables))
    for setting in TOLERANCES:
        used = {method.summary.get(setting): method.name for method in methods if method.summary}
        if len(used) > 1:
            raise InputError(f"{' and '.join(used.values())} differ in {setting}; evaluate with one value.")
    return methods


def _names_of(tables: list[Path]) -> list[str]:
    """The part of each path that tells it from the others."""
    paths = [table.resolve().parent if table.name == CASES else table.resolve().with_suffix("") for table in tables]
    if len({path.name for path in paths}) == len(paths):
        return [path.name for path in paths]
    return [path.relative_to(os.path.commonpath(paths)).as_posix() for path in paths]


def _read_method(name: str, table: Path) -> Method:
    rows: dict[tuple[str, str], Row] = {}
    for line, row in _read_rows(table, ("case", "structure"), ("dice", *METRICS, *COUNTS, *VOLUMES)):
        if rows.setdefault((row["structure"], row["case"]), row) is not row:
            raise InputError(f"{table}, line {line} repeats a case and structure; keep one row for each.")
    beside = {
        file: path for file in (LESIONS, SUMMARY) if table.name == CASES and (path := table.with_name(file)).exists()
    }
    lesions = None
    if LESIONS in beside and any(structure == "lesions" for structure, _ in rows):
        lesions = [row for _, row in _read_rows(beside[LESIONS], ("case", "outcome", "confidence"), ("confidence",))]
        if strays := {row["outcome"] for row in lesions} - set(Outcome):
            raise InputError(f"{beside[LESIONS]} has the outcome {min(strays)!r}; run `zonehop evaluate` again.")
    try:
        summary = dict(json.loads(beside[SUMMARY].read_bytes())) if SUMMARY in beside else {}
    except (ValueError, TypeError):
        raise InputError(f"{beside[SUMMARY]} is damaged; run `zonehop evaluate` again.") from None
    return Method(name, rows, lesions, summary)


def _read_rows(path: Path, filled: Collection[str], numbers: Sequence[str]) -> Iterator[tuple[int, Row]]:
    """Each row's line and its cells but the blank ones. The table must have a column for the first of `numbers`."""
    for record in read_table(path, {f"`{name}`": name for name in (*filled, numbers[0])}).rows:
        cells = {name: cell for name, cell in record.cells.items() if cell and not record.overflows}
        try:
            row: dict[str, Any] = cells | {name: cells[name] for name in filled}
            row |= {name: float(cells[name].replace(",", ".")) for name in numbers if name in cells}
        except (ValueError, KeyError):
            raise InputError(
                f"{path}, line {record.line} is not a row of scores; run `zonehop evaluate` again."
            ) from None
        yield record.line, row

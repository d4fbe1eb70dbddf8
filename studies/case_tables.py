"""Case tables: a row for each case, with the paths of its files."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from zonehop.studies.case import MASKS, Case
from zonehop.studies.clinical import PSA_HEADING, with_psa
from zonehop.studies.errors import InputError
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.tables import Row, read_table

PATH_COLUMNS = (*SEQUENCES, *MASKS)


def read_case_table(path: Path) -> list[Case]:
    """A case for every row. A faulty row has its `problem` set, and stops no other."""
    table, cases, first_lines = read_table(path, {"`case`": "case"}), [], dict[str, int]()
    psa = table.column(PSA_HEADING)
    for row in table.rows:
        name = row.cells["case"] or f"line-{row.line}"
        paths: dict[str, Any] = {c: table_path(path, row.value(c)) for c in PATH_COLUMNS if row.value(c)}
        location = table_path(path, row.value("study")) if row.value("study") else paths.get("t2")
        case = Case(name=name, origin=name, is_row=True, location=location, columns=row.cells, **paths)
        if (first := first_lines.setdefault(name, row.line)) != row.line:
            case = replace(case, origin=f"{name} again")
        if fault := _fault(row, first, bool(paths or location)):
            case = replace(case, problem=f"Line {row.line} of the case table {fault}.")
        cases.append(with_psa(case, row.value(psa), f"line {row.line} of the case table"))
    if not cases:
        raise InputError(f"{path} lists no cases; add a row for each.")
    return cases


def _fault(row: Row, first_line: int, has_files: bool) -> str | None:
    if row.overflows:
        return "has more cells than the header; put quotes around cells with a comma"
    if not row.cells["case"]:
        return "has no `case`; fill it in or remove the row"
    if first_line != row.line:
        return f"repeats the case of line {first_line}; give each its own name"
    return None if has_files else "has no `t2` or `study`; fill it in or remove the row"


def table_path(table: Path, cell: str) -> Path:
    """The path in a cell, which is relative to its table. Tables written on Windows use backslashes."""
    path = Path(cell.replace("\\", "/"))
    return table.parent / (path.expanduser() if path.parts[0] == "~" else path)


def require_sound(cases: list[Case]) -> list[Case]:
    """The cases, if none has a problem. Training and scoring must not go on without a case that was meant to count."""
    for case in cases:
        if case.problem:
            raise InputError(f"Case {case.name}: {case.problem}")
    return cases

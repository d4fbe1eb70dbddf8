"""The tables of an output folder. Rewriting one keeps the columns that people have added to it."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from zonehop.reports.spreadsheets import cell_text
from zonehop.studies.case import Case
from zonehop.studies.dicom.privacy import Identity
from zonehop.studies.errors import InputError
from zonehop.studies.tables import read_table

KEY_COLUMNS = ("case", "source", "patient_id", "accession_number", "study_date")

Row = dict[str, Any]


def earlier_rows(path: Path) -> list[Row]:
    """The rows that a table of ours holds now, however a spreadsheet saved it. Unreadable, it has none."""
    with contextlib.suppress(InputError):
        table = read_table(path, {"case": "case"})
        written = table.headings | {"case": "case"}
        return [{written[heading]: cell for heading, cell in row.cells.items()} for row in table.rows]
    return []


def with_added_columns(rows: Sequence[Row], earlier: Sequence[Row], key: Sequence[str] = ("case",)) -> list[Row]:
    """Each row, with the cells that its earlier version has in other columns."""
    before = {tuple(row.get(column) for column in key): row for row in earlier}
    merged = []
    for row in rows:
        own = {cell_text(column).lower() for column in row}
        old = before.get(tuple(cell_text(row[column]) for column in key), {})
        merged.append(row | {column: cell for column, cell in old.items() if column.lower() not in own})
    return merged


def require_columns(cases: Sequence[Case], columns: Collection[str]) -> None:
    """Raise `InputError` for a column that neither the case table nor the clinical sheet has."""
    known = {heading for case in cases for heading in case.columns}
    if missing := [column for column in columns if _heading(column) not in known]:
        choices = f"choose from {', '.join(sorted(known))}" if known else "give a case table or --clinical"
        raise InputError(f"--columns names `{missing[0]}`, which no table has; {choices}.")


def copied_cells(case: Case, columns: Collection[str], own: Mapping[str, Any]) -> Row:
    """The user's cells in `columns`. One that is named like a column of ours gets `your_` in front."""
    return {
        f"your_{column}" if _heading(column) in own else column: case.columns.get(_heading(column))
        for column in columns
        if _heading(column) not in ("case", "psa", "site")  # every summary has these
    }


def key_row(case: Case) -> Row:
    """What leads from a case's name back to its source and its patient."""
    identity = case.identity() or Identity()
    cells = case.name, case.location, identity.patient_id, identity.accession_number, identity.study_date
    return dict(zip(KEY_COLUMNS, cells, strict=True))


def _heading(column: str) -> str:
    return " ".join(column.lower().split())

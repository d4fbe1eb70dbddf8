"""Tables, as people and their spreadsheets save them."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from zonehop.studies.errors import InputError
from zonehop.studies.files import require_file

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
DELIMITERS = ",;\t|"
# Unicode and Windows' code pages. Offered every encoding, the detector takes a short table for an exotic one.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "cp1250", "cp1251", "cp932", "cp949", "gb18030")
NOTHING = re.compile(r"|n/?a|n\.a\.|nan|null|none|[-–—]|#n/a", re.IGNORECASE)

Records = Iterable[tuple[int, list[str]]]


@dataclass(frozen=True)
class Row:
    """One line of a table, with a cell under each heading. Headings are in lower case."""

    line: int
    cells: dict[str, str]
    overflows: bool  # it has more cells than the header, so none can be trusted to be in its column

    def value(self, heading: str | None) -> str:
        """A cell's text, or "" where it says that there is none, as `N/A` does."""
        cell = self.cells.get(heading or "", "")
        return "" if NOTHING.fullmatch(cell) else cell


@dataclass(frozen=True)
class Table:
    """The rows under a header. `headings` gives each lower-case heading as it was written."""

    path: Path
    headings: dict[str, str]
    rows: list[Row]

    def column(self, pattern: str) -> str | None:
        """The one heading that `pattern` matches, if any."""
        found = [heading for heading in self.headings if re.fullmatch(pattern, heading)]
        if len(found) > 1:
            raise InputError(f"{self.path} has the columns `{found[0]}` and `{found[1]}` for one thing; rename one.")
        return found[0] if found else None


def read_table(path: Path, required: Mapping[str, str]) -> Table:
    """A CSV file or a workbook, from the first line that has the `required` headings.

    `required` maps what to call each column in an error to a pattern for its heading.
    """
    require_file(path)
    for records in _sheets(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _readings(path):
        rows = ((line, [cell.strip() for cell in cells]) for line, cells in records)
        for _, written in rows:
            header = [" ".join(cell.lower().split()) for cell in written]
            if all(any(re.fullmatch(pattern, heading) for heading in header) for pattern in required.values()):
                if repeated := [heading for heading in header if heading and header.count(heading) > 1]:
                    raise InputError(f"{path} has two `{repeated[0]}` columns; remove one.")
                headings = {heading: text for heading, text in zip(header, written, strict=True) if heading}
                return Table(path, headings, [_row(line, header, cells) for line, cells in rows if any(cells)])
    raise InputError(f"{path} has no header row with {' and '.join(required)}; add one, and save it as CSV or .xlsx.")


def _row(line: int, header: list[str], cells: list[str]) -> Row:
    named = {heading: cell for heading, cell in zip(header, cells + [""] * len(header), strict=False) if heading}
    return Row(line, named, overflows=any(cells[len(header) :]))


def _sheets(path: Path) -> list[Records]:
    import openpyxl  # slow to import, and most runs have no table

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and validation, which are not read
            workbook = openpyxl.load_workbook(path, data_only=True)
    except Exception as error:
        raise InputError(f"{path} is damaged or has a password; save it again as .xlsx or CSV.") from error
    return [
        enumerate((["" if cell is None else str(cell) for cell in row] for row in sheet.values), start=1)
        for sheet in workbook.worksheets
    ]


def _readings(path: Path) -> list[Records]:
    """The file as each delimiter would split it."""
    import chardet

    content = path.read_bytes()
    encoding = chardet.detect(content, include_encodings=ENCODINGS, max_bytes=len(content))["encoding"]
    lines = io.StringIO(content.decode(encoding or "utf-8", errors="replace"), newline=None).readlines()
    return [_records(lines, delimiter) for delimiter in DELIMITERS]


def _records(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """A quoted cell may span lines, but a stray quote must not swallow the rows that follow it."""
    start, width = 0, 0
    while start < len(lines):
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells: list[str] | None = next(reader)
        except csv.Error:
            cells = None
        whole_rows = sum(line.count(delimiter) + 1 >= width for line in lines[start : start + reader.line_num])
        is_sound = cells is not None and (whole_rows < 2 or width < 2)
        yield start + 1, cells if cells is not None and is_sound else _alone(lines[start], delimiter)
        start, width = start + (reader.line_num if is_sound else 1), max(width, len(cells or ()) * is_sound)


def _alone(line: str, delimiter: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    return next(csv.reader([line.replace('"', "") if line.count('"') % 2 else line], delimiter=delimiter), [])

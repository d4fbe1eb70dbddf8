"""CSV files that are safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from zonehop.studies.image_files import RESEARCH_USE

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(rows: Iterable[Mapping[str, Any]], first: Sequence[str] = ()) -> str:
    """A table with the columns `first`, then the rows' others, and last the notice."""
    rows = [{**row, "notice": row.get("notice", RESEARCH_USE)} for row in rows]
    columns = sorted({column: None for row in (first, *rows, ["notice"]) for column in row}, key="notice".__eq__)
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(cell_text, columns))
    writer.writerows([cell_text(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def cell_text(value: Any) -> str:
    """An undefined value is an empty cell, and text that would run as a formula gets a leading apostrophe."""
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    text = "" if value is None else str(value)
    return f"'{text}" if text.startswith(FORMULA_STARTS) and not re.fullmatch(r"-\d+(\.\d+)?", text) else text

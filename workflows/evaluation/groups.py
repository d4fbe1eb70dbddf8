"""Sorting rows of scores into the groups that are reported on their own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

LABELLER = "anatomy_by"  # a case table's column that keeps model-labelled masks apart from people's
TRAINING_CASE = "training_case"  # "yes" where the model that is scored learned from this scan
PATIENT = "patient_number"  # shared by one patient's cases, in place of an ID

Row = Mapping[str, Any]
Item = TypeVar("Item")


def column_names(given: str | Sequence[str]) -> list[str]:
    """Columns as a user names them, one by one or with commas, as tables are read: in lower case."""
    text = given if isinstance(given, str) else ",".join(given)
    return [" ".join(name.lower().split()) for name in text.split(",") if name.strip()]


def grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    """The items under each key, in the order of their first appearance."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_column(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    """The rows under each of a column's values, sorted. A blank cell is a value too."""
    return dict(sorted(grouped(rows, lambda row: str(row.get(column, ""))).items()))


def caveat_of(row: Row) -> str:
    """Why a row must not be pooled with unseen cases that people outlined, or ""."""
    labeller = "" if row["structure"].startswith("lesions") else row.get(LABELLER, "")
    caveats = (
        f"masks by {labeller}" * (labeller.lower() not in ("", "human")),
        "training cases" * bool(row.get(TRAINING_CASE)),
    )
    return ", ".join(filter(None, caveats))


def heading_of(row: Row) -> str:
    """A row's structure, with any caveat in brackets. Only rows of one heading are averaged."""
    return f"{row['structure']} ({caveat})" if (caveat := caveat_of(row)) else row["structure"]

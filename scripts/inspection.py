"""`zonehop inspect`: what was found, and which series would be used and why."""

from __future__ import annotations

from collections.abc import Iterator

from zonehop.studies.case import Case
from zonehop.studies.dicom.headers import Series
from zonehop.studies.dicom.sequences import Kind, b_value, kind_of, one_volume, plane_of
from zonehop.studies.dicom.stacking import stack
from zonehop.studies.errors import InputError
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.sources import resolve


def describe_case(case: Case) -> Iterator[str]:
    """The lines that `zonehop inspect` prints for a case."""
    yield f"{case.name}:"
    for series in sorted(case.study, key=lambda series: series.number or 0):
        yield f"  {_describe_series(series)}"
    for role in SEQUENCES:
        yield f"  {role.upper():>3} -> {case.for_terminal(_describe_choice(case, role))}"
    for remark in filter(None, (case.problem, *case.doubts)):
        yield f"  {case.for_terminal(remark)}"


def _describe_series(series: Series) -> str:
    kind, main = kind_of(series), one_volume(series)
    b = f", b = {b_value(series):g}" if kind == Kind.DWI and b_value(series) else ""
    return f"{series.number!s:>4}  {series.label!r}: {plane_of(main)} {kind}{b}, {len(series.frames)} images"


def _describe_choice(case: Case, role: str) -> str:
    if not (given := getattr(case, role)):
        return "none"
    try:
        if not isinstance(source := resolve(given), Series):
            return str(source)
        stack(source)
    except InputError as error:
        return f"unusable: {error}"
    return f"series {source.number}: {case.reasons.get(role, 'given')}"

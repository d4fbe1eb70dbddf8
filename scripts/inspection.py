"""`zonehop inspect`: what was found, and which series would be used and why."""

from __future__ import annotations

from collections.abc import Iterator

from zonehop.studies.case import Case
from zonehop.studies.dicom.sequences import Kind, b_value, kind_of, plane_of
from zonehop.studies.dicom.series import Series
from zonehop.studies.errors import InputError, one_sentence
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.study import Study, read_study, reason_for


def describe_case(case: Case) -> Iterator[str]:
    """The lines that `zonehop inspect` prints for a case."""
    yield f"{case.name}:"
    for series in sorted(case.study, key=lambda series: (series.number or 0, b_value(series) or 0)):
        yield f"  {_describe_stack(series)}"
    try:
        study = read_study(case)
    except (InputError, OSError) as error:
        remarks = [one_sentence(error), *case.left_out]
    else:
        remarks = [*case.left_out, *study.faults.values()]
        for role in SEQUENCES:
            yield f"  {role.upper():>3} -> {case.for_terminal(_describe_choice(case, study, role))}"
    yield from (f"  {case.for_terminal(remark)}" for remark in dict.fromkeys([*remarks, *case.doubts]))


def _describe_stack(series: Series) -> str:
    b = f", b = {b_value(series):g}" if kind_of(series) == Kind.DWI and b_value(series) is not None else ""
    return (
        f"{series.number!s:>4}  {series.label!r}: {plane_of(series)} {kind_of(series)}{b}, {len(series.frames)} images"
    )


def _describe_choice(case: Case, study: Study, role: str) -> str:
    if role not in study.scans:
        return "none"
    source = study.sources[role]
    return f"{f'series {source.number}' if isinstance(source, Series) else source}: {reason_for(role, case, study)}"

"""Clinical data: the PSA as people write it, and joining a sheet's rows to cases."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from zonehop.studies.case import Case
from zonehop.studies.dicom.privacy import Identity
from zonehop.studies.tables import Row, read_table

PSA_UNIT = r"ng ?[/_] ?ml|[µμu]g ?[/_] ?l|mcg/l"  # one and the same unit
PSA_HEADING = rf"((total|serum)[ _-])?t?psa([ _-](level|value|total))?[ ,_]*[(\[]?(in )?({PSA_UNIT})?[)\]]?"
PLAUSIBLE_PSA = (0.05, 200.0)  # ng/ml
_NUMBER = r"[ _-]?(id|number|no\.?|nr\.?|#)"
ACCESSION_HEADING = rf"accession({_NUMBER})?|acc\.?{_NUMBER}"
PATIENT_HEADINGS = (rf"pat(ient)?{_NUMBER}|mrn", rf"case({_NUMBER})?|subject({_NUMBER})?", "id|patient")


def with_psa(case: Case, cell: str, where: str) -> Case:
    """The case with the PSA of a cell such as `7,7 ng/ml`. What is not one plain number becomes a warning."""
    if not cell:
        return case
    number = re.sub(rf"\s*({PSA_UNIT})$", "", cell, flags=re.IGNORECASE)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
        return case.doubting(f"The PSA on {where} reads two ways, and is not used; write it with a point or none.")
    if not re.fullmatch(r"\d*[.,]?\d+([eE][-+]?\d{1,2})?", number):
        return case.doubting(f"The PSA on {where} is not a plain number of ng/ml, and is not used.")
    return replace(case, psa=float(number.replace(",", ".")))


@dataclass(frozen=True)
class Join:
    """The cases with their rows of a clinical sheet, and a line for each case or row that found no partner."""

    cases: list[Case]
    notes: list[str]


def join_sheet(cases: list[Case], path: Path) -> Join:
    """Give each case the PSA and the columns of its row.

    A row is a study's if it has its accession number, or else its patient ID. A case without DICOM headers goes by
    its name, or by its table's `patient`. Where several rows could be meant, none is taken.
    """
    sheet = read_table(path, {"a patient ID or an accession number": "|".join([ACCESSION_HEADING, *PATIENT_HEADINGS])})
    accession, psa = sheet.column(ACCESSION_HEADING), sheet.column(PSA_HEADING)
    patient = next(filter(None, map(sheet.column, PATIENT_HEADINGS)), None)
    index: dict[tuple[str | None, str], list[Row]] = defaultdict(list)
    for row in sheet.rows:
        for heading in (accession, patient):
            if row.value(heading):
                index[heading, _key(row.value(heading))].append(row)

    def rows_of(case: Case) -> list[Row]:
        identity = case.identity() or Identity()
        if by_visit := index.get((accession, _key(identity.accession_number))):
            return [row for row in by_visit if _agree(row.value(patient), identity.patient_id)]
        names = identity.patient_id, case.name, re.sub(r"(?i)[_.-]t2w?$", "", case.name), case.patient
        by_patient = next(filter(None, (index.get((patient, _key(name))) for name in names)), [])
        return [row for row in by_patient if _agree(row.value(accession), identity.accession_number)]

    joined, used = [], set[int]()
    notes = [] if psa else ["The clinical sheet has no column named PSA or PSA (ng/ml)."]
    for case in cases:
        rows = rows_of(case)
        used.update(row.line for row in rows)
        case = replace(case, columns={**dict.fromkeys(sheet.headings, ""), **case.columns})
        joined.append(_with_row(case, rows, psa) if rows else case)
        notes += [] if rows else [f"{case.name} has no row in the clinical sheet."]
    for row in (row for row in sheet.rows if row.line not in used):
        keys = ", ".join(filter(None, map(row.value, (patient, accession))))
        notes.append(f"Line {row.line} of the clinical sheet ({keys}) matches no case.")
    return Join(joined, notes)


def _key(identifier: str) -> str:
    """Spreadsheets drop a number's leading zeros, and may add a decimal point."""
    number = re.fullmatch(r"0*(\d+)(\.0)?", identifier)
    return number[1] if number else identifier.casefold()


def _agree(one: str, other: str) -> bool:
    return not (one and other) or _key(one) == _key(other)


def _with_row(case: Case, rows: list[Row], psa: str | None) -> Case:
    row, where = rows[0], f"line {rows[0].line} of the clinical sheet"
    if any(other.cells != row.cells for other in rows):
        lines = ", ".join(str(other.line) for other in rows)
        return case.doubting(f"Lines {lines} of the clinical sheet all fit, so none is used; add accession numbers.")
    if row.overflows:
        return case.doubting(f"There are more cells than headings on {where}, so it is not used.")
    columns = {**case.columns, **{heading: cell for heading, cell in row.cells.items() if cell}}
    joined = with_psa(replace(case, columns=columns), row.value(psa), where)
    if case.psa not in (None, joined.psa):
        return joined.doubting(f"The case table gives the PSA as {case.psa:g}; that on {where} is used.")
    return joined

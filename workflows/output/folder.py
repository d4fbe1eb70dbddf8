"""The output folder of `segment`: a folder for each case, and the files that sum them up."""

from __future__ import annotations

import traceback
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from zonehop.reports.report import Report
from zonehop.reports.result import FILE_NAMES
from zonehop.reports.spreadsheets import cell_text, csv_text
from zonehop.reports.summary import LESION_COLUMNS, index_page, lesion_rows, summary_row
from zonehop.studies.case import Case
from zonehop.studies.dicom.privacy import Identity
from zonehop.studies.errors import InputError
from zonehop.studies.sources import files_of
from zonehop.workflows.output.case_folder import REPORT, CaseFolder
from zonehop.workflows.output.guarded import PAGE_MARKS, GuardedFolder
from zonehop.workflows.output.placing import Fingerprints, case_folders, place_cases
from zonehop.workflows.output.tables import KEY_COLUMNS, copied_cells, earlier_rows, key_row, with_added_columns

SUMMARY, LESIONS, INDEX, FAULTS = "summary.csv", "lesions.csv", "index.html", "faults.log"
MARKS = {SUMMARY: ("case", "status", "gland_ml", "pz_ml", "tz_ml", "notice"), INDEX: PAGE_MARKS}


@dataclass(frozen=True)
class OutputFolder:
    """`OUT/`. Several runs may share it at once: each holds its lock while it names cases or writes a table."""

    path: Path

    def lock(self) -> FileLock:
        """The lock, to use in a `with` statement."""
        return FileLock(self.path / ".zonehop.lock")

    def require_free(self, has_lesions: bool, key: Path | None) -> None:
        """Raise `InputError` if a file that the run would write is someone's own."""
        marks: dict[Any, Sequence[str]] = {**MARKS, **({key: KEY_COLUMNS} if key else {})}
        GuardedFolder(self.path).require_free(marks | ({LESIONS: (*LESION_COLUMNS, "notice")} if has_lesions else {}))

    def place(self, cases: Sequence[Case], prints: Sequence[Fingerprints]) -> list[str]:
        """The name of each case's folder. New ones are claimed at once, so that no other run takes them."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self.lock():
            folders = place_cases(self.path, cases, prints)
            _refuse_to_replace_inputs(cases, folders)
            for folder, own in zip(folders, prints, strict=True):
                if not folder.is_a_case:
                    folder.note(fingerprints=dict(own))
        return [folder.path.name for folder in folders]

    def summarise(self, cases: Sequence[Case], columns: Collection[str] = ()) -> list[dict[str, Any]]:
        """Write the tables and the index for all cases in the folder, `cases` first. Returns those cases' rows.

        `columns` are those of the user's own tables that summary.csv is to hold.
        """
        with self.lock():
            folder, order = GuardedFolder(self.path), {case.name: position for position, case in enumerate(cases)}
            reports = [report for one in case_folders(self.path) if (report := _report_to_show(one))]
            reports.sort(key=lambda report: order.get(report.case, len(order)))
            rows = {report.case: summary_row(report) for report in reports}
            copied = {case.name: copied_cells(case, columns, rows[case.name]) for case in cases if case.name in rows}
            # Columns that an earlier run copied stay only for the cases that this run did not touch.
            rerun, earlier = set(map(cell_text, copied)), earlier_rows(self.path / SUMMARY)
            for row in (row for row in earlier if row["case"] in rerun):
                for column in folder.ledger.copied_columns:
                    row.pop(column, None)
            merged = with_added_columns([row | copied.get(name, {}) for name, row in rows.items()], earlier)
            folder.write(
                {SUMMARY: csv_text(merged), **self._lesion_table(folder, reports), INDEX: index_page(reports)},
                copied_columns=tuple({*folder.ledger.copied_columns, *(c for row in copied.values() for c in row)}),
            )
        return merged[: len(copied)]

    def write_key(self, path: Path, cases: Sequence[Case]) -> None:
        """Add the cases to the table that links names to patients."""
        with self.lock():
            earlier, names = earlier_rows(path), {cell_text(case.name) for case in cases}
            rows = with_added_columns(list(map(key_row, cases)), earlier)
            GuardedFolder(self.path).write({path: csv_text(rows + [r for r in earlier if r["case"] not in names])})

    def log_fault(self, case: Case, error: Exception) -> None:
        """Append a traceback to the log, without the case's paths and identity."""
        text = (case.identity() or Identity()).removed_from(
            case.without_paths("".join(traceback.format_exception(error)))
        )
        with self.lock(), (self.path / FAULTS).open("a", encoding="utf-8", errors="replace") as log:
            log.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {case.name}\n{text}\n")

    def _lesion_table(self, folder: GuardedFolder, reports: Sequence[Report]) -> Mapping[str, str | None]:
        """An empty table would read as "no lesions", so there is none until some case has been assessed."""
        if all(report.lesions is None for report in reports):
            return {LESIONS: None} if folder.is_ours(LESIONS) else {}
        rows = [row for report in reports for row in lesion_rows(report)]
        # Numbers can change hands between runs, so an added cell follows only a lesion that is where it was.
        key = ("case", "number", "centre_r_mm", "centre_a_mm", "centre_s_mm")
        return {LESIONS: csv_text(with_added_columns(rows, earlier_rows(self.path / LESIONS), key), LESION_COLUMNS)}


def _report_to_show(folder: CaseFolder) -> Report | None:
    """`None` for a case that some run has claimed and not yet begun to write."""
    if not (report := folder.report()):
        cause = folder.ledger.failure or f"Its {REPORT} is missing or cannot be read; segment it again."
        return Report.of_failure(folder.path.name, cause) if folder.ledger.checksums else None
    if failure := folder.ledger.failure:
        return report.but(
            warnings=(*report.warnings, f"This is an earlier result, since the last run failed: {failure}")
        )
    return report


def _refuse_to_replace_inputs(cases: Sequence[Case], folders: Sequence[CaseFolder]) -> None:
    ours = {(folder.path.resolve(), name) for folder in folders for name in FILE_NAMES}
    for source in (source for case in cases for source in case.sources().values()):
        if isinstance(source, Path) and source.is_file():
            for file in map(Path.resolve, files_of(source)):
                if (file.parent, file.name) in ours:
                    raise InputError(
                        f"The {file.name} in the output folder is an input and would be replaced; choose another -o. "
                        "A mask that you edit there is used without any option."
                    )

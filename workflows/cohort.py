"""Many cases into one output folder. One bad case stops no other, and a rerun does only what is missing."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from zonehop.reports.report import Report
from zonehop.reports.result import Result
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError, one_sentence, users_mistake
from zonehop.workflows.fingerprints import digest, digest_source, fingerprints_of
from zonehop.workflows.output.case_folder import CaseFolder
from zonehop.workflows.output.folder import FAULTS, OutputFolder
from zonehop.workflows.output.placing import Fingerprints
from zonehop.workflows.output.tables import require_columns
from zonehop.workflows.parallel import Workers
from zonehop.workflows.pipeline import Pipeline


class Outcome(NamedTuple):
    """How a case ended: its report, and what to tell the user."""

    report: Report
    line: str


@dataclass(frozen=True)
class Job:
    """What is done to each case: the pipeline, with the case's corrections, into the output folder."""

    pipeline: Pipeline
    output: OutputFolder
    rtstruct: bool = False

    def place(self, cases: Sequence[Case], prints: Sequence[Fingerprints]) -> list[tuple[Case, Fingerprints]]:
        """The cases under the names of their folders, each with its fingerprints."""
        names = self.output.place(cases, prints)
        return [(replace(case, name=name), own) for case, name, own in zip(cases, names, prints, strict=True)]

    def save(self, case: Case, prints: Fingerprints, uncorrected: Result | None = None) -> Report:
        """Bring a placed case's folder up to date. `uncorrected` is its result without corrections, if at hand."""
        folder = CaseFolder(self.output.path / case.name)
        case = replace(case, corrections=folder.corrections())
        edits = {kind: digest_source(path) for kind, path in case.corrections.items()}
        prints = {**prints, "edits": digest(edits), "job": digest([self.pipeline.fingerprint, self.rtstruct])}
        if report := folder.finished_report(prints):
            if folder.ledger.failure:
                with self.output.lock():
                    CaseFolder(folder.path).note(failure=None)
            return report
        result = uncorrected if uncorrected and not edits else self.pipeline(case)
        result = replace(result, findings=result.findings.but(case=case.name))
        return folder.save(result, prints, self.rtstruct, self.output.lock())

    def __call__(self, placed: tuple[Case, Fingerprints]) -> Outcome:
        """As `save`, but a failure is recorded in place of being raised."""
        case, prints = placed
        try:
            report = self.save(case, prints)
            return Outcome(report, _line_of(report))
        except Exception as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
                raise  # a full disk would fail every later case too
            cause = self._cause(case, error)
        with self.output.lock():
            folder = CaseFolder(self.output.path / case.name)
            stored = case.without_paths(cause.replace(f"{folder.path}{os.sep}", "The edited "))
            report = folder.save_failure(Report.of_failure(case.name, stored).but(site=case.site or None), prints)
        kept = " Its earlier result is kept." * bool(folder.ledger.failure)
        return Outcome(report, f"{case.name} failed: {case.for_terminal(cause)}{kept}")

    def _cause(self, case: Case, error: Exception) -> str:
        if mistake := users_mistake(error):
            return one_sentence(mistake)
        self.output.log_fault(case, error)
        return f"zonehop hit a fault of its own ({type(error).__name__}); its traceback is in {FAULTS}."


@dataclass
class Cohort:
    """The bundle's evaluator: it segments cases into an output folder.

    Args:
        cases: each with just the masks that are to take a model's place.
        pipeline: what is done to each.
        output_dir: the folder. It may hold earlier results and people's corrections.
        rtstruct: write rtstruct.dcm too, for DICOM input.
        workers: where the work is done.
        columns: those of the case table and the clinical sheet that summary.csv is to hold, as a list or as `A,B`.
        key: a table to write that links each case to its source and its patient.
    """

    cases: Sequence[Case]
    pipeline: Pipeline
    output_dir: str | Path
    rtstruct: bool = False
    workers: Workers = field(default_factory=Workers)
    columns: Collection[str] | None = None
    key: str | Path | None = None

    def run(self) -> list[dict[str, Any]]:
        """Segment and save every case, and write the summary. Returns each case's row of it, as this run left it."""
        cases, output = list(self.cases), OutputFolder(Path(self.output_dir).absolute())
        named = self.columns.split(",") if isinstance(self.columns, str) else self.columns or ()
        columns, key = [str(name).strip() for name in named], Path(self.key).absolute() if self.key else None
        if not cases:
            raise InputError("There is nothing to segment; give --dataset_dir.")
        require_columns(cases, columns)
        output.require_free(
            has_lesions=bool(self.pipeline.lesions) or any(case.lesions or case.lesion_probability for case in cases),
            key=key,
        )
        job = Job(self.pipeline, output, self.rtstruct)
        placed = job.place(cases, list(map(fingerprints_of, cases)))
        cases, reports = [case for case, _ in placed], {}
        if key:
            output.write_key(key, cases)
        progress = tqdm(self.workers.map(job, placed), total=len(cases), disable=None if len(cases) > 1 else True)
        for report, line in progress:
            reports[report.case] = report
            tqdm.write(line, file=sys.stderr if report.status == "failed" else sys.stdout)
        for caveat in {model.caveat for report in reports.values() if (model := report.models.lesions)} - {""}:
            print(caveat)
        # A case that failed now has failed, even if the summary still shows its earlier result.
        return [row | {"status": reports[row["case"]].status} for row in output.summarise(cases, columns)]


def _line_of(report: Report) -> str:
    volumes = ", ".join(
        f"{name if name == 'gland' else name.upper()} {ml:.1f} ml" for name, ml in report.volumes_ml if ml
    )
    lesions = "not assessed" if report.lesions is None else len(report.lesions)
    edited = f"; edited: {', '.join(report.edited)}" * bool(report.edited)
    return " ".join([f"{report.case} {report.status}: {volumes}; lesions: {lesions}{edited}.", *report.warnings])

"""The listener's loop: each study that has gone quiet goes through the same evaluator as `segment`'s."""

from __future__ import annotations

import sys
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

from zonehop.scripts.listener.sender import Sender
from zonehop.scripts.listener.spool import INCOMPLETE, Spool
from zonehop.studies.case import Case
from zonehop.studies.discovery import find_cases
from zonehop.studies.errors import InputError, one_sentence
from zonehop.studies.naming import folder_name
from zonehop.studies.options import with_options
from zonehop.workflows.cohort import Cohort
from zonehop.workflows.output.case_folder import CaseFolder

POLL_SECONDS, RETRY_SECONDS = 0.05, 10.0


@dataclass(frozen=True)
class Service:
    """Segments the spool's studies, one at a time.

    Args:
        spool: where they arrive.
        evaluator: the config's, with its models loaded.
        quiet_seconds: how long after its last image a study counts as whole.
        keep_seconds: how long its images are kept after that; `None` is for ever.
        sender: returns the DICOM results, if they are to go anywhere.
        clinical: a sheet to join. It is read anew for each study.
    """

    spool: Spool
    evaluator: Cohort
    quiet_seconds: float
    keep_seconds: float | None = None
    sender: Sender | None = None
    clinical: Path | None = None

    def run(self) -> None:
        """Work until the program is ended."""
        if self.sender:
            threading.Thread(target=self.sender.run, daemon=True).start()
        while True:
            for folder, latest in self.spool.quiet_studies(self.quiet_seconds).items():
                try:
                    self.spool.finish(folder, latest, self._segment(folder))
                except (InputError, OSError) as error:  # of the output folder or the sheet, which someone can mend
                    print(f"A study stays waiting: {one_sentence(error)}", flush=True)
                    time.sleep(RETRY_SECONDS)
                if self.sender:
                    self.sender.has_work.set()
            if self.keep_seconds is not None:
                self.spool.expire(self.keep_seconds)
            time.sleep(POLL_SECONDS)

    def _segment(self, folder: Path) -> list[Path]:
        """Returns the files to send."""
        cases = with_options([_named(case, folder) for case in _cases_in(folder)], clinical=self.clinical)
        rows = replace(self.evaluator, cases=cases).run()
        sys.stdout.flush()
        results = [
            CaseFolder(Path(self.evaluator.output_dir, row["case"])) for row in rows if row["status"] != "failed"
        ]
        files = [one.path / name for one in results if (report := one.report()) for name in report.files]
        return [file for file in files if self.sender and file.suffix == ".dcm"]


def _cases_in(folder: Path) -> list[Case]:
    try:
        return find_cases(folder)
    except InputError as error:
        return [Case(name=folder.name, origin=str(folder), location=folder, problem=str(error))]


def _named(case: Case, folder: Path) -> Case:
    """The spool's folder names say nothing, so a de-identified study goes by its pseudonym."""
    if (folder / INCOMPLETE).exists():
        case = case.doubting("Some of the study's images were refused, since it is over the listener's limit.")
    identity = case.identity()
    name = folder_name(identity.patient_id) if identity and identity.is_removed and identity.patient_id else case.name
    return replace(case, name=name, is_private=True)

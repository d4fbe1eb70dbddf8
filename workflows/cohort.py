"""Many cases into one output folder. One bad case stops no other, and a rerun does only what is missing."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from zonehop.reports.folders import free_name, is_finished, read_report, refuse_to_overwrite, refuse_to_replace_foreign
from zonehop.reports.result import Result, new_report
from zonehop.reports.summary import INDEX, SUMMARY, write_summary
from zonehop.studies.case import Case
from zonehop.studies.errors import InputError, one_sentence, users_mistake
from zonehop.workflows.parallel import Workers
from zonehop.workflows.pipeline import Pipeline
from zonehop.workflows.resuming import UNREADABLE, digest, fingerprints_of


@dataclass
class Cohort:
    """The bundle's evaluator. A table's `zones` are usually the truth, so they are used only on request."""

    cases: Sequence[Case]
    pipeline: Pipeline
    output_dir: str | Path
    use_given_zones: bool = False
    rtstruct: bool = False
    workers: Workers = field(default_factory=Workers)

    def run(self) -> list[dict[str, Any]]:
        """Segment and save every case, write the summary, and return the reports in the order that they finished."""
        output_dir, cases = Path(self.output_dir), self._named()
        if not cases:
            raise InputError("There is nothing to segment; give --dataset_dir.")
        inputs = (path for case in cases for path in case.files())
        refuse_to_overwrite(inputs, (output_dir / case.name for case in cases))
        refuse_to_replace_foreign(output_dir, SUMMARY, INDEX)
        output_dir.mkdir(parents=True, exist_ok=True)
        reports = []
        finish = replace(self, cases=(), output_dir=output_dir.absolute())._finish
        for report in tqdm(self.workers.map(finish, cases), total=len(cases), disable=None if len(cases) > 1 else True):
            reports.append(report)
            _announce(report)
        write_summary(output_dir, [case.name for case in cases])
        if self.pipeline.lesions and (caveat := self.pipeline.lesions.network.caveat):
            print(caveat)
        return reports

    def _named(self) -> list[Case]:
        """Step aside from folders that hold an earlier run's result for another input."""
        output_dir, cases, taken = Path(self.output_dir), [], set[str]()
        names = {case.name.casefold() for case in self.cases if case.name == case.base_name}
        for case in self.cases:
            base = case.base_name or case.name
            fingerprints = fingerprints_of(case) if (output_dir / base).exists() else {}
            name = free_name(output_dir, base, fingerprints, taken | names - {base.casefold()})
            taken.add(name.casefold())
            cases.append(replace(case, name=name))
        return cases

    def _finish(self, case: Case) -> dict[str, Any]:
        case = case if self.use_given_zones else replace(case, zones=None)
        fingerprints = fingerprints_of(case) | {"job": digest([self.pipeline.fingerprint, self.rtstruct])}
        if is_finished(folder := Path(self.output_dir, case.name), fingerprints) and (report := read_report(folder)):
            return report
        try:
            result = self.pipeline(case)
        except Exception as error:
            result = _failure(case, error)
            if fingerprints["input"] == UNREADABLE and read_report(folder):
                return result.report  # an unplugged drive must not cost the earlier result
        result.report["fingerprints"] = fingerprints
        try:
            result.save(self.output_dir, self.rtstruct)
        except OSError:
            raise  # a full disk would fail every later case too
        except Exception as error:
            result = _failure(case, error)
            result.report["fingerprints"] = fingerprints
            result.save(self.output_dir)
        return result.report


def _failure(case: Case, error: Exception) -> Result:
    mistake = users_mistake(error)
    reason = one_sentence(mistake) if mistake else f"zonehop hit a fault of its own: {error!r}."
    return Result(new_report(case.name, [case.without_names(reason)], failed=True))


def _announce(report: dict[str, Any]) -> None:
    if report["status"] == "failed":
        tqdm.write(f"{report['case']} failed: {report['warnings'][0]}", file=sys.stderr)
        return
    volumes = ", ".join(
        f"{name if name == 'gland' else name.upper()} {ml:.1f} ml" for name, ml in report["volumes_ml"].items() if ml
    )
    lesions = "not assessed" if report["lesions"] is None else len(report["lesions"])
    tqdm.write(" ".join([f"{report['case']} {report['status']}: {volumes}; lesions: {lesions}.", *report["warnings"]]))

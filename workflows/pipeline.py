"""One case, from its files to its result, through the sources that a config names."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from functools import cached_property

import zonehop
from zonehop.reports.checks import check_anatomy
from zonehop.reports.input_checks import check_psa, check_sequences
from zonehop.reports.measurements import measure
from zonehop.reports.report import Models, Report, SeriesUsed
from zonehop.reports.result import Result
from zonehop.studies.case import Case
from zonehop.studies.dicom.series import Series
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.image_files import RESEARCH_USE
from zonehop.studies.labels import MaskKind
from zonehop.studies.registration import registered
from zonehop.studies.study import Study, read_study, reason_for
from zonehop.workflows.anatomy_sources import Anatomy, AnatomySource, anatomy_source
from zonehop.workflows.fingerprints import digest, settings_of
from zonehop.workflows.lesion_sources import Candidates, Lesions, LesionSource, lesion_source


@dataclass(frozen=True)
class Pipeline:
    """Study, anatomy, registration, lesions, measurements and checks. Any mask that a case has takes a model's place.

    Args:
        anatomy: gives the gland and its zones.
        lesions: finds the lesions; without it they are not assessed.
        save_aligned: add T2, ADC and DWI on one grid to the result.
        register: move ADC and DWI to fit the T2 around the gland.
        candidates: how a map that came with a case becomes lesions.
    """

    anatomy: AnatomySource
    lesions: LesionSource | None = None
    save_aligned: bool = False
    register: bool = True
    candidates: Candidates = field(default_factory=Candidates)

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes with the models, any of their settings, and the release."""
        return digest(
            [
                settings_of([self.anatomy, self.lesions, self.save_aligned, self.register, self.candidates]),
                zonehop.__version__,
            ]
        )

    def __call__(self, case: Case) -> Result:
        """The case's result. Input that cannot be used raises `InputError`."""
        started = time.perf_counter()
        study = read_study(case)
        anatomy = anatomy_source(case, self.anatomy)(study)
        study, shift_mm = registered(study, anatomy.gland) if self.register else (study, None)
        find_lesions = lesion_source(case, self.lesions, self.candidates)
        lesions = find_lesions(study, anatomy) if find_lesions else None
        return Result(
            _report(case, study, anatomy, lesions, shift_mm).but(seconds=round(time.perf_counter() - started, 3)),
            study,
            anatomy.gland,
            anatomy.zones,
            lesions.numbers if lesions else None,
            lesions.probability if lesions else None,
            study.aligned() if self.save_aligned else None,
        )


def _report(case: Case, study: Study, anatomy: Anatomy, found: Lesions | None, shift_mm: float | None) -> Report:
    gland, zones, detector = anatomy.gland, anatomy.zones, found.model if found else None
    numbers, probability = (found.numbers, found.probability) if found else (None, None)
    faults = tuple(map(case.without_paths, study.faults.values()))
    report = Report(
        left_out=tuple(dict.fromkeys([*case.left_out, *faults])),
        notice=f"{RESEARCH_USE}. {detector.caveat}" if detector and detector.caveat else RESEARCH_USE,
        case=case.name,
        site=case.site or None,
        edited=tuple(kind for kind in MaskKind if kind in case.corrections),
        given=tuple(kind for kind in MaskKind if getattr(case, kind)),
        confidence=anatomy.confidence,
        series={role: _series_used(case, study, role) for role in SEQUENCES},
        diffusion_shift_mm=shift_mm,
        expected_dice=anatomy.expected_dice,
        lesion_score=found.score if found else None,
        **measure(gland, zones, numbers, probability, study.scans.get("adc"), case.psa),
        models=Models(anatomy=anatomy.model, lesions=detector),
    )
    return report.doubting(
        *anatomy.doubts,
        *check_anatomy(study.t2, gland, anatomy.confidence),
        *check_sequences(study, gland, shift_mm),
        *(found.doubts if found else ()),
        *check_psa(case.psa),
        *faults,
        *case.doubts,
    )


def _series_used(case: Case, study: Study, role: str) -> SeriesUsed | None:
    if role not in study.scans:
        return None
    source, reason = study.sources[role], reason_for(role, case, study)
    if isinstance(source, Series):
        return SeriesUsed(number=source.number, description=source.label, reason=reason)
    return SeriesUsed(reason=reason)

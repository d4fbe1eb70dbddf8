"""Reasons to doubt that a case's sequences and PSA are what they are taken for."""

from __future__ import annotations

from collections.abc import Iterator

from zonehop.reports.alignment import apparent_shift
from zonehop.studies.clinical import PLAUSIBLE_PSA
from zonehop.studies.dicom.headers import Series
from zonehop.studies.dicom.sequences import Kind, kind_of
from zonehop.studies.study import Study, coverage
from zonehop.studies.volume import Volume

LEAST_COVERAGE = 0.95
MOVED_MM, MOVED_GAIN = 8.0, 1.3  # distortion alone shifts diffusion scans by up to 6 mm


def check_sequences(study: Study, gland: Volume) -> list[str]:
    """Every reason to doubt that the sequences are a T2, an ADC and a high-b DWI of one visit."""
    diffusion = (name for name in ("adc", "dwi") if name in study.scans)
    return [*_check_headers(study), *(doubt for name in diffusion for doubt in _check_diffusion(name, study, gland))]


def check_psa(psa: float | None) -> Iterator[str]:
    """A typing error, another unit or a placeholder is likelier than a PSA far out of the usual range."""
    if psa is not None and not PLAUSIBLE_PSA[0] <= psa <= PLAUSIBLE_PSA[1]:
        yield f"A PSA of {psa:g} ng/ml is implausible; check its value and its unit."


def _check_headers(study: Study) -> Iterator[str]:
    for name, source in study.sources.items():
        if isinstance(source, Series):
            if kind_of(source) not in (Kind[name.upper()], Kind.UNKNOWN):
                yield f"{source} was used as the {name.upper()}, but its headers say {kind_of(source)}."
            if source.damaged_files:
                yield f"{source} has {source.damaged_files} damaged files and may lack an end slice; export it again."
    if len({source.identity.patient_id for source in study.sources.values() if isinstance(source, Series)}) > 1:
        yield "The sequences carry different patient IDs; check that they belong together."


def _check_diffusion(name: str, study: Study, gland: Volume) -> Iterator[str]:
    scan, label = study.scans[name], name.upper()
    if (covered := coverage(scan.grid, gland)) < LEAST_COVERAGE:
        yield f"The {label} covers only {covered:.0%} of the gland on the T2; check that they belong together."
        return
    shift_mm, gain = apparent_shift(study.t2, scan, gland)
    if shift_mm >= MOVED_MM and gain >= MOVED_GAIN:
        yield f"The {label} lies about {shift_mm:.0f} mm from the T2, as if the patient moved; register it first."

"""Reasons to doubt that a case's sequences and PSA are what they are taken for. Each is one sentence."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from zonehop.studies.clinical import PLAUSIBLE_PSA
from zonehop.studies.dicom.sequences import Kind, kind_of
from zonehop.studies.dicom.series import Series
from zonehop.studies.diffusion import in_usual_adc_units
from zonehop.studies.registration import around, rough_shift, smoothed
from zonehop.studies.study import Study, coverage
from zonehop.studies.volume import Volume

LEAST_COVERAGE = 0.95
MOVED_MM, MOVED_GAIN = 8.0, 1.3  # distortion alone shifts diffusion scans by up to 6 mm
FARTHEST_SHIFT_MM = 18.0
GLAND_ADC = (800, 2200)  # its median, in 10⁻⁶ mm²/s
# Rank correlations in the gland, where fluid is bright on T2, on ADC and at a low b-value, and dark at a high one.
ADC_WITH_T2 = (0.2, 0.97)
DWI_WITH_ADC, DWI_WITH_T2 = 0.15, 0.3


def check_sequences(study: Study, gland: Volume, shift_mm: float | None) -> list[str]:
    """Every reason to doubt that the sequences are a T2, an ADC and a high-b DWI of one visit.

    `shift_mm` is how far registration moved the ADC, if it ran.
    """
    shares = {name: coverage(scan.grid, gland) for name, scan in study.scans.items() if name != "t2"}
    covering = [name for name, share in shares.items() if share >= LEAST_COVERAGE]
    return [
        *_check_headers(study),
        *(
            f"The {name.upper()} covers only {share:.0%} of the gland on the T2; check that they belong together."
            for name, share in shares.items()
            if name not in covering
        ),
        *(list(_check_places(study, covering, gland, shift_mm)) or _check_pixels(study, covering, gland)),
    ]


def check_psa(psa: float | None) -> Iterator[str]:
    """A typing error, another unit or a placeholder is likelier than a PSA far out of the usual range."""
    if psa is not None and not PLAUSIBLE_PSA[0] <= psa <= PLAUSIBLE_PSA[1]:
        yield f"A PSA of {psa:g} ng/ml is implausible; check its value and its unit."


def _check_headers(study: Study) -> Iterator[str]:
    stacks = {name: source for name, source in study.sources.items() if isinstance(source, Series)}
    for name, series in stacks.items():
        if kind_of(series) not in (Kind[name.upper()], Kind.UNKNOWN) and name not in study.computed:
            yield f"{series} was used as the {name.upper()}, but its headers say {kind_of(series)}."
        if series.damaged_files:
            yield f"{series} has {series.damaged_files} damaged files and may lack an end slice; export it again."
    if len({series.identity.patient_id for series in stacks.values()}) > 1:
        yield "The sequences carry different patient IDs; check that they belong together."


def _check_places(study: Study, names: list[str], gland: Volume, shift_mm: float | None) -> Iterator[str]:
    if shift_mm and shift_mm > FARTHEST_SHIFT_MM:
        yield f"The ADC was moved by {shift_mm:.0f} mm to fit the T2; check that they belong together."
    for name in names:
        scan = study.scans[name]
        if shift_mm is None or not scan.grid.matches(study.scans["adc"].grid):
            shift, gain = rough_shift(study.t2, scan, gland)
            if (apart_mm := np.linalg.norm(shift)) >= MOVED_MM and gain >= MOVED_GAIN:
                yield f"The {name.upper()} lies about {apart_mm:.0f} mm from the T2, as if the patient moved."


def _check_pixels(study: Study, names: list[str], gland: Volume) -> Iterator[str]:
    if not names:
        return
    grid = around(gland, (2, 2, 3))
    inside = gland.resampled(grid, nearest=True).array > 0
    values = {name: smoothed(study.scans[name], grid).array[inside] for name in ("t2", *names)}

    def likeness(one: str, other: str) -> float:
        ranks = rankdata(values[one]), rankdata(values[other])
        return float(np.corrcoef(ranks)[0, 1]) if inside.any() and min(map(np.ptp, ranks)) else 0.0

    if len(names) == 2 and likeness("adc", "dwi") > ADC_WITH_T2[1]:
        yield "The ADC and the DWI are the same image; check their files."
    elif len(names) == 2 and likeness("adc", "t2") < ADC_WITH_T2[0] < likeness("dwi", "t2"):
        yield "The ADC and the DWI seem to be swapped, since fluid is bright on the DWI alone; check their files."
    else:
        if "adc" in names:
            median = np.median(in_usual_adc_units(study.scans["adc"].resampled(grid).array, inside)[inside])
            if not (GLAND_ADC[0] < median < GLAND_ADC[1] and ADC_WITH_T2[0] < likeness("adc", "t2") < ADC_WITH_T2[1]):
                yield "The ADC lacks an ADC's values or its bright fluid; check that it is this T2's ADC map."
        other, limit = ("adc", DWI_WITH_ADC) if "adc" in names else ("t2", DWI_WITH_T2)
        if "dwi" in names and likeness("dwi", other) > limit:
            yield "Fluid is bright on the DWI, as at a low b-value; give one of b = 1400 or more."

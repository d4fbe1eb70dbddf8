"""Telling what kind of sequence a stack is: by its coded attributes, and by its description where they are silent."""

from __future__ import annotations

import re
from enum import StrEnum

import numpy as np

from zonehop.studies.dicom.attributes import CALCULATED
from zonehop.studies.dicom.series import Series

HIGH_B = 1400  # s/mm², as PI-RADS asks
T2_ECHO_MS, T2_REPETITION_MS = 60, 900
COARSEST_T2_MM = 1.2
LOCALIZER_WORDS = r"locali[sz]|scout|survey|(?<![a-z])loc(?![a-z])"
OTHER_MAPS = {"EADC", "EXP", "FA", "TENSOR", "P", "PHASE", "R", "REAL", "I", "IMAGINARY", "MAP"}


class Kind(StrEnum):
    """What a stack shows."""

    T2 = "T2"
    ADC = "ADC"
    DWI = "DWI"
    LOCALIZER = "localizer"
    OTHER = "other contrast"
    UNKNOWN = "unknown contrast"


DESCRIPTIONS = {
    Kind.LOCALIZER: LOCALIZER_WORDS,
    Kind.OTHER: r"(?<![a-z])(eadc|exp|fa(?![a-z\d]))",
    Kind.ADC: r"adc|apparent",
    Kind.DWI: r"dwi|diff|trace",
    Kind.T2: r"t2",
}


def described_as(series: Series, pattern: str) -> bool:
    """Whether a series' description holds `pattern`."""
    return bool(re.search(pattern, series.description, re.IGNORECASE))


def kind_of(series: Series) -> Kind:
    """What a stack shows."""
    possible = _coded_kinds(series)
    described = (kind for kind, words in DESCRIPTIONS.items() if kind in possible and described_as(series, words))
    kind = next(described, possible[0])
    return Kind.OTHER if kind == Kind.UNKNOWN and described_as(series, r"t1|dce|dyn|pd") else kind


def _coded_kinds(series: Series) -> tuple[Kind, ...]:
    """The kinds that its coded attributes allow, the likeliest first."""
    contrast = series.contrast
    words, is_derived = contrast.image_type, "ORIGINAL" not in contrast.image_type
    if "LOCALIZER" in words:
        return (Kind.LOCALIZER,)
    if "ADC" in words and not words & {"EADC", "EXP"}:
        return Kind.ADC, Kind.OTHER  # an exponential ADC may say ADC too
    if words & OTHER_MAPS:
        return (Kind.OTHER,)
    if words & {"TRACEW", CALCULATED} or (contrast.b_value and not is_derived):
        return (Kind.DWI,)
    # Philips gives a T2 and a b = 0 image the same technique, times and b-value. Only their pixels' size differs.
    is_coarse = min(series.frames[0].pixel_spacing_mm, default=0) > COARSEST_T2_MM
    if "DIFFUSION" in words or contrast.b_value or (contrast.b_value == 0 and is_coarse):
        return Kind.DWI, Kind.ADC, Kind.OTHER  # a derived map keeps its source's attributes
    if not (contrast.echo_ms and contrast.repetition_ms):
        return (Kind.T2,) if "T2" in words else (Kind.UNKNOWN, *Kind)
    is_spin_echo = not contrast.technique & {"EP", "GR", "IR", "GRADIENT"}
    if is_spin_echo and contrast.echo_ms >= T2_ECHO_MS and contrast.repetition_ms >= T2_REPETITION_MS:
        return (Kind.T2, Kind.ADC, Kind.DWI) if is_derived or is_coarse else (Kind.T2,)
    return Kind.OTHER, Kind.LOCALIZER, *(Kind.ADC, Kind.DWI) * (is_derived or "EP" in contrast.technique)


def is_calculated(series: Series) -> bool:
    """Whether the scanner calculated a DWI from lower b-values."""
    return CALCULATED in series.contrast.image_type or described_as(series, "calc_?b")


def b_value(series: Series) -> float | None:
    """A stack's b-value: from its attributes, else from a description such as "DWI b1400"."""
    b = series.contrast.b_value
    if is_calculated(series):
        return max(b or 0, HIGH_B)  # older Siemens scanners tag an image calculated for b = 1400 with 1000
    if b or (b == 0 and "DIFFUSION" in series.contrast.image_type):
        return b
    named = re.findall(r"(?<![a-z])b[ =_-]?(\d{3,4})(?!\d)", series.description, re.IGNORECASE)
    return max(map(float, named), default=b)


def plane_of(series: Series) -> str:
    """Whether a stack is axial, coronal or sagittal."""
    return (
        "unplaced" if series.fault else ("sagittal", "coronal", "axial")[int(np.abs(series.frames[0].normal).argmax())]
    )

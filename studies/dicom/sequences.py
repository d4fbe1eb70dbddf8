"""Telling what kind of sequence a series is, from its headers and geometry."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from enum import StrEnum

import numpy as np

from zonehop.studies.dicom.headers import Series
from zonehop.studies.dicom.stacking import slice_normal

FEWEST_SLICES = 6
T2_ECHO_MS, T2_REPETITION_MS = 60, 900


class Kind(StrEnum):
    """What a series shows."""

    T2 = "T2"
    ADC = "ADC"
    DWI = "DWI"
    LOCALIZER = "localizer"
    OTHER = "other contrast"
    UNKNOWN = "unknown contrast"


def described_as(series: Series, pattern: str) -> bool:
    """Whether a series' description holds `pattern`."""
    return bool(re.search(pattern, series.description, re.IGNORECASE))


def kind_of(series: Series) -> Kind:
    """What a series shows, by its headers."""
    if "LOCALIZER" in series.image_type or described_as(series, r"locali[sz]|scout|survey|(?<![a-z])loc(?![a-z])"):
        return Kind.LOCALIZER
    derived_maps = {"EADC", "EXP", "FA", "TENSOR", "P", "PHASE"}
    if series.image_type & derived_maps or described_as(series, r"(?<![a-z])(eadc|exp|fa(?![a-z]))"):
        return Kind.OTHER
    if "ADC" in series.image_type or described_as(series, r"adc|apparent"):
        return Kind.ADC
    if (
        series.image_type & {"DIFFUSION", "TRACEW", "CALC_BVALUE"}
        or b_value(series)
        or described_as(series, r"dwi|diff|trace")
    ):
        return Kind.DWI
    if series.echo_ms and series.repetition_ms:
        spin_echo = not series.technique & {"EP", "GR", "IR", "GRADIENT"}
        t2 = spin_echo and series.echo_ms >= T2_ECHO_MS and series.repetition_ms >= T2_REPETITION_MS
        return Kind.T2 if t2 else Kind.OTHER
    if "T2" in series.image_type or described_as(series, "t2"):
        return Kind.T2
    return Kind.OTHER if described_as(series, r"t1|dce|dyn|pd") else Kind.UNKNOWN


def b_value(series: Series) -> float | None:
    """The highest in the series: from its tags, else from a description such as "DWI b1400"."""
    tagged = [frame.b_value for frame in series.frames if frame.b_value is not None]
    named = re.findall(r"(?<![a-z])b[ =_-]?(\d{3,4})(?!\d)", series.description, re.IGNORECASE)
    return max(tagged) if any(tagged) else max(map(float, named), default=None)


def plane_of(series: Series) -> str:
    """Whether a series is axial, coronal or sagittal."""
    return ("sagittal", "coronal", "axial")[int(np.abs(slice_normal(series.frames[0])).argmax())]


def one_volume(series: Series) -> Series:
    """Without the lower b-values, or a reference image in another plane, that exports put in the same series."""
    highest = max(frame.b_value or 0 for frame in series.frames)
    frames = [frame for frame in series.frames if (frame.b_value or 0) == highest]
    planes = [int(np.abs(slice_normal(frame)).argmax()) for frame in frames]
    main = Counter(planes).most_common(1)[0][0]
    return replace(series, frames=tuple(frame for frame, plane in zip(frames, planes, strict=True) if plane == main))


def same_geometry(one: Series, other: Series) -> bool:
    """The same slab, whichever slices either of them may be missing."""
    normals = [slice_normal(series.frames[0]) for series in (one, other)]
    centres = [np.mean([frame.position for frame in series.frames], axis=0) for series in (one, other)]
    return bool(abs(normals[0] @ normals[1]) > 0.9995 and np.linalg.norm(centres[0] - centres[1]) < 5)

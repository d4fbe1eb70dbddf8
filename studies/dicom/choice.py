"""Choosing a study's axial T2, ADC and high-b DWI, with the reason for each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from zonehop.studies.dicom.sequences import (
    COARSEST_T2_MM,
    HIGH_B,
    LOCALIZER_WORDS,
    Kind,
    b_value,
    described_as,
    is_calculated,
    kind_of,
    plane_of,
)
from zonehop.studies.dicom.series import Series
from zonehop.studies.dicom.stacking import slices_of
from zonehop.studies.errors import InputError

FEWEST_SLICES = 6
PROSTATE_FIELD_MM = 300  # a wider T2 is of the whole pelvis
SAME_ACQUISITION_S = 30


@dataclass
class Choice:
    """The stack chosen for each role, and why; and what could not be used."""

    chosen: dict[str, Series] = field(default_factory=dict)  # by "t2", "adc" and "dwi"
    reasons: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # by role, what was left out and would have been used

    def take(self, role: str, series: Series | None, reason: str) -> None:
        """Fill a role, unless it is filled already."""
        if series and role not in self.chosen:
            self.chosen[role], self.reasons[role] = series, reason


def choose_series(study: list[Series], numbers: Mapping[str, int | None]) -> Choice:
    """The stacks to use. `numbers` overrides the choice for any role."""
    study, choice = sorted(study, key=_when), Choice()
    for role, number in numbers.items():
        if not (stacks := [series for series in study if series.number == number]):
            known = ", ".join(dict.fromkeys(str(series.number) for series in study))
            raise InputError(f"--{role}-series {number} is none of the series {known}; see `zonehop inspect`.")
        choice.take(role, stack_for(role, stacks), f"chosen with --{role}-series")
    # A stack given alone is tried however few its slices, so that its fault is the one reported.
    axial = [s for s in study if plane_of(s) == "axial" and (s.slices >= FEWEST_SLICES or len(study) == 1)]
    _choose_t2([s for s in axial if kind_of(s) == Kind.T2], choice)
    if len(unknown := [s for s in axial if kind_of(s) == Kind.UNKNOWN]) == 1:
        choice.take("t2", unknown[0], "the only axial series whose headers do not rule out a T2")
    diffusion = [s for s in study if kind_of(s) in (Kind.ADC, Kind.DWI) and plane_of(s) in ("axial", "unplaced")]
    faults = {id(s): fault for s in diffusion if (fault := _fault(s, study))}
    sound = [s for s in diffusion if id(s) not in faults and not s.fault and s.slices >= FEWEST_SLICES]
    adcs, dwis = ([s for s in sound if kind_of(s) == kind] for kind in (Kind.ADC, Kind.DWI))
    _choose_diffusion(adcs, dwis, choice)
    for series in (series for series in diffusion if id(series) in faults):
        role = kind_of(series).lower()
        choice.left_out.append(f"The {role.upper()} was left out: {faults[id(series)]}")
        if role not in choice.chosen or (b_value(choice.chosen[role]) or 0) < (b_value(series) or 0):
            choice.faults[role] = choice.left_out[-1]
    return choice


def stack_for(role: str, stacks: list[Series]) -> Series:
    """Of one series' stacks, the one to use as the "t2", "adc" or "dwi"."""

    def merit(series: Series) -> tuple[float, ...]:
        is_whole = not series.fault and series.slices >= FEWEST_SLICES
        return (
            is_whole,
            kind_of(series).lower() == role,
            plane_of(series) == "axial",
            b_value(series) or 0,
            series.slices,
        )

    best = max(stacks, key=merit)
    return _with_b_values(best, [one for one in stacks if kind_of(one) == Kind.DWI]) if role == "dwi" else best


def _fault(series: Series, study: list[Series]) -> str | None:
    """Why a diffusion stack cannot be used. A stray in a series that has a sound stack is no loss."""
    if series.slices < FEWEST_SLICES and any(s.number == series.number and s.slices >= FEWEST_SLICES for s in study):
        return None
    try:
        slices_of(series)
    except InputError as error:
        return str(error)
    return f"{series} has only {series.slices} slices." if series.slices < FEWEST_SLICES else None


def _seconds(series: Series) -> float | None:
    return min((frame.seconds for frame in series.frames if frame.seconds is not None), default=None)


def _when(series: Series) -> tuple[int, float]:
    """Scanners number series as they acquire them, also across midnight."""
    return series.number or 0, _seconds(series) or 0


def _choose_t2(candidates: list[Series], choice: Choice) -> None:
    def merit(series: Series) -> tuple[bool, ...]:
        frame, contrast = series.frames[0], series.contrast
        return (
            not described_as(series, LOCALIZER_WORDS),
            frame.pixel_spacing_mm[0] <= COARSEST_T2_MM,
            not ("FS" in contrast.technique or described_as(series, r"(?<![a-z])(fs|spair|stir)(?![a-z])|fat.?sat")),
            frame.size[0] * frame.pixel_spacing_mm[0] <= PROSTATE_FIELD_MM,
            not described_as(series, r"haste|ssfse|ssh"),
            "DERIVED" not in contrast.image_type,
            "3D" not in contrast.technique,
        )

    if candidates:
        best = [series for series in candidates if merit(series) == max(map(merit, candidates))]
        reason = (
            "the only axial T2" if len(candidates) == 1 else f"the most suitable of {len(candidates)} axial T2 series"
        )
        choice.take("t2", best[-1], f"the last of {len(best)} like axial T2 series" if len(best) > 1 else reason)


def _choose_diffusion(adcs: list[Series], dwis: list[Series], choice: Choice) -> None:
    given_adc = choice.chosen.get("adc")

    def merit(dwi: Series) -> tuple[object, ...]:
        b, has_adc = b_value(dwi) or 0, any(_kinship(adc, dwi)[0] for adc in adcs)
        return bool(given_adc and _is_one_acquisition(given_adc, dwi)), b >= HIGH_B, has_adc and b > 0, b, _when(dwi)

    if weighted := [dwi for dwi in dwis if b_value(dwi) != 0]:
        best = max(weighted, key=merit)
        choice.take(
            "dwi", best, f"the last with the highest b-value ({f'{b:g}' if (b := b_value(best)) else 'not recorded'})"
        )
    if not (dwi := choice.chosen.get("dwi")):
        choice.take("adc", adcs[-1] if adcs else None, "the last ADC")
    elif adcs:
        adc = max(adcs, key=lambda adc: (*_kinship(adc, dwi), _when(adc)))
        near = "from the same acquisition as" if _is_one_acquisition(adc, dwi) else "the nearest in place and time to"
        choice.take("adc", adc, f"{near} series {dwi.number}")
    elif not given_adc:
        choice.chosen["dwi"] = _with_b_values(dwi, dwis)


def _kinship(one: Series, other: Series) -> tuple[bool, bool, bool, float, int]:
    """How surely two stacks are of one acquisition: the same slab, pixels and series, and near in time and number."""
    if one.fault or other.fault:
        return False, False, False, 0, 0
    first, second = one.frames[0], other.frames[0]
    centres = [np.mean([frame.position for frame in series.frames], axis=0) for series in (one, other)]
    same_slab = bool(abs(first.normal @ second.normal) > 0.9995 and np.linalg.norm(centres[0] - centres[1]) < 5)
    same_pixels = first.size == second.size and np.allclose(first.pixel_spacing_mm, second.pixel_spacing_mm, atol=0.01)
    start, end = _seconds(one), _seconds(other)
    apart_s = 0 if start is None or end is None else abs(end - start)
    apart = abs((one.number or 0) - (other.number or 0))
    return same_slab, same_slab and same_pixels, not apart, -apart_s, -apart


def _is_one_acquisition(one: Series, other: Series) -> bool:
    _, same_pixels, same_series, closeness_s, _ = _kinship(one, other)
    return same_pixels and (same_series or -closeness_s <= SAME_ACQUISITION_S)


def _with_b_values(dwi: Series, dwis: list[Series]) -> Series:
    """With the nearest acquisition that has several b-values. Another's signal has another scale."""
    known = [one for one in dwis if b_value(one) is not None and not one.fault]
    for anchor in sorted(known, key=lambda one: _kinship(one, dwi), reverse=True):
        own = (one for one in known if _is_one_acquisition(one, anchor) and is_calculated(one) == is_calculated(anchor))
        if len(by_b := {b_value(one) or 0: one for one in own}) > 1:
            return replace(dwi, for_adc=tuple(by_b[b] for b in sorted(by_b)))
    return dwi

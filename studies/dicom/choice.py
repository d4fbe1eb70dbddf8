"""Choosing a study's axial T2, ADC and highest-b DWI, with the reason for each."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from zonehop.studies.dicom.headers import Series
from zonehop.studies.dicom.sequences import (
    FEWEST_SLICES,
    Kind,
    b_value,
    described_as,
    kind_of,
    one_volume,
    plane_of,
    same_geometry,
)
from zonehop.studies.errors import InputError

PROSTATE_FIELD_MM = 300  # a wider T2 is of the whole pelvis
SAME_ACQUISITION_S = 30


@dataclass
class Choice:
    """The series chosen for each role, and why."""

    chosen: dict[str, Series] = field(default_factory=dict)  # by "t2", "adc" and "dwi"
    reasons: dict[str, str] = field(default_factory=dict)

    def take(self, role: str, series: Series | None, reason: str) -> None:
        """Fill a role, unless it is filled already."""
        if series and role not in self.chosen:
            self.chosen[role], self.reasons[role] = series, reason


def choose_series(study: list[Series], numbers: Mapping[str, int | None]) -> Choice:
    """`numbers` overrides the choice for any role."""
    study, choice = sorted(map(one_volume, study), key=_when), Choice()
    for role, number in numbers.items():
        if number is not None:
            choice.take(role, _numbered(study, number, role), f"chosen with --{role}-series")
    # A series given alone is tried however few its slices, so that its fault is the one reported.
    axial = [s for s in study if plane_of(s) == "axial" and (len(s.frames) >= FEWEST_SLICES or len(study) == 1)]
    _choose_t2([s for s in axial if kind_of(s) == Kind.T2], choice)
    if len(unknown := [s for s in axial if kind_of(s) == Kind.UNKNOWN]) == 1:
        choice.take("t2", unknown[0], "the only axial series whose headers do not rule out a T2")
    adcs, dwis = ([s for s in axial if kind_of(s) == kind] for kind in (Kind.ADC, Kind.DWI))
    _choose_diffusion(adcs, dwis, choice)
    return choice


def _numbered(study: list[Series], number: int, role: str) -> Series:
    if len(found := [series for series in study if series.number == number]) != 1:
        known = ", ".join(str(series.number) for series in study)
        raise InputError(
            f"--{role}-series {number} does not name exactly one of the series {known}; see `zonehop inspect`."
        )
    return found[0]


def _seconds(series: Series) -> float | None:
    return min((frame.seconds for frame in series.frames if frame.seconds is not None), default=None)


def _when(series: Series) -> tuple[int, float]:
    """Scanners number series as they acquire them, also across midnight."""
    return series.number or 0, _seconds(series) or 0


def _choose_t2(candidates: list[Series], choice: Choice) -> None:
    def merit(series: Series) -> tuple[bool, ...]:
        frame = series.frames[0]
        return (
            not ("FS" in series.technique or described_as(series, r"(?<![a-z])(fs|spair|stir)(?![a-z])|fat.?sat")),
            frame.size[0] * frame.pixel_spacing_mm[0] <= PROSTATE_FIELD_MM,
            not described_as(series, r"haste|ssfse|ssh"),
            "DERIVED" not in series.image_type,
            "3D" not in series.technique,
        )

    if candidates:
        best = [series for series in candidates if merit(series) == max(map(merit, candidates))]
        reason = (
            "the only axial T2" if len(candidates) == 1 else f"the most suitable of {len(candidates)} axial T2 series"
        )
        choice.take("t2", best[-1], f"the last of {len(best)} like axial T2 series" if len(best) > 1 else reason)


def _choose_diffusion(adcs: list[Series], dwis: list[Series], choice: Choice) -> None:
    given = dict(choice.chosen)
    adcs, dwis = ([*found, given[role]] if role in given else found for role, found in (("adc", adcs), ("dwi", dwis)))
    pairs = [
        (adc, dwi)
        for adc in adcs
        for dwi in dwis
        if given.get("adc", adc) is adc and given.get("dwi", dwi) is dwi and _one_acquisition(adc, dwi, adcs, dwis)
    ]
    if pairs:
        adc, dwi = max(pairs, key=lambda pair: (b_value(pair[1]) or 0, _when(pair[1]), _when(pair[0])))
        choice.take("adc", adc, f"from the same acquisition as series {dwi.number}")
        choice.take("dwi", dwi, f"the last with the highest b-value ({_b_text(dwi)}) that has an ADC")
    choice.take("adc", adcs[-1] if adcs else None, "the last ADC; no DWI shares its acquisition")
    if best := max(dwis, key=lambda series: (b_value(series) or 0, _when(series)), default=None):
        choice.take("dwi", best, f"the last with the highest b-value ({_b_text(best)}); no ADC shares its acquisition")


def _b_text(series: Series) -> str:
    return f"{b:g}" if (b := b_value(series)) else "not recorded"


def _one_acquisition(adc: Series, dwi: Series, adcs: list[Series], dwis: list[Series]) -> bool:
    """Each is the other's nearest partner on the same slab, give or take the scanner's own computing."""

    def gap(one: Series, other: Series) -> float:
        times = _seconds(one), _seconds(other)
        if times[0] is None or times[1] is None:
            return abs((one.number or 0) - (other.number or 0)) * SAME_ACQUISITION_S * 0.9
        return abs(times[0] - times[1])

    if not same_geometry(adc, dwi):
        return False
    rivals = [gap(other, dwi) for other in adcs if same_geometry(other, dwi)]
    rivals += [gap(adc, other) for other in dwis if same_geometry(adc, other)]
    return gap(adc, dwi) <= min(rivals) + SAME_ACQUISITION_S

"""A case's sequences, in memory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from zonehop.studies.case import Case
from zonehop.studies.dicom.sequences import HIGH_B
from zonehop.studies.dicom.series import Series
from zonehop.studies.diffusion import (
    Weighted,
    are_b_values,
    b_values_beside,
    extrapolated,
    fitted_adc,
    read_weighted,
)
from zonehop.studies.errors import InputError, one_sentence
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.morphology import voxels_of
from zonehop.studies.sources import Source, clean_scan, read_volume, resolve
from zonehop.studies.volume import Grid, Volume

LEAST_B_TO_EXTRAPOLATE = 500  # s/mm²


@dataclass(frozen=True)
class Study:
    """A T2 and any ADC and high-b DWI, each on its own grid. All fields are keyed by "t2", "adc" and "dwi"."""

    scans: dict[str, Volume]
    sources: dict[str, Source]
    computed: dict[str, str] = field(default_factory=dict)  # how a scan was made from its source
    faults: dict[str, str] = field(default_factory=dict)  # why one that the case has could not be used

    @property
    def t2(self) -> Volume:
        """The scan whose grid every result is on."""
        return self.scans["t2"]

    def require_diffusion(self) -> None:
        """Raise `InputError` unless there are an ADC and a DWI."""
        missing = [name for name in SEQUENCES if name not in self.scans]
        if causes := [self.faults[name] for name in missing if name in self.faults]:
            raise InputError(" ".join(dict.fromkeys(causes)))
        if missing:
            raise InputError(
                f"The case has no {' or '.join(map(str.upper, missing))}, which finding lesions needs; "
                f"give {' and '.join(f'--{name}' for name in missing)}, or fill in the case table."
            )

    def aligned(self) -> Volume:
        """T2, ADC and DWI on the T2's grid, as the 4D volume that `read_study` takes back."""
        self.require_diffusion()
        arrays = [self.scans[name].resampled(self.t2.grid).array.T for name in SEQUENCES]
        return Volume(np.stack(arrays).T, self.t2.affine)


def read_study(case: Case) -> Study:
    """Read a case's sequences, and compute those that it lacks. Only the T2 must be readable.

    A 4D file given as the T2 holds T2, ADC and DWI in that order, or the first two.
    """
    if case.problem or case.t2 is None:
        raise InputError(case.problem or f"Case {case.name} has no T2 scan; add one.")
    study = Study({}, {}, faults=dict(case.faults))
    _read_t2(resolve(case.t2, "t2"), study)
    if case.adc:
        with _unless_unusable("adc", study):
            adc = read_volume(source := resolve(case.adc, "adc"))
            if adc.array.ndim > 3:
                raise InputError(f"{source} holds {adc.array.shape[3]} volumes, and an ADC is one; give the map alone.")
            study.scans["adc"], study.sources["adc"] = clean_scan(adc, source), source
    if case.dwi:
        with _unless_unusable("dwi", study):
            _read_dwi(resolve(case.dwi, "dwi"), study)
    return study


@contextmanager
def _unless_unusable(role: str, study: Study) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        study.faults[role] = f"The {role.upper()} was left out: {one_sentence(error)}"
        study.scans.pop(role, None)


def _read_t2(source: Source, study: Study) -> None:
    volume = read_volume(source)
    arrays = np.moveaxis(volume.array, -1, 0) if volume.array.ndim == 4 else volume.array[None]
    if (isinstance(source, Path) and b_values_beside(source)) or (len(arrays) > 1 and are_b_values(arrays)):
        raise InputError(f"{source} holds diffusion images at several b-values, not a T2; give it as --dwi.")
    if len(arrays) > (1 if isinstance(source, Series) else len(SEQUENCES)):
        raise InputError(f"{source} holds {len(arrays)} volumes; give a T2, or T2, ADC and DWI in one file.")
    study.scans["t2"], study.sources["t2"] = clean_scan(Volume(arrays[0], volume.affine), source), source
    for role, array in zip(SEQUENCES[1:], arrays[1:], strict=False):
        with _unless_unusable(role, study):
            study.scans[role], study.sources[role] = clean_scan(Volume(array, volume.affine), source), source


def _read_dwi(source: Source, study: Study) -> None:
    *_, highest = weighted = read_weighted(source)
    steps = [f"the trace, computed from {highest.directions} images"] * (highest.directions > 1)
    if "adc" not in study.scans:
        stacks = source.for_adc if isinstance(source, Series) else ()
        weighted = [read_weighted(one)[-1] for one in stacks] or weighted
        if adc := fitted_adc(weighted):
            study.scans["adc"], study.sources["adc"] = adc, stacks[-1] if stacks else source
            study.computed["adc"] = f"computed from b = {', '.join(f'{one.b:g}' for one in weighted)}"
    image = _at_high_b(highest, study.scans.get("adc"), source)
    steps += [f"computed for b = {HIGH_B} from b = {highest.b:g} and the ADC"] if image is not highest.image else []
    study.scans["dwi"], study.sources["dwi"] = image, source
    if steps:
        study.computed["dwi"] = "; ".join(steps)


def _at_high_b(dwi: Weighted, adc: Volume | None, source: Source) -> Volume:
    if dwi.b is not None and dwi.b < LEAST_B_TO_EXTRAPOLATE:
        raise InputError(f"{source} has no b-value over {dwi.b:g}; give a DWI of b = {HIGH_B} or more.")
    return extrapolated(dwi, adc, HIGH_B) if adc and dwi.b and dwi.b < HIGH_B else dwi.image


def reason_for(role: str, case: Case, study: Study) -> str:
    """Why a scan's source was chosen, and what was computed from it."""
    why = case.reasons.get(role, "" if role in study.computed else "given")
    return "; ".join(filter(None, (why, study.computed.get(role))))


def coverage(scan: Grid, mask: Volume) -> float:
    """The share of a mask that lies in a scan's field of view."""
    indices = scan.to_index(mask.grid.to_world(voxels_of(mask.array)[::7]))
    return float(((indices > -0.5) & (indices < np.subtract(scan.shape, 0.5))).all(axis=1).mean())

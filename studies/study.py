"""A case's sequences, in memory."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from zonehop.studies.case import Case
from zonehop.studies.errors import InputError
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.morphology import voxels_of
from zonehop.studies.sources import Source, clean_scan, read_scan, read_volume, resolve
from zonehop.studies.volume import Grid, Volume

USUAL_ADC = 1200.0  # of prostate tissue, in 10⁻⁶ mm²/s


@dataclass(frozen=True)
class Study:
    """Each sequence is on its own grid. `sources` says where each came from."""

    scans: dict[str, Volume]
    sources: dict[str, Source]

    @property
    def t2(self) -> Volume:
        """The scan whose grid every result is on."""
        return self.scans["t2"]

    def require_diffusion(self) -> None:
        """Raise `InputError` unless there are an ADC and a DWI."""
        if missing := [name for name in SEQUENCES if name not in self.scans]:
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
    """A 4D file given as the T2 holds T2, ADC and DWI in that order, or the first two."""
    if case.problem or case.t2 is None:
        raise InputError(case.problem or f"Case {case.name} has no T2 scan; add one.")
    sources = {name: resolve(source) for name in SEQUENCES if (source := getattr(case, name))}
    first = read_volume(sources["t2"])
    arrays = np.moveaxis(first.array, -1, 0) if first.array.ndim == 4 else first.array[None]
    if len(arrays) > len(SEQUENCES):
        raise InputError(f"{sources['t2']} holds {len(arrays)} volumes; give a T2, or T2, ADC and DWI in one file.")
    scans = {name: read_scan(source) for name, source in sources.items() if name != "t2"}
    for name, array in zip(SEQUENCES, arrays, strict=False):
        if name not in scans:
            scans[name] = clean_scan(Volume(array, first.affine), sources.setdefault(name, sources["t2"]))
    return Study(scans, sources)


def coverage(scan: Grid, mask: Volume) -> float:
    """The share of a mask that lies in a scan's field of view."""
    indices = scan.to_index(mask.grid.to_world(voxels_of(mask.array)[::7]))
    return float(((indices > -0.5) & (indices < np.subtract(scan.shape, 0.5))).all(axis=1).mean())


def in_usual_adc_units(adc: np.ndarray, gland: np.ndarray) -> np.ndarray:
    """Scale by the power of ten that gives 10⁻⁶ mm²/s. Tissue varies far less than the units do."""
    tissue = adc[gland & (adc > 0)]
    return adc * np.float32(10 ** np.round(np.log10(USUAL_ADC / np.median(tissue)))) if tissue.size else adc

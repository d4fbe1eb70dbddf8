"""From whichever diffusion images a study has to an ADC and a high-b image."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from zonehop.studies.dicom.sequences import b_value
from zonehop.studies.dicom.series import Series
from zonehop.studies.errors import InputError
from zonehop.studies.image_files import image_stem
from zonehop.studies.sources import Source, clean_scan, read_volume
from zonehop.studies.volume import Volume

USUAL_ADC = 1200.0  # of prostate tissue, in 10⁻⁶ mm²/s
FREE_WATER_ADC = 3000.0
SAME_B_SIGNAL = 1.15  # directions of one b-value differ less than this in their mean signal
LEAST_B_SPAN = 300  # s/mm²: between nearer b-values, perfusion outweighs diffusion
SAME_B = 25  # s/mm²: scanners record each direction's own, slightly different


class Weighted(NamedTuple):
    """One b-value's image, if that is known, and how many directions or repeats were combined into it."""

    b: float | None
    image: Volume
    directions: int = 1


def b_values_beside(path: Path) -> list[float] | None:
    """Those in the .bval file that converters write beside a diffusion image, if there is one."""
    if not (file := path.with_name(f"{image_stem(path)}.bval")).is_file():
        return None
    return [float(number) for number in re.findall(r"[\d.]+(?:[eE][-+]?\d+)?", file.read_text(errors="replace"))]


def read_weighted(source: Source) -> list[Weighted]:
    """A DWI's trace image at each of its b-values, the highest last. Of unknown b-values, only the highest."""
    volume = read_volume(source)
    images = np.moveaxis(volume.array, -1, 0) if volume.array.ndim == 4 else volume.array[None]
    b_values = b_values_beside(source) if isinstance(source, Path) else None
    if isinstance(source, Series) and source.contrast.b_value is not None:
        b_values = [b_value(source) or 0] * len(images)
    if b_values is None:
        signals = np.nanmean(images, axis=(1, 2, 3))
        b = b_value(source) if isinstance(source, Series) else None
        return [
            _trace(b, images[signals <= SAME_B_SIGNAL * signals.min()] if len(images) > 1 else images, volume, source)
        ]
    if len(b_values) != len(images):
        raise InputError(f"{source} holds {len(images)} volumes, and its .bval file {len(b_values)}; convert it again.")
    shells = (np.array(b_values) / SAME_B).round()
    return [_trace(float(shell * SAME_B), images[shells == shell], volume, source) for shell in np.unique(shells)]


def _trace(b: float | None, images: np.ndarray, like: Volume, source: Source) -> Weighted:
    """The geometric mean of the directions."""
    array = images[0] if len(images) == 1 else np.exp(np.log(images.clip(1e-6), dtype=np.float32).mean(axis=0))
    return Weighted(b, clean_scan(Volume(array, like.affine), source), len(images))


def fitted_adc(weighted: list[Weighted]) -> Volume | None:
    """The ADC in 10⁻⁶ mm²/s, by least squares on the signal's logarithm; `None` without two b-values well apart."""
    b = np.array([one.b for one in weighted if one.b is not None])
    if len(b) < 2 or np.ptp(b) < LEAST_B_SPAN:
        return None
    grid = weighted[-1].image.grid
    signals = np.stack([one.image.resampled(grid).array for one in weighted], axis=-1)
    floor = 1e-3 * signals.max()
    slope = np.log(signals.clip(floor / 10)) @ ((b - b.mean()) / ((b - b.mean()) ** 2).sum())
    adc = (-1e6 * slope).clip(0, 2 * FREE_WATER_ADC) * (signals.max(axis=-1) > floor)
    return Volume(adc.astype(np.float32), grid.affine)


def extrapolated(dwi: Weighted, adc: Volume, b: float) -> Volume:
    """The image at a higher b-value, by each voxel's own decay."""
    assert dwi.b is not None
    decay = adc.resampled(dwi.image.grid).array
    decay = in_usual_adc_units(decay, dwi.image.array > dwi.image.array.mean()).clip(0, FREE_WATER_ADC)
    return Volume(dwi.image.array * np.exp((dwi.b - b) * 1e-6 * decay, dtype=np.float32), dwi.image.affine)


def are_b_values(images: np.ndarray) -> bool:
    """Whether (volumes, x, y, z) show one anatomy at fading signal, as b-values do and T2 and ADC never."""
    first, *others = (np.nan_to_num(image[::3, ::3].ravel().astype(float)) for image in images)
    tissue = first > first.mean()
    brightest = max(others, key=np.mean)
    is_fading = all((other[tissue] < first[tissue]).mean() > 0.9 for other in others)
    return bool(is_fading and brightest.mean() > 0.05 * first.mean() and np.corrcoef(first, brightest)[0, 1] > 0.75)


def in_usual_adc_units(adc: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """An ADC scaled by the power of ten that gives 10⁻⁶ mm²/s. Tissue varies far less than the units do."""
    values = adc[tissue & (adc > 0)]
    return adc * np.float32(10 ** np.round(np.log10(USUAL_ADC / np.median(values)))) if values.size else adc

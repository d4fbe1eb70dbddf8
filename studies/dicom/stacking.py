"""From a stack's frames to a volume, refusing any whose geometry cannot be trusted."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from zonehop.studies.dicom.pixels import read_pixels
from zonehop.studies.dicom.series import Frame, Series
from zonehop.studies.errors import InputError
from zonehop.studies.volume import LPS_TO_RAS, Grid, Volume, refuse_oversize, refuse_wide_field

GAP_TOLERANCE = 0.05  # of the slice spacing
SAME_POSITION_MM = 0.01


def slices_of(series: Series) -> tuple[list[list[Frame]], Grid]:
    """The frames at each slice, in order, and the grid that they fill. A DWI may have several: its directions."""
    if series.fault:
        raise InputError(f"{series} {series.fault}.")
    first, normal = series.frames[0], series.frames[0].normal
    refuse_oversize((*first.size, len(series.frames)), series)
    slices: list[list[Frame]] = []
    for frame in sorted(series.frames, key=lambda frame: float(normal @ frame.position)):
        if slices and normal @ np.subtract(frame.position, slices[-1][0].position) < SAME_POSITION_MM:
            slices[-1].append(frame)
        else:
            slices.append([frame])
    if len(slices) < 2:
        raise InputError(f"{series} is a single 2D slice; give the folder with all of its slices.")
    positions = np.array([frames[0].position for frames in slices])
    _require_even_spacing(series, positions, normal)
    affine = np.eye(4)
    affine[:3, :2] = np.reshape(first.orientation, (2, 3)).T * first.pixel_spacing_mm
    affine[:3, 2] = (positions[-1] - positions[0]) / (len(slices) - 1)
    affine[:3, 3] = positions[0]
    grid = Grid((*first.size, len(slices)), LPS_TO_RAS @ affine)
    refuse_wide_field(grid.size_mm, series)
    if len({len(frames) for frames in slices}) > 1:
        raise InputError(f"{series} has more images at some slices than at others; export the whole series again.")
    return slices, grid


def stack(series: Series) -> tuple[list[Frame], Grid]:
    """The one frame at each slice, in order, and the grid that they fill."""
    slices, grid = slices_of(series)
    if len(slices[0]) > 1:
        raise InputError(f"{series} has several images at each slice; export one volume of it.")
    return [frame for [frame] in slices], grid


def _require_even_spacing(series: Series, positions: np.ndarray, normal: np.ndarray) -> None:
    heights = positions @ normal
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    worst = int(np.abs(gaps - usual).argmax())
    if abs(gaps[worst] - usual) > GAP_TOLERANCE * usual:
        steps = gaps[worst] / usual
        fault = "is missing a slice" if abs(steps - round(steps)) < 0.1 and steps > 1.5 else "is unevenly spaced"
        raise InputError(
            f"{series} {fault} between {heights[worst]:.1f} and {heights[worst + 1]:.1f} mm "
            f"(after slice {worst + 1}; the usual step is {usual:.1f} mm); export the whole series again."
        )


def read_series(series: Series) -> Volume:
    """A stack's real values. Several images at each slice make a fourth axis, with the darkest last."""
    slices, grid = slices_of(series)
    pixels = lru_cache(maxsize=len(slices[0]))(read_pixels)  # a multi-frame file is decoded once
    array = np.empty((*grid.shape, len(slices[0])), np.float32, order="F")
    for z, frames in enumerate(slices):
        planes = [pixels(frame.path)[frame.index].T * frame.rescale[0] + frame.rescale[1] for frame in frames]
        array[:, :, z] = np.stack(sorted(planes, key=np.mean, reverse=True) if len(planes) > 1 else planes, axis=-1)
    return Volume(array if len(slices[0]) > 1 else array[..., 0], grid.affine)

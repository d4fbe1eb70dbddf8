"""From a series' slices to a volume, refusing any stack whose geometry cannot be trusted."""

from __future__ import annotations

import warnings
from functools import lru_cache
from pathlib import Path

import numpy as np
import pydicom

from zonehop.studies.dicom.headers import Frame, Series
from zonehop.studies.errors import InputError
from zonehop.studies.volume import LPS_TO_RAS, Grid, Volume, refuse_oversize, refuse_wide_field

GAP_TOLERANCE = 0.05  # of the slice spacing
SAME_POSITION_MM = 0.01


def slice_normal(frame: Frame) -> np.ndarray:
    """The unit vector through a slice, in LPS."""
    return np.cross(frame.orientation[:3], frame.orientation[3:])


def stack(series: Series) -> tuple[list[Frame], Grid]:
    """The frames in slice order, and the grid that they fill."""
    first = series.frames[0]
    for frame in series.frames:
        if frame.size != first.size or not np.allclose(
            frame.orientation + frame.pixel_spacing_mm, first.orientation + first.pixel_spacing_mm, atol=2e-3
        ):
            raise InputError(f"{series} mixes slices of different sizes or directions; give one stack.")
    if len(series.frames) < 2:
        raise InputError(f"{series} is a single 2D slice; give the folder with all of its slices.")
    refuse_oversize((*first.size, len(series.frames)), series)
    normal = slice_normal(first)
    frames = sorted(series.frames, key=lambda frame: float(normal @ frame.position))
    positions = np.array([frame.position for frame in frames])
    _require_even_spacing(series, positions, normal)
    affine = np.eye(4)
    affine[:3, :2] = np.reshape(first.orientation, (2, 3)).T * first.pixel_spacing_mm
    affine[:3, 2] = (positions[-1] - positions[0]) / (len(frames) - 1)
    affine[:3, 3] = positions[0]
    grid = Grid((*first.size, len(frames)), LPS_TO_RAS @ affine)
    refuse_wide_field(grid.size_mm, series)
    return frames, grid


def _require_even_spacing(series: Series, positions: np.ndarray, normal: np.ndarray) -> None:
    heights = positions @ normal
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if gaps.min() < SAME_POSITION_MM:
        raise InputError(f"{series} has several images at {heights[gaps.argmin()]:.1f} mm; export one volume of it.")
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
    """A series' voxels, rescaled to their real values."""
    frames, grid = stack(series)
    pixels = lru_cache(maxsize=1)(read_pixels)  # a multi-frame file is decoded once
    array = np.empty(grid.shape, np.float32, order="F")
    for z, frame in enumerate(frames):
        slope, intercept = frame.rescale
        array[..., z] = pixels(frame.path)[frame.index].T * slope + intercept
    return Volume(array, grid.affine)


def read_pixels(path: Path) -> np.ndarray:
    """A file's stored values, as (frames, rows, columns)."""
    try:
        with warnings.catch_warnings(action="ignore"):
            dataset = pydicom.dcmread(path)
            return dataset.pixel_array.reshape(int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns)
    except Exception as error:
        raise InputError(f"{path} has truncated or undecodable pixels; export the series again.") from error

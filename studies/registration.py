"""Moving a study's diffusion scans to fit its T2 around the gland, by mutual information."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from zonehop.studies.study import Study, coverage
from zonehop.studies.volume import LPS_TO_RAS, Grid, Volume, bounding_box

STEP_MM = 3.0
REACH = (5, 5, 5)  # the steps tried along each axis
SURROUNDINGS_MM = 12.0
LEVELS = 8
FINE_MM = (1.5, 1.5, 3.0)
FITS_MM = 1.0  # a smaller shift is within the estimate's own error
LEAST_COVERAGE = 0.5


def registered(study: Study, gland: Volume) -> tuple[Study, float | None]:
    """The study with ADC and DWI shifted onto the T2, and by how many millimetres. No voxel is resampled.

    The ADC leads, since it shows the anatomy. The DWI follows if it shares the ADC's grid, or then fits the T2 better.
    """
    adc, dwi = study.scans.get("adc"), study.scans.get("dwi")
    if not adc or coverage(adc.grid, gland) < LEAST_COVERAGE:
        return study, None
    shift_mm = _refined(study.t2, adc, gland, rough_shift(study.t2, adc, gland)[0])
    if np.linalg.norm(shift_mm) < FITS_MM:
        return study, 0.0
    moved = {"adc": _shifted(adc, shift_mm)}
    if dwi and (
        dwi.grid.matches(adc.grid) or _fit(study.t2, _shifted(dwi, shift_mm), gland) > _fit(study.t2, dwi, gland)
    ):
        moved["dwi"] = _shifted(dwi, shift_mm)
    return replace(study, scans=study.scans | moved), round(float(np.linalg.norm(shift_mm)), 1)


def rough_shift(t2: Volume, other: Volume, gland: Volume) -> tuple[np.ndarray, float]:
    """The RAS shift, in whole steps, that best fits `other` to the T2; and the factor by which it improves the fit."""
    grid = around(gland, STEP_MM)
    wide = grid.crop(tuple(slice(-reach, size + reach) for reach, size in zip(REACH, grid.shape, strict=True)))
    # Every other voxel in the plane is plenty for 64 pairs of grey levels.
    fixed = (_levels(t2, grid) * (LEVELS + 1))[::2, ::2]
    windows = np.lib.stride_tricks.sliding_window_view(_levels(other, wide), grid.shape)[..., ::2, ::2, :]
    steps = list(itertools.product(*map(range, windows.shape[:3])))
    information = _mutual_information([fixed + windows[step] for step in steps])
    shift_mm = grid.affine[:3, :3] @ np.subtract(REACH, steps[information.argmax()])
    return shift_mm, float(information.max() / (information[steps.index(REACH)] + 1e-9))


def _refined(t2: Volume, other: Volume, gland: Volume, start_mm: np.ndarray) -> np.ndarray:
    grid, reach_mm = around(gland, FINE_MM), STEP_MM * max(REACH)
    margin = np.ceil(reach_mm / other.grid.spacing_mm).astype(int)
    box = other.grid.box_around(grid.corners_mm())
    near = other.crop(
        tuple(
            slice(max(s.start - m, 0), min(s.stop + m, n))
            for s, m, n in zip(box, margin, other.grid.shape, strict=True)
        )
    )
    fixed, moving = (_equalised(one).to_sitk() for one in (smoothed(t2, grid), near))
    method = sitk.ImageRegistrationMethod()
    method.SetNumberOfWorkUnits(1)  # so that the result does not depend on the number of cores
    method.SetMetricAsMattesMutualInformation(16)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=1.5, minStep=0.15, numberOfIterations=15, gradientMagnitudeTolerance=1e-8
    )
    # ITK's transform takes the T2's points to the other scan's, in LPS.
    method.SetInitialTransform(transform := sitk.TranslationTransform(3, (-LPS_TO_RAS[:3, :3] @ start_mm).tolist()))
    method.Execute(fixed, moving)
    return -LPS_TO_RAS[:3, :3] @ transform.GetOffset()


def _shifted(scan: Volume, shift_mm: np.ndarray) -> Volume:
    affine = scan.affine.copy()
    affine[:3, 3] += shift_mm
    return Volume(scan.array, affine)


def around(gland: Volume, step_mm: float | tuple[float, ...]) -> Grid:
    """An upright grid of this voxel size over the gland and its surroundings."""
    near = gland.grid.crop(bounding_box(gland.array, np.ceil(SURROUNDINGS_MM / gland.grid.spacing_mm))).upright()
    steps = np.divide(step_mm, near.spacing_mm)
    return Grid(tuple(np.maximum(near.shape // steps, 4).astype(int).tolist()), near.affine @ np.diag([*steps, 1]))


def _fit(t2: Volume, other: Volume, gland: Volume) -> float:
    grid = around(gland, STEP_MM)
    return float(_mutual_information([_levels(t2, grid) * (LEVELS + 1) + _levels(other, grid)])[0])


def smoothed(scan: Volume, grid: Grid) -> Volume:
    """A scan averaged onto a coarser grid, with values from 1 to 2, and 0 outside it."""
    scan = scan.crop(scan.grid.box_around(grid.corners_mm()))
    sizes = np.maximum((grid.spacing_mm[0] + 0.01) // scan.grid.spacing_mm, 1).astype(int)
    smooth = ndimage.uniform_filter(scan.array - scan.array.min(), sizes)
    return Volume(smooth / (smooth.max() or 1) + 1, scan.affine).resampled(grid)


def _equalised(scan: Volume) -> Volume:
    """Each voxel's rank, so that neither units nor a few bright voxels matter."""
    knots = np.quantile(scan.array, ranks := np.linspace(0, 1, 17))
    return Volume(np.interp(scan.array, knots, ranks).astype(np.float32), scan.affine)


def _levels(scan: Volume, grid: Grid) -> np.ndarray:
    """Equally filled grey levels from 1, and 0 outside the scan."""
    values = smoothed(scan, grid).array
    edges = np.quantile(values[values > 0], np.linspace(0, 1, LEVELS, endpoint=False))
    return np.ascontiguousarray(np.digitize(values, edges), dtype=np.uint8)


def _mutual_information(pairings: list[np.ndarray]) -> np.ndarray:
    """Of each array of paired levels. It is weighted by the overlap, so that sliding out of the scan gains nothing."""
    counts = np.array([np.bincount(pairs.ravel(), minlength=(LEVELS + 1) ** 2) for pairs in pairings])
    joint = counts.reshape(-1, LEVELS + 1, LEVELS + 1)[:, 1:, 1:] + 1e-9
    independent = (
        joint.sum(axis=2, keepdims=True) * joint.sum(axis=1, keepdims=True) / joint.sum(axis=(1, 2), keepdims=True)
    )
    return (joint * np.log(joint / independent)).sum(axis=(1, 2)) / pairings[0].size

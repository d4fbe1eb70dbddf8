"""Reasons to doubt a result. Each is one sentence, and any one makes the status `check`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from zonehop.studies.volume import Volume, bounding_box

PLAUSIBLE_GLAND_ML = (10, 400)
LOW_CONFIDENCE = 0.72
CUT_OFF_SHARE = 0.5  # of the largest cross-section; whole glands reach 0.4 on an end slice
SURROUNDINGS_MM = (30, 30, 0)
# Against the gland's median, on a T2: the surroundings' 10th percentile is muscle, and their 90th is fat.
MUSCLE_RANGE, DIMMEST_FAT = (0.02, 0.6), 1.0
SIDES = ("side", "front or back", "end slice")


def check_anatomy(t2: Volume, gland: Volume, confidence: float | None) -> list[str]:
    """Every reason to doubt a T2, or the gland that was outlined on it."""
    return [*_check_contrast(t2, gland), *_check_gland(gland, confidence)]


def _check_contrast(t2: Volume, gland: Volume) -> Iterator[str]:
    spacing_mm = t2.grid.upright().spacing_mm
    if spacing_mm[:2].max() > max(1.5 * spacing_mm[2], 2):
        yield "The slices are not axial, and the models know only axial scans; give the axial T2."
    margin_mm = np.array(SURROUNDINGS_MM)[t2.grid.anatomical_axes()]
    box = bounding_box(gland.array, np.ceil(margin_mm / t2.grid.spacing_mm))
    sparse = tuple(slice(None, None, int(step)) for step in np.maximum(1 // t2.grid.spacing_mm, 1))
    values, inside = t2.array[box][sparse] - t2.array.min(), gland.array[box][sparse] > 0
    muscle, fat = (
        np.percentile(values[~inside], (10, 90)) / (np.median(values[inside]) or 1) if 0 < inside.mean() < 1 else (0, 0)
    )
    if not (MUSCLE_RANGE[0] < muscle < MUSCLE_RANGE[1] and fat > DIMMEST_FAT):
        yield "The scan lacks a T2's bright fat and dark muscle around the gland; check that it is a pelvic T2."


def _check_gland(mask: Volume, confidence: float | None) -> Iterator[str]:
    if confidence is not None and confidence < LOW_CONFIDENCE:
        yield f"The model's confidence is only {confidence:.2f}, so it may have missed the gland; look at the outline."
    box = bounding_box(mask.array)
    gland = mask.array[box] > 0
    if not PLAUSIBLE_GLAND_ML[0] <= (volume_ml := gland.sum() * mask.grid.voxel_ml) <= PLAUSIBLE_GLAND_ML[1]:
        yield f"A gland of {volume_ml:.0f} ml is implausible; look at the outline."
    for axis, (side, size) in enumerate(zip(box, mask.grid.shape, strict=True)):
        areas = np.moveaxis(gland, axis, 0).sum(axis=(1, 2))
        if max(areas[0] * (side.start == 0), areas[-1] * (side.stop == size)) > CUT_OFF_SHARE * areas.max():
            edge = SIDES[mask.grid.anatomical_axes()[axis]]
            yield f"The gland is cut off at the scan's {edge}, so its volume is too low; give a scan that covers it."

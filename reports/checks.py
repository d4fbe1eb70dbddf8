"""Reasons to doubt a result. Each is one sentence, and any one makes the status `check`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from zonehop.reports.completeness import share_cut_off, share_in_void, slice_disorder
from zonehop.reports.measurements import millilitres
from zonehop.studies.surroundings import Surroundings
from zonehop.studies.volume import Volume
from zonehop.transforms.threads import side_by_side

PLAUSIBLE_GLAND_ML = (10, 400)
LOW_CONFIDENCE = 0.72
CUT_OFF_SHARE, VOID_SHARE = 0.5, 0.15  # of the gland's silhouette
DISORDER = 0.06
# Every slice: among interleaved ones, half a gland may be outlined, and the jump lie far from it.
SURROUNDINGS_MM, VOXEL_MM = (30, 30, 600), 1.5
# Against the gland's median, on a T2: the surroundings' 10th percentile is muscle, and their 90th is fat.
MUSCLE_RANGE, DIMMEST_FAT = (0.02, 0.6), 1.0
SIDES = ("side", "front or back", "end slice")


def check_anatomy(t2: Volume, gland: Volume, confidence: float | None) -> list[str]:
    """Every reason to doubt a T2, or the gland that was outlined on it."""
    doubts = list(_check_gland(gland, confidence))
    if (near := Surroundings.of(t2, gland, SURROUNDINGS_MM, VOXEL_MM)).gland.any():
        return [*_check_contrast(t2, near), *doubts, *_check_completeness(near)]
    return doubts


def _check_contrast(t2: Volume, near: Surroundings) -> Iterator[str]:
    spacing_mm = t2.grid.upright().spacing_mm
    if spacing_mm[:2].max() > max(1.5 * spacing_mm[2], 2):
        yield "The slices are not axial, and the models know only axial scans; give the axial T2."
    values, around = near.image - t2.array.min(), ~near.gland & near.gland.any(axis=(0, 1))
    muscle, fat = (
        np.percentile(values[around], (10, 90)) / (np.median(values[near.gland]) or 1) if around.any() else (0, 0)
    )
    if not (MUSCLE_RANGE[0] < muscle < MUSCLE_RANGE[1] and fat > DIMMEST_FAT):
        yield "The scan lacks a T2's bright fat and dark muscle around the gland; check that it is a pelvic T2."


def _check_gland(gland: Volume, confidence: float | None) -> Iterator[str]:
    if confidence is not None and confidence < LOW_CONFIDENCE:
        yield f"The model's confidence is only {confidence:.2f}, so it may have missed the gland; look at the outline."
    if not PLAUSIBLE_GLAND_ML[0] <= (volume_ml := millilitres(gland.array, gland.grid)) <= PLAUSIBLE_GLAND_ML[1]:
        yield f"A gland of {volume_ml:.0f} ml is implausible; look at the outline."


def _check_completeness(near: Surroundings) -> Iterator[str]:
    measures = [slice_disorder, share_cut_off, share_in_void]
    disorder, shares, in_void = side_by_side(lambda measure: measure(near), measures)
    if shares.max() > CUT_OFF_SHARE:
        edge = SIDES[shares.argmax()]
        yield f"The gland is cut off at the scan's {edge}, so its volume is too low; give a scan that covers it."
    elif in_void > VOID_SHARE:
        yield "A void in the signal, as from an implant, reaches the gland and may hide part of it; look at it."
    if disorder > DISORDER:
        yield "Neighbouring slices do not match, as when they are out of order; convert the series again."

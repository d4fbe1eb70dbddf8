"""Lengths that a radiologist measures with callipers. The arrays' last axis runs through the axial slices."""

from __future__ import annotations

import cv2
import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from zonehop.reports.outlines import outlines
from zonehop.studies.volume import bounding_box

TOUCHING_MM = 1.0  # from the gland's outline to a lesion's pixel centre; a whole pixel where those are larger
BRIDGED = 3  # times that: a shorter gap does not end a contact
STEP_MM = 0.2


def axial_diameter_mm(mask: np.ndarray, spacing_mm: np.ndarray) -> float:
    """The longest line within any slice: between the two farthest pixel centres, and half a pixel beyond each."""
    planes = np.moveaxis(mask[bounding_box(mask)], 2, 0)
    hulls = (cv2.convexHull(np.argwhere(plane).astype(np.int32)).reshape(-1, 2) for plane in planes if plane.any())
    longest_mm = max((pdist(hull * spacing_mm[:2]).max(initial=0) for hull in hulls), default=0)
    return round(float(longest_mm + spacing_mm[:2].mean()), 1)


def longest_chord(mask: np.ndarray, axis: int) -> int:
    """The most voxels, from a first to a last one of the mask, on any line along an axis."""
    lengths = mask.shape[axis] - mask.argmax(axis) - np.flip(mask, axis).argmax(axis)
    return int(lengths.max(where=mask.any(axis), initial=0))


def capsule_contact_mm(lesion: np.ndarray, gland: np.ndarray, spacing_mm: np.ndarray) -> float:
    """The longest unbroken stretch of the gland's outline, on any one slice, that a lesion touches or crosses."""
    pixel_mm = spacing_mm[:2]
    contacts_mm = (
        _contact_mm(np.argwhere(lesion[..., z]) * pixel_mm, ring * pixel_mm, pixel_mm.max())
        for z in np.flatnonzero(lesion.any(axis=(0, 1)))
        for ring in outlines(ndimage.binary_fill_holes(gland[..., z]))
    )
    return round(max(contacts_mm, default=0.0), 1)


def _contact_mm(lesion_mm: np.ndarray, ring_mm: np.ndarray, pixel_mm: float) -> float:
    capsule, reach_mm = _smoothed(ring_mm, pixel_mm), max(TOUCHING_MM, pixel_mm)
    distances, nearest = KDTree(capsule).query(lesion_mm, distance_upper_bound=reach_mm)
    if not (touched := np.unique(nearest[np.isfinite(distances)])).size:
        return 0.0
    along_mm = _way_round(capsule)
    gaps = np.diff(along_mm[touched], append=along_mm[touched[0]] + along_mm[-1])
    gaps = np.roll(gaps, -gaps.argmax())  # so that no stretch wraps round
    is_break = gaps > BRIDGED * reach_mm
    return float(min(np.bincount(is_break.cumsum(), gaps * ~is_break).max() + pixel_mm, along_mm[-1]))


def _smoothed(ring_mm: np.ndarray, pixel_mm: float) -> np.ndarray:
    """Evenly spaced points on a ring, without the pixels' steps, which would add a twentieth to its length."""
    along_mm = _way_round(ring_mm)
    stops = np.arange(0, along_mm[-1], STEP_MM)
    points = np.column_stack([np.interp(stops, along_mm[:-1], values, period=along_mm[-1]) for values in ring_mm.T])
    return ndimage.gaussian_filter1d(points, 1.5 * pixel_mm / STEP_MM, axis=0, mode="wrap")


def _way_round(ring_mm: np.ndarray) -> np.ndarray:
    """The way from a ring's first point to each point, and lastly to the first again."""
    return np.r_[0, np.linalg.norm(np.diff(ring_mm, axis=0, append=ring_mm[:1]), axis=1).cumsum()]

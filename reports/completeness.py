"""Whether a scan shows all of the gland, and shows it in the right order."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from zonehop.studies.surroundings import Surroundings

REACH_MM = 6  # an outline stops a little short of where the signal ends
FLAT_VOXELS = (3, 3, 1)
VOID_LEVEL, VOID_WIDTH_MM = 0.15, 6  # the level is a share of the gland's brightness
BEHIND = (1, 0)
CHANCE = 0.15  # slices of mere noise can correlate so well


def share_cut_off(near: Surroundings) -> np.ndarray:
    """For each axis, the share of the gland's silhouette that faces the scan's edge or its padding."""
    # Padding is flat, which tissue and noise never are. It need not be the lowest value: splines overshoot.
    is_flat = ndimage.maximum_filter(near.image, FLAT_VOXELS) == ndimage.minimum_filter(near.image, FLAT_VOXELS)
    is_padding = ndimage.maximum_filter(is_flat & (near.image < np.percentile(near.image[near.gland], 25)), FLAT_VOXELS)
    return _share_facing(near, is_padding, past_the_scan=True).max(axis=1)


def share_in_void(near: Surroundings) -> float:
    """The largest share of the gland's silhouette that faces a void in the signal, such as metal leaves."""
    values = near.image - min(near.image.min(), 0)
    is_dark = ndimage.gaussian_filter(values, (1, 1, 0) / near.spacing_mm) < VOID_LEVEL * np.median(values[near.gland])
    # Opening drops cortex and ligaments, which are as dark, but thin.
    is_void = ndimage.grey_opening(is_dark, np.ceil(VOID_WIDTH_MM / near.spacing_mm).astype(int))
    shares = _share_facing(near, is_void, past_the_scan=False)
    shares[BEHIND] = 0  # gas in the rectum, or a coil's balloon
    return float(shares.max())


def slice_disorder(near: Surroundings) -> float:
    """By how much two neighbouring slices each correlate better with a distant one. In order, it is about 0 or less."""
    root, per_mm = np.sqrt(near.image - near.image.min()), (1, 1, 0) / near.spacing_mm
    detail = ndimage.gaussian_filter(root, 1.5 * per_mm) - ndimage.gaussian_filter(root, 10 * per_mm)
    slices = detail.reshape(-1, detail.shape[2]).T[np.ptp(root, axis=(0, 1)) > 0]
    if len(slices) < 4:
        return 0.0
    alike = np.corrcoef(slices)
    rivals = (np.triu(alike, 2) + np.tril(alike, -2)).max(axis=1)
    return float((np.minimum(rivals[1:], rivals[:-1]) - np.diag(alike, 1).clip(min=CHANCE)).max())


def _share_facing(near: Surroundings, region: np.ndarray, past_the_scan: bool) -> np.ndarray:
    """(axes, 2): towards each axis's start and end, the share of the gland's silhouette with `region` in reach."""
    shares = np.zeros((3, 2))
    for axis, end in np.ndindex(shares.shape):
        size = 1 + max(round(REACH_MM / near.spacing_mm[axis]), 1)
        origin = -(size // 2) if end else (size - 1) // 2
        faces = ndimage.maximum_filter1d(region, size, axis, mode="constant", cval=past_the_scan, origin=origin)
        shares[axis, end] = (near.gland & faces).any(axis=axis).sum() / near.gland.any(axis=axis).sum()
    return shares

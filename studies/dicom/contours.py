"""From an RTSTRUCT's contours to voxels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydicom import Dataset
from skimage.draw import polygon

from zonehop.studies.volume import LPS_TO_RAS, Grid, Volume, refuse_oversize

PIXEL_MM = 0.5
IN_SLICE = 0.1  # of the step between slices


def fill_contours(regions: Sequence[Dataset], grid: Grid | None, source: object) -> list[Volume]:
    """A boolean mask for each region: on `grid` if the contours lie in its slices, else on their own planes.

    A contour inside another cuts a hole.
    """
    outlines = [
        [np.reshape(one.ContourData, (-1, 3)).astype(float) @ LPS_TO_RAS[:3, :3] for one in region.ContourSequence]
        for region in regions
    ]
    contours = [contour for region in outlines for contour in region]
    heights = grid.to_index(np.concatenate(contours))[:, 2] if grid else None
    if grid is None or heights is None or np.abs(heights - heights.round()).max() > IN_SLICE:
        grid = _grid_through(contours)
    refuse_oversize((*grid.shape, len(regions)), source, voxel_bytes=1)
    masks = [np.zeros(grid.shape, bool) for _ in regions]
    for mask, region in zip(masks, outlines, strict=True):
        for x, y, z in (grid.to_index(contour).T for contour in region):
            if 0 <= (plane := round(z.mean())) < grid.shape[2]:
                mask[..., plane][polygon(x, y, grid.shape[:2])] ^= True
    return [Volume(mask, grid.affine) for mask in masks]


def _grid_through(contours: list[np.ndarray]) -> Grid:
    widest = max(contours, key=lambda contour: np.ptp(contour, axis=0).sum())
    axes = np.linalg.svd(widest - widest.mean(axis=0), full_matrices=False)[2]
    gaps_mm = np.diff(np.sort([contour.mean(axis=0) @ axes[2] for contour in contours]))
    affine = np.eye(4)
    affine[:3, :3] = axes.T * (PIXEL_MM, PIXEL_MM, min(gaps_mm[gaps_mm > 0.1], default=3.0))
    affine[:3, 3] = widest[0]
    return Grid((1, 1, 1), affine).around(np.concatenate(contours))

"""The outlines of a slice's mask: closed polygons, (points, 2), in the plane's indices, between pixel centres."""

from __future__ import annotations

from collections.abc import Iterator

import contourpy
import numpy as np
from scipy.spatial import KDTree

OFF_CENTRES = (0.13, 0.07)  # a pixel centre that lay on a channel would be inside for some readers only


def outlines(plane: np.ndarray) -> list[np.ndarray]:
    """A polygon around each region, and one around each hole."""
    return [ring for region in _regions(plane) for ring in region]


def keyhole_outlines(plane: np.ndarray) -> list[np.ndarray]:
    """One polygon for each region, which takes in its holes through channels of no width (DICOM PS3.3 C.8.8.6.3)."""
    return [_with_keyholes(outer, holes) for outer, *holes in _regions(plane)]


def _regions(plane: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Each region's outer ring, then its holes, which run the other way round."""
    rows, columns = np.flatnonzero(plane.any(axis=1)), np.flatnonzero(plane.any(axis=0))
    if not rows.size:
        return
    padded = np.pad(plane[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] > 0, 1).astype(float)
    for points, offsets in zip(*contourpy.contour_generator(z=padded).filled(0.5, 2), strict=True):
        in_plane = np.asarray(points)[:, ::-1] + (rows[0] - 1, columns[0] - 1)
        yield [_corners(ring) for ring in np.split(in_plane, offsets[1:-1])]  # type: ignore[index]


def _corners(ring: np.ndarray) -> np.ndarray:
    """Of a ring whose last point repeats its first, the points at which it turns."""
    steps = np.diff(ring, axis=0)
    return ring[:-1][(steps != np.roll(steps, 1, axis=0)).any(axis=1)]


def _with_keyholes(ring: np.ndarray, holes: list[np.ndarray]) -> np.ndarray:
    while holes:  # the nearest first, so that no channel has another hole in its way
        tree = KDTree(ring)
        gaps = [tree.query(hole) for hole in holes]
        nearest = int(np.argmin([distances.min() for distances, _ in gaps]))
        (distances, doors), hole = gaps[nearest], holes.pop(nearest)
        entry = distances.argmin()
        door = doors[entry]
        bend = [(ring[door] + hole[entry]) / 2 + OFF_CENTRES]
        ring = np.concatenate([ring[: door + 1], bend, hole[entry:], hole[: entry + 1], bend, ring[door:]])
    return ring

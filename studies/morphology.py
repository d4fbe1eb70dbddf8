"""Distances and connected lesions, measured in millimetres."""

from __future__ import annotations

import itertools

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from zonehop.studies.labels import Zone
from zonehop.studies.volume import Volume, bounding_box

ROUNDING_MM = 1e-4  # files store spacing in single precision, so 10 × 0.5 mm can come to 5.0000001


def distances_mm(
    sources: np.ndarray, targets: np.ndarray, spacing_mm: np.ndarray, limit_mm: float = np.inf
) -> np.ndarray:
    """For each `sources` voxel outside `targets`, the way to the nearest target; infinite past `limit_mm`."""
    outside = voxels_of(sources & ~targets)
    box = bounding_box(targets)
    surface = surface_of(targets[box])  # the nearest voxel of a mask is always on it
    points = (np.argwhere(surface) + [side.start for side in box]) * spacing_mm
    tree = KDTree(points, leafsize=48, balanced_tree=False, compact_nodes=False)
    return tree.query(outside * spacing_mm, distance_upper_bound=limit_mm + ROUNDING_MM)[0]


def surface_of(mask: np.ndarray) -> np.ndarray:
    """The voxels of a boolean mask that have a face on its outside."""
    padded, inner = np.pad(mask, 1), mask.copy()
    for axis, side in itertools.product(range(3), (slice(None, -2), slice(2, None))):
        inner &= padded[tuple(side if one == axis else slice(1, -1) for one in range(3))]
    return mask & ~inner


def voxels_of(mask: np.ndarray) -> np.ndarray:
    """The (n, 3) indices of a mask's non-zero voxels."""
    box = bounding_box(mask)
    return np.argwhere(mask[box]) + [side.start for side in box]


def label_lesions(mask: np.ndarray) -> tuple[np.ndarray, int]:
    """A lesion is a 26-connected component. Returns their numbers, from 1, and their count."""
    numbers, box = np.zeros_like(mask, np.uint16), bounding_box(mask)
    if not numbers[box].size:
        return numbers, 0
    found, count = ndimage.label(mask[box], np.ones((3, 3, 3)))
    numbers = numbers.astype(np.promote_types(np.uint16, np.min_scalar_type(count)), copy=False)
    numbers[box] = found
    return numbers, count


def zone_of(lesion: np.ndarray, zones: np.ndarray) -> Zone:
    """The zone that holds most of a lesion; `OUTSIDE` if neither holds any of it."""
    pz, tz = (np.count_nonzero(zones[lesion] == zone) for zone in (Zone.PZ, Zone.TZ))
    return Zone.OUTSIDE if pz == tz == 0 else Zone.PZ if pz >= tz else Zone.TZ


def zones_of(numbers: np.ndarray, zones: Volume) -> np.ndarray:
    """Each numbered lesion's zone, by its number: the one that holds most of it, or else the nearest."""
    boxes = list(enumerate(ndimage.find_objects(numbers), start=1))

    def by_most(labels: np.ndarray) -> np.ndarray:
        return np.array([Zone.OUTSIDE, *(zone_of(numbers[box] == number, labels[box]) for number, box in boxes)])

    held = by_most(zones.array)
    return held if held[1:].all() else np.where(held, held, by_most(nearest_zones(zones, numbers > 0)))


def nearest_zones(zones: Volume, region: np.ndarray) -> np.ndarray:
    """Zone labels for exactly the voxels of `region`: each takes its own zone, or else the nearest."""
    labels, box = np.zeros_like(zones.array), bounding_box(region | (zones.array > 0))
    nearest = ndimage.distance_transform_edt(
        zones.array[box] == Zone.OUTSIDE, zones.grid.spacing_mm, return_distances=False, return_indices=True
    )
    labels[box] = zones.array[box][tuple(nearest)] * region[box]
    return labels

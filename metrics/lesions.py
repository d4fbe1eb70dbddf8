"""Counting lesions, and sorting them into zones."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from zonehop.studies.labels import Zone
from zonehop.studies.morphology import label_lesions, zones_of
from zonehop.studies.volume import Volume


class LesionCounts(NamedTuple):
    """How one patient's predicted lesions meet the true ones."""

    true: int
    predicted: int
    missed: int  # true lesions that no predicted voxel overlaps
    spurious: int  # predicted lesions that overlap no true one
    fragmented: int  # true lesions that two or more predicted ones overlap


def shared_voxels(true_numbers: np.ndarray, predicted_numbers: np.ndarray) -> np.ndarray:
    """How many voxels each true lesion (row) shares with each predicted one. Row and column 0 are background."""
    shape = (int(true_numbers.max(initial=0)) + 1, int(predicted_numbers.max(initial=0)) + 1)
    either = (true_numbers > 0) | (predicted_numbers > 0)
    pairs = np.ravel_multi_index((true_numbers[either], predicted_numbers[either]), shape)
    return np.bincount(pairs, minlength=shape[0] * shape[1]).reshape(shape)


def count_lesions(predicted: np.ndarray, truth: np.ndarray) -> LesionCounts:
    """Count the 26-connected lesions of two boolean masks, and how they overlap."""
    touching = shared_voxels(label_lesions(truth)[0], label_lesions(predicted)[0])[1:, 1:] > 0
    hits = touching.sum(axis=1)
    spurious = touching.sum(axis=0) == 0
    return LesionCounts(len(hits), len(spurious), int((hits == 0).sum()), int(spurious.sum()), int((hits > 1).sum()))


def lesions_by_zone(
    predicted: np.ndarray, truth: np.ndarray, zones: Volume
) -> dict[Zone, tuple[np.ndarray, np.ndarray]]:
    """The predicted and the true lesions of each zone, each whole. One outside both belongs to the nearer.

    A predicted lesion follows the true one that it overlaps, so that one hit never becomes a miss in one
    zone and a spurious focus in the other.
    """
    true_numbers, numbers = label_lesions(truth)[0], label_lesions(predicted)[0]
    true_zones, own_zones = zones_of(true_numbers, zones), zones_of(numbers, zones)
    touching = shared_voxels(true_numbers, numbers) > 0
    touching[0] = touching[:, 0] = False
    masks = {}
    for zone in (Zone.PZ, Zone.TZ):
        here = np.where(touching.any(axis=0), touching[true_zones == zone].any(axis=0), own_zones == zone)
        masks[zone] = here[numbers], (true_zones == zone)[true_numbers]
    return masks

"""Scores of one predicted mask against one true mask. Both are boolean, and neither is empty."""

from __future__ import annotations

import numpy as np

from zonehop.studies.morphology import distances_mm, surface_of
from zonehop.studies.volume import bounding_box

TOLERANCE_MM = 5.0


def dice(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Twice the shared voxels, over the sum of both masks' voxels."""
    return 2 * np.count_nonzero(predicted & truth) / (np.count_nonzero(predicted) + np.count_nonzero(truth))


def tolerant_dice(
    predicted: np.ndarray, truth: np.ndarray, spacing_mm: np.ndarray, tolerance_mm: float = TOLERANCE_MM
) -> float:
    """DSCτ of Vaitulevičius et al.: Dice that forgives errors within `tolerance_mm` of the other mask.

    Their "annulus" is a solid ball here, since a ring would leave holes around small lesions.
    """
    box = bounding_box(predicted | truth)
    predicted, truth = predicted[box], truth[box]
    if not (shared := np.count_nonzero(predicted & truth)):
        return 0.0
    errors = sum(
        np.isinf(distances_mm(one, other, spacing_mm, tolerance_mm)).sum()
        for one, other in ((predicted, truth), (truth, predicted))
    )
    return float(2 * shared / (2 * shared + errors))


def average_hausdorff(predicted: np.ndarray, truth: np.ndarray, spacing: np.ndarray) -> float:
    """PSHop's equation 7: the mean distance from each mask's voxels to the other mask, averaged."""
    directions = ((predicted, truth), (truth, predicted))
    return float(np.mean([distances_mm(a, b, spacing).sum() / np.count_nonzero(a) for a, b in directions]))


def surface_distances_mm(predicted: np.ndarray, truth: np.ndarray, spacing_mm: np.ndarray) -> list[np.ndarray]:
    """From each voxel of one mask's surface to the other's surface, both ways, as MONAI defines them."""
    one, other = surface_of(predicted), surface_of(truth)
    shared = np.zeros(np.count_nonzero(one & other))
    return [np.concatenate([shared, distances_mm(a, b, spacing_mm)]) for a, b in ((one, other), (other, one))]

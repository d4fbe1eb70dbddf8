"""Lesion candidates by a dynamic threshold (Bosma et al.). The tests hold it to `report_guided_annotation`."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from zonehop.studies.morphology import label_lesions
from zonehop.studies.volume import bounding_box

MOST_CANDIDATES = 5
PEAK_TO_THRESHOLD = 2.5
LEAST_PEAK = 0.01
LEAST_VOXELS = 11


def dynamic_candidates(probability: np.ndarray) -> np.ndarray:
    """Up to five separate candidates, each filled with its peak probability.

    Each is the most probable region of 11 voxels or more above 40% of the highest value that is left. One that touches
    an earlier candidate is that one's skirt, and is dropped.
    """
    remaining, detections, taken = probability.copy(), np.zeros_like(probability), 0
    while taken < MOST_CANDIDATES and (highest := remaining.max()) >= LEAST_PEAK:
        numbers, _ = label_lesions(above := remaining >= highest / PEAK_TO_THRESHOLD)
        regions = numbers[above]
        peaks = remaining[above] * (np.bincount(regions)[regions] >= LEAST_VOXELS)
        if not peaks.any():
            break
        candidate = numbers == regions[peaks.argmax()]
        remaining[candidate], near = 0, bounding_box(candidate, margin=1)
        if not ndimage.maximum_filter(detections[near], 3)[candidate[near]].any():
            detections[candidate] = peaks.max()
            taken += 1
    return detections

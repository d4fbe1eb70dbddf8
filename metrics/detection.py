"""Lesion detection by the PI-CAI protocol. The tests hold it to `picai_eval`."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from zonehop.metrics.candidates import dynamic_candidates
from zonehop.metrics.lesions import shared_voxels
from zonehop.studies.morphology import label_lesions

MIN_IOU = 0.10


class Outcome(StrEnum):
    """What became of a true lesion (the first two) or a predicted one."""

    FOUND = "found"
    MISSED = "missed"
    HIT = "hit"
    FALSE_POSITIVE = "false positive"
    DUPLICATE = "duplicate"  # it overlaps a true lesion enough, but another was matched; it counts for nothing


class Match(NamedTuple):
    """A true or a predicted lesion, and its partner. A true one has its partner's confidence, or 0."""

    kind: str  # "true" or "predicted"
    number: int
    outcome: Outcome
    confidence: float
    match: int | None  # the partner's number
    iou: float  # with the partner, or else the largest with any lesion


def detection_map(probability: np.ndarray) -> np.ndarray:
    """Separate candidates, each filled with its peak probability. A map of that form is returned as it is."""
    numbers, count = label_lesions(probability > 0)
    found = numbers > 0
    values = np.zeros(count + 1, probability.dtype)
    values[numbers[found]] = probability[found]
    return (
        probability if np.array_equal(values[numbers[found]], probability[found]) else dynamic_candidates(probability)
    )


def match_lesions(detections: np.ndarray, truth: np.ndarray) -> list[Match]:
    """Match a detection map's candidates one to one with the true lesions. Both go by `label_lesions`' numbers."""
    (true_numbers, _), (numbers, count) = label_lesions(truth), label_lesions(detections > 0)
    confidences = np.zeros(count + 1)
    confidences[numbers[numbers > 0]] = detections[numbers > 0]
    shared = shared_voxels(true_numbers, numbers)
    union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    iou = np.pad(shared[1:, 1:] / union[1:, 1:], (1, 0))
    enough = iou >= MIN_IOU
    # The added 1 puts the number of matches before their overlap.
    assigned = np.transpose(linear_sum_assignment(enough * (1 + iou), maximize=True)).tolist()
    found = {lesion: candidate for lesion, candidate in assigned if enough[lesion, candidate]}
    hits = {candidate: lesion for lesion, candidate in found.items()}

    def true(number: int) -> Match:
        if partner := found.get(number):
            return Match("true", number, Outcome.FOUND, confidences[partner], partner, iou[number, partner])
        return Match("true", number, Outcome.MISSED, 0.0, None, iou[number].max())

    def predicted(number: int) -> Match:
        if partner := hits.get(number):
            return Match("predicted", number, Outcome.HIT, confidences[number], partner, iou[partner, number])
        outcome = Outcome.DUPLICATE if enough[:, number].any() else Outcome.FALSE_POSITIVE
        return Match("predicted", number, outcome, confidences[number], None, iou[:, number].max())

    return [*map(true, range(1, len(iou))), *map(predicted, range(1, count + 1))]

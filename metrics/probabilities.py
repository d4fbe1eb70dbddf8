"""MONAI metrics on lesion probability maps, (batch, 1, x, y, z), by the PI-CAI protocol."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from monai.metrics import Cumulative, Metric, compute_roc_auc

from zonehop.metrics.detection import average_precision, detection_map, match_candidates
from zonehop.studies.volume import bounding_box


class DetectionMetric(Cumulative, Metric):
    """Gathers (is positive, confidence) rows; its score exists only for a whole cohort."""

    def __call__(self, y_pred: Any, y: Any) -> None:
        for probability, truth in zip(y_pred, y, strict=True):
            probability, truth = np.asarray(probability.cpu())[0], np.asarray(truth.cpu())[0] > 0
            box = bounding_box((probability > 0) | truth)
            if rows := self.rows(detection_map(probability[box]), truth[box]):
                self.extend(torch.tensor(rows, dtype=torch.float64))

    def rows(self, detections: np.ndarray, truth: np.ndarray) -> list[tuple[bool, float]]:
        """One case's rows, from its candidates and its boolean truth."""
        raise NotImplementedError

    def gathered(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether each row so far is positive, and its confidence."""
        rows = self.get_buffer()
        positive, confidence = np.empty((2, 0)) if rows is None else rows.numpy().T
        return positive > 0, confidence


class PatientAUROCMetric(DetectionMetric):
    """A patient's score is that of their most suspicious candidate. Needs patients with and without lesions."""

    def rows(self, detections: np.ndarray, truth: np.ndarray) -> list[tuple[bool, float]]:
        return [(bool(truth.any()), float(detections.max(initial=0)))]

    def aggregate(self) -> float:
        positive, confidence = self.gathered()
        if positive.all() or not positive.any():
            return math.nan
        return float(compute_roc_auc(torch.tensor(confidence), torch.tensor(positive).double()))  # type: ignore[arg-type]


class LesionAveragePrecisionMetric(DetectionMetric):
    """Candidates are matched one to one with true lesions, at an intersection over union of 0.10 or more."""

    def rows(self, detections: np.ndarray, truth: np.ndarray) -> list[tuple[bool, float]]:
        return match_candidates(detections, truth)

    def aggregate(self) -> float:
        return average_precision(*self.gathered())

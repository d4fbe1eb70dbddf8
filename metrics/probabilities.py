"""MONAI metrics on lesion probability maps, (batch, 1, x, y, z), by the PI-CAI protocol."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import torch
from monai.metrics import Cumulative, Metric

from zonehop.metrics.curves import AUROC, AVERAGE_PRECISION, Findings
from zonehop.metrics.detection import Outcome, detection_map, match_lesions
from zonehop.studies.volume import bounding_box

OUTCOMES = list(Outcome)
NEW_CASE = -1


class DetectionMetric(Cumulative, Metric):
    """Gathers each case's matched lesions; its score exists only for a whole cohort."""

    figure: ClassVar[str]

    def __call__(self, y_pred: Any, y: Any) -> None:
        for probability, truth in zip(y_pred, y, strict=True):
            probability, truth = np.asarray(probability.cpu())[0], np.asarray(truth.cpu())[0] > 0
            box = bounding_box((probability > 0) | truth)
            matches = match_lesions(detection_map(probability[box]), truth[box])
            # MONAI gathers tensors alone across processes, so a row of its own marks where a case begins.
            rows = [(NEW_CASE, 0.0), *((OUTCOMES.index(match.outcome), match.confidence) for match in matches)]
            self.extend(torch.tensor(rows, dtype=torch.float64))

    def aggregate(self) -> float:
        """The cohort's figure, or NaN where it is undefined."""
        cases: list[list[tuple[str, float]]] = []
        for outcome, confidence in [] if (rows := self.get_buffer()) is None else rows.tolist():
            if outcome == NEW_CASE:
                cases.append([])
            else:
                cases[-1].append((OUTCOMES[int(outcome)], confidence))
        return Findings(cases).figures()[self.figure]


class PatientAUROCMetric(DetectionMetric):
    """A patient's score is that of their most suspicious candidate. Needs patients with and without lesions."""

    figure = AUROC


class LesionAveragePrecisionMetric(DetectionMetric):
    """Candidates are matched one to one with true lesions, at an intersection over union of 0.10 or more."""

    figure = AVERAGE_PRECISION

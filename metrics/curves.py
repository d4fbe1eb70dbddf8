"""A cohort's detection curves (ROC, precision-recall and FROC) and their figures, by the PI-CAI protocol."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.integrate import trapezoid

from zonehop.metrics.detection import Outcome

AUROC, AVERAGE_PRECISION, PICAI_SCORE = "patient_auroc", "lesion_average_precision", "picai_score"
# The sensitivity's name, for each number of false positives a case.
SENSITIVITIES = {rate: f"sensitivity_at_{rate:g}_fp" for rate in (0.1, 0.5, 1, 2)}
FIGURES = (AUROC, AVERAGE_PRECISION, PICAI_SCORE, *SENSITIVITIES.values())

Curve = tuple[np.ndarray, np.ndarray]  # x and y


class Findings:
    """One method's lesions in a cohort. Cases can be weighted, so that all resamples are scored in one pass.

    Args:
        cases: for each case, the `Outcome` and the confidence of each of its true and predicted lesions.
    """

    def __init__(self, cases: Sequence[Sequence[tuple[str, float]]]) -> None:
        self.true_lesions = np.array([sum(o in (Outcome.FOUND, Outcome.MISSED) for o, _ in case) for case in cases])
        self.patient_scores = np.array([max((confidence for _, confidence in case), default=0) for case in cases])
        counted = [
            (index, outcome == Outcome.HIT, confidence)
            for index, case in enumerate(cases)
            for outcome, confidence in case
            if outcome in (Outcome.HIT, Outcome.FALSE_POSITIVE)
        ]
        owners, is_hit, self._confidences = np.reshape(counted, (-1, 3)).T
        self._owners, self._is_hit = owners.astype(int), is_hit > 0
        self._once = np.ones((1, len(cases)))

    def figures(self) -> dict[str, float]:
        """Each of `FIGURES`; NaN where `why_undefined` has a reason."""
        return dict(zip(FIGURES, self.weighted_figures(self._once)[0].tolist(), strict=True))

    def why_undefined(self) -> str | None:
        """Why some figures are undefined for these cases, if any are."""
        if not self.true_lesions.any():
            return "no case has a lesion, so there is nothing to detect"
        return "every case has a lesion, and AUROC needs some without one" if self.true_lesions.all() else None

    def curves(self) -> dict[str, Curve]:
        """Those of `roc`, `precision_recall` and `froc` that are defined, from the highest confidence down."""
        return {name: (x[0], y[0]) for name, (x, y) in self._curves(self._once).items() if np.isfinite(x + y).all()}

    def weighted_figures(self, weights: np.ndarray) -> np.ndarray:
        """From how often each case counts, (resamples, cases), to (resamples, `FIGURES`)."""
        (alarm_rate, sensitivity), (recall, precision), (alarms, _) = self._curves(weights).values()
        # The first point is 0, or NaN where a curve is undefined.
        auroc = trapezoid(sensitivity, alarm_rate) + recall[:, 0]
        average_precision = (np.diff(recall) * precision[:, 1:]).sum(axis=1) + recall[:, 0]
        at_rates = [(recall * (alarms <= rate)).max(axis=1) for rate in SENSITIVITIES]
        return np.stack([auroc, average_precision, (auroc + average_precision) / 2, *at_rates], axis=1)

    @np.errstate(invalid="ignore")
    def _curves(self, weights: np.ndarray) -> dict[str, Curve]:
        ill, healthy = _called(self.patient_scores, self.true_lesions > 0, weights)
        hits, alarms = _called(self._confidences, self._is_hit, weights[:, self._owners])
        recall = hits / (weights @ self.true_lesions)[:, None]
        return {
            "roc": (healthy / healthy[:, -1:], ill / ill[:, -1:]),
            "precision_recall": (recall, np.nan_to_num(hits / (hits + alarms), nan=1)),
            "froc": (alarms / weights.sum(axis=1, keepdims=True), recall),
        }


def _called(scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """The weight of the positives, and of the negatives, that each falling threshold calls; the first calls none."""
    order = np.argsort(-scores)
    ends = np.flatnonzero(np.diff(scores[order], prepend=np.inf, append=-np.inf))
    padded = (np.pad((weights * kind)[:, order], ((0, 0), (1, 0))) for kind in (is_positive, ~is_positive))
    return [one.cumsum(axis=1)[:, ends] for one in padded]

"""How well two measurements of the same cases agree: Bland and Altman's limits, and the intraclass correlation."""

from __future__ import annotations

import math

import numpy as np
from scipy import stats

from zonehop.metrics.statistics import ALPHA

FEWEST_CASES = 3


def agreement(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """The mean of predicted less true (`bias`), its 95% limits of agreement, and the ICC with its interval."""
    differences = predicted - true
    bias, reach = float(differences.mean()), float(stats.norm.isf(ALPHA / 2) * differences.std(ddof=1))
    icc = zip(("icc", "icc_low", "icc_high"), intraclass_correlation(np.c_[predicted, true]), strict=True)
    return {"bias": bias, "lower_limit": bias - reach, "upper_limit": bias + reach, **dict(icc)}


@np.errstate(invalid="ignore", divide="ignore")
def intraclass_correlation(ratings: np.ndarray) -> tuple[float, float, float]:
    """Shrout and Fleiss's ICC(2,1) of (cases, raters), for absolute agreement, and its 95% interval."""
    n, k = ratings.shape
    if not np.ptp(ratings, axis=1).any():
        return (1.0 if np.ptp(ratings) else math.nan,) * 3
    by_case, by_rater = ratings.mean(axis=1), ratings.mean(axis=0)
    # The mean squares of a two-way analysis of variance.
    cases, raters = k * by_case.var(ddof=1), n * by_rater.var(ddof=1)
    error = np.square(ratings - by_case[:, None] - by_rater + ratings.mean()).sum() / ((n - 1) * (k - 1))

    def icc(cases: float) -> float:
        return float((cases - error) / (cases + (k - 1) * error + k * (raters - error) / n))

    # Satterthwaite's degrees of freedom.
    value = icc(cases)
    a, b = k * value * raters, (n * (1 + (k - 1) * value) - k * value) * error
    freedom = (a + b) ** 2 / (a**2 / (k - 1) + b**2 / ((n - 1) * (k - 1)))
    low, high = (icc(cases / stats.f.ppf(level, n - 1, freedom)) for level in (1 - ALPHA / 2, ALPHA / 2))
    return value, low, high

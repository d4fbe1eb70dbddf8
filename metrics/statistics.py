"""Summaries and rank tests for several methods on the same cases."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy import stats

BOOTSTRAP_RESAMPLES = 10_000


def describe(values: np.ndarray) -> dict[str, float | int | None]:
    """Of the defined values only, and `n` says how many they are."""
    values = values[~np.isnan(values)]
    return {
        "mean": float(values.mean()) if len(values) else None,
        "sd": float(values.std(ddof=1)) if len(values) > 1 else None,
        "median": float(np.median(values)) if len(values) else None,
        "n": len(values),
    }


def bootstrap_interval(values: np.ndarray) -> tuple[float, float]:
    """The mean's 95% percentile interval, from seeded resamples of the cases."""
    if len(values) < 2:
        return math.nan, math.nan
    result = stats.bootstrap((values,), np.mean, n_resamples=BOOTSTRAP_RESAMPLES, batch=500, method="percentile", rng=0)
    return float(result.confidence_interval.low), float(result.confidence_interval.high)


@dataclass(frozen=True)
class RankTests:
    """The outcome of `rank_tests`."""

    test: str
    statistic: float
    p: float
    pairs: dict[tuple[int, int], tuple[float, float]]  # two methods → Conover's p, plain and Holm-adjusted


def rank_tests(scores: np.ndarray) -> RankTests:
    """Friedman's test and Conover's post hoc test on (cases, methods). Two methods get Wilcoxon's test."""
    from scikit_posthocs import posthoc_conover_friedman  # seconds to import, and only needed here

    two = scores.shape[1] == 2
    test = "Wilcoxon" if two else "Friedman"
    if len(scores) < 2 or not np.ptp(scores, axis=1).any():
        return RankTests(test, math.nan, math.nan, {})
    result = (stats.wilcoxon if two else stats.friedmanchisquare)(*scores.T)
    pairs = {}
    if not two:
        plain, holm = (posthoc_conover_friedman(scores, p_adjust=method).to_numpy() for method in (None, "holm"))
        pairs = {
            pair: (float(plain[pair]), float(holm[pair])) for pair in itertools.combinations(range(scores.shape[1]), 2)
        }
    return RankTests(test, float(result.statistic), float(result.pvalue), pairs)

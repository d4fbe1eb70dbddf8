"""Summaries, intervals that resample patients, and tests for several methods on the same cases."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

BOOTSTRAP_RESAMPLES, RESAMPLES_AT_ONCE = 10_000, 250
ALPHA = 0.05


def describe(values: np.ndarray) -> dict[str, float | int | None]:
    """Of the defined values only, and `n` says how many they are."""
    values = values[~np.isnan(values)]
    return {
        "mean": float(values.mean()) if len(values) else None,
        "sd": float(values.std(ddof=1)) if len(values) > 1 else None,
        "median": float(np.median(values)) if len(values) else None,
        "n": len(values),
    }


def resample(statistic: Callable[[np.ndarray], np.ndarray], patients: Sequence[object]) -> np.ndarray:
    """A statistic's seeded bootstrap distribution, (resamples, ...). A patient's cases are drawn together.

    Args:
        statistic: takes how often each case was drawn, (resamples, cases), to figures, (resamples, ...).
        patients: whose each case is.
    """
    names, owners = np.unique(np.array(patients), return_inverse=True)
    random, shape = np.random.default_rng(0), (RESAMPLES_AT_ONCE, len(names))

    def weights() -> np.ndarray:
        draws = random.integers(len(names), size=shape) + len(names) * np.arange(shape[0])[:, None]
        return np.bincount(draws.ravel(), minlength=draws.size).reshape(shape)[:, owners].astype(float)

    figures = np.concatenate([statistic(weights()) for _ in range(BOOTSTRAP_RESAMPLES // RESAMPLES_AT_ONCE)])
    return figures if len(names) > 1 else figures * math.nan


def resample_means(values: np.ndarray, patients: Sequence[object]) -> np.ndarray:
    """`resample` for the mean of each column of (cases, columns)."""
    return resample(lambda weights: weights @ values / weights.sum(axis=1, keepdims=True), patients)


def interval(resampled: np.ndarray) -> dict[str, float]:
    """The `low` and `high` ends of a 95% percentile interval, over the resamples in which the figure is defined."""
    defined = resampled[~np.isnan(resampled)]
    low, high = np.quantile(defined, (ALPHA / 2, 1 - ALPHA / 2)) if defined.size else (math.nan, math.nan)
    return {"low": float(low), "high": float(high)}


def bootstrap_p(differences: np.ndarray, patients: int) -> float:
    """The two-sided p of resampled paired differences: the level at which their interval would reach zero.

    Few patients resample too alike, so it is never below a sign test's in which all `patients` agree.
    """
    if not (defined := differences[~np.isnan(differences)].round(12)).size:
        return math.nan
    tail = (1 + min((defined <= 0).sum(), (defined >= 0).sum())) / (1 + defined.size)
    return min(1.0, 2 * max(float(tail), 0.5**patients))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment for making all of these tests."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[order.argsort()].tolist()


@dataclass(frozen=True)
class RankTests:
    """The outcome of `rank_tests`."""

    test: str
    statistic: float
    p: float
    pairs: dict[tuple[int, int], float]  # two methods → their own p, unadjusted


def rank_tests(scores: np.ndarray) -> RankTests:
    """Friedman's test and Conover's post hoc test on (cases, methods). Two methods get Wilcoxon's test."""
    pairs = list(itertools.combinations(range(scores.shape[1]), 2))
    test = "Wilcoxon" if len(pairs) == 1 else "Friedman"
    if len(scores) < 2 or not np.ptp(scores, axis=1).any():
        return RankTests(test, math.nan, math.nan, dict.fromkeys(pairs, math.nan))
    if len(pairs) == 1:
        result = stats.wilcoxon(*scores.T)
        return RankTests(test, float(result.statistic), float(result.pvalue), {(0, 1): float(result.pvalue)})
    from scikit_posthocs import posthoc_conover_friedman  # seconds to import, and only needed here

    result, post_hoc = stats.friedmanchisquare(*scores.T), posthoc_conover_friedman(scores).to_numpy()
    return RankTests(
        test, float(result.statistic), float(result.pvalue), {pair: float(post_hoc[pair]) for pair in pairs}
    )

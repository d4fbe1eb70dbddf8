"""One metric for several methods on the same cases: each one's figure and interval, and their paired differences."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from zonehop.metrics.curves import FIGURES, Findings
from zonehop.metrics.statistics import (
    ALPHA,
    RankTests,
    bootstrap_p,
    describe,
    holm,
    interval,
    rank_tests,
    resample,
    resample_means,
)


@dataclass(frozen=True)
class Difference:
    """One method's figure less another's, with its 95% interval and its test. Methods go by their position."""

    method: int
    against: int
    test: str
    difference: float
    low: float
    high: float
    p: float
    p_holm: float  # adjusted for all pairs of methods
    is_significant: bool  # after that adjustment, and with Friedman's test agreeing where it was made


@dataclass(frozen=True)
class Measure:
    """One metric of every method. Each cell has the figure as `mean`, its `low` and `high`, and `n`."""

    metric: str
    cells: list[dict[str, Any]]
    differences: list[Difference]
    ranks: RankTests | None = None  # over all methods at once

    @property
    def n(self) -> int:
        """How many cases it stands on."""
        return self.cells[0]["n"]


def measure_scores(metric: str, values: np.ndarray, patients: Sequence[object]) -> Measure:
    """From a score for each case and method, (cases, methods). The rank tests see each patient once, by their mean."""
    resampled = resample_means(values, patients)
    cells = [describe(own) | interval(means) for own, means in zip(values.T, resampled.T, strict=True)]
    owners = np.unique(np.array(patients), return_inverse=True)[1]
    tests = rank_tests(np.transpose([np.bincount(owners, own) / np.bincount(owners) for own in values.T]))
    test = "Conover" if len(cells) > 2 else tests.test
    return Measure(metric, cells, _differences(cells, resampled, test, tests.pairs, tests.p < ALPHA), tests)


def measure_detection(methods: Sequence[Findings], patients: Sequence[object]) -> list[Measure]:
    """Each detection figure, NaN where it is undefined. Every method is scored on the same resamples."""
    resamples = np.stack([resample(findings.weighted_figures, patients) for findings in methods], axis=-1)
    ill = len({patient for patient, lesions in zip(patients, methods[0].true_lesions, strict=True) if lesions})
    figures, measures = [findings.figures() for findings in methods], []
    for metric, resampled in zip(FIGURES, resamples.swapaxes(0, 1), strict=True):
        cells = [
            {"mean": own[metric], "n": len(patients)} | interval(again)
            for own, again in zip(figures, resampled.T, strict=True)
        ]
        pairs = itertools.combinations(range(len(methods)), 2)
        p_values = {(a, b): bootstrap_p(resampled[:, a] - resampled[:, b], ill) for a, b in pairs}
        measures.append(Measure(metric, cells, _differences(cells, resampled, "paired bootstrap", p_values)))
    return measures


def _differences(
    cells: list[dict[str, Any]],
    resampled: np.ndarray,
    test: str,
    p_values: Mapping[tuple[int, int], float],
    any_differ: bool = True,
) -> list[Difference]:
    return [
        Difference(
            method=a,
            against=b,
            test=test,
            difference=cells[a]["mean"] - cells[b]["mean"],
            **interval(resampled[:, a] - resampled[:, b]),
            p=p,
            p_holm=adjusted,
            is_significant=any_differ and adjusted < ALPHA,
        )
        for ((a, b), p), adjusted in zip(p_values.items(), holm(list(p_values.values())), strict=True)
    ]

import numpy as np
import pytest
from scipy import stats

from zonehop.metrics.agreement import agreement, intraclass_correlation
from zonehop.metrics.curves import Findings
from zonehop.metrics.measures import measure_detection, measure_scores
from zonehop.metrics.statistics import holm, interval, rank_tests, resample_means
from zonehop.reports.verdicts import verdict

# Conover, Practical Nonparametric Statistics (1999): twelve homeowners rank four grasses.
# The pairwise p values are those that R's agricolae prints for this example.
GRASSES = np.transpose([
    [4, 4, 3, 3, 4, 2, 1, 2, 3.5, 4, 4, 3.5],
    [3, 2, 1.5, 1, 2, 2, 3, 4, 1, 1, 2, 1],
    [2, 3, 1.5, 2, 1, 2, 2, 1, 2, 3, 3, 2],
    [1, 1, 4, 4, 3, 4, 4, 3, 3.5, 2, 1, 3.5],
])  # fmt: skip


def test_conovers_worked_example():
    tests = rank_tests(GRASSES)
    assert (tests.statistic, tests.p) == pytest.approx((8.097345, 0.04404214))
    assert [round(p, 4) for p in tests.pairs.values()] == [0.0149, 0.0226, 0.4834, 0.8604, 0.0717, 0.1017]


def test_a_p_that_holms_adjustment_rejects_is_not_significant():
    measure = measure_scores("dice", GRASSES, range(12))
    first = measure.differences[0]
    assert (first.p < 0.05, first.p_holm, first.is_significant) == (True, pytest.approx(6 * first.p), False)
    assert "a is not shown to be better than d, c or b" in verdict(measure, "abcd", "grass")


def test_holms_adjustment():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_wilcoxon_on_darwins_maize_and_identical_methods_get_no_p():
    differences = np.array([6, 8, 14, 16, 23, 24, 28, 29, 41, -48, 49, 56, 60, -67, 75.0])
    tests = rank_tests(np.c_[differences, np.zeros(15)])
    assert (tests.statistic, round(tests.p, 4)) == (24, 0.0413)
    assert np.isnan(rank_tests(np.c_[differences, differences, differences]).p)


def test_the_interval_is_scipys_and_copies_of_a_patient_do_not_narrow_it():
    values = np.random.default_rng(0).exponential(size=100)
    expected = stats.bootstrap((values,), np.mean, method="percentile", rng=1).confidence_interval
    once = interval(resample_means(values[:, None], range(100)))
    assert list(once.values()) == pytest.approx(expected, abs=0.01)
    assert interval(resample_means(np.tile(values, 3)[:, None], [*range(100)] * 3)) == pytest.approx(once)


@pytest.mark.parametrize(("metric", "winner"), [("dice", "b is better than a"), ("hd95_mm", "a is better than b")])
def test_the_verdict_follows_the_metrics_direction(metric, winner):
    scores = np.arange(8.0)
    sentence = verdict(measure_scores(metric, np.c_[scores, 2 * scores + 1], range(8)), "ab", "gland")
    assert (winner in sentence, "by 4.50" in sentence, "interval -" in sentence) == (True, True, False)
    assert "p = 0.008" in sentence


def test_bland_and_altmans_peak_flow_meters():
    """Lancet 1986, table 1: a mean difference of -2.1 l/min with a deviation of 38.8."""
    wright = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    figures = agreement(np.array(wright), np.array(mini))
    limits = [figures[name] for name in ("lower_limit", "bias", "upper_limit")]
    assert limits == pytest.approx(-2.1 + 1.96 * 38.8 * np.array([-1, 0, 1]), abs=0.1)


def test_shrout_and_fleisss_judges():
    """Psychological Bulletin 1979, table 2. The interval is the one that R's psych prints for it."""
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert intraclass_correlation(ratings) == pytest.approx((0.29, 0.019, 0.76), abs=0.002)


def findings(healthy, ill):
    return Findings([[("false positive", s)] for s in healthy] + [[("found", s), ("hit", s)] for s in ill])


def test_hanley_and_mcneils_ratings():
    """Radiology 1982, table 1: an area of 0.893 with a standard error of 0.032."""
    healthy, ill = (np.repeat([1, 2, 3, 4, 5], counts) / 5 for counts in ([33, 6, 6, 11, 2], [3, 2, 2, 11, 33]))
    [cell] = measure_detection([findings(healthy, ill)], range(109))[0].cells
    assert cell["mean"] == pytest.approx(0.893, abs=0.001)
    assert (cell["high"] - cell["low"]) / 3.92 == pytest.approx(0.032, abs=0.002)


def test_the_paired_test_of_aurocs_nears_delongs():
    random = np.random.default_rng(1)
    shared = random.normal(size=(2, 60))
    methods = [stats.norm.cdf(shared + random.normal(size=(2, 60)) + [[0], [gap]]) for gap in (1.9, 1.2)]
    wins = np.subtract(*((ill[:, None] > healthy).astype(float) for healthy, ill in methods))
    error = np.sqrt(sum(wins.mean(axis=axis).var(ddof=1) / 60 for axis in (0, 1)))
    [pair] = measure_detection([findings(*scores) for scores in methods], range(120))[0].differences
    assert pair.difference == pytest.approx(wins.mean())
    assert pair.p == pytest.approx(2 * stats.norm.sf(abs(wins.mean()) / error), abs=0.015)


def test_three_patients_prove_nothing():
    measures = measure_detection([findings([0.1] * 3, [0.9] * 3), findings([0.9] * 3, [0.1] * 3)], range(6))
    assert (measures[0].differences[0].difference, measures[0].differences[0].p) == (1, 0.25)

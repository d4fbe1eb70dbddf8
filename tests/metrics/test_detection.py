import numpy as np
import picai_eval
import pytest
import torch
from report_guided_annotation.extract_lesion_candidates import extract_lesion_candidates_dynamic

from zonehop.metrics import LesionAveragePrecisionMetric, PatientAUROCMetric
from zonehop.metrics.curves import SENSITIVITIES, Findings
from zonehop.metrics.detection import detection_map, match_lesions


def patient(random):
    """Bumps of probability, some of them on or near a true lesion."""
    places = np.indices((40, 40, 12)).transpose(1, 2, 3, 0)
    probability, truth = np.zeros((40, 40, 12), np.float32), np.zeros((40, 40, 12), bool)
    for centre in random.permutation([(9, 9, 5), (30, 10, 6), (10, 30, 4), (29, 29, 7)])[: random.integers(0, 5)]:
        if random.random() < 0.8:
            bump = np.exp(-((places - centre) ** 2).sum(axis=-1) / random.uniform(5, 12))
            probability += random.uniform(0.1, 0.9) * bump * (bump > 0.1)
        if random.random() < 0.5:
            truth |= ((places - centre - random.integers(-3, 4, 3)) ** 2).sum(axis=-1) < 10
    return probability, truth


@pytest.mark.parametrize("seed", range(3))
def test_auroc_and_average_precision_match_picai_eval(seed):
    random = np.random.default_rng(seed)
    probabilities, truths = zip(*(patient(random) for _ in range(16)), strict=True)
    maps = [extract_lesion_candidates_dynamic(p, version=2)[0] for p in probabilities]
    expected = picai_eval.evaluate(y_det=maps, y_true=[t.astype(int) for t in truths], num_parallel_calls=1, verbose=0)
    for probability, expected_map in zip(probabilities, maps, strict=True):
        np.testing.assert_allclose(detection_map(probability), expected_map, atol=1e-4)
    for given in (probabilities, maps):
        auroc, precision = PatientAUROCMetric(), LesionAveragePrecisionMetric()
        for metric in (auroc, precision):
            metric(torch.tensor(np.stack(given))[:, None], torch.tensor(np.stack(truths))[:, None])
        assert 0 < expected.AP < 1
        assert (auroc.aggregate(), precision.aggregate()) == pytest.approx((expected.auroc, expected.AP))

    matches = [match_lesions(one, truth) for one, truth in zip(maps, truths, strict=True)]
    findings = Findings([[(match.outcome, match.confidence) for match in case] for case in matches])
    figures, curves = findings.figures(), findings.curves()
    assert figures["picai_score"] == pytest.approx(expected.score)
    for rate, name in SENSITIVITIES.items():
        assert figures[name] == pytest.approx(expected.lesion_TPR_at_FPR(rate))
    # picai_eval's curves have a last point at a confidence of 0, and its ROC drops points on a straight line.
    np.testing.assert_allclose(
        np.array(curves["froc"])[:, 1:], [expected.lesion_FPR[:-1], expected.lesion_TPR[:-1]], 1e-6
    )
    np.testing.assert_allclose(curves["precision_recall"], [expected.recall[:0:-1], expected.precision[:0:-1]])
    assert set(zip(expected.case_FPR, expected.case_TPR, strict=True)) <= set(zip(*curves["roc"], strict=True))


def test_weighting_a_case_is_repeating_it():
    random = np.random.default_rng(0)
    kinds = [[], [("missed", 0)], [("found", 0.5), ("hit", 0.5)], [("found", 0.9), ("hit", 0.9), ("duplicate", 1)]]
    cases = [kinds[n % 4] + [("false positive", random.integers(1, 10) / 10)] * (n % 3) for n in range(20)]
    weights = random.integers(0, 4, (5, 20))
    for own, figures in zip(weights, Findings(cases).weighted_figures(weights), strict=True):
        repeated = Findings([case for case, times in zip(cases, own, strict=True) for _ in range(times)])
        assert figures.tolist() == pytest.approx(list(repeated.figures().values()))


def test_a_second_candidate_on_a_lesion_is_neither_hit_nor_false_positive():
    truth, detections = np.zeros((12, 1, 1), bool), np.zeros((12, 1, 1))
    truth[:6], detections[:3], detections[4:6], detections[10] = True, 0.5, 0.9, 0.2
    assert [match[2:5] for match in match_lesions(detections, truth)] == [
        ("found", 0.5, 1),
        ("hit", 0.5, 1),
        ("duplicate", 0.9, None),
        ("false positive", 0.2, None),
    ]

import math

import monai
import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from scipy import ndimage
from support import restored

from zonehop import metrics
from zonehop.metrics.lesions import count_lesions, lesions_by_zone
from zonehop.studies.labels import Zone
from zonehop.studies.volume import Volume

SPACING = (0.5, 1.0, 3.0)
DIAGONAL = math.hypot(10, 20, 24)


def mask(*xs):
    array = torch.zeros(1, 1, 20, 20, 8)
    array[0, 0, list(xs), 4:12, 2:5] = 1
    return MetaTensor(array, affine=torch.diag(torch.tensor([*SPACING, 1.0])))


@pytest.mark.parametrize(
    ("metric", "missed", "spurious", "neither"),
    [
        (metrics.DiceMetric(), 0, math.nan, math.nan),
        (metrics.TolerantDiceMetric(), 0, math.nan, math.nan),
        (metrics.SurfaceDiceMetric(), 0, math.nan, math.nan),
        (metrics.Hausdorff95Metric(), DIAGONAL, math.nan, math.nan),
        (metrics.SurfaceDistanceMetric(), DIAGONAL, math.nan, math.nan),
        (metrics.VolumeMetric("true"), 0.036, 0, 0),
        (metrics.AverageHausdorffMetric(), DIAGONAL, math.nan, math.nan),
        (metrics.VolumeErrorMetric(), -0.036, 0.036, math.nan),
        (metrics.FalsePositivePatientMetric(), math.nan, 1, 0),
        (metrics.LesionCountMetric("missed"), 1, math.nan, math.nan),
        (metrics.LesionCountMetric("spurious"), 0, 1, 0),
    ],
)
def test_the_rules_for_empty_masks(metric, missed, spurious, neither):
    expected = [missed, spurious, neither]
    scores = [float(metric(*pair)) for pair in ((mask(), mask(3)), (mask(3), mask()), (mask(), mask()))]
    assert scores == pytest.approx(expected, nan_ok=True)
    assert float(metric.aggregate()) == pytest.approx(np.nanmean(expected))
    assert int(metric.counts()) == np.isfinite(expected).sum()


@pytest.mark.parametrize("seed", range(6))
def test_the_surface_metrics_equal_monais(seed):
    fields = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, 24, 20, 9)), (0, 2, 2, 1))
    pair = [torch.from_numpy(field > np.quantile(field, 0.7 + seed / 20))[None, None] for field in fields]
    expected = {
        metrics.Hausdorff95Metric: monai.metrics.compute_hausdorff_distance(
            *pair, True, percentile=95, spacing=SPACING
        ),
        metrics.SurfaceDiceMetric: monai.metrics.compute_surface_dice(*pair, [2.0], True, spacing=SPACING),
        metrics.SurfaceDistanceMetric: monai.metrics.compute_average_surface_distance(
            *pair, True, True, spacing=SPACING
        ),
    }
    for metric, value in expected.items():
        assert float(metric()(*pair, spacing=SPACING)) == pytest.approx(float(value), rel=1e-5)


@pytest.mark.parametrize(("order", "flips"), [((0, 1, 2), (0, 0, 0)), ((0, 1, 2), (0, 0, 1)), ((2, 0, 1), (1, 1, 0))])
def test_levels_are_thirds_of_the_true_gland_however_it_is_stored(order, flips):
    predicted, truth = np.zeros((2, 4, 5, 12), np.uint8)
    truth[..., 2:8], predicted[..., 3:11] = 1, 1  # a slice short at the apex, and three past the base
    pair = [
        restored(Volume(one, np.diag([*SPACING, 1])), order, flips).to_metatensor()[None] for one in (predicted, truth)
    ]
    scores = [float(metrics.LevelDiceMetric(level)(*pair)) for level in ("apex", "mid", "base")]
    assert scores == pytest.approx([2 / 3, 1, 4 / 7])


def test_spacing_is_never_assumed():
    plain = mask(0, 12).as_tensor(), mask(0).as_tensor()
    for pair in (plain, [MetaTensor(tensor) for tensor in plain]):
        with pytest.raises(ValueError, match="voxel size"):
            metrics.TolerantDiceMetric()(*pair)
    assert float(metrics.TolerantDiceMetric()(*plain, spacing=(0.4, 1, 1))) == 1
    assert float(metrics.TolerantDiceMetric()(mask(0, 12), mask(0))) == pytest.approx(2 / 3)


def test_a_handler_works_in_monais_own_evaluator():
    cases = [{"image": mask(0, 12)[0], "label": mask(0)[0]}, {"image": mask(5)[0], "label": mask(5)[0]}]
    evaluator = monai.engines.SupervisedEvaluator(
        device="cpu",
        val_data_loader=monai.data.DataLoader(cases, batch_size=2),
        network=torch.nn.Identity(),
        key_val_metric={"tolerant": metrics.MetricHandler(metrics.TolerantDiceMetric())},
    )
    evaluator.run()
    assert evaluator.state.metrics["tolerant"] == pytest.approx((2 / 3 + 1) / 2)


def row(text):
    return np.array([int(digit) for digit in text])[:, None, None]


def test_lesions_are_counted_by_overlap_and_touch_at_corners():
    assert count_lesions(row("1010000101") > 0, row("1110110100") > 0) == (3, 4, 1, 1, 1)
    assert (
        count_lesions(np.eye(2, dtype=bool)[:, :, None] & np.eye(2, dtype=bool), np.zeros((2, 2, 2), bool)).predicted
        == 1
    )


def counts_by_zone(zones, truth, predicted):
    masks = lesions_by_zone(row(predicted) > 0, row(truth) > 0, Volume(row(zones), np.eye(4)))
    return [count_lesions(*masks[zone]) for zone in (Zone.PZ, Zone.TZ)]


def test_a_hit_across_the_zone_border_stays_with_its_true_lesion():
    assert counts_by_zone("11122222", "01100000", "00111001") == [(1, 1, 0, 0, 0), (0, 1, 0, 1, 0)]


def test_a_lesion_outside_both_zones_belongs_to_the_nearer():
    assert counts_by_zone("00112200", "10000000", "00000001") == [(1, 0, 1, 0, 0), (0, 1, 0, 1, 0)]

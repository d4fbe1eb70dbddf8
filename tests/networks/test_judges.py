import numpy as np
import pytest
import torch

from zonehop.networks.pshop.judges import DiceForecast
from zonehop.networks.pshop.likeness import TURNS, UPRIGHT, Likeness
from zonehop.networks.stages.poses import Pose
from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.studies.volume import Volume
from zonehop.transforms.lattice import Lattice

SCAN = Lattice.of_scan((48, 48, 20), (2.5, 2.5, 3.0))


def pelvis(seed):
    phantom = make_phantom(seed, SCAN.shape, SCAN.spacing_mm)
    return torch.tensor(phantom.t2.array), Pose.of(torch.tensor(phantom.zones.array > 0), SCAN)


@pytest.mark.parametrize("turn", TURNS)
def test_turning_the_affine_and_turning_the_voxels_agree(turn):
    array = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    turned = Volume(array, turn.of_affine(np.eye(4)))
    assert np.array_equal(turned.resampled(turned.grid.upright(), nearest=True), turn.of_patch(torch.tensor(array)))


def test_a_likeness_learns_the_way_and_the_place_but_not_the_side_or_the_scale():
    likeness, random, (known, known_pose), (image, pose) = Likeness(), np.random.default_rng(0), pelvis(0), pelvis(1)
    likeness.fit([Likeness.example(known, SCAN, known_pose, random) for _ in range(8)])
    scores = likeness(image, SCAN, pose)
    assert scores[UPRIGHT] > 0.6 > 0.3 > max(scores[turn] for turn in TURNS[1:])
    assert likeness(image, SCAN, Pose(pose.centre_mm - (0, 35, 0), pose.spread_mm))[UPRIGHT] < 0.3
    mirrored = likeness(image.flip(0) * 1e-6 - 1e-3, SCAN, Pose(pose.centre_mm * (-1, 1, 1), pose.spread_mm))
    assert mirrored[UPRIGHT] == pytest.approx(scores[UPRIGHT], abs=0.01)


def test_a_forecast_follows_the_evidence_that_counts():
    evidence, forecast = torch.randn(200, 3, generator=torch.Generator().manual_seed(0)), DiceForecast((0.2, 0.97))
    assert forecast(evidence[0]) is None
    evidence[:, 2] = 5
    forecast.fit([(one, float((2 + 0.4 * one[0]).sigmoid())) for one in evidence])
    assert forecast(torch.tensor([-1.0, 3, 5])) == pytest.approx(0.83, abs=0.01)
    assert forecast(torch.tensor([1.0, -3, 5])) == pytest.approx(0.917, abs=0.01)

import numpy as np
import pytest
import torch

from zonehop.metrics.overlap import dice
from zonehop.networks.pshop.surfaces import geometry
from zonehop.networks.pshop.surfaces.appearance import Appearance, Field
from zonehop.networks.pshop.surfaces.profiles import describe
from zonehop.networks.stages.poses import BALL_RADIUS, Pose
from zonehop.transforms.lattice import Lattice

SCAN = Lattice.of_scan((90, 100, 44), (1.1, 1.0, 2.0))
POINTS_MM = np.stack(np.meshgrid(*map(SCAN.positions_mm, range(3)), indexing="ij"), axis=-1)


def random_pose(seed):
    random = np.random.default_rng(seed)
    return Pose(random.uniform(-8, 8, 3), random.uniform(7, 14, 3))


@pytest.mark.parametrize("seed", range(4))
def test_an_ellipsoid_fills_its_own_voxels_and_gives_back_its_pose(seed):
    pose = random_pose(seed)
    [surface] = geometry.ellipsoids([pose])
    inside = geometry.depth_mm(surface, SCAN) > 0
    expected = np.linalg.norm((POINTS_MM - pose.centre_mm) / (BALL_RADIUS * pose.spread_mm), axis=-1) < 1
    assert dice(inside.numpy(), expected) > 0.995
    for found in (geometry.pose_of(surface), Pose.of(inside.float(), SCAN)):
        np.testing.assert_allclose([found.centre_mm, found.spread_mm], [pose.centre_mm, pose.spread_mm], atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_evening_keeps_a_dented_shape(seed):
    dented = geometry.shaken(geometry.ellipsoids([random_pose(seed)]), 1.5, np.random.default_rng(seed))
    before, after = (geometry.depth_mm(one[0], SCAN).numpy() > 0 for one in (dented, geometry.evened(dented)))
    assert dice(before, after) > 0.99


def test_one_stray_start_does_not_move_the_consensus():
    pose = random_pose(0)
    starts = geometry.ellipsoids([pose, pose, pose, Pose(pose.centre_mm + 9, 1.5 * pose.spread_mm)])
    torch.testing.assert_close(geometry.consensus(starts), starts[0], atol=0.05, rtol=0)


def test_a_field_is_read_in_millimetres_even_when_cropped():
    box, view = SCAN.cropped(np.array([7.0, -11, 5]), np.full(3, 15.0))
    field = Field(torch.tensor(POINTS_MM).movedim(-1, 0).float()[:, *box], view)
    points = torch.tensor([[7.3, -11.2, 5.9], [-2, 0, 0]])
    torch.testing.assert_close(field.at(points).T, points, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("axis", "in_slice"), [(0, 1), (1, -1), (2, 0)])
def test_the_grain_points_across_stripes(axis, in_slice):
    stripes = torch.tensor(np.sin(POINTS_MM[None, ..., axis] / 2)).float()
    grain = Appearance.of(stripes, SCAN).grain.at(torch.zeros(3))
    torch.testing.assert_close(grain, torch.tensor([in_slice, 0, *torch.eye(6)[axis]]), atol=0.01, rtol=0)


def test_a_scan_of_two_slices_still_gives_finite_features():
    thin = Lattice.of_scan((30, 30, 2), (1, 1, 3))
    features, _ = describe(Appearance.of(torch.ones(1, *thin.shape), thin), geometry.ellipsoids([random_pose(0)]), 1)
    assert features.isfinite().all()

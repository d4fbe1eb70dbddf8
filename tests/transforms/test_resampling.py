import numpy as np
import pytest
import torch
from scipy import ndimage
from support import oblique_affine

from zonehop import bundle
from zonehop.metrics.overlap import dice
from zonehop.studies.volume import Volume
from zonehop.transforms import Resample, ZonesOnInputGrid
from zonehop.transforms.lattice import blur
from zonehop.transforms.metatensors import grid_of, to_volumes


def ramp(grid):
    """A linear function of position in space, which any correct resampling keeps."""
    return (grid.to_world(np.indices(grid.shape).transpose(1, 2, 3, 0)) @ (1, -2, 0.5)).astype(np.float32)


@pytest.mark.parametrize("kernel", ["linear", "lanczos"])
@pytest.mark.parametrize("seed", range(4))
def test_resampling_and_its_inverse_keep_things_in_place(seed, kernel):
    random = np.random.default_rng(seed)
    grid = Volume(np.zeros(random.integers(40, 50, 3)), oblique_affine(seed, random.uniform(0.6, 2, 3))).grid
    resample = Resample(spacing := random.uniform(0.6, 1.5, 3).round(2), kernel)
    moved = resample(Volume(ramp(grid), grid.affine).to_metatensor())
    np.testing.assert_allclose(grid_of(moved).spacing_mm, spacing, rtol=1e-3)
    inner = np.s_[10:-10, 10:-10, 10:-10]
    np.testing.assert_allclose(moved[0][inner], ramp(grid_of(moved))[inner], atol=0.25)
    back = resample.inverse(moved)
    assert grid_of(back).matches(grid)
    np.testing.assert_allclose(back[0][inner], ramp(grid)[inner], atol=0.4)


def test_coarsening_averages_and_leaves_thick_slices_alone():
    stripes = np.indices((40, 40, 6))[0] % 2
    moved = Resample((1, 1, 2), coarsen_only=True)(Volume(stripes, np.diag([0.25, 0.25, 3, 1])).to_metatensor())
    assert moved.shape == (1, 10, 10, 6)
    np.testing.assert_allclose(moved[0, 1:-1], 0.5, atol=1e-6)


def test_the_gland_has_no_notch_where_its_zones_meet():
    probabilities = np.broadcast_to(np.float32([0.4, 0.31, 0.29]), (4, 4, 4, 3)).copy()
    labels = ZonesOnInputGrid()(Volume(probabilities, oblique_affine()).to_metatensor())
    assert torch.equal(labels.as_tensor(), torch.ones(1, 4, 4, 4, dtype=torch.uint8))


@pytest.mark.parametrize("sigma", [(1.5, 2, 0.7), (9, 12, 1.2), (18, 18, 6)])
def test_blurring_is_the_gaussian_mean_of_the_voxels_that_exist(sigma):
    volume = np.zeros((120, 130, 40), np.float32)
    volume[40:70, 55:80, 15:26] = 1
    total, weight = (ndimage.gaussian_filter(one, sigma, mode="constant") for one in (volume, np.ones_like(volume)))
    np.testing.assert_allclose(blur(torch.from_numpy(volume), sigma), total / weight, atol=0.01)


def test_padding_leaves_the_outline_as_it_was(phantom):
    anatomy, grid = bundle.load_steps("anatomy"), phantom.t2.grid
    padded = phantom.t2.resampled(grid.crop(np.s_[-70:260, -9:300, -12:27]), nearest=True)
    [plain], [found] = (to_volumes(anatomy({"image": scan})["pred"]) for scan in (phantom.t2, padded))
    assert found.grid.matches(padded.grid)
    assert dice(found.resampled(grid, nearest=True).array > 0, plain.array > 0) > 0.995

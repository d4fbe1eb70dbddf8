import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from zonehop.metrics.overlap import average_hausdorff, dice, tolerant_dice
from zonehop.studies.image_files import read_image_file


def random_pair(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(6, 22, 3)
    fields = [ndimage.gaussian_filter(random.normal(size=shape), random.uniform(0.5, 2)) for _ in range(2)]
    predicted, truth = (field > np.quantile(field, random.uniform(0.6, 0.97)) for field in fields)
    return predicted, truth, random.choice([0.3, 0.5, 0.625, 1.0, 1.25, 3.0, 3.6], 3)


def nearest(one, other, spacing, reach=np.inf):
    """Every voxel of `one` against every voxel of `other`, but for those over `reach` away along an axis."""
    targets, distances = np.argwhere(other) * spacing, []
    for part in np.array_split(np.argwhere(one) * spacing, np.count_nonzero(one) // 100 + 1):
        box = part.min(axis=0, initial=1e9) - reach, part.max(axis=0, initial=0) + reach
        near = targets[((targets >= box[0]) & (targets <= box[1])).all(axis=1)]
        distances.append(cdist(part, near).min(axis=1, initial=np.inf))
    return np.concatenate(distances)


def brute_force(predicted, truth, spacing, tolerance_mm):
    shared = np.count_nonzero(predicted & truth)
    directions = [(a & ~b, b) for a, b in ((predicted, truth), (truth, predicted))]
    errors = sum((nearest(a, b, spacing, tolerance_mm + 0.1) > tolerance_mm + 1e-4).sum() for a, b in directions)
    return 2 * shared / (2 * shared + errors) if shared else 0.0


@pytest.mark.parametrize("seed", range(30))
def test_tolerant_dice_equals_brute_force_and_has_its_properties(seed):
    predicted, truth, spacing = random_pair(seed)
    tolerances = [0, 0.5, 1.25, 2.5, 5]
    scores = [tolerant_dice(predicted, truth, spacing, tolerance) for tolerance in tolerances]
    assert scores == [brute_force(predicted, truth, spacing, tolerance) for tolerance in tolerances]
    assert scores == [tolerant_dice(truth, predicted, spacing, tolerance) for tolerance in tolerances]
    assert scores[0] == dice(predicted, truth)
    assert scores == sorted(scores)


def test_tolerant_dice_equals_brute_force_on_real_lesions(data):
    compared = 0
    for path in sorted((data / "lesion-masks/expert").iterdir()):
        truth = read_image_file(path)
        if truth.array.any():
            predicted = read_image_file(path.parents[1] / "model" / path.name).resampled(truth.grid, nearest=True)
            box = ndimage.find_objects(((predicted.array > 0) | (truth.array > 0)).view("u1").T)[0][::-1]
            masks = predicted.array[box] > 0, truth.array[box] > 0
            if masks[0].any():
                assert tolerant_dice(*masks, truth.grid.spacing_mm) == brute_force(*masks, truth.grid.spacing_mm, 5)
                compared += 1
    assert compared > 30


def test_a_voxel_exactly_at_the_tolerance_is_forgiven():
    predicted, truth = np.zeros((2, 13, 1, 1), bool)
    predicted[[0, 10, 11]], truth[0] = True, True
    assert tolerant_dice(predicted, truth, np.array([0.50000006, 1, 1])) == 2 / 3


@pytest.mark.parametrize("seed", range(8))
def test_average_hausdorff_equals_brute_force(seed):
    predicted, truth, spacing = random_pair(seed)
    expected = (nearest(predicted, truth, spacing).mean() + nearest(truth, predicted, spacing).mean()) / 2
    assert average_hausdorff(predicted, truth, spacing) == pytest.approx(expected)

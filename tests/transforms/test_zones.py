import numpy as np
import pytest
import torch
from scipy import ndimage

from benchmarks.references import refine_with_scipy
from zonehop.studies.lesion_truth import confirmed_lesions
from zonehop.transforms import MergeZones, RefineZones


@pytest.mark.parametrize(("seed", "radii"), [(0, (5, 10)), (1, (2, 4)), (2, (1, 3)), (3, (3, 2))])
def test_refinement_equals_the_equations_in_plain_scipy(seed, radii):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(22, 20, 8)), 2)
    zones = np.select([field < np.quantile(field, 0.15), field > np.quantile(field, 0.8)], [1, 2]).astype(np.uint8)
    refined = RefineZones(*radii)(torch.from_numpy(zones)[None])[0].numpy()
    np.testing.assert_array_equal(refined, refine_with_scipy(zones, *radii))
    assert (refined != zones).any()
    np.testing.assert_array_equal(refined[zones > 0], zones[zones > 0])


def test_an_overlap_of_the_two_zone_models_goes_to_tz():
    assert MergeZones()(torch.tensor([[0.9, 0.9, 0.1, 0.1], [0.1, 0.6, 0.9, 0.2]])).tolist() == [[1, 2, 2, 0]]


def test_a_malignant_biopsy_confirms_lesions_within_five_millimetres():
    drawn, malignant = np.zeros((2, 60, 1, 1), bool)
    drawn[[0, 1, 20, 50]], malignant[[1, 30, 39]] = True, True
    assert np.flatnonzero(confirmed_lesions(drawn, malignant, np.full(3, 0.5))).tolist() == [0, 1, 20]

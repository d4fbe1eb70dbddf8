import numpy as np
import pytest

from zonehop.studies.volume import Volume, bounding_box
from zonehop.transforms import TrimAird


def trimmed(array, phantom):
    image = Volume(array.astype(np.float32), phantom.t2.affine).to_metatensor()
    return TrimAird("image")({"image": image})["image"][0]


@pytest.mark.parametrize("noise", [0.01, 0.1])
@pytest.mark.parametrize("zero_corner", [False, True])
def test_air_is_trimmed_to_within_a_centimetre_of_the_patient(noise, zero_corner, phantom):
    patient = phantom.t2.array[60:-60, 60:-60]
    scan = np.pad(patient, ((90, 40), (30, 100), (4, 4)))
    scan = np.hypot(*np.random.default_rng(0).normal(0, noise * patient.mean(), (2, *scan.shape))) + scan
    if zero_corner:  # as distortion correction leaves it
        scan[:70, -80:] = 0
    spare_mm = (np.array(trimmed(scan, phantom).shape) - patient.shape) * phantom.t2.grid.spacing_mm
    assert ((spare_mm >= 0) & (spare_mm <= 20)).all()


def test_dark_tissue_is_no_air(phantom):
    gland = phantom.t2.array[bounding_box(phantom.zones.array > 0, (15, 15, 1))]
    beside_a_coil = gland * np.exp(np.linspace(0, -3, gland.shape[1]))[:, None]
    assert trimmed(gland, phantom).shape == gland.shape
    assert trimmed(beside_a_coil, phantom).shape[1] >= gland.shape[1] - 15  # the gland itself stays


def test_an_image_that_is_flat_inside_its_padding_is_left_whole(phantom):
    assert trimmed(np.full((40, 40, 10), 100), phantom).shape == (40, 40, 10)

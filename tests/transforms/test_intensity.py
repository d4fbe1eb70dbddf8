import numpy as np
import pytest

from zonehop.studies.volume import Volume
from zonehop.transforms import CLAHE, FlattenBias


def applied(transform, array, phantom):
    return transform(Volume(array.astype(np.float32), phantom.t2.affine).to_metatensor())[0].numpy()


@pytest.mark.parametrize("transform", [CLAHE(), FlattenBias()])
@pytest.mark.parametrize(("scale", "offset"), [(2.0**-30, 0), (2.0**20, 0), (1, -500)])
def test_the_intensity_scale_does_not_matter(transform, scale, offset, phantom):
    scan = phantom.t2.array.round()
    np.testing.assert_allclose(
        applied(transform, scan * scale + offset, phantom), applied(transform, scan, phantom), atol=5e-3
    )


def test_flattening_removes_most_of_a_coil_gradient(phantom):
    scan, gland = phantom.t2.array, phantom.zones.array > 0
    gain = np.exp(np.linspace(-1.5, 1.5, scan.shape[1]))[:, None]
    change = np.log(
        applied(FlattenBias(), scan * gain, phantom) / applied(FlattenBias(), scan, phantom).clip(1e-3) + 1e-9
    )
    assert change[gland].std() < 0.2 * np.log(np.broadcast_to(gain, scan.shape)[gland] ** 0.5).std()


def test_clahe_raises_contrast_in_a_dim_half(phantom):
    scan = phantom.t2.array.copy()
    scan[:120] *= 0.2
    equalised = applied(CLAHE(), scan, phantom)
    assert equalised[:100].std() / equalised[140:].std() > 1.3 * scan[:100].std() / scan[140:].std()

import numpy as np
import pytest

from zonehop.studies.volume import Volume
from zonehop.transforms import RandAcquisitiond


@pytest.mark.parametrize("seed", range(8))
def test_the_label_moves_with_the_image(seed, monkeypatch):
    """The image is its own label, off the midline, so any step that moved one alone would part them."""
    block = np.zeros((64, 64, 16), np.float32)
    block[14:30, 24:44, 5:11] = 1
    monkeypatch.setattr(RandAcquisitiond, "_recontrast", lambda self, image, masks: image)
    data = {key: Volume(block.copy(), np.diag([1.0, 1, 3, 1])).to_metatensor() for key in ("image", "label")}
    changed = RandAcquisitiond().set_random_state(seed)(data)
    image, label = (changed[key].numpy()[0] for key in ("image", "label"))
    assert label.shape != block.shape or not np.allclose(label, block, atol=0.1)
    np.testing.assert_array_equal(image > 0.5, label > 0.5)
    np.testing.assert_array_equal(changed["image"].affine, changed["label"].affine)

"""From probabilities on the working grid to a mask on exactly the input's grid."""

from __future__ import annotations

import numpy as np
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform

from zonehop.studies.labels import Zone
from zonehop.studies.volume import Volume, bounding_box
from zonehop.transforms.dictionary import EachKey
from zonehop.transforms.metatensors import original_grid_of, to_volumes


class ZonesOnInputGrid(Transform):
    """Resample (background, PZ, TZ) probabilities to the grid that the scan was loaded on, then label them.

    The gland is where PZ and TZ together pass one half: a plain arg max would notch it where they meet.
    (background, gland) probabilities give a gland mask. Only the gland's box is resampled, so unlike
    `Invertd` this costs little on a large scan.
    """

    def __call__(self, probabilities: MetaTensor) -> MetaTensor:
        grid = original_grid_of(probabilities)
        background, *structures = to_volumes(probabilities)
        labels = np.zeros(grid.shape, np.uint8, order="F")
        if (gland := background.array < 0.5).any():
            near = bounding_box(gland, margin=2)
            box = grid.box_around(background.crop(near).grid.corners_mm())
            first, *rest = (volume.crop(near).resampled(grid.crop(box)).array for volume in structures)
            zone = np.where(first > rest[0], np.uint8(Zone.PZ), np.uint8(Zone.TZ)) if rest else 1
            labels[box] = zone * (sum(rest, first) > 0.5)
        mask = Volume(labels, grid.affine).to_metatensor()
        mask.meta = probabilities.meta | mask.meta
        return mask


class ZonesOnInputGridd(EachKey):
    """Dictionary version of `ZonesOnInputGrid`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, ZonesOnInputGrid(), allow_missing_keys)

"""Into and out of PI-CAI's detector, by its publisher's recipe (`Sample` in picai_prep)."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import SimpleITK as sitk
from monai.config import KeysCollection
from monai.transforms import MapTransform

from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.morphology import voxels_of
from zonehop.studies.volume import Grid, Volume
from zonehop.transforms.metatensors import grid_of, to_volumes

SPACING_MM = np.array([0.5, 0.5, 3.0])
SHAPE = np.array([256, 256, 20])
PERCENTILES = (0.5, 99.5)


class PicaiInputd(MapTransform):
    """Add `image`: T2, ADC and DWI in 256 × 256 × 20 voxels of 0.5 × 0.5 × 3 mm, clipped and z-scored.

    The scans must be in LPS order, as axial DICOM is. Each is resampled, cropped or padded about its own centre, and
    then put on the T2's grid. Unlike the publisher's, a crop that would cut the gland is centred on the gland.

    Args:
        keys: T2, ADC and DWI.
        gland_key: the gland's mask, on any grid. Without it every crop stays central.
    """

    def __init__(self, keys: Sequence[str] = SEQUENCES, gland_key: str = "gland") -> None:
        super().__init__(keys)
        self.gland_key = gland_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        gland_mm = np.zeros((0, 3))
        if self.gland_key in data:
            [gland] = to_volumes(data[self.gland_key])
            gland_mm = gland.grid.to_world(voxels_of(gland.array))
        scans = [to_volumes(data[key])[0] for key in self.keys]
        t2, *diffusion = (_cropped(scan, gland_mm) for scan in scans)
        channels = [t2.array, *(_splined(scan, t2.grid) for scan in diffusion)]
        image = np.stack([_standardised(channel.astype(np.float32)) for channel in channels], axis=-1)
        return {**data, "image": Volume(image, t2.affine).to_metatensor()}


class PicaiOutputd(MapTransform):
    """Take a probability from `PicaiInputd`'s voxels back to those of `reference_key`, by the publisher's B-spline."""

    def __init__(self, keys: KeysCollection, reference_key: str = "t2") -> None:
        super().__init__(keys)
        self.reference_key = reference_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        whole, restored = grid_of(data[self.reference_key]), dict(data)
        for key in self.key_iterator(data):
            [probability] = to_volumes(data[key])
            if not (respaced := _respaced(whole)).matches(whole):
                seen = whole.crop(whole.box_around(probability.grid.corners_mm()))
                array = _splined(probability.pasted(respaced, nearest=True), seen)
                restored[key] = Volume(array.clip(0, 1), seen.affine).to_metatensor()
        return restored


def _respaced(grid: Grid) -> Grid:
    """The same field of view at the detector's spacing, from the same first voxel."""
    shape = np.round(grid.shape * (grid.spacing_mm.round(6) / SPACING_MM)).astype(int)
    return Grid(tuple(shape.tolist()), grid.affine @ np.diag([*SPACING_MM / grid.spacing_mm, 1]))


def _cropped(scan: Volume, gland_mm: np.ndarray) -> Volume:
    whole = _respaced(scan.grid)
    spare = whole.shape - SHAPE
    start = np.trunc(spare / 2).astype(int)
    gland = whole.to_index(gland_mm).round().clip(0, np.subtract(whole.shape, 1))
    if ((gland < start) | (gland >= start + SHAPE)).any():
        centred = np.round((gland.min(axis=0) + gland.max(axis=0) + 1 - SHAPE) / 2).astype(int)
        start = np.where(spare > 0, centred.clip(0, spare), start)
    kept = whole.crop(tuple(map(slice, start.clip(0), np.minimum(start + SHAPE, whole.shape))))
    window = whole.crop(tuple(map(slice, start, start + SHAPE)))
    padding = [(before, after - before) for before, after in zip((-start).clip(0), SHAPE - kept.shape, strict=True)]
    return Volume(np.pad(_splined(_in_whole_numbers(scan), kept), padding), window.affine)


def _in_whole_numbers(scan: Volume) -> Volume:
    """As scanners store it. ITK keeps a scan's type, so the detector learned from values without their fractions."""
    stored = scan.array.clip(0, 65535).astype(np.uint16)
    return Volume(stored, scan.affine) if np.array_equal(stored, scan.array) else scan


def _splined(scan: Volume, grid: Grid) -> np.ndarray:
    """By ITK itself, whose very rounding is part of what the detector learned from."""
    reference = Volume(np.zeros(grid.shape, np.uint8, order="F"), grid.affine).to_sitk()
    return Volume.from_sitk(sitk.Resample(scan.to_sitk(), reference, sitk.Transform(), sitk.sitkBSpline)).array


def _standardised(channel: np.ndarray) -> np.ndarray:
    clipped = channel.clip(*np.percentile(channel, PERCENTILES).astype(np.float32))
    return (clipped - clipped.mean()) / (clipped.std() or 1)

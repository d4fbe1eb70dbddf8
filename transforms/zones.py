"""Zone masks: the second paper's merge and refinement, and a margin around the gland."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform
from scipy import ndimage

from zonehop.studies.labels import Zone
from zonehop.studies.morphology import ROUNDING_MM
from zonehop.studies.volume import bounding_box
from zonehop.transforms.dictionary import EachKey
from zonehop.transforms.metatensors import to_volumes


class MergeZones(Transform):
    """(PZ, TZ) probabilities from two separate models to labels. Where both claim a voxel, TZ wins."""

    def __call__(self, probabilities: torch.Tensor) -> torch.Tensor:
        pz, tz = (probabilities > 0.5).split(1)
        return torch.where(tz, Zone.TZ, pz * Zone.PZ).to(torch.uint8)


class RefineZones(Transform):
    """Fill gaps between the zones, by equations 3 and 4. Radii are in voxels, as in the paper.

    PZ′ = dilate(PZ) ∧ close(PZ ∨ TZ) ∧ ¬TZ, then TZ′ = dilate(TZ) ∧ close(PZ ∨ TZ) ∧ ¬PZ′.
    The closing treats the scan as surrounded by background, so it never wears the gland away at an edge.
    """

    def __init__(self, dilation: int = 5, closing: int = 10) -> None:
        self.dilation, self.closing = dilation, closing

    def __call__(self, zones: torch.Tensor) -> torch.Tensor:
        labels = np.array(zones.cpu().numpy()[0], dtype=np.uint8)
        near = labels[bounding_box(labels)]  # a closing stays inside the bounding box
        if near.size:
            margin = self.closing + 1
            grown = _dilate(np.pad(near > 0, margin), self.closing)
            closed = ~_dilate(~grown, self.closing)[(slice(margin, -margin),) * 3]
            pz = _dilate(near == Zone.PZ, self.dilation) & closed & (near != Zone.TZ)
            tz = _dilate(near == Zone.TZ, self.dilation) & closed & ~pz
            near[:] = pz * Zone.PZ + tz * Zone.TZ
        refined = torch.from_numpy(labels)[None].to(zones.device)
        return MetaTensor(refined).copy_meta_from(zones) if isinstance(zones, MetaTensor) else refined


def _dilate(mask: np.ndarray, radius: int) -> np.ndarray:
    return ndimage.distance_transform_edt(~mask) <= radius if mask.any() else mask


class GrowZones(Transform):
    """Give each voxel within `margin_mm` of the gland the label of the nearest zone. Lesions reach past the outline."""

    def __init__(self, margin_mm: float) -> None:
        self.margin_mm = margin_mm

    def __call__(self, zones: MetaTensor) -> MetaTensor:
        [volume] = to_volumes(zones)
        labels, spacing_mm = volume.array.copy(order="K"), volume.grid.spacing_mm
        near = labels[bounding_box(labels, np.ceil(self.margin_mm / spacing_mm))]
        if self.margin_mm and near.size:
            distances_mm, nearest = ndimage.distance_transform_edt(near == 0, spacing_mm, return_indices=True)
            near[:] = near[tuple(nearest)] * (distances_mm <= self.margin_mm + ROUNDING_MM)
        return MetaTensor(labels[None]).copy_meta_from(zones)


class GrowZonesd(EachKey):
    """Dictionary version of `GrowZones`."""

    def __init__(self, keys: KeysCollection, margin_mm: float, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, GrowZones(margin_mm), allow_missing_keys)


class MergeZonesd(EachKey):
    """Dictionary version of `MergeZones`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, MergeZones(), allow_missing_keys)


class RefineZonesd(EachKey):
    """Dictionary version of `RefineZones`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False, **options: Any) -> None:
        super().__init__(keys, RefineZones(**options), allow_missing_keys)

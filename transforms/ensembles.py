"""From networks' probabilities to one map of lesions, on the T2's grid."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, Transform

from zonehop.studies.members import Member
from zonehop.studies.volume import Volume
from zonehop.transforms.dictionary import EachKey
from zonehop.transforms.metatensors import grid_of, original_grid_of, pasted, to_volumes
from zonehop.transforms.zones import GrowZones


class RestrictToZonesd(MapTransform):
    """Resample each member's channel to the zone mask's grid, and zero it outside the member's zones."""

    def __init__(self, keys: KeysCollection, members: Sequence[Member], zones_key: str = "zones") -> None:
        super().__init__(keys)
        self.members, self.zones_key = members, zones_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        [zones], restricted = to_volumes(data[self.zones_key]), dict(data)
        for key in self.key_iterator(data):
            channels = [
                probability.resampled(zones.grid).array * np.isin(zones.array, member.zones)
                for probability, member in zip(to_volumes(data[key]), self.members, strict=True)
            ]
            restricted[key] = Volume(np.stack(channels, axis=-1), zones.affine).to_metatensor()
        return restricted


class NearGlandd(MapTransform):
    """Put a probability on the gland mask's grid, with zeros further than `margin_mm` from the gland, if given one."""

    def __init__(self, keys: KeysCollection, margin_mm: float, gland_key: str = "gland") -> None:
        super().__init__(keys)
        self.grow, self.gland_key = GrowZones(margin_mm), gland_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        if self.gland_key not in data:
            return dict(data)
        near = self.grow(data[self.gland_key])
        return {**data, **{key: pasted(data[key], grid_of(near)) * (near > 0) for key in self.key_iterator(data)}}


class Disjunction(Transform):
    """The paper's ∨, on probabilities: the highest of the channels passes a threshold where any one does."""

    def __call__(self, members: torch.Tensor) -> torch.Tensor:
        return members.amax(dim=0, keepdim=True)


class Disjunctiond(EachKey):
    """Dictionary version of `Disjunction`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, Disjunction(), allow_missing_keys)


class OnInputGridd(MapTransform):
    """Put each channel on the grid that `reference_key` was loaded on, with zeros where it has no voxels."""

    def __init__(self, keys: KeysCollection, reference_key: str) -> None:
        super().__init__(keys)
        self.reference_key = reference_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        grid = original_grid_of(data[self.reference_key])
        return {**data, **{key: pasted(data[key], grid) for key in self.key_iterator(data)}}

"""An nnU-Net's input: the sequences on one grid, which for a member lies around the gland and is masked by zone."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.transforms import InvertibleTransform, MapTransform, Transform
from monai.utils import TraceKeys

from zonehop.studies.diffusion import USUAL_ADC, in_usual_adc_units
from zonehop.studies.errors import InputError
from zonehop.studies.file_names import SEQUENCES
from zonehop.studies.labels import Zone
from zonehop.studies.members import Member
from zonehop.studies.volume import Grid, Volume, bounding_box
from zonehop.transforms.metatensors import grid_of, pasted, to_volumes

STACK = ("t2", "adc", "dwi", "pz", "tz")
CHANNELS = (*STACK, "zones", "gland")
MARGIN_MM = 3.0


class AlignAroundGlandd(MapTransform, InvertibleTransform):
    """Resample ADC and DWI onto the T2 in physical space, in the gland's box alone, and stack them.

    Adds `image`, with the channels of `STACK`. `zones` and any `label` are cut to the same box.
    """

    def __init__(self, keys: Sequence[str] = ("t2", "adc", "dwi"), zones_key: str = "zones") -> None:
        super().__init__(keys)
        self.zones_key = zones_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        whole = grid_of(data[self.keys[0]])
        zones = to_volumes(data[self.zones_key])[0].resampled(whole, nearest=True)
        box = bounding_box(zones.array, np.ceil(MARGIN_MM / whole.spacing_mm))
        zones = zones.crop(box if zones.array[box].size else np.s_[0:2, 0:2, 0:2])
        t2, adc, dwi = (to_volumes(data[key])[0].resampled(zones.grid).array for key in self.keys)
        channels = [t2, in_usual_adc_units(adc, zones.array > 0), dwi, zones.array == Zone.PZ, zones.array == Zone.TZ]
        cut = {"image": Volume(np.stack(channels, axis=-1, dtype=np.float32), zones.affine), self.zones_key: zones}
        if "label" in data:
            cut["label"] = to_volumes(data["label"])[0].resampled(zones.grid, nearest=True)
        aligned: dict[Hashable, MetaTensor] = {key: volume.to_metatensor() for key, volume in cut.items()}
        self.push_transform(aligned["image"], orig_size=whole.shape, extra_info={"affine": whole.affine.tolist()})
        return {**data, **aligned}

    def inverse(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        """Put `image` back on the whole T2's grid."""
        applied = self.pop_transform(data["image"])
        whole = Grid(tuple(applied[TraceKeys.ORIG_SIZE]), np.array(applied[TraceKeys.EXTRA_INFO]["affine"]))
        return {**data, "image": pasted(data["image"], whole)}


class StackOnT2d(MapTransform):
    """Make `image` from these channels, each on the whole T2's grid, as someone's own nnU-Net takes them.

    Args:
        channels: of `CHANNELS`, in the network's order. `zones` holds 1 and 2; `gland`, `pz` and `tz` hold 1.
        t2_key: the T2's key.
        usual_adc: the median ADC that the network learned from, whose units the ADC is then given.
    """

    def __init__(self, channels: Sequence[str], t2_key: str = "t2", usual_adc: float | None = None) -> None:
        super().__init__(t2_key)
        self.channels, self.usual_adc = channels, usual_adc

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        grid = grid_of(data[self.keys[0]])

        def channel(name: str) -> np.ndarray:
            if (key := {"t2": self.keys[0], "pz": "zones", "tz": "zones"}.get(name, name)) not in data:
                raise InputError(f"The case has no {name.upper()}, which the nnU-Net takes as a channel; give one.")
            array = to_volumes(data[key])[0].resampled(grid, nearest=name not in SEQUENCES).array
            if name == "adc" and self.usual_adc and "gland" in data:
                scale = 10 ** np.round(np.log10(self.usual_adc / USUAL_ADC))
                return in_usual_adc_units(array, channel("gland") > 0) * scale
            return array == Zone[name.upper()] if name in ("pz", "tz") else array

        stack = np.stack([channel(name) for name in self.channels], axis=-1, dtype=np.float32)
        return {**data, "image": Volume(stack, grid.affine).to_metatensor()}


class MaskByZone(Transform):
    """From the channels of `STACK` to one member's channels, zero outside its zones."""

    def __init__(self, member: Member) -> None:
        self.member = member

    def region(self, stack: torch.Tensor) -> torch.Tensor:
        """Where the member looks."""
        if not self.member.zones:
            return torch.ones_like(stack[0], dtype=torch.bool)
        return torch.isin(_zone_labels(stack), torch.tensor(self.member.zones, device=stack.device))

    def __call__(self, stack: torch.Tensor) -> torch.Tensor:
        plain = stack.as_tensor() if isinstance(stack, MetaTensor) else stack
        channels = [
            _zone_labels(plain) if name == "zones" else plain[STACK.index(name)] for name in self.member.channels
        ]
        masked = torch.stack(channels) * self.region(plain)
        return MetaTensor(masked).copy_meta_from(stack) if isinstance(stack, MetaTensor) else masked


def _zone_labels(stack: torch.Tensor) -> torch.Tensor:
    """Labels from the two soft zone channels, which resampling has blurred."""
    pz, tz = stack[STACK.index("pz")], stack[STACK.index("tz")]
    return torch.where(pz > tz, Zone.PZ, Zone.TZ) * (pz + tz > 0.5)

"""The whole pipeline as one MONAI dictionary transform."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from monai.data import MetaTensor
from monai.transforms import MapTransform

from zonehop.workflows.options import PipelineOptions, checked
from zonehop.workflows.segment import segment


class Segmentd(MapTransform):
    """Add a T2's zones to a MONAI dictionary, at any point of any `Compose`.

    It does its own preprocessing, so the T2 may be a path, or a MetaTensor in any orientation, spacing and
    intensity scale. Masks come as (1, x, y, z) MetaTensors on the T2's present grid.

    Args:
        keys: the T2's key.
        output_key: gets the zones, with 1 = PZ and 2 = TZ; or the gland, from a model without zones.
        adc_key: the ADC's key, which `lesion_models` needs.
        dwi_key: likewise the high-b DWI's.
        lesions_key: gets the numbered lesions, with `lesion_models`.
        report_key: gets the report, whose `status` says whether to trust the masks.
        options: which models run, as for `segment`.

    Example:
        >>> Compose([LoadImaged("image", ensure_channel_first=True), NormalizeIntensityd("image"), Segmentd("image")])
    """

    def __init__(
        self,
        keys: str = "image",
        output_key: str = "pred",
        *,
        adc_key: str = "adc",
        dwi_key: str = "dwi",
        lesions_key: str = "pred_lesions",
        report_key: str = "report",
        **options: Any,
    ) -> None:
        super().__init__(keys)
        if len(self.keys) != 1:
            raise ValueError(f"Give the one key of the T2, not {self.keys}.")
        self.output_key, self.lesions_key, self.report_key = output_key, lesions_key, report_key
        [self.options] = checked(options, PipelineOptions)
        self.diffusion_keys = {"adc": adc_key, "dwi": dwi_key} if "lesion_models" in self.options else {}

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        diffusion = {role: data.get(key) for role, key in self.diffusion_keys.items()}
        result = segment(t2 := data[self.keys[0]], **diffusion, **self.options)
        masks = {self.output_key: result.zones or result.gland, self.lesions_key: result.lesions}
        added: dict[Hashable, Any] = {key: _like(mask.to_metatensor(), t2) for key, mask in masks.items() if mask}
        return {**data, **added, self.report_key: result.report}


def _like(mask: MetaTensor, t2: Any) -> MetaTensor:
    """With the T2's own affine and history, later transforms and `Invertd` treat the two alike."""
    return MetaTensor(mask.as_tensor().to(t2.device)).copy_meta_from(t2) if isinstance(t2, MetaTensor) else mask

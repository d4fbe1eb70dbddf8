"""Cutting away the padding that exports and registration tools put around a scan."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from monai.config import KeysCollection
from monai.transforms import Crop, Cropd

from zonehop.studies.volume import bounding_box


class TrimPaddingd(Cropd):
    """Crop every key to the box outside which `source_key` has only its lowest value."""

    def __init__(self, keys: KeysCollection, source_key: str = "image", allow_missing_keys: bool = False) -> None:
        super().__init__(keys, Crop(), allow_missing_keys)
        self.source_key = source_key

    def __call__(self, data: Mapping[Hashable, Any], lazy: bool | None = None) -> dict[Hashable, Any]:
        values = data[self.source_key].as_tensor()[0].cpu().numpy()
        scanned = values > values.min()
        box = bounding_box(scanned) if scanned.any() else ()
        return {**data, **{key: self.cropper(data[key], box) for key in self.key_iterator(data)}}

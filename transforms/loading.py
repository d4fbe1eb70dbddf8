"""Loading scans and their true anatomy, with the project's readers and their clear errors."""

from __future__ import annotations

import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import MapTransform, Transform

from zonehop.studies.masks import read_anatomy
from zonehop.studies.sources import Source, read_scan
from zonehop.studies.volume import Volume
from zonehop.transforms.dictionary import EachKey
from zonehop.transforms.metatensors import grid_of


class LoadScan(Transform):
    """A NIfTI, NRRD or MHA file, a DICOM series or a `Volume`, as a channel-first float MetaTensor."""

    def __call__(self, source: str | Source | Volume | MetaTensor) -> MetaTensor:
        if isinstance(source, MetaTensor):
            return source
        if isinstance(source, Volume):
            return source.to_metatensor()
        return read_scan(Path(source) if isinstance(source, str | os.PathLike) else source).to_metatensor()


class LoadScand(EachKey):
    """Dictionary version of `LoadScan`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False) -> None:
        super().__init__(keys, LoadScan(), allow_missing_keys)


class LoadAnatomyd(MapTransform):
    """Replace a `Case` with its masks on the loaded scan's grid: PZ and TZ channels, or one for the gland."""

    def __init__(self, keys: KeysCollection, image_key: str = "image", allow_missing_keys: bool = False) -> None:
        super().__init__(keys, allow_missing_keys)
        self.image_key = image_key

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        loaded = dict(data)
        for key in self.key_iterator(data):
            masks = read_anatomy(data[key], grid_of(data[self.image_key]))
            loaded[key] = Volume(masks.array.astype(np.float32), masks.affine).to_metatensor()
        return loaded

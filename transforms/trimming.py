"""Cutting away what surrounds the patient: the padding that exports add, and the air of a wide field."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Crop, Cropd

from zonehop.studies.volume import bounding_box
from zonehop.transforms.lattice import blur
from zonehop.transforms.metatensors import lattice_of
from zonehop.transforms.threads import one_thread

NOISE_SIGMA_MM = (3, 3, 0)
AIR_OVER_DARKEST, AIR_OF_BRIGHTEST = 2.0, 0.1


class Trimd(Cropd):
    """Crop every key to the box around what `source_key` shows of the patient."""

    def __init__(self, keys: KeysCollection, source_key: str = "image", allow_missing_keys: bool = False) -> None:
        super().__init__(keys, Crop(), allow_missing_keys)
        self.source_key = source_key

    def __call__(self, data: Mapping[Hashable, Any], lazy: bool | None = None) -> dict[Hashable, Any]:
        patient = self.patient(data[self.source_key])
        box = bounding_box(patient) if patient.any() else ()
        return {**data, **{key: self.cropper(data[key], box) for key in self.key_iterator(data)}}

    @abstractmethod
    def patient(self, image: MetaTensor) -> np.ndarray:
        """Which voxels show the patient."""


class TrimPaddingd(Trimd):
    """Crop away the padding that exports add around a scan, which is all that has the scan's lowest value."""

    def patient(self, image: MetaTensor) -> np.ndarray:
        values = image.as_tensor()[0].cpu().numpy()
        return values > values.min()


class TrimAird(Trimd):
    """Crop away the air around the patient, whose noise local normalisation would turn into tissue. The scan is RAS.

    Air is both nearly as dark as anything in the scan, and far darker than its bright tissue. The first alone
    would take muscle from a tight crop, and the second alone all that is far from an endorectal coil.
    """

    @one_thread()
    def patient(self, image: MetaTensor) -> np.ndarray:
        values = image.as_tensor()[0].float().cpu()
        values = values - values.min()
        if not (scanned := values.numpy() > 0).any():
            return scanned
        smooth = blur(values, NOISE_SIGMA_MM / lattice_of(image).spacing_mm).numpy()
        darkest, brightest = np.percentile(smooth[scanned][::7], (5, 99.5))
        return smooth > min(AIR_OVER_DARKEST * darkest, AIR_OF_BRIGHTEST * brightest)

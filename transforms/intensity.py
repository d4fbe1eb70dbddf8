"""Intensity normalisation: CLAHE, bias flattening and local contrast. None depends on the input's scale."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
import torch
from monai.config import KeysCollection
from monai.data import MetaTensor
from monai.transforms import Transform

from zonehop.transforms.dictionary import EachKey
from zonehop.transforms.lattice import blur
from zonehop.transforms.metatensors import lattice_of
from zonehop.transforms.threads import one_thread

TINY = 1e-12


class CLAHE(Transform):
    """Contrast-limited adaptive histogram equalisation of each slice, giving values from 0 to 1.

    Args:
        clip_limit: how far a histogram's bin may stand above the mean.
        tiles: how many histograms there are along each side of a slice.
    """

    def __init__(self, clip_limit: float = 2.0, tiles: int = 8) -> None:
        self.clip_limit, self.tiles = clip_limit, tiles

    def __call__(self, image: MetaTensor) -> MetaTensor:
        values = image.as_tensor().cpu().numpy()
        low, high = np.percentile(values, (0, 99.9))
        levels = ((values - low) / max(high - low, TINY) * 255).clip(0, 255).round().astype(np.uint8)
        clahe = cv2.createCLAHE(self.clip_limit, (self.tiles, self.tiles))
        equalised = [np.dstack([clahe.apply(plane) for plane in np.moveaxis(c, -1, 0)]) for c in levels]
        return MetaTensor(torch.from_numpy(np.stack(equalised)).to(image.device) / 255).copy_meta_from(image)


class FlattenBias(Transform):
    """Remove slow changes of brightness, as an endorectal coil makes: the root of the image over its own blur.

    Args:
        sigma_mm: the blur's standard deviation.
    """

    def __init__(self, sigma_mm: float = 18.0) -> None:
        self.sigma_mm = sigma_mm

    @one_thread()
    def __call__(self, image: MetaTensor) -> MetaTensor:
        values = image.as_tensor().float()
        values = values - values.min()
        values = values / values.max().clamp(min=TINY)
        scanned = values > 1e-5
        noise_floor = 0.05 * values.sum() / scanned.sum().clamp(min=1) + TINY
        field = _local_mean(values, scanned, self.sigma_mm / lattice_of(image).spacing_mm)
        return MetaTensor((values / (field + noise_floor)).sqrt()).copy_meta_from(image)


class StandardiseContrast(Transform):
    """A local z-score around 2, after `FlattenBias`, so that edges look alike in crisp and in washed-out scans.

    Args:
        sigma_mm: the standard deviation of the neighbourhood.
    """

    def __init__(self, sigma_mm: float = 10.0) -> None:
        self.sigma_mm = sigma_mm

    @one_thread()
    def __call__(self, image: MetaTensor) -> MetaTensor:
        values, sigma = image.as_tensor(), self.sigma_mm / lattice_of(image).spacing_mm
        scanned = values > 0.01
        detail = (values - _local_mean(values, scanned, sigma)) * scanned
        scores = detail / (_local_mean(detail.square(), scanned, 1.5 * sigma).sqrt() + 0.03)
        # Centring on 2 keeps every value positive, for features that are ratios.
        return MetaTensor(2 + scores.clamp(-3, 3) / 2).copy_meta_from(image)


def _local_mean(values: torch.Tensor, scanned: torch.Tensor, sigma: np.ndarray) -> torch.Tensor:
    """Padding is no tissue, so it is left out of the mean."""
    total, weight = blur(torch.stack([values * scanned, scanned.float()]), sigma)
    return total / (weight + 1e-6)


class CLAHEd(EachKey):
    """Dictionary version of `CLAHE`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False, **options: Any) -> None:
        super().__init__(keys, CLAHE(**options), allow_missing_keys)


class FlattenBiasd(EachKey):
    """Dictionary version of `FlattenBias`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False, **options: Any) -> None:
        super().__init__(keys, FlattenBias(**options), allow_missing_keys)


class StandardiseContrastd(EachKey):
    """Dictionary version of `StandardiseContrast`."""

    def __init__(self, keys: KeysCollection, allow_missing_keys: bool = False, **options: Any) -> None:
        super().__init__(keys, StandardiseContrast(**options), allow_missing_keys)

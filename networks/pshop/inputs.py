"""Telling whether a scan has been through a model's preprocessing. Trees answer anything, and never say so."""

from __future__ import annotations

from collections.abc import Callable

import nibabel
import numpy as np
import torch

from zonehop.studies.errors import InputError

# What each preprocessing of inference.yaml leaves: a z-score around 2, and CLAHE's 256 levels.
SIGNS: dict[str, Callable[[torch.Tensor], bool]] = {
    "default": lambda image: bool(image.min() >= 0.5 and image.max() <= 3.5),
    "paper": lambda image: bool(((image * 255).round().clamp(0, 255) - image * 255).abs().max() < 1e-3),
}


def require_preprocessed(image: torch.Tensor, affine: np.ndarray | None, preprocessing: str) -> None:
    """Raise `InputError` unless a (1, x, y, z) scan has the values and the axes that `preprocessing` gives."""
    is_upright = affine is None or nibabel.aff2axcodes(affine) == ("R", "A", "S")
    # MONAI's verify_net_in_out feeds every network noise, in which there is nothing to get wrong.
    if not ((is_upright and SIGNS[preprocessing](image)) or (affine is None and _is_noise(image))):
        raise InputError(
            "The scan has not been through this model's preprocessing; apply that of inference.yaml, "
            "or use zonehop.Segmentd, which does its own."
        )


def _is_noise(image: torch.Tensor) -> bool:
    return bool(image.diff(dim=1).var() > 1.5 * image.var())

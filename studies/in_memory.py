"""Images that a Python caller hands over in place of paths."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import SimpleITK as sitk

from zonehop.studies.errors import InputError
from zonehop.studies.image_files import as_stored, nifti_affine
from zonehop.studies.sources import InMemory, MaskSource
from zonehop.studies.volume import LPS_TO_RAS, Volume

MOST_CHANNELS = 3


def as_source(image: Any, role: str) -> MaskSource:
    """A path, or a copy of a SimpleITK image, a nibabel image, a MetaTensor or a `Volume`. `role` is for errors."""
    name = f"The {role} image"
    if isinstance(image, str | os.PathLike):
        return Path(image).absolute()
    if isinstance(image, sitk.Image) and image.GetDimension() > 2:
        volume = Volume.from_sitk(image)
    elif isinstance(image, nibabel.spatialimages.SpatialImage):
        volume = Volume(np.array(image.dataobj), nifti_affine(image, name))
    elif hasattr(image, "as_tensor"):
        volume = _of_metatensor(image, name)
    elif isinstance(image, Volume):
        volume = Volume(np.array(image.array), image.affine)
    else:
        raise InputError(
            f"The {role} is of the type {type(image).__name__}, which is no 3D image with a place in space; "
            "give a path, a SimpleITK or nibabel image, or a MetaTensor."
        )
    volume = as_stored(volume, name)
    return InMemory(volume.array, volume.affine, name)


def _of_metatensor(tensor: Any, name: str) -> Volume:
    """MONAI puts channels first, but `LoadImage` alone leaves them last or leaves them out."""
    array, affine = tensor.as_tensor().detach().cpu().float().numpy().copy(), np.array(tensor.affine.cpu(), float)
    array = array[0] if array.ndim == 5 and len(array) == 1 else array
    if array.ndim not in (3, 4) or affine.size != 16:
        raise InputError(f"{name} has the shape {array.shape}; give one 3D image, with or without a channel axis.")
    if np.array_equal(affine := affine.reshape(4, 4), np.eye(4)) and "original_affine" not in tensor.meta:
        raise InputError(f"{name} has no affine, so its voxel size is unknown; load it with `LoadImage`.")
    channels_first = array.ndim == 4 and len(array) <= MOST_CHANNELS
    to_ras = LPS_TO_RAS if tensor.meta.get("space") == "LPS" else np.eye(4)
    return Volume(np.moveaxis(array, 0, -1) if channels_first else array, to_ras @ affine)
